"""Deep Sea (Osband and others, Behaviour Suite for Reinforcement Learning), by the rules of bsuite."""

from typing import NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike
from scipy import sparse

from hardrl.envs.dynamics import FAILURE, ONGOING, SUCCESS, Array, register_dynamics
from hardrl.envs.levels import LEVEL, NEAR_OPTIMAL, Levelled
from hardrl.envs.noise import instance_stream, normal, uniform
from hardrl.envs.planning import backward_induction
from hardrl.errors import InputError
from hardrl.options import one_of

COLUMN = 1
_COST = 0.01  # of moving right at every step
_RIGHT_ACTION = 2


class DeepSeaModel(NamedTuple):
    cells: Array  # [N, N, 3]: the regrets of actions 0 and 1, and which of them moves right
    stochastic: bool


def _step(model: DeepSeaModel, state: Array, action: int, noise: Array) -> tuple[float, int, float]:
    side, row, column = len(model.cells), state[LEVEL], state[COLUMN]
    cell = model.cells[np.uint64(row), np.uint64(column)]
    # Arithmetic in place of branches, which random actions would make unpredictable.
    right, last = int(action == cell[_RIGHT_ACTION]), side - 1
    treasure = right & (column == last)
    reward, move = treasure - right * _COST / side, 2 * right - 1
    if model.stochastic:
        if row == last and column in (0, last):
            reward += normal(noise)
        if right and uniform(noise) * side < 1:
            move = 0
    state[LEVEL], state[COLUMN] = row + 1, min(max(column + move, 0), last)
    return reward, ONGOING if row < last else SUCCESS if treasure else FAILURE, cell[np.uint64(action)]


def _observe(model: DeepSeaModel, state: Array, observation: Array) -> None:
    entries = observation.flat
    for entry in range(observation.size):
        entries[entry] = 0.0
    if state[LEVEL] < len(observation):
        observation[state[LEVEL], state[COLUMN]] = 1.0


register_dynamics(DeepSeaModel, _step, _observe)


class DeepSea(Levelled):
    """bsuite's test of deep exploration: only paying to move right at every step finds the treasure."""

    size_name = "side"
    size_limits = (1, 2_048)
    num_actions = 2
    return_range = (-_COST, 1.0)

    def __init__(
        self, size: int = 10, instance: int = 0, stochastic: bool = False, mapping: ArrayLike | None = None
    ) -> None:
        """The agent starts at the top left of an N × N grid, and sinks one row a step.

        Args:
            size: The side N, from 1 to 2,048.
            instance: Picks the hidden parts, from 0.
            stochastic: Makes a right move fail with probability 1/N, and a step from a bottom corner add
                standard normal noise. `return_range` then bounds mean returns only.
            mapping: The action that moves right in each cell, [N, N]. It is drawn by default.

        Observation:
            float32 [N, N], with 1 in the agent's cell, and all zeros at the end.

        Actions:
            0 and 1. In each cell one moves right and the other left, within the grid.

        Reward:
            Moving right costs 0.01/N. Moving right in the last column also pays 1.

        Success:
            Collecting the 1, or low regret with `stochastic`.

        A task offers:
            `states`.
        """
        self.horizon = side = self.checked_size(size)
        stochastic = bool(one_of("stochastic", stochastic, (True, False)))
        drawn = instance_stream("deep-sea", side, instance).integers(2, size=(side, side))
        # The right action [N, N].
        self.mapping = drawn if mapping is None else _checked_mapping(mapping, side)
        by_direction = _directed_q(side, 1 / side if stochastic else 0.0)
        self._q = np.zeros((side + 1, side, 2))
        self._q[:side] = q = np.where(self.mapping[..., None] == 1, by_direction, by_direction[..., ::-1])
        cells = np.dstack([q.max(axis=2, keepdims=True) - q, self.mapping])
        self.model = DeepSeaModel(np.ascontiguousarray(cells), stochastic)
        self.start = np.zeros(2, np.int64)
        self.raw_space = spaces.Box(0.0, 1.0, (side, side), np.float32)
        if stochastic:
            self.low_regret = NEAR_OPTIMAL
        else:
            self.keys = self.mapping.diagonal().copy()

    def decode(self, observations: Array) -> Array:
        flat = observations.reshape(len(observations), self.horizon**2)
        marks, peak = np.count_nonzero(flat, axis=1), flat.max(axis=1)
        if (marks != peak).any():
            raise InputError("the observation must be 1 in one cell and 0 elsewhere, or all 0 at the end")
        return np.column_stack(np.divmod(np.where(marks, flat.argmax(axis=1), flat.shape[1]), self.horizon))

    def q_values(self, observations: Array) -> Array:
        states = self.decode(observations)
        return self._q[states[:, LEVEL], states[:, COLUMN]]

    def count_states(self, level: int) -> int:
        return level + 1

    def list_states(self, level: int) -> Array:
        observations = np.zeros((level + 1, self.horizon, self.horizon), np.float32)
        observations[:, level] = np.eye(level + 1, self.horizon)
        return observations

    def chance(self) -> float | None:
        return None if self.low_regret else 2.0**-self.horizon

    def render(self, state: Array) -> str:
        row, column = state.tolist()
        empty = "." * self.horizon + "\n"
        return "".join(
            empty[:column] + "@" + empty[column + 1 :] if r == row else empty for r in range(self.horizon)
        )


def _directed_q(side: int, failure: float) -> Array:
    """Q* [row, column, 2] of moving left and right."""
    columns = np.arange(side)
    stay = sparse.eye_array(side, format="csr")
    left, right = stay[np.maximum(columns - 1, 0)], stay[np.minimum(columns + 1, side - 1)]
    transitions = sparse.hstack([left, (1 - failure) * right + failure * stay]).reshape(2 * side, side)
    rewards = np.column_stack([np.zeros(side), (columns == side - 1) - _COST / side])
    return backward_induction(transitions, rewards, side).q_values()


def _checked_mapping(given: ArrayLike, side: int) -> Array:
    table = np.array(given, object)
    if table.shape != (side, side) or not ((table == 0) | (table == 1)).all():
        raise InputError(f"mapping must hold a 0 or a 1 for each cell of the {side} × {side} grid")
    return table.astype(np.int64)
