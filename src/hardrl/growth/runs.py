"""Runs as checked arrays, and what can be read from them without a model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hardrl.errors import InputError

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

LARGEST_LOG = 700.0  # exp of it is still a finite float.


@dataclass(frozen=True)
class Runs:
    """One entry a run. The cost of an unsolved run is a lower bound on what it needed."""

    sizes: Floats  # [N]
    costs: Floats  # [N]
    solved: Flags  # [N]

    def where(self, keep: Flags) -> Runs:
        return Runs(self.sizes[keep], self.costs[keep], self.solved[keep])

    def at(self, size: float) -> Runs:
        return self.where(self.sizes == size)

    def largest_solved(self) -> float:
        """0 if no run was solved."""
        return float(self.sizes.max(where=self.solved, initial=0))

    def cheapest_success(self) -> float:
        """The least cost above 0 of a solved run."""
        return float(self.costs[self.solved & (self.costs > 0)].min())


def number_column(name: str, values: ArrayLike, length: int | None = None) -> Floats:
    try:
        column = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a list of numbers: {error}") from None
    if column.ndim != 1:
        raise InputError(f"{name} must be a flat list with one entry a run, not of shape {column.shape}")
    if length is not None and len(column) != length:
        raise InputError(f"{name} has {len(column):,} entries for {length:,} runs")
    return column


def require(name: str, column: Floats, good: Flags, rule: str) -> None:
    if not good.all():
        first = int(np.argmin(good))
        raise InputError(f"{name} must be {rule}, but entry {first} is {column[first]:g}")


def flag_column(name: str, values: ArrayLike, length: int) -> Flags:
    column = number_column(name, values, length)
    require(name, column, (column == 0) | (column == 1), "true or false")
    return column == 1


def size_column(values: ArrayLike) -> Floats:
    sizes = number_column("sizes", values)
    require("sizes", sizes, np.isfinite(sizes) & (sizes > 0), "finite and above 0")
    return sizes


def require_costs(costs: Floats) -> None:
    require("costs", costs, np.isfinite(costs) & (costs >= 0), "finite and at least 0")


def median_cost(costs: ArrayLike, solved: ArrayLike) -> float | None:
    """Estimate the median cost of one size's runs, some of them unsolved, by Kaplan and Meier's method.

    It is the first cost t at which S(t) = Π (1 − 1/runs still going), over successes up to t, is at most ½.

    Args:
        costs: What each run had spent when it ended.
        solved: Whether each run succeeded.

    Returns:
        The median, or None if too few runs were solved to reach it.
    """
    spent = number_column("costs", costs)
    require_costs(spent)
    success = flag_column("solved", solved, len(spent))
    order = np.lexsort((~success, spent))  # A run that is cut off at t was still going at t.
    survival = np.cumprod(1 - success[order] / np.arange(len(spent), 0, -1))
    reached = spent[order][survival <= 0.5 + 1e-9]
    return float(reached[0]) if len(reached) else None


def grows_more_frequent(sizes: Floats, marked: Flags) -> bool:
    """Cochran and Armitage's one-sided test, at 5%, for a trend of marked runs with the rank of the size."""
    rank = np.unique(sizes, return_inverse=True)[1]
    if rank.max() == 0 or marked.all() or not marked.any():
        return False
    return bool(np.corrcoef(rank, marked)[0, 1] * np.sqrt(len(sizes)) > 1.645)
