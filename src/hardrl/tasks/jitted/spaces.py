"""Gymnasium's spaces and observations as gymnax has them. Every observation is float32."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from gymnax.environments import spaces as gymnax_spaces

from hardrl.envs.dynamics import Array
from hardrl.errors import InputError
from hardrl.types import Observation, Space


def action_space(space: Space) -> gymnax_spaces.Discrete | gymnax_spaces.Box:
    if isinstance(space, spaces.Discrete) and not space.start:
        return gymnax_spaces.Discrete(int(space.n))
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return _box(space.low, space.high)
    raise InputError(f"make_gymnax needs actions that are Discrete from 0, or a Box of floats, not {space}")


def observation_space(space: Space) -> gymnax_spaces.Space:
    if isinstance(space, spaces.Dict):
        return gymnax_spaces.Dict({name: observation_space(part) for name, part in space.items()})
    if isinstance(space, spaces.Tuple):
        return gymnax_spaces.Tuple(tuple(map(observation_space, space)))
    if isinstance(space, spaces.Box):
        return _box(_floats(space.low), _floats(space.high))
    if isinstance(space, spaces.Discrete):
        return _box(_floats(space.start), _floats(int(space.start) + int(space.n) - 1))
    if isinstance(space, spaces.MultiDiscrete):
        return _box(space.start, space.start + space.nvec - 1)
    if isinstance(space, spaces.MultiBinary):
        return _box(np.zeros(space.shape), np.ones(space.shape))
    raise InputError(f"make_gymnax needs observations that are arrays of a fixed shape, not {space}")


def flat_floats(space: Space, observation: Observation) -> Array:
    """The numbers of an observation of `space`, in a row."""
    if isinstance(space, spaces.Dict) and isinstance(observation, dict):
        return np.concatenate([flat_floats(part, observation[name]) for name, part in space.items()])
    if isinstance(space, spaces.Tuple) and isinstance(observation, tuple | list):
        return np.concatenate(list(map(flat_floats, space, observation, strict=True)))
    return _floats(observation).ravel()


def flat_size(space: gymnax_spaces.Space) -> int:
    return (
        math.prod(space.shape) if isinstance(space, gymnax_spaces.Box) else sum(map(flat_size, _parts(space)))
    )


def unflatten(space: gymnax_spaces.Space, row: jax.Array) -> Observation:
    """The member of `space` whose numbers `flat_floats` has put in a row."""
    if isinstance(space, gymnax_spaces.Box):
        return row.reshape(space.shape)
    ends = np.cumsum([flat_size(part) for part in _parts(space)])
    members = tuple(map(unflatten, _parts(space), jnp.split(row, ends[:-1]), strict=True))
    return dict(zip(space.spaces, members, strict=True)) if isinstance(space, gymnax_spaces.Dict) else members


def _parts(space: gymnax_spaces.Dict | gymnax_spaces.Tuple) -> list[gymnax_spaces.Space]:
    return list(space.spaces.values() if isinstance(space, gymnax_spaces.Dict) else space.spaces)


def _floats(numbers: object) -> Array:
    """A single number gets an axis, which networks expect."""
    return np.array(numbers, np.float32, ndmin=1)


def _box(low: Array, high: Array) -> gymnax_spaces.Box:
    return gymnax_spaces.Box(low.astype(np.float32), high.astype(np.float32), low.shape, np.float32)
