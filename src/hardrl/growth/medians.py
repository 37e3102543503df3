"""What the runs say of the median cost at each size, before any law of growth is assumed.

The noise is log(cost − shift) = μ_k + σ_k·ε, where ε has median 0 and Burr's survival function

    S(ε) = (1 + λ·exp(ε + ε₀))^(−1/λ),    ε₀ = log((2^λ − 1) / λ).

λ → 0 is Weibull's law, λ = 1 the log-logistic, and a larger λ has a Pareto tail. A solved run adds its
log density to the likelihood, and an unsolved run adds log S. Fitting the noise apart from the laws
keeps a wrong law from explaining its misfit away as noise.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import ndtri, stdtrit

from hardrl.growth.runs import Flags, Floats, Runs

MODEL_ERROR = 0.02  # No law is asked to match a median more closely than this share of it.
ROUNDING_ERROR = 0.2  # The doubt, in steps, in a median that was rounded up to the smallest cost.
SHAPE_ERROR = 1.07  # Standard errors grow by this, because they are found with σ and λ held fixed.
SPREAD_DRIFT = 0.2  # The prior standard deviation of log σ from one size to the next.
SPREAD_RANGE = (0.01, 20.0)
TAIL_RANGE = (0.02, 5.0)
MOST_SIZES = 100  # Beyond this many, neighbouring sizes are pooled.
LOG_2 = np.log(2)


@dataclass(frozen=True)
class Medians:
    """Each size's censored likelihood for its log median, as a bell with two widths.

    Where no run was solved the cost has no upper bound, and `above` is infinite.
    """

    sizes: Floats  # [K]
    centre: Floats  # [K]
    below: Floats  # [K]
    above: Floats  # [K]

    def precision(self, log_medians: Floats) -> Floats:
        return np.where(log_medians < self.centre, self.below**-2, self.above**-2)

    def deviance(self, log_medians: Floats) -> Floats:
        """Twice the log-likelihood that log medians [..., K] lose against the best possible ones."""
        return (self.precision(log_medians) * (log_medians - self.centre) ** 2).sum(axis=-1)


@dataclass(frozen=True)
class _Sample:
    group: NDArray[np.intp]  # [N], the index of the run's size
    log_excess: Floats  # [N], log(cost − shift)
    solved: Flags  # [N]

    def total(self, values: Floats | Flags) -> Floats:
        return np.bincount(self.group, values).astype(np.float64, copy=False)


def estimate_medians(runs: Runs) -> Medians:
    """Needs a solved run with a cost above 0."""
    unit = runs.costs[runs.solved & (runs.costs > 0)].min()
    # The cap keeps the quotient finite.
    runs = Runs(runs.sizes, np.minimum(runs.costs, 1e300 * min(float(unit), 1.0)) / unit, runs.solved)
    step = np.diff(np.unique(runs.costs[runs.solved])).min(initial=1.0)
    runs = _undo_rounding(_pool_sizes(runs), step)
    shift = _shift(runs.costs[runs.solved])
    runs = runs.where(runs.costs > shift)  # A run that was cut off sooner says nothing.
    sizes, group = np.unique(runs.sizes, return_inverse=True)
    sample = _Sample(group, np.log(runs.costs - shift), runs.solved)

    bounded = sample.total(sample.solved) > 0
    location, spread, tail = _fit_noise(sample, bounded)
    low, high = _likelihood_limits(sample, bounded, location, spread, tail)
    log_shift = np.log(shift) if shift > 0 else -np.inf
    low, centre, high = np.logaddexp(log_shift, [low, location, high])

    below = np.where(bounded, (centre - low) / 2, (high - low) / 1.5)
    above = np.where(bounded, (high - centre) / 2, np.inf)
    centre = np.where(bounded, centre, high + 1.5 * below)
    # With few runs σ is itself uncertain, so widen as Student's t does.
    widen = SHAPE_ERROR * stdtrit(max(runs.solved.sum() - bounded.sum(), 1), 0.99) / ndtri(0.99)
    # A batch rounds all small costs up to one step, which would bend a law that goes on to rise far above it.
    rounded_up = (centre < np.log1p(step / 2)) & (centre.max() > np.log1p(4 * step))
    floor = np.hypot(MODEL_ERROR, ROUNDING_ERROR * step * rounded_up)
    return Medians(
        sizes, centre + np.log(unit), np.hypot(widen * below, floor), np.hypot(widen * above, floor)
    )


def _pool_sizes(runs: Runs) -> Runs:
    """Move runs to the middle of a band of sizes. The bands are narrow wherever runs were solved."""
    sizes, rank = np.unique(runs.sizes, return_inverse=True)
    if len(sizes) <= MOST_SIZES:
        return runs
    ranks = np.arange(len(sizes)), np.unique(rank[runs.solved])
    starts = np.union1d(*(some[:: 1 + 2 * len(some) // MOST_SIZES] for some in ranks))
    middles = (starts + np.r_[starts[1:], len(sizes)]) // 2
    return Runs(sizes[middles][np.searchsorted(starts, rank, side="right") - 1], runs.costs, runs.solved)


def _undo_rounding(runs: Runs, step: float) -> Runs:
    """Spread tied costs evenly over the step that they were rounded to. The smallest cost above 0 is 1."""
    runs = runs.where(runs.solved | (runs.costs > 0))
    order = np.lexsort((runs.costs, runs.solved, runs.sizes))
    sizes, costs, solved = runs.sizes[order], runs.costs[order], runs.solved[order]
    starts = np.r_[True, (np.diff(sizes) != 0) | (np.diff(costs) != 0) | np.diff(solved)]
    tie = np.cumsum(starts) - 1
    place = (np.arange(len(tie)) - np.flatnonzero(starts)[tie] + 0.5) / np.bincount(tie)[tie]
    offset = step * np.where(solved, place - 0.5, 0.5)
    # A cost of 0 stands for less than half of the smallest one that was measured.
    return Runs(sizes, np.where(costs > 0, costs + offset, place / 2), solved)


def _shift(solved_costs: Floats) -> float:
    """The warm-up that every run pays: below the smallest cost by the gap that the next few keep."""
    smallest = np.sort(solved_costs)[:5]
    return float(np.clip(smallest[0] - (smallest[-1] - smallest[0]) / 4, 0, 0.99 * smallest[0]))


def _burr(noise: Floats, solved: Flags, tail: float) -> tuple[Floats, Floats, Floats]:
    """Each run's log-likelihood at noise ε, and its derivatives by ε and by log λ."""
    at_median = np.expm1(tail * LOG_2)
    log_odds = noise + np.log(at_median)
    softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
    power = 1 / tail + solved
    value = solved * (log_odds - np.log(tail)) - power * softplus
    by_noise = solved + power * np.expm1(-softplus)
    by_tail = softplus / tail - solved + by_noise * tail * LOG_2 * (1 + 1 / at_median)
    return value, by_noise, by_tail


