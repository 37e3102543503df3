"""The value of the start, which must be estimated if an environment starts at random."""

from collections.abc import Callable

import numpy as np

from hardrl.agents.linear.bilin.episodes import Batch
from hardrl.agents.linear.confidence import radius
from hardrl.agents.linear.states import States
from hardrl.envs.dynamics import Array


class Starts:
    """The `mean` [K] over all starts seen of `measure`, which gives [N, K]."""

    def __init__(self, first: States, measure: Callable[[States], Array]) -> None:
        self.mean, self.varies = measure(first)[0], False
        self._first, self._measure, self._episodes = first, measure, 0

    def add(self, batch: Batch) -> None:
        numbers, counts = np.unique(batch.at[:, 0], return_counts=True)
        starts = batch.states.take(numbers)
        self._episodes += len(batch)
        if self.varies or starts.keys != self._first.keys:
            shifts = self._measure(starts) - self.mean
            self.varies |= bool(shifts.any())
            self.mean = self.mean + counts @ shifts / self._episodes

    def radius(self, z: float, spread: float) -> float:
        """How far the mean of V* over these starts may lie from its expectation."""
        return float(radius(spread / 2, self._episodes, z, 0.0)) if self.varies else 0.0
