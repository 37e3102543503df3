"""The factor between two agents' costs, from pairs of runs of which some are only lower bounds.

If a costs r times what b does, then a's costs over r are like b's. Cut both runs of a pair at the lower of
their limits, and the two are exchangeable, whatever the caps were. So each r has an exact sign-flip test, and
the interval is the r that pass it. P is the number of pairs.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hardrl.growth.runs import Flags, Floats

_MOST_EXACT, _LEVELS = 50, 64  # Up to this many differences are rounded to levels, and all flips counted.
_TOLERANCE = 1e-3  # In the log of the ratio.
_GOLDEN = (math.sqrt(5) - 1) / 2  # Its multiples fill the unit interval evenly.
_LOG_ZERO = -3000.0  # Below the log of any cost over any ratio.


@dataclass(frozen=True)
class Pairs:
    """Row 0 is agent a, and row 1 is agent b."""

    sizes: Floats  # [P]
    costs: Floats  # [2, P]
    solved: Flags  # [2, P]
    limits: Floats  # [2, P], the cost at which a run was, or would have been, cut off

    def where(self, keep: Flags) -> Pairs:
        return Pairs(self.sizes[keep], self.costs[:, keep], self.solved[:, keep], self.limits[:, keep])


def log_rank_scores(groups: Floats, times: Floats, solved: Flags) -> Floats:
    """H(t) − solved, where H is the Nelson-Aalen hazard of the run's group. A slow run scores high.

    `groups` count from 0, and `times` are logs of costs.
    """
    _, place, counts = np.unique(groups * -2 * _LOG_ZERO + times, return_inverse=True, return_counts=True)
    group = np.empty(len(counts), np.intp)
    group[place] = groups
    still_going = np.cumsum(np.bincount(group, counts))[group] - np.cumsum(counts) + counts
    steps = np.bincount(place, solved) / still_going
    totals = np.bincount(group, steps)
    hazard = np.cumsum(steps) - (np.cumsum(totals) - totals)[group]
    return hazard[place] - solved


def sign_flip_p(differences: Floats) -> float:
    """The share of all ways to flip the signs whose sum is at least as far from 0."""
    differences = differences[differences != 0]
    if len(differences) > _MOST_EXACT:
        return math.erfc(abs(differences.sum()) / math.sqrt(2 * np.square(differences).sum()))
    weights = np.ceil(np.abs(differences) / np.abs(differences).max(initial=0) * _LEVELS).astype(int)
    positive = int(weights[differences > 0].sum())
    ways = np.zeros(min(positive, int(weights.sum()) - positive) + 1)  # to reach each sum in the lower tail
    ways[0] = 1
    for weight in weights.tolist():
        ways[weight:] += ways[:-weight]
    return min(1.0, 2 * float(ways.sum()) / 2 ** len(weights))


def _offsets(pairs: Pairs) -> Floats:
    """Logs [P] of a factor for both runs of each pair, spread over one step of their costs' rounding.

    They leave every ratio as it is. Without them, the ties among costs that come in batches would all turn
    at one ratio, and the interval would shrink to that point.
    """
    widths = np.zeros(len(pairs.sizes))
    for size in np.unique(pairs.sizes):
        costs = pairs.costs[pairs.solved & (pairs.sizes == size) & (pairs.costs > 0)]
        if len(costs) and (costs % 1 == 0).all() and costs.max() < 2**53:
            widths[pairs.sizes == size] = np.log1p(np.gcd.reduce(costs.astype(np.int64)) / np.median(costs))
    return widths * (np.arange(len(widths)) * _GOLDEN % 1)


class RatioTest:
    """Every figure is the log of a ratio, and infinite where the runs do not bound it."""

    def __init__(self, pairs: Pairs) -> None:
        self._solved = pairs.solved
        self._groups = np.tile(np.unique(pairs.sizes, return_inverse=True)[1], 2).astype(float)
        with np.errstate(divide="ignore"):
            self._costs, self._limits = np.log([pairs.costs, pairs.limits]) + _offsets(pairs)
        finite = self._costs[np.isfinite(self._costs)]
        self._reach = 1 + (float(np.ptp(finite)) if len(finite) else 0)  # Beyond it, no order changes.
        self._known: dict[float, tuple[float, float]] = {}

    def differences(self, log_ratio: float) -> Floats:
        """a's score less b's [P], once a's costs are divided by the ratio."""
        shift = np.array([[log_ratio], [0]])
        costs, limit = self._costs - shift, (self._limits - shift).min(axis=0)
        times = np.maximum(np.minimum(costs, limit), _LOG_ZERO + 1)
        scores = log_rank_scores(self._groups, times.ravel(), (self._solved & (costs <= limit)).ravel())
        return (scores[: len(limit)] - scores[len(limit) :]).round(9)

    def _test(self, log_ratio: float) -> tuple[float, float]:
        """The sum of the differences, and its p-value."""
        if log_ratio not in self._known:
            differences = self.differences(log_ratio)
            self._known[log_ratio] = round(float(differences.sum()), 6), sign_flip_p(differences)
        return self._known[log_ratio]

    @property
    def p_value(self) -> float:
        """Of equal costs."""
        return self._test(0.0)[1]

    def estimate(self) -> float:
        """Where neither agent is ahead. NaN if no ratio puts either ahead."""
        return sum(self.interval(math.inf)) / 2

    def interval(self, alpha: float) -> tuple[float, float]:
        """The ratios that the test does not reject at this level."""

        def is_beyond(side: int, log_ratio: float) -> bool:
            lead, p_value = self._test(side * log_ratio)
            return side * lead > 0 and p_value < alpha

        return self._last(lambda at: is_beyond(1, at)), -self._last(lambda at: is_beyond(-1, at))

    def _last(self, holds: Callable[[float], bool]) -> float:
        """Where `holds` stops holding. 0 is tried first, so that an interval agrees with the p-value."""
        low, high = (0.0, self._reach) if holds(0.0) else (-self._reach, 0.0)
        if not holds(low):
            return -math.inf
        if holds(high):
            return math.inf
        while high - low > _TOLERANCE:
            middle = (low + high) / 2
            low, high = (middle, high) if holds(middle) else (low, middle)
        return low or math.ulp(1.0)  # 0 itself was rejected.
