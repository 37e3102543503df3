"""What the runs of each size say of its median cost, as a table that any curve can be looked up in."""

import functools
import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hardrl.growth.noise import NOISE_OF, NOISES, STEP, VARIANT_PRIOR, finished_by, not_stuck
from hardrl.growth.runs import Floats, Runs

_MOST_SIZES = 100  # Beyond this many, neighbouring sizes are pooled.
_FLUKE = 1e-4  # Added to each run's probability, so that no one run can refute a curve.
# No real cost follows a curve exactly. Each size's log median misses it by a Laplace error of this scale.
_MISFIT = 0.06
_OTHER_NOISE = 0.1  # The chance that one size has another noise than the rest.
# In steps: a table's margins, and how far a cost may be from the rest.
_BELOW, _ABOVE, _WIDEST = 80, 200, 240
_LEAST_MEDIAN, _LEAST_MEDIAN_IN_BATCHES = 0.1, 0.005  # Relative to the cheapest success.
_NEVER = 10**6


@dataclass(frozen=True, eq=False)
class SizeLikelihood:
    origin: float  # The log median of the first row.
    log_table: NDArray[np.float32]  # [J, V]
    centre: float  # The log median that these runs alone suggest,
    precision: float  # and 1 over its variance, or 0 if none was solved.

    def log_medians(self) -> Floats:
        return self.origin + STEP * np.arange(len(self.log_table))


class Rounding(NamedTuple):
    """Costs are rounded to the nearest `step`, or up to a whole `batch`. Either is 0 if they are not."""

    step: float
    batch: float

    @classmethod
    def of(cls, runs: Runs) -> Rounding:
        solved = runs.where(runs.solved)
        values = np.unique(solved.costs)
        is_whole = (values % 1 == 0).all() and values[-1] < 1e12
        step = 1.0 if is_whole else float(np.diff(values).min(initial=np.inf))
        if step == np.inf or values[-1] > 1e12 * min(step, 1e290):
            return cls(0.0, 0.0)
        multiples = np.rint(values / step)
        if np.abs(values / step - multiples).max() > 1e-6:
            return cls(0.0, 0.0)
        divisor = int(np.gcd.reduce(multiples.astype(np.int64)))
        # An exact law has common divisors too, but then each size has only one cost.
        varies = len(np.unique(np.c_[solved.sizes, solved.costs], axis=0)) > len(np.unique(solved.sizes))
        return cls(0.0, step * divisor) if divisor > 1 and varies else cls(step, 0.0)

    def ruled_out(self, spent: Floats) -> Floats:
        """The need that a run is known to exceed, if it spent that much without a success."""
        return np.floor(spent / self.batch + 1e-9) * self.batch if self.batch else spent + self.step / 2


def size_likelihoods(
    runs: Runs, rounding: Rounding, stuck_unit: float
) -> tuple[Floats, list[SizeLikelihood]]:
    """The sizes [K], and a table for each. Needs a solved run with a cost above 0.

    A solved run's likelihood is the probability of its cost. An unsolved run's is that of needing more.
    """
    runs = _pool_sizes(runs.where(runs.solved | ((runs.costs > 0) & (runs.costs >= rounding.batch))))
    cheapest, beyond = runs.cheapest_success(), rounding.ruled_out(runs.costs)
    upper = _in_steps(np.where(runs.costs > 0, beyond, cheapest / 2))
    lower = np.minimum(_in_steps(beyond - rounding.step - rounding.batch), upper - 1)
    lower, upper = np.where(runs.solved, lower, upper), np.where(runs.solved, upper, _NEVER)
    least_median = _LEAST_MEDIAN_IN_BATCHES if rounding.batch else _LEAST_MEDIAN
    landmarks = int(_in_steps(cheapest)), int(_in_steps(cheapest)) + round(math.log(least_median) / STEP)
    sizes, tables = np.unique(runs.sizes), []
    for size in sizes.tolist():
        here = runs.sizes == size
        outcomes = Counter(zip(lower[here].tolist(), upper[here].tolist(), strict=True))
        tables.append(_tabulate(tuple(sorted(outcomes.items())), size / stuck_unit, *landmarks))
    return sizes, tables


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
    outcomes: tuple[tuple[tuple[int, int], int], ...], units: float, cheapest: int, floor: int
) -> SizeLikelihood:
    """`outcomes` counts the runs whose log cost, in steps, lay within each (lower, upper]."""
    lower, upper, counts = np.array([(*edges, count) for edges, count in outcomes]).T
    solved = upper < _NEVER
    seen = upper * solved + lower * ~solved
    middle = int(np.median(seen[solved] if solved.any() else seen.max()))
    near = np.clip(seen, middle - _WIDEST, middle + _WIDEST)
    least = min(near.min(), floor) if lower.min() == -_NEVER else near.min()
    grid = np.arange(least - _BELOW, near.max() + _ABOVE)  # [J]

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
    # Without this floor, any median however small would fit a cost of 0, or of one batch.
    table -= 4 * STEP * np.maximum(floor - grid, 0)[:, None]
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
