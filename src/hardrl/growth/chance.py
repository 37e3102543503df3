"""An agent's mean cost beside that of uniform random play."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv, stdtrit

from hardrl.errors import InputError
from hardrl.growth.runs import Runs, number_column, require
from hardrl.growth.wording import figure

LEAST_DIFFERENCE = math.log(1.25)  # Mean costs closer than this match, however many runs there are.
LARGEST_CHANCE = 1e300


@dataclass(frozen=True)
class Comparison:
    """The mean cost over chance at one size. If `chance_is_bound`, the true ratio is at most this."""

    size: float
    log_ratio: float
    margin: float  # Half the width of the 99% interval of `log_ratio`.
    chance_is_bound: bool

    @property
    def ratio(self) -> float:
        return math.exp(min(self.log_ratio, math.log(LARGEST_CHANCE)))

    @property
    def faster(self) -> bool:
        return self.log_ratio < -self.margin

    def sentence(self) -> str:
        where = f"At size {figure(self.size)}"
        if self.faster:
            if self.ratio < 1e-6:
                return f"{where} it is over a million times faster than chance."
            times = figure(1 / self.ratio)
            return f"{where} it is {'at least ' * self.chance_is_bound}{times} times faster than chance."
        if self.log_ratio > self.margin:
            return (
                f"{where} it is {figure(self.ratio)} times slower than chance, so it is no better than "
                "chance within this budget; a longer warm-up is not excluded."
            )
        return (
            f"{where} its cost cannot be told from that of random play: it is no better than chance "
            "within this budget, and a longer warm-up is not excluded."
        )


@dataclass(frozen=True)
class Chance:
    """The mean cost of random play at each size where it, or a lower bound on it, is known."""

    costs: Mapping[float, float]
    bounds: frozenset[float]

    def compare(self, runs: Runs, size: float) -> Comparison:
        """Set runs of one size, with a success among them, against chance at `size`.

        The mean cost is all cost spent over the successes: what a success costs if cut-off runs are
        restarted, and the maximum-likelihood mean of an agent that has no memory, as chance has none.
        """
        count, successes, largest = len(runs.costs), runs.solved.sum(), runs.costs.max()
        if largest == 0:
            return Comparison(size, -math.inf, LEAST_DIFFERENCE, size in self.bounds)
        costs = runs.costs / largest
        log_mean = math.log(largest) + math.log(costs.sum() / successes)
        # Few runs say little of their own spread, but under chance the total cost is gamma distributed.
        margin = -math.log(gammaincinv(successes, 0.001) / successes)
        if count > 1:
            influence = costs / costs.sum() - runs.solved / successes  # The delta method, on log_mean.
            error = math.sqrt(influence @ influence * count / (count - 1))
            margin = min(margin, stdtrit(count - 1, 0.995) * error)
        log_ratio = log_mean - math.log(self.costs[size])
        return Comparison(size, log_ratio, max(float(margin), LEAST_DIFFERENCE), size in self.bounds)

    def at_largest(self, runs: Runs) -> Comparison | None:
        """The largest size's runs against chance there or, failing that, at the nearest size below.

        Chance at a smaller size serves as a lower bound, since the problems only get harder.
        """
        last = runs.at(runs.sizes.max())
        known = [size for size in self.costs if size <= last.sizes[0]]
        if not known or not last.solved.any():
            return None
        size = float(last.sizes[0])
        if size in self.costs and size not in self.bounds:
            return self.compare(last, size)
        return Chance({size: max(self.costs[k] for k in known)}, frozenset([size])).compare(last, size)

    def headline(self, runs: Runs) -> Comparison | None:
        """The comparison at the largest size where chance is known and half of the runs were solved.

        Failing that, one success will do; and failing that, a bound on chance that the agent beats.
        """
        sizes, group = np.unique(runs.sizes, return_inverse=True)
        share = dict(zip(sizes.tolist(), np.bincount(group, runs.solved) / np.bincount(group), strict=True))
        usable = [size for size in self.costs if share.get(size, 0) > 0]
        if not usable:
            return None
        size = max(usable, key=lambda k: (k not in self.bounds, share[k] >= 0.5, k))
        found = self.compare(runs.at(size), size)
        return found if found.faster or not found.chance_is_bound else None

    def log_rise(self, low: float, high: float) -> float:
        """The log of the factor by which chance grows over the known sizes from `low` to `high`."""
        known = sorted(size for size in self.costs if low <= size <= high)
        return math.log(self.costs[known[-1]]) - math.log(self.costs[known[0]]) if known else 0.0


def checked_chance(chance: Mapping[float, float] | None, lower_bounds: Collection[float]) -> Chance:
    if chance is None:
        return Chance({}, frozenset())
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
