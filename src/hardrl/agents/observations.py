"""A task's spaces in plain terms: observations as vectors and as keys, and actions as a count."""

import numpy as np
from gymnasium import spaces

from hardrl.envs.dynamics import Array
from hardrl.errors import InputError
from hardrl.tasks.task import Task
from hardrl.types import Observation, Space


def as_vector(space: Space, observation: Observation) -> Array:
    """A new vector whose bytes are the same for equal observations, whatever type they came in."""
    if space.shape is None:
        return np.asarray(spaces.flatten(space, observation))
    return np.array(observation, space.dtype).ravel()


def as_key(space: Space, observation: Observation) -> bytes:
    return as_vector(space, observation).tobytes()


def count_actions(task: Task) -> int:
    assert isinstance(task.action_space, spaces.Discrete)
    return int(task.action_space.n)


def require_arrays(agent: str, task: Task) -> None:
    """Refuse observations that cannot be stacked into the simulator's batches."""
    if task.observation_space.shape is None:
        kind = type(task.observation_space).__name__
        raise InputError(f"{agent} needs observations that are numbers or arrays, not a {kind} space")
