"""What further runs of one agent would show and cost, by the posterior over its growth."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hardrl.growth.curves import Kind
from hardrl.growth.noise import NOISE_OF, finished_by, not_stuck
from hardrl.growth.posterior import Posterior
from hardrl.growth.runs import LARGEST_LOG, Floats
from hardrl.records.runs import Run

_DRAWS_A_KIND = 150
_CAPS_A_DOUBLING = 1.5


def per_episode(runs: Sequence[Run], cost: str, sizes: Floats) -> Floats:
    """The steps or seconds [K] of an episode, as a power of the size through those that were run."""
    rows = [(run.spec.size, run.cost(cost), run.episodes) for run in runs if run.status.is_data]
    run_sizes, costs, episodes = np.array(rows, float).T
    seen, group = np.unique(run_sizes, return_inverse=True)
    rates = np.bincount(group, costs) / np.bincount(group, np.maximum(episodes, 1))
    x, y = np.log(seen), np.log(np.maximum(rates, 1e-12))
    slope = max((y[-1] - y[0]) / (x[-1] - x[0]), 0) if len(seen) > 1 else 0
    return np.exp(np.interp(np.log(sizes), x, y) + slope * np.maximum(np.log(sizes) - x[-1], 0))


def _length(solved: Floats, caps: NDArray[np.int64]) -> Floats:
    """The mean length [..., L] of a run under each cap, from its probabilities of success by then."""
    going = 1 - solved + np.diff(solved, prepend=0) / 2
    return np.cumsum(going * np.diff(caps, prepend=0), axis=-1)


class Forecast:
    """For each of the sizes [K], and each of the caps [L] that rise to the budget. All costs are episodes."""

    def __init__(
        self, posterior: Posterior, runs: Sequence[Run], cost: str, sizes: Sequence[int], budget: int
    ):
        self.sizes = np.array(sizes, float)
        halvings = np.arange(int(_CAPS_A_DOUBLING * np.log2(budget)) + 1) / _CAPS_A_DOUBLING
        self.caps = np.unique(np.rint(budget * 2.0**-halvings).astype(np.int64))
        self.steps_an_episode = np.maximum(per_episode(runs, "steps", self.sizes), 1)

        rates = np.ones(len(sizes)) if cost == "episodes" else per_episode(runs, cost, self.sizes)
        self._draws = draws = posterior.draw(_DRAWS_A_KIND, self.sizes)
        self.median = np.exp(np.minimum(posterior.log_median(self.sizes) - np.log(rates), LARGEST_LOG))  # [K]
        reached = posterior.evidence.rounding.ruled_out(rates[:, None] * self.caps)  # [K, L]
        log_caps, noise = np.log(np.maximum(reached, 1e-300)), NOISE_OF[draws.variant][:, None, None]
        log_cheapest = posterior.evidence.log_cheapest
        self._finished = finished_by(
            log_caps, draws.log_medians[:, :, None], log_cheapest, noise
        )  # [S, K, L]
        units = self.sizes / posterior.evidence.size_range.stuck_unit
        free = np.stack([not_stuck(unit)[draws.variant] for unit in units], axis=1)
        self._solved = self._finished * free[:, :, None]

    @cached_property
    def solved(self) -> Floats:
        """The probability [K, L] of a success within the cap."""
        return np.tensordot(self._draws.weight, self._solved, 1)

    @cached_property
    def solved_if_polynomial(self) -> Floats:
        """The same [K, L], if the cost is a polynomial and the run is not stuck."""
        rows = self._draws.kind == Kind.POLYNOMIAL
        return self._finished[rows].mean(axis=0) if rows.any() else self.solved

    @cached_property
    def episodes(self) -> Floats:
        """The expected length [K, L] of a run."""
        return _length(self.solved, self.caps)

    @cached_property
    def largest_affordable(self) -> int:
        """The index of the largest size at which a polynomial would let 70% of full-budget runs finish."""
        return int(np.flatnonzero(self.solved_if_polynomial[:, -1] >= 0.7).max(initial=0))

    def cost_to_decide(self) -> tuple[float, float]:
        """About how many episodes and steps a plan spends. The factors are those of simulated plans."""
        if_polynomial = self._draws.weight @ (self._draws.kind == Kind.POLYNOMIAL)
        affordable = self.largest_affordable
        hopeless = int(np.flatnonzero(self.solved[:, -1] <= 0.5).min(initial=len(self.sizes) - 1))
        polynomial_run = _length(self.solved_if_polynomial[affordable], self.caps)[-1]
        parts = np.array(
            [8 * if_polynomial * polynomial_run, 5 * (1 - if_polynomial) * self.episodes[hopeless, -1]]
        )
        return float(parts.sum()), float(parts @ self.steps_an_episode[[affordable, hopeless]])

    def information(self, on: Kind) -> Floats:
        """The mutual information [K, L] between a run's outcome and whether the law is of one kind."""
        weights = np.array([self._draws.kind == on, self._draws.kind != on]) * self._draws.weight
        shares = weights.sum(axis=1)[:, None, None]
        by_cap = np.tensordot(weights, self._solved, 1)  # [2, K, L], the joint probabilities

        def gain(joint: Floats) -> Floats:
            joint = np.maximum(joint, 1e-300)
            return (joint * (np.log(joint) - np.log(np.maximum(shares * joint.sum(axis=0), 1e-300)))).sum(
                axis=0
            )

        return np.cumsum(gain(np.diff(by_cap, axis=2, prepend=0)), axis=1) + gain(shares - by_cap)
