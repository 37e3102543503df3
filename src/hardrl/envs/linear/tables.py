"""Problems given by tables, with S states at each level and transitions that factor through K causes.

P_h = choices · emissions_h: the state and the action choose a cause, and the cause emits the next state.
No table is S × S, so memory is linear in S.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from gymnasium import spaces
from scipy import sparse

from hardrl.compiling import inline
from hardrl.envs.dynamics import FAILURE, ONGOING, Array, register_dynamics
from hardrl.envs.levels import LEVEL, Levelled, LevelledLinear, at_level, gap, observe_state, zero_features
from hardrl.envs.noise import uniform
from hardrl.envs.planning import Matrix

INDEX = 1


class TableModel(NamedTuple):
    """Sparse distributions, one a row: first the S·A choices, then K emissions for each level."""

    offsets: Array  # int64 [rows + 1]
    outcomes: Array  # int32 [entries]
    cumulative: Array  # [entries + 1], the sum of all earlier probabilities
    causes: int
    rewards: Array  # [H, S, A], the means
    q: Array  # [H + 1, S, A]
    lowest_reward: float  # every reward is this or 1


@inline
def _draw(model: TableModel, row: int, noise: Array) -> int:
    low, high = model.offsets[row], model.offsets[row + 1]
    point = model.cumulative[low] + uniform(noise) * (model.cumulative[high] - model.cumulative[low])
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if model.cumulative[middle] <= point else (low, middle)
    return model.outcomes[low]


def _step(model: TableModel, state: Array, action: int, noise: Array) -> tuple[float, int, float]:
    horizon, count, actions = model.rewards.shape
    level, index, low = state[LEVEL], state[INDEX], model.lowest_reward
    reward = 1.0 if low + uniform(noise) * (1.0 - low) < model.rewards[level, index, action] else low
    cause = _draw(model, index * actions + action, noise)
    state[LEVEL] = level + 1
    state[INDEX] = _draw(model, count * actions + level * model.causes + cause, noise)
    return reward, FAILURE if level + 1 == horizon else ONGOING, gap(model.q[level, index], action)


register_dynamics(TableModel, _step, observe_state)


class TableProblem(Levelled):
    """The observation is (level, index), and the start is (0, 0)."""

    model: TableModel

    def tabulate(
        self, choices: Matrix, emissions: Sequence[Matrix], rewards: Array, lowest_reward: float = 0.0
    ) -> None:
        """Define the problem by `choices` [S·A, K], H `emissions` [K, S] and mean `rewards` [H, S, A]."""
        self.horizon, self.size, self.num_actions = rewards.shape
        tables = [sparse.csr_array(table) for table in (choices, *emissions)]
        q = np.zeros((self.horizon + 1, self.size, self.num_actions))
        for h in reversed(range(self.horizon)):
            q[h] = rewards[h] + (tables[0] @ (tables[1 + h] @ q[h + 1].max(axis=1))).reshape(self.size, -1)
        self.model = TableModel(
            offsets=np.cumsum(np.concatenate([[0], *(np.diff(table.indptr) for table in tables)])),
            outcomes=np.concatenate([table.indices for table in tables], dtype=np.int32),
            cumulative=np.cumsum(np.concatenate([[0.0], *(table.data for table in tables)])),
            causes=int(tables[0].shape[1]),
            rewards=np.array(rewards, np.float64, order="C"),
            q=q,
            lowest_reward=lowest_reward,
        )
        self.start = np.zeros(2, np.int64)
        self.raw_space = spaces.MultiDiscrete([self.horizon + 1, self.size])

    def q_values(self, observations: Array) -> Array:
        states = self.decode(observations)
        return self.model.q[states[:, LEVEL], states[:, INDEX]]

    def count_states(self, level: int) -> int:
        return self.size if level else 1

    def list_states(self, level: int) -> Array:
        return at_level(level, np.arange(self.count_states(level)))

    def render(self, state: Array) -> str:
        return f"level {state[LEVEL]} of {self.horizon}, state {state[INDEX]}\n"


class LinearTableProblem(TableProblem, LevelledLinear):
    """Tables whose features are the same at every level, with ψ(s) = mean_a φ(s, a)."""

    def set_features(self, features: Array) -> None:
        """φ [S, A, d]."""
        self.features, self._mean_features = features, features.mean(axis=1)

    def psi(self, observations: Array) -> Array:
        return self._stacked(self._mean_features, observations)

    def phi(self, observations: Array) -> Array:
        return self._stacked(self.features, observations)

    def _stacked(self, features: Array, observations: Array) -> Array:
        """Look up `features` [S, ..., d] and put each in its level's block of [B, ..., H·d]."""
        states, (*inner, width) = self.decode(observations), features.shape[1:]
        blocks = zero_features(len(states), *inner, self.horizon, width)
        rows = np.flatnonzero(~self.is_terminal(states))
        blocks[rows, ..., states[rows, LEVEL], :] = features[states[rows, INDEX]]
        return blocks.reshape(len(states), *inner, self.horizon * width)
