"""An agent's mean cost beside that of uniform random play."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.special import fdtri, gammaincinv, pdtrc

from hardrl.errors import InputError
from hardrl.growth.runs import Runs, number_column, require
from hardrl.growth.wording import figure, rough

LEAST_DIFFERENCE = math.log(1.25)  # Mean costs closer than this match, however many runs there are.
LARGEST_CHANCE = 1e300
_TAILS = np.array([0.005, 0.995])
_HIDDEN_LEAD = math.log(2.5)  # Runs that could hide this lead over chance are too few to deny one.
_FEW_SUCCESSES = 3


@dataclass(frozen=True)
class Comparison:
    """The mean cost over chance at one size. If `chance_is_bound`, the true ratio is at most this."""

    size: float
    log_ratio: float
    log_interval: tuple[float, float]  # 99%
    chance_is_bound: bool

    @property
    def ratio(self) -> float:
        return math.exp(min(self.log_ratio, math.log(LARGEST_CHANCE)))

    @property
    def faster(self) -> bool:
        return self.log_interval[1] < 0 and self.log_ratio < -LEAST_DIFFERENCE

    @property
    def slower(self) -> bool:
        return self.log_interval[0] > 0 and self.log_ratio > LEAST_DIFFERENCE

    @property
    def too_few_runs(self) -> bool:
        return self.log_interval[0] < -_HIDDEN_LEAD and not self.faster

    def sentence(self, unit: str, largest_solved: float) -> str:
        where = f"At size {figure(self.size)}{'' if unit == 'episodes' else f', in {unit},'}"
        if self.faster and self.log_interval[1] < math.log(1e-6):
            return f"{where} it is over a million times faster than chance."
        if self.faster:
            how = "at least" if self.chance_is_bound else "about"
            return f"{where} it is {how} {rough(1 / self.ratio)} times faster than chance."
        if self.too_few_runs:
            return f"{where} there are too few runs to tell whether it is faster or slower than chance."
        if self.slower:
            finding = f"{where} it is about {rough(self.ratio)} times slower than chance."
        else:
            low, high = (rough(math.exp(min(end, math.log(LARGEST_CHANCE)))) for end in self.log_interval)
            finding = f"{where} it costs between {low} and {high} times what random play does."
        # A small size does not speak for the sizes far above it, nor the time taken for what was learnt.
        if 2 * self.size < largest_solved or unit == "seconds":
            return finding
        return (
            f"{finding} As far as these runs show, it is no better than chance within this budget, and a "
            "longer warm-up is not excluded."
        )


@dataclass(frozen=True)
class Chance:
    """The mean cost of random play at each size where it, or a lower bound on it, is known."""

    costs: Mapping[float, float] = field(default_factory=dict)
    lower_bounds: frozenset[float] = frozenset()
    successes: Mapping[float, int] = field(default_factory=dict)  # behind each cost that was measured

    def compare(self, runs: Runs, size: float) -> Comparison:
        """Set runs of one size, with a success among them, against chance at `size`.

        The mean cost is all cost spent over the successes: what a success costs if cut-off runs are
        restarted. Random play has no memory, so its mean over n successes is gamma distributed, and the ratio
        of two such means follows Fisher's F. The interval assumes that much spread: a few runs that happen to
        agree do not show that there is less.
        """
        successes, largest, is_bound = int(runs.solved.sum()), runs.costs.max(), size in self.lower_bounds
        if largest == 0:
            return Comparison(size, -math.inf, (-math.inf, -math.inf), is_bound)
        log_mean = math.log(largest) + math.log((runs.costs / largest).sum() / successes)
        if size in self.successes and not is_bound:
            errors = fdtri(2 * successes, 2 * self.successes[size], _TAILS)
        else:
            errors = gammaincinv(successes, _TAILS) / successes
        log_ratio = log_mean - math.log(self.costs[size])
        high, low = (log_ratio - np.log(errors)).tolist()
        return Comparison(size, log_ratio, (low, high), is_bound)

    def at_largest_solved(self, runs: Runs) -> Comparison | None:
        """The largest solved size's runs against chance there.

        Failing that, chance at a smaller size serves as a lower bound for the runs of all sizes from there
        on, since the problems only get harder.
        """
        size = runs.largest_solved()
        known = sorted(smaller for smaller in self.costs if smaller <= size)
        if not known:
            return None
        if size in self.costs and size not in self.lower_bounds:
            return self.compare(runs.at(size), size)
        hardest = max(known, key=self.costs.__getitem__)
        beyond = runs.where((hardest <= runs.sizes) & (runs.sizes <= size))
        return Chance({size: self.costs[hardest]}, frozenset([size])).compare(beyond, size)

    def headline(self, runs: Runs, with_bounds: bool) -> Comparison | None:
        """At the largest size where half of the runs were solved, and either 3 or enough for a clear result.

        Failing that, fewer successes will do. A bound on chance counts only where the agent beats it.
        """
        sizes, group = np.unique(runs.sizes, return_inverse=True)
        counts = zip(sizes.tolist(), np.bincount(group, runs.solved), np.bincount(group), strict=True)
        usable = [
            (2 * solved >= total, size, solved)
            for size, solved, total in counts
            if solved and size in self.costs
        ]
        fallback = None
        for _, size, solved in sorted(usable, reverse=True):
            if with_bounds or size not in self.lower_bounds:
                found = self.compare(runs.at(size), size)
                if found.faster or (not found.chance_is_bound and (found.slower or solved >= _FEW_SUCCESSES)):
                    return found
                fallback = fallback or (None if found.chance_is_bound else found)
        return fallback

    def explains(self, runs: Runs) -> bool:
        """Whether chance is known at every size, and luck could give the successes at any size and above."""
        sizes, group = np.unique(runs.sizes, return_inverse=True)
        if any(size not in self.costs or size in self.lower_bounds for size in sizes.tolist()):
            return False
        by_luck = np.bincount(group, runs.costs) / [self.costs[size] for size in sizes.tolist()]
        expected, successes = np.cumsum([by_luck[::-1], np.bincount(group, runs.solved)[::-1]], axis=1)
        return bool((pdtrc(successes - 1, expected)[successes > 0] >= 0.01).all())

    def rate(self) -> float | None:
        """The log of chance's base, if it is known exactly at two sizes."""
        exact = self.costs.keys() - self.lower_bounds - self.successes.keys()
        if len(exact) < 2:
            return None
        low, high = min(exact), max(exact)
        return float(f"{self.log_rise(low, high) / (high - low):.3g}")

    def log_rise(self, low: float, high: float) -> float:
        """The log of the factor by which chance grows over the known sizes from `low` to `high`."""
        known = sorted(size for size in self.costs if low <= size <= high)
        return math.log(self.costs[known[-1]]) - math.log(self.costs[known[0]]) if known else 0.0


def checked_chance(chance: Mapping[float, float] | None, lower_bounds: Collection[float] = ()) -> Chance:
    if chance is None:
        return Chance()
    if not isinstance(chance, Mapping):
        raise InputError(f"chance must map each size to a cost, not be a {type(chance).__name__}")
    sizes = number_column("the sizes in chance", list(chance))
    costs = number_column("chance", list(chance.values()))
    require("chance", costs, costs >= 0, "at least 0")
    # An infinite chance is one that overflowed, and a chance of 0 was too small to measure.
    known = dict(
        zip(sizes[costs > 0].tolist(), costs[costs > 0].clip(max=LARGEST_CHANCE).tolist(), strict=True)
    )
    return Chance(known, frozenset(lower_bounds) | frozenset(sizes[np.isinf(costs)].tolist()))
