"""Observations of any space as rows of one array, which a search can store, compare and simulate from."""

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate

from hardrl.agents.neural.settings import input_width
from hardrl.envs.dynamics import Array
from hardrl.tasks.capabilities import SimulatorTask
from hardrl.types import Observation


class Rows:
    """Observations that are arrays already."""

    def __init__(self, task: SimulatorTask) -> None:
        self.task, self.width = task, input_width(task.observation_space)
        self.space = task.observation_space

    def empty(self, *shape: int) -> Array:
        return np.zeros((*shape, *(self.space.shape or ())), self.space.dtype)

    def of_list(self, observations: list[Observation]) -> Array:
        return np.array(observations, self.space.dtype)

    def of_batch(self, observations: Observation) -> Array:
        """The rows of what a vector environment returned."""
        return np.asarray(observations)

    def inputs(self, rows: Array) -> Array:
        """float32 [B, width], as `gymnasium.spaces.flatten` gives them."""
        return rows.reshape(len(rows), -1).astype(np.float32)

    def differ(self, rows: Array, others: Array) -> Array:
        """bool [B]."""
        return (rows != others).reshape(len(rows), -1).any(axis=1)

    def simulate(self, rows: Array, actions: Array) -> tuple[Array, Array, Array]:
        return self.task.simulate(rows, actions)


class OneHotRows(Rows):
    """Discrete and MultiDiscrete observations."""

    def __init__(self, task: SimulatorTask, space: spaces.Discrete | spaces.MultiDiscrete) -> None:
        super().__init__(task)
        counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        self._offsets = np.cumsum(counts, dtype=np.int64) - counts - np.ravel(space.start)

    def inputs(self, rows: Array) -> Array:
        inputs = np.zeros((len(rows), self.width), np.float32)
        inputs[np.arange(len(rows))[:, None], rows.reshape(len(rows), -1) + self._offsets] = 1
        return inputs


class ObjectRows(Rows):
    """Dict and Tuple observations, which are handled one at a time."""

    def empty(self, *shape: int) -> Array:
        return np.empty(shape, object)

    def of_list(self, observations: list[Observation]) -> Array:
        return np.fromiter(observations, object, len(observations))

    def of_batch(self, observations: Observation) -> Array:
        return self.of_list(list(iterate(batch_space(self.space), observations)))

    def inputs(self, rows: Array) -> Array:
        return np.array([spaces.flatten(self.space, row) for row in rows], np.float32)

    def differ(self, rows: Array, others: Array) -> Array:
        return super().differ(self.inputs(rows), self.inputs(others))

    def simulate(self, rows: Array, actions: Array) -> tuple[Array, Array, Array]:
        successors, rewards, ended = zip(*map(self.task.simulate, rows, actions.tolist()), strict=True)
        return self.of_list(list(successors)), np.array(rewards, float), np.array(ended, bool)


def rows_of(task: SimulatorTask) -> Rows:
    space = task.observation_space
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return OneHotRows(task, space)
    return ObjectRows(task) if space.shape is None else Rows(task)
