"""The optimistic step over a finite class: try the hypotheses from the most promising down."""

from collections.abc import Sequence
from math import inf

import numpy as np

from hardrl.agents.linear.bilin.discrepancies import Discrepancy, Steps
from hardrl.agents.linear.bilin.episodes import ENDED, Batch, Player, Rollouts
from hardrl.agents.linear.bilin.parts import Hypothesis, Optimism, Proposal
from hardrl.agents.linear.bilin.starts import Starts
from hardrl.agents.linear.confidence import standard_errors
from hardrl.envs.dynamics import Array
from hardrl.errors import InputError

_SHARE_OF_BUDGET = 0.25  # for the random actions of one iteration


class Finite(Optimism):
    """A hypothesis's *strain* is the fewest standard errors within which it explains the batches.

    It is tested against a batch only once it is the most promising one left.
    """

    batches, allows_errors = 4.0, True

    def __init__(
        self, player: Player, hypotheses: Sequence[Hypothesis], discrepancy: Discrepancy, epsilon: float
    ) -> None:
        self._player, self._hypotheses = player, hypotheses
        self._discrepancy, self._epsilon = discrepancy, epsilon
        self._spread = float(np.ptp(player.task.return_range))
        self._starts = Starts(
            player.start(), lambda states: np.column_stack([g.v(states) for g in hypotheses])
        )
        self._data: list[tuple[Steps, Hypothesis, int]] = []
        self._overestimates: list[tuple[int, Array]] = []  # by hypothesis played, one an episode
        self._played = 0
        self.allow(0.0)

    def allow(self, error: float) -> None:
        self._error, count = error, len(self._hypotheses)
        self._strains, self._tested = np.zeros(count), np.zeros(count, int)
        for index, overestimates in self._overestimates:
            self._hold_to_promise(index, overestimates)

    def propose(self, lower: float, z: float) -> Proposal:
        values, upper = self._starts.mean, -inf
        # Errors can excuse a broken promise, and playing that hypothesis again would show nothing new.
        known = {index for index, _ in self._overestimates} if self._error else ()
        for index in np.argsort(-values, kind="stable").tolist():
            if self._is_feasible(index, z):
                promise = float(values[index]) + self._starts.radius(z, self._spread)
                upper = max(upper, promise)
                if promise <= lower + self._epsilon:
                    break
                if index not in known:
                    self._played = index
                    return Proposal(upper, self._hypotheses[index], float(values[index]))
        return Proposal(upper)

    def explore(self, batch: Batch, played: Hypothesis) -> list[Batch]:
        """For a uniform discrepancy, m more episodes a level, of which only that level's step is kept."""
        task, horizon = self._player.task, batch.at.shape[1]
        episodes = min(len(batch), int(_SHARE_OF_BUDGET * task.remaining) // horizon)
        borne_out = self._starts.mean[self._played] - batch.returns.mean() <= self._epsilon / 2
        if not self._discrepancy.uniform or not episodes or borne_out:
            return [batch]
        rollouts = Rollouts(self._player, played.greedy)
        for level in range(horizon):
            rollouts.play(episodes, uniform_at=level)
        whole = rollouts.batch()
        kept = (
            np.diagonal(table.reshape(horizon, episodes, horizon), axis1=0, axis2=2)
            for table in (whole.at, whole.to, whole.actions, whole.rewards)
        )
        return [batch, Batch(whole.states, *kept)]

    def constrain(self, batches: Sequence[Batch], played: Hypothesis) -> None:
        own, *uniform = batches
        self._starts.add(own)
        self._overestimates.append((self._played, played.v(own.states)[own.at[:, 0]] - own.returns))
        self._hold_to_promise(*self._overestimates[-1])
        for batch in uniform if self._discrepancy.uniform else [own]:
            if (batch.at != ENDED).any():
                self._data.append((Steps(batch), played, len(batch)))

    def _hold_to_promise(self, index: int, overestimates: Array) -> None:
        """Whatever the discrepancy, the truth's own policy earns what the truth promises."""
        allowed = 2 * self._player.task.horizon * self._error
        strain = self._strain(overestimates[:, None], self._spread, allowed)
        self._strains[index] = max(self._strains[index], strain)

    def _is_feasible(self, index: int, z: float) -> bool:
        while self._strains[index] <= z and self._tested[index] < len(self._data):
            strain = self._strain_on(self._hypotheses[index], *self._data[self._tested[index]])
            self._strains[index] = max(self._strains[index], strain)
            self._tested[index] += 1
        return bool(self._strains[index] <= z)

    def _strain_on(self, g: Hypothesis, steps: Steps, f: Hypothesis, episodes: int) -> float:
        horizon = self._player.task.horizon
        tolerance = self._epsilon / (4 * horizon) + self._error
        if g.stated_v and np.abs(g.v(steps.states) - g.q(steps.states).max(axis=1)).max() > tolerance:
            return inf  # Equation (B) takes no data, so no radius excuses it.
        found = np.asarray(self._discrepancy.residuals(g, f, steps), float)
        if found.shape != steps.rewards.shape or not np.isfinite(found).all():
            raise InputError(
                f"a discrepancy must give one finite number a step, not an array of shape {found.shape}"
            )
        residuals = np.zeros((episodes, horizon))
        residuals[steps.episodes, steps.levels] = found
        spread = self._spread * (self._player.num_actions if self._discrepancy.uniform else 1)
        allowed = self._error * np.append(np.ones(horizon), horizon)
        return self._strain(np.column_stack([residuals, residuals.sum(axis=1)]), spread, allowed)

    @staticmethod
    def _strain(residuals: Array, spread: float, allowed: Array | float) -> float:
        """Only the mean must vanish: the truth has large residuals too, and squares would exclude it."""
        means, deviations = np.maximum(np.abs(residuals.mean(axis=0)) - allowed, 0), residuals.std(axis=0)
        return float(standard_errors(means, deviations, len(residuals), spread).max())
