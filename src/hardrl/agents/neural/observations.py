"""Observations of any space as rows of one array, which a search can store, compare and simulate from."""

import numpy as np
from gymnasium.vector.utils import batch_space, iterate

from hardrl.agents.neural.settings import input_width
from hardrl.envs.dynamics import Array
from hardrl.tasks.capabilities import SimulatorTask
from hardrl.tasks.flat import Flattener
from hardrl.types import Observation


class Rows:
    """Observations that are arrays already."""

    def __init__(self, task: SimulatorTask) -> None:
        self.task, self.width = task, input_width(task.observation_space)
        self.space, self._flatten = task.observation_space, Flattener(task.observation_space)

    def empty(self, *shape: int) -> Array:
        return np.zeros((*shape, *(self.space.shape or ())), self.space.dtype)

    def of_list(self, observations: list[Observation]) -> Array:
        return np.array(observations, self.space.dtype)

    def of_batch(self, observations: Observation) -> Array:
        """The rows of what a vector environment returned."""
        return np.asarray(observations)

    def inputs(self, rows: Array) -> Array:
        """float32 [B, width], as `gymnasium.spaces.flatten` gives them."""
        return self._flatten(rows)

    def differ(self, rows: Array, others: Array) -> Array:
        """bool [B]."""
        return (rows != others).reshape(len(rows), -1).any(axis=1)

    def simulate(self, rows: Array, actions: Array) -> tuple[Array, Array, Array]:
        return self.task.simulate(rows, actions)


class ObjectRows(Rows):
    """Dict and Tuple observations, which are handled one at a time."""

    def empty(self, *shape: int) -> Array:
        return np.empty(shape, object)

    def of_list(self, observations: list[Observation]) -> Array:
        return np.fromiter(observations, object, len(observations))

    def of_batch(self, observations: Observation) -> Array:
        return self.of_list(list(iterate(batch_space(self.space), observations)))

    def inputs(self, rows: Array) -> Array:
        return np.array(list(map(self._flatten, rows)))

    def differ(self, rows: Array, others: Array) -> Array:
        return super().differ(self.inputs(rows), self.inputs(others))

    def simulate(self, rows: Array, actions: Array) -> tuple[Array, Array, Array]:
        successors, rewards, ended = zip(
            *map(self.task.simulate, rows, actions.tolist(), strict=True), strict=True
        )
        return self.of_list(list(successors)), np.array(rewards, float), np.array(ended, bool)


def rows_of(task: SimulatorTask) -> Rows:
    return ObjectRows(task) if task.observation_space.shape is None else Rows(task)