def _fit_noise(sample: _Sample, bounded: Flags) -> tuple[Floats, Floats, float]:
    """μ [K], σ [K] and λ. Where nothing was solved, μ is the mean cut-off and σ is the neighbours'."""
    runs, successes = np.bincount(sample.group), sample.total(sample.solved)
    start = sample.total(sample.log_excess) / runs
    squares = sample.total((sample.log_excess - start[sample.group]) ** 2)
    scale = np.clip(0.6 * np.sqrt((squares + squares.mean()) / runs), *SPREAD_RANGE)
    # The optimiser moves in standard errors, so that all its directions are about equally steep.
    root = np.sqrt(np.r_[runs, runs + 2 / SPREAD_DRIFT**2, runs.sum() / 25])
    used = bounded[sample.group]
    # One success a size goes to fixing μ, as in the n − 1 of a sample variance.
    freedom = successes - bounded

    def unpack(point: Floats) -> tuple[Floats, Floats, float]:
        move, log_spread = np.split(point[:-1] / root[:-1], 2)
        return start + scale * move, log_spread, float(np.exp(point[-1] / root[-1]))

    def loss(point: Floats) -> tuple[float, Floats]:
        location, log_spread, tail = unpack(point)
        spread = np.exp(log_spread)
        noise = (sample.log_excess - location[sample.group]) / spread[sample.group]
        value, by_noise, by_tail = (used * part for part in _burr(noise, sample.solved, tail))
        drift = np.diff(log_spread) / SPREAD_DRIFT
        by_drift = -np.diff(np.r_[0, drift, 0]) / SPREAD_DRIFT
        by_move = sample.total(by_noise) * scale / spread
        by_spread = sample.total(by_noise * noise) + freedom + by_drift
        total = -value.sum() + freedom @ log_spread + drift @ drift / 2
        return float(total), np.r_[by_move, by_spread, -by_tail.sum()] / root

    count = len(runs)
    bounds = np.array([(-np.inf, np.inf)] * count + [np.log(SPREAD_RANGE)] * count + [np.log(TAIL_RANGE)])
    first = np.r_[np.zeros(count), np.log(scale), np.log(0.5)] * root
    options = {"ftol": 1e-12, "gtol": 1e-3, "maxiter": 300}
    best = minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds * root[:, None], options=options)
    location, log_spread, tail = unpack(best.x)
    return location, np.exp(log_spread), tail


def _likelihood_limits(
    sample: _Sample, bounded: Flags, location: Floats, spread: Floats, tail: float
) -> tuple[Floats, Floats]:
    """The μ [K] that are 2 standard errors below and above the best, by the likelihood ratio.

    A size with no success has its best μ at infinity, and gets those that are 3 and 1.5 errors below.
    """

    def log_likelihood(trial: Floats) -> Floats:
        noise = (sample.log_excess - trial[sample.group]) / spread[sample.group]
        return sample.total(_burr(noise, sample.solved, tail)[0])

    reach = 40 * spread
    best = np.where(bounded, location, location + reach)
    peak = log_likelihood(best)

    def bisect(outside: Floats, errors: Floats) -> Floats:
        inside = best
        for _ in range(18):
            middle = (inside + outside) / 2
            within = 2 * (peak - log_likelihood(middle)) < errors**2
            inside, outside = np.where(within, middle, inside), np.where(within, outside, middle)
        return (inside + outside) / 2

    low = bisect(location - reach, np.where(bounded, 2, 3.0))
    high = bisect(location + np.where(bounded, reach, -reach), np.where(bounded, 2, 1.5))
    return low, high
