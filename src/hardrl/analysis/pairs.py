"""From two agents' runs to the pairs that they have in common, and from those to a `Comparison`."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np

from hardrl.analysis.comparison import ALPHA, Change, Comparison, Part
from hardrl.analysis.sign_flip import Pairs, RatioTest
from hardrl.errors import InputError
from hardrl.growth.runs import LARGEST_LOG
from hardrl.records.runs import Run

LEAST_PAIRS = 6  # With fewer, even a win in every pair has p > 0.05.

Outcome = tuple[float, bool, float]  # cost, solved and limit
Outcomes = Mapping[tuple[int, int], Outcome]  # by size and seed


def outcomes(runs: Sequence[Run], cost: str) -> Outcomes:
    """A run that crashed under way is a lower bound here. Without it, only the lucky runs would be left."""
    begun = [run for run in runs if run.status.is_data or run.cost(cost)]
    return {run.spec[1:3]: _outcome(run, run.cost(cost)) for run in begun}


def shuffled(runs: Outcomes, label: str) -> Outcomes:
    """Runs without seeds, numbered in a random order that is the same each time.

    Independent runs may be paired in any order but that of a table's rows, which may be sorted by cost.
    """
    rng = np.random.default_rng(list(label.encode(errors="replace")))
    numbered: dict[tuple[int, int], Outcome] = {}
    for size, group in groupby(sorted((size, run) for (size, _), run in runs.items()), key=itemgetter(0)):
        own = [run for _, run in group]
        numbered |= {(size, seed): own[index] for seed, index in enumerate(rng.permutation(len(own)))}
    return numbered


def _outcome(run: Run, cost: float) -> Outcome:
    if not run.solved:
        return cost, False, cost
    allowed = run.spec.cap or run.budget
    if not (allowed and run.episodes and cost):
        return cost, True, math.inf
    # Limits are in episodes. In another unit, the run is taken to have gone on at its own pace.
    return cost, True, max(cost, cost / run.episodes * allowed)


class PairedRuns:
    """The runs that two agents have in common. An `InputError` says why they cannot be compared."""

    def __init__(self, a: str, b: str, by_agent: Mapping[str, Outcomes], unit: str) -> None:
        # Computing in one order makes the two directions mirror each other exactly.
        self._labels, self._is_mirrored, self._unit = sorted((a, b)), b < a, unit
        self._pairs = pairs = _pair(*(by_agent[label] for label in self._labels))
        self._whole, self._halves = RatioTest(pairs), [(half, RatioTest(half)) for half in _halves(pairs)]

    def compare(self) -> Comparison:
        (a, b), pairs, test = self._labels, self._pairs, self._whole
        unsolved = (~pairs.solved).sum(axis=1).tolist()
        whole = _part(pairs, test)
        found = Comparison(
            a, b, self._unit, whole.ratio, whole.interval, test.p_value, self._change(ALPHA),
            whole.size_range, len(pairs.sizes), (unsolved[0], unsolved[1]),
        )  # fmt: skip
        return found.mirrored() if self._is_mirrored else found

    def change_is_clear(self, alpha: float) -> bool:
        change = self._change(alpha)
        return bool(change and change.grows)

    def _change(self, alpha: float) -> Change | None:
        if not self._halves:
            return None
        (smaller, before), (larger, after) = self._halves
        start, end = before.estimate(), after.estimate()
        if math.isnan(end - start):
            return None
        (start_low, start_high), (end_low, end_high) = before.interval(alpha), after.interval(alpha)
        low = _least_difference(end, end_low, start, start_high)
        high = -_least_difference(start, start_low, end, end_high)
        if (low, high) == (-math.inf, math.inf):
            return None
        return Change(
            _exp(end - start), (_exp(low), _exp(high)), _part(smaller, before), _part(larger, after)
        )


def _least_difference(first: float, first_low: float, second: float, second_high: float) -> float:
    """The lower end for first − second. The errors of independent estimates add in squares."""
    if math.isfinite(first - second):
        return first - second - math.hypot(first - first_low, second_high - second)
    return -math.inf if math.isnan(first_low - second_high) else first_low - second_high


def _pair(first: Outcomes, second: Outcomes) -> Pairs:
    """At the sizes where either agent had a success. The others say nothing about a ratio."""
    shared = sorted(first.keys() & second.keys())
    if len(shared) < LEAST_PAIRS:
        raise InputError(
            f"that takes {LEAST_PAIRS} runs of the same size and seed, and they have {len(shared)} "
            "that did not crash at once. "
            "Run both on the same sizes and seeds"
        )
    costs, solved, limits = np.array([[side[key] for key in shared] for side in (first, second)]).T.swapaxes(
        1, 2
    )
    pairs = Pairs(np.array([size for size, _ in shared], float), costs, solved == 1, limits)
    pairs = pairs.where(np.isin(pairs.sizes, pairs.sizes[pairs.solved.any(axis=0)]))
    if len(pairs.sizes) < LEAST_PAIRS:
        cause = f"only {len(pairs.sizes)} of their pairs are at a size that either solved"
        raise InputError(
            f"{cause if len(pairs.sizes) else 'neither solved any of the instances that both ran'}. "
            "Run smaller sizes, more seeds or a larger budget"
        )
    return pairs


def _halves(pairs: Pairs) -> list[Pairs]:
    """The smaller and the larger sizes, split as evenly as can be. Empty if either has too few pairs."""
    sizes, group = np.unique(pairs.sizes, return_inverse=True)
    below = np.cumsum(np.bincount(group, pairs.solved.any(axis=0)))
    fewer = np.minimum(below, below[-1] - below)
    if fewer.max() < LEAST_PAIRS:
        return []
    is_small = pairs.sizes <= sizes[fewer.argmax()]
    return [pairs.where(is_small), pairs.where(~is_small)]


def _part(pairs: Pairs, test: RatioTest) -> Part:
    first, last = (int(size) if size.is_integer() else size for size in pairs.sizes[[0, -1]].tolist())
    low, high = map(_exp, test.interval(ALPHA))
    ratio = 1.0 if math.isnan(log_ratio := test.estimate()) else _exp(log_ratio)
    return Part((first, last), min(max(ratio, low), high), (low, high))


def _exp(log: float) -> float:
    return math.inf if log > LARGEST_LOG else math.exp(log)
