"""Steps a second of gymnax's Deep Sea in its fastest form, for each [size, environments] given.

One jitted call steps all environments. The parameters and the action mapping are constants of that call,
which spares gymnax its copy of the mapping in every state, and the old state's buffers are reused.
"""

import json
import sys

import jax
import numpy as np
from gymnax.environments.bsuite import DeepSea

from benchmarks.harness import best_seconds

STEPS = 62


def rate(size, count):
    env = DeepSea(size)

    def step_one(key, state, action):
        observation, state, reward, ended, *_ = env.step(
            key, state.replace(action_mapping=env.action_mapping), action, env.default_params
        )
        return observation, state.replace(action_mapping=None), reward, ended

    def step_all(key, states, actions):
        key, used = jax.random.split(key)
        return key, *jax.vmap(step_one, (None, 0, 0))(used, states, actions)

    step = jax.jit(step_all, donate_argnums=(0, 1))
    key = jax.random.PRNGKey(0)
    states = jax.vmap(env.reset)(jax.random.split(key, count))[1].replace(action_mapping=None)
    actions = list(np.random.default_rng(0).integers(2, size=(STEPS, count), dtype=np.int32))

    def play():
        nonlocal key, states
        for action in actions:
            key, observations, states, rewards, ended = step(key, states, action)
            np.asarray(observations), np.asarray(rewards), np.asarray(ended)

    return STEPS * count / best_seconds(play)[0]


jax.config.update("jax_cpu_enable_async_dispatch", False)
print(json.dumps([rate(size, count) for size, count in json.loads(sys.argv[1])]))
