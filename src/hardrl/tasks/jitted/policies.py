"""A policy that was trained on a gymnax environment, as one that a Gymnasium environment can play."""

import jax
import jax.numpy as jnp

from hardrl.options import signature_of
from hardrl.tasks.jitted import spaces
from hardrl.types import Function, Observation, Policy, Space


def gymnasium_policy(policy: Function, space: Space, seed: int) -> Policy:
    """`policy` takes an observation, and a key if it needs a second argument, as rejax's do."""
    seen, key, takes_key = spaces.observation_space(space), jax.random.key(seed), _needs_two(policy)

    def play(observation: Observation) -> object:
        nonlocal key
        arguments = [spaces.unflatten(seen, jnp.asarray(spaces.flat_floats(space, observation)))]
        if takes_key:
            key, fresh = jax.random.split(key)
            arguments.append(fresh)
        action = policy(*arguments)
        return jax.device_get(action)[()] if isinstance(action, jax.Array) else action

    return play


def _needs_two(policy: Function) -> bool:
    try:
        signature_of(policy).bind(None)
    except TypeError:
        return True
    except ValueError:  # It has no signature.
        pass
    return False
