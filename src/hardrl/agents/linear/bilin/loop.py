"""The loop of BiLin-UCB: be optimistic, play, constrain, until the bounds on V* meet."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from math import inf, sqrt

from hardrl.agents.linear.bilin.allowance import Allowance, Bound
from hardrl.agents.linear.bilin.clock import ClockCheck
from hardrl.agents.linear.bilin.episodes import Batch, Player, Rollouts
from hardrl.agents.linear.bilin.parts import Hypothesis, Optimism, Proposal
from hardrl.agents.linear.confidence import LIKELY_Z, Estimate
from hardrl.errors import Stop

_FIRST_EPISODES = 16
_GROWTH = 1.5
# A batch is large enough once it resolves this share of ε, or this share of its hypothesis's overestimate.
_SHARE_OF_EPSILON, _SHARE_OF_ERROR = 0.375, 1 / 3
_SHARE_OF_BUDGET = 0.5
_NARROWEST_Z = 0.5
# A class that is misspecified gets this many doublings of z, and this many more iterations to find a policy.
_WIDENINGS, _LAST_ITERATIONS = 3, 10


@dataclass(frozen=True)
class Iteration:
    """What one iteration played and saw, for `on_iteration`."""

    hypothesis: Hypothesis
    value: float
    batch: Batch


@dataclass(frozen=True)
class Settings:
    epsilon: float  # in the task's own units
    z: float
    iterations: int | None
    batch: int | None
    on_iteration: Callable[[Iteration], object] | None


class Loop:
    """One run. Its working `z` starts below the certificate's on a short budget, and doubles whenever no
    hypothesis is left to try. Only bounds found at the certificate's z are reported. Where the features may
    be inexact, it then starts over with each wider allowance.
    """

    def __init__(self, player: Player, optimism: Optimism, settings: Settings) -> None:
        self._player, self._task, self._optimism, self._settings = player, player.task, optimism, settings
        self._lower, self._highest = self._task.return_range
        self._spread = self._highest - self._lower
        self._upper = self._highest  # if the class holds the truth
        self._allowance = Allowance(self._task.feature_error * self._spread, self._task.horizon)
        self._clock, self._proven = ClockCheck(), self._lower  # a bound on the last policy, without returns
        self._played: list[tuple[Estimate, Hypothesis]] = []
        self._misspecified, self._seconds, self._iterations = False, 0.0, 0
        self._most_iterations = settings.iterations or inf
        self._z = self._affordable_z()

    def run(self) -> Hypothesis | None:
        """The hypothesis whose policy did best, or None if none was played."""
        try:
            with suppress(Stop):
                while (proposal := self._propose()).hypothesis and self._may_continue():
                    self._iterate(proposal.hypothesis, proposal.value)
        finally:
            self._record()
        return self._best()[1]

    def _may_continue(self) -> bool:
        return self._task.remaining > 0 and self._iterations < self._most_iterations

    def _affordable_z(self) -> float:
        settings = self._settings
        # Returns of deviation spread/2 resolve a share of ε within this many episodes, at z = 1.
        needed = self._optimism.batches * (self._spread / 2 / (_SHARE_OF_EPSILON * settings.epsilon)) ** 2
        affordable = sqrt(self._task.remaining / needed) if needed and not settings.batch else inf
        return min(settings.z, max(affordable, _NARROWEST_Z))

    @property
    def _doubts_features(self) -> bool:
        optimism = self._optimism
        return self._task.feature_error > 0 and optimism.allows_errors and not optimism.fits_any_values

    def _propose(self) -> Proposal:
        while True:
            lower = self._lower_at(min(self._z, self._settings.z))
            with self._timed():
                proposal = self._optimism.propose(lower, self._z)
            if self._z == self._settings.z:
                self._upper, self._proven = proposal.upper, max(self._proven, proposal.lower)
                self._lower = max(self._lower, self._proven)
                if not proposal.hypothesis and self._allow_more(lower):
                    continue
                is_last_class = self._allowance.is_final or not self._doubts_features
                self._misspecified = is_last_class and proposal.upper < lower
            if self._misspecified:
                self._most_iterations = min(self._most_iterations, self._iterations + _LAST_ITERATIONS)
            exhausted = self._z < self._settings.z or (self._misspecified and proposal.upper < lower)
            if proposal.hypothesis or not exhausted or self._z >= self._settings.z * 2**_WIDENINGS:
                return proposal
            self._z = 2 * self._z if self._misspecified else min(2 * self._z, self._settings.z)

    def _allow_more(self, lower: float) -> bool:
        """Move on to the next error to allow for, and say whether there was one."""
        if not self._doubts_features or self._certified:
            return False
        self._allowance.conclude(self._upper, lower)
        if self._allowance.is_final:
            return False
        self._optimism.allow(self._allowance.error)
        self._z = self._affordable_z()
        return True

    def _iterate(self, hypothesis: Hypothesis, value: float) -> None:
        self._iterations += 1
        batch, estimate = self._play(hypothesis, value)
        self._played.append((estimate, hypothesis))
        self._lower = max(self._lower, estimate.lower(self._settings.z))
        self._highest = max(self._highest, float(batch.returns.max()))
        if self._task.feature_error:
            self._clock.add(batch)
        if self._settings.on_iteration:
            self._settings.on_iteration(Iteration(hypothesis, value, batch))
        data = self._optimism.explore(batch, hypothesis)
        with self._timed():
            self._optimism.constrain(data, hypothesis)
        self._record()

    def _play(self, hypothesis: Hypothesis, value: float) -> tuple[Batch, Estimate]:
        """Grow a batch until it refutes the hypothesis with room to spare, or measures its policy well."""
        settings, z = self._settings, min(self._z, self._settings.z)
        rollouts = Rollouts(self._player, hypothesis.greedy, self._optimism.steps_at_most)
        allowed = settings.batch or max(_FIRST_EPISODES, _SHARE_OF_BUDGET * self._task.remaining)
        most = int(min(allowed, self._task.remaining, self._optimism.episodes_at_most))
        target = settings.batch or _FIRST_EPISODES
        finest = _SHARE_OF_EPSILON * settings.epsilon + self._allowance.error
        # A promise that errors could excuse refutes nothing, but a better policy's value still does.
        to_refute = max(value - self._optimism.excusable, min(value, self._lower))
        while True:
            rollouts.play(min(target, most) - rollouts.episodes)
            batch = rollouts.batch()
            estimate = Estimate.of(batch.returns, self._spread)
            wanted = max(finest, _SHARE_OF_ERROR * (to_refute - estimate.mean))
            shortfall = self._optimism.resolution(estimate, value, z) / wanted
            if shortfall <= 1 or len(batch) >= most:
                return batch, estimate
            target = int(len(batch) * min(_GROWTH, 1.05 * shortfall**2)) + 1

    def _lower_at(self, z: float) -> float:
        return max((estimate.lower(z) for estimate, _ in self._played), default=-inf)

    @property
    def _bound(self) -> Bound:
        """An error of the whole range stands for a bound that assumes nothing of the features."""
        if not self._misspecified and not self._task.feature_error:
            return Bound(self._upper, 0.0)
        if self._misspecified or self._optimism.needs_exact_features or not self._clock.shows_level:
            return Bound(self._highest, self._spread)
        if not self._doubts_features:
            return Bound(self._upper, self._spread if self._optimism.fits_any_values else 0.0)
        bound = self._allowance.bound(self._lower)
        return bound if bound and bound.upper < self._highest else Bound(self._highest, self._spread)

    @property
    def _certified(self) -> bool:
        return not self._misspecified and 0 <= self._bound.upper - self._lower <= self._settings.epsilon

    def _best(self) -> tuple[Estimate | None, Hypothesis | None]:
        # A certificate is for the best lower bound. Without one, a likely gain beats a proven one.
        z = self._settings.z if self._certified else LIKELY_Z
        return max(self._played, key=lambda played: played[0].lower(z), default=(None, None))

    def _record(self) -> None:
        estimate = self._best()[0]
        self._task.record(
            certified=self._certified,
            misspecified=self._misspecified,
            upper=self._bound.upper,
            feature_error=self._bound.error / self._spread,
            lower=max(self._proven, estimate.lower(self._settings.z)) if estimate else self._proven,
            iterations=self._iterations,
            optimism_seconds=self._seconds,
        )

    @contextmanager
    def _timed(self) -> Iterator[None]:
        start = time.process_time()
        try:
            yield
        finally:
            self._seconds += time.process_time() - start
