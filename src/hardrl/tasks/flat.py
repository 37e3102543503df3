"""Observations as flat float32 vectors, which is what most training scripts take for granted."""

import copy

import numpy as np
from gymnasium import spaces

from hardrl.envs.dynamics import Array
from hardrl.envs.problem import Problem
from hardrl.types import Observation, Space

FLAT = "flat_observations"  # The option of `task.make_env` that asks for them.


class Flattener:
    """`gymnasium.spaces.flatten` in float32. It also takes a batch, unless the space is a Dict or a Tuple."""

    def __init__(self, space: Space) -> None:
        flat = spaces.flatten_space(space)
        assert isinstance(flat, spaces.Box)
        self._space, self._offsets = space, None
        self.flat_space = spaces.Box(flat.low.astype(np.float32), flat.high.astype(np.float32))
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
            self._offsets = np.cumsum(counts, dtype=np.int64) - counts - np.ravel(space.start)

    def __call__(self, observation: Observation) -> Array:
        if self._space.shape is None:
            return np.array(spaces.flatten(self._space, observation), np.float32)
        array = np.asarray(observation)
        rows = array.reshape(*array.shape[: array.ndim - len(self._space.shape)], -1)
        if self._offsets is None:
            return rows.astype(np.float32)
        one_hot = np.zeros((*rows.shape[:-1], *self.flat_space.shape), np.float32)
        np.put_along_axis(one_hot, rows.astype(np.int64) + self._offsets, 1, axis=-1)
        return one_hot


def flat_view(problem: Problem) -> Problem:
    """A view with goals stays a Dict, as whoever asks for goals expects that."""
    if problem.present:
        return problem
    viewed, flatten = copy.copy(problem), Flattener(problem.observation_space)
    viewed.present, viewed.observation_space = flatten, flatten.flat_space
    return viewed
