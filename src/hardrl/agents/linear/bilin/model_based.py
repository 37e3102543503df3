"""What the optimistic steps share whose hypotheses are models: plan in the best one that the data allow."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from hardrl.agents.linear.bilin.episodes import Batch, Player
from hardrl.agents.linear.bilin.parts import Hypothesis, Optimism, Proposal
from hardrl.agents.linear.confidence import radius
from hardrl.envs.dynamics import Array
from hardrl.errors import InputError


class ModelBased(Optimism):
    """An observation is the level, and then the state. Every episode takes the whole horizon."""

    def __init__(self, player: Player, epsilon: float) -> None:
        self._horizon, self._actions, self._epsilon = player.task.horizon, player.num_actions, epsilon
        self._lowest, self._highest = player.task.return_range
        self._first = np.array(player.start().observations)
        self._starts = Counter[tuple[float, ...]]()

    def plan(self, z: float) -> Callable[[Array], Array]:
        """From observations [N, ...] to a bound [N, A] on the Q* of every model within z standard errors."""
        raise NotImplementedError

    def learn(self, observations: Array, actions: Array, rewards: Array) -> None:
        """From whole episodes: `observations` [m, H, ...], and the others [m, H]."""
        raise NotImplementedError

    def propose(self, lower: float, z: float) -> Proposal:
        q, counts = self.plan(z), list(self._starts.values())
        values = q(np.array(list(self._starts)) if counts else self._first).max(axis=1)
        value = min(float(np.average(values, weights=counts or None)), self._highest)
        margin = radius((self._highest - self._lowest) / 2, sum(counts), z, 0.0) if len(counts) > 1 else 0.0
        upper = min(value + float(margin), self._highest) if counts else self._highest
        if upper <= lower + self._epsilon:
            return Proposal(upper)
        return Proposal(upper, Hypothesis(lambda states: q(np.array(states.observations)), None), value)

    def constrain(self, batches: Sequence[Batch], played: Hypothesis) -> None:
        (batch,) = batches
        observations = np.array(batch.states.observations)[batch.at]
        if not batch.alive.all() or (observations[..., 0] != np.arange(self._horizon)).any():
            raise InputError(
                "with a structure, every episode must take the whole horizon, and an observation must begin "
                "with its level, counted from 0"
            )
        self._starts.update(map(tuple, observations[:, 0].tolist()))
        self.learn(observations, batch.actions, batch.rewards)
