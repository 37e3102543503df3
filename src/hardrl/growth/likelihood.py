"""What the runs of each size say of its median cost, as a table that any curve can be looked up in."""

import functools
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hardrl.growth.noise import NOISE_OF, NOISES, STEP, VARIANT_PRIOR, finished_by, not_stuck
from hardrl.growth.runs import Floats, Runs

_MOST_SIZES = 100  # Beyond this many, neighbouring sizes are pooled.
_FLUKE = 1e-4  # Added to each run's probability, so that no one run can refute a curve.
# No real cost follows a curve exactly. Each size's log median misses it by a Laplace error of this scale.
_MISFIT = 0.06
_OTHER_NOISE = 0.1  # The chance that one size has another noise than the rest.
_BELOW, _ABOVE, _WIDEST = (
    80,
    200,
    240,
)  # In steps: a table's margins, and how far a cost may be from the rest.
_LEAST_MEDIAN = round(math.log(0.1) / STEP)  # Relative to the cheapest success.
_NEVER = 10**6


@dataclass(frozen=True, eq=False)
class SizeLikelihood:
    origin: float  # The log median of the first row.
    log_table: NDArray[np.float32]  # [J, V]
    centre: float  # The log median that these runs alone suggest,
    precision: float  # and 1 over its variance, or 0 if none was solved.

    def log_medians(self) -> Floats:
        return self.origin + STEP * np.arange(len(self.log_table))


def size_likelihoods(runs: Runs, slow_unit: float) -> tuple[Floats, list[SizeLikelihood]]:
    """The sizes [K], and a table for each. Needs a solved run with a cost above 0.

    A solved run's likelihood is the probability of its cost, which may have been rounded up. An
    unsolved run's is the probability of needing more.
    """
    runs = _pool_sizes(runs.where(runs.solved | (runs.costs > 0)))
    cheapest = runs.cheapest_success()
    upper = _in_steps(np.where(runs.costs > 0, runs.costs, cheapest / 2))
    lower = _in_steps(runs.costs - _rounding(runs.costs[runs.solved]))
    lower, upper = np.where(runs.solved, [np.minimum(lower, upper - 1), upper], [upper, upper * 0 + _NEVER])
    sizes = np.unique(runs.sizes)
    tables = []
    for size in sizes.tolist():
        here = runs.sizes == size
        outcomes = Counter(zip(lower[here].tolist(), upper[here].tolist(), strict=True))
        tables.append(_tabulate(tuple(sorted(outcomes.items())), size / slow_unit, int(_in_steps(cheapest))))
    return sizes, tables


def _rounding(costs: Floats) -> float:
    """What the costs were rounded up to: one episode, or a whole batch. 0 if they were not."""
    values = np.unique(costs)
    unit = 1.0 if (values % 1 == 0).all() else float(np.diff(values).min(initial=np.inf))
    if values[-1] > 1e12 * min(unit, 1e290) or unit == np.inf:
        return 0.0
    multiples = np.rint(values / unit)
    if np.abs(values / unit - multiples).max() > 1e-6:
        return 0.0
    # One value alone is no sign of a batch.
    return unit * float(np.gcd.reduce(multiples.astype(np.int64))) if len(values) > 2 else unit


def _in_steps(costs: Floats | float) -> NDArray[np.int64]:
    with np.errstate(divide="ignore"):
        return np.maximum(np.rint(np.log(np.maximum(costs, 0)) / STEP), -_NEVER).astype(np.int64)


def _pool_sizes(runs: Runs) -> Runs:
    """Move runs to the middle of a band of sizes. The bands are narrow wherever runs were solved."""
    sizes, rank = np.unique(runs.sizes, return_inverse=True)
    if len(sizes) <= _MOST_SIZES:
        return runs
    ranks = np.arange(len(sizes)), np.unique(rank[runs.solved])
    starts = np.union1d(*(some[:: 1 + 2 * len(some) // _MOST_SIZES] for some in ranks))
    middles = (starts + np.r_[starts[1:], len(sizes)]) // 2
    return Runs(sizes[middles][np.searchsorted(starts, rank, side="right") - 1], runs.costs, runs.solved)


@functools.lru_cache(maxsize=64)  # A round of a plan changes few sizes.
def _tabulate(
    outcomes: tuple[tuple[tuple[int, int], int], ...], units: float, cheapest: int
) -> SizeLikelihood:
    """`outcomes` counts the runs whose log cost, in steps, lay within each (lower, upper]."""
    lower, upper, counts = np.array([(*edges, count) for edges, count in outcomes]).T
    solved = upper < _NEVER
    seen = upper * solved + lower * ~solved
    middle = int(np.median(seen[solved] if solved.any() else seen.max()))
    near = np.clip(seen, middle - _WIDEST, middle + _WIDEST)
    grid = np.arange(near.min() - _BELOW, near.max() + _ABOVE)  # [J]

    medians, noises = STEP * grid[:, None], np.arange(NOISES)
    finishes, table = not_stuck(units), np.zeros((len(grid), len(VARIANT_PRIOR)))
    for low, high, count in zip(lower, upper, counts, strict=True):
        by_low = finished_by(STEP * low, medians, STEP * cheapest, noises)
        if high < _NEVER:
            within = finished_by(STEP * high, medians, STEP * cheapest, noises) - by_low
            table += count * (np.log(within + _FLUKE)[:, NOISE_OF] + np.log(finishes + 1e-12))
        else:
            table += count * np.log(1 + _FLUKE - by_low[:, NOISE_OF] * finishes)
    table = _with_misfit(_with_other_noise(table))
    # Costs are rounded up, so without this floor a median far below them all would fit as well as any.
    table -= 4 * STEP * np.maximum(cheapest + _LEAST_MEDIAN - grid, 0)[:, None]
    table -= table.max()

    weights = np.exp(table) @ VARIANT_PRIOR
    centre = np.average(grid, weights=weights)
    precision = solved.any() / (STEP**2 * np.average((grid - centre) ** 2, weights=weights))
    return SizeLikelihood(STEP * grid[0], table.astype(np.float32), STEP * centre, precision)


def _with_other_noise(table: Floats) -> Floats:
    by_noise = table.reshape(len(table), NOISES, -1)
    peak = by_noise.max(axis=1, keepdims=True)
    own = np.exp(by_noise - peak)
    mixed = (1 - _OTHER_NOISE) * own + _OTHER_NOISE * own.mean(axis=1, keepdims=True)
    return (peak + np.log(mixed)).reshape(table.shape)


def _with_misfit(table: Floats) -> Floats:
    """log Σ_i exp(table[i] − |i − j|·STEP/_MISFIT) at each row j, by one pass up and one down."""
    ramp = np.arange(len(table))[:, None] * (STEP / _MISFIT)
    from_below = np.logaddexp.accumulate(table + ramp) - ramp
    from_above = np.logaddexp.accumulate((table - ramp)[::-1])[::-1] + ramp
    from_below[:-1] = np.logaddexp(from_below[:-1], from_above[1:] - STEP / _MISFIT)
    return from_below
