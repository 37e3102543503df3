"""Steps a second of bsuite's Deep Sea for each size given, and some episodes to compare the rules by.

bsuite has no vector form, so a batch is a loop over single environments and runs no faster than one.
"""

import json
import sys

import numpy as np
from bsuite.environments.deep_sea import DeepSea

from benchmarks.harness import best_seconds

EPISODES = 100


def rate(size):
    env = DeepSea(size, seed=0, mapping_seed=0)
    episodes = [list(actions) for actions in np.random.default_rng(0).integers(2, size=(EPISODES, size))]

    def play():
        for actions in episodes:
            env.reset()
            for action in actions:
                env.step(action)

    return EPISODES * size / best_seconds(play)[0]


def record(size):
    """The mapping, and steps as (action, the observation's marked cells, reward, ended). Most go right."""
    env, rng, steps = DeepSea(size, seed=0, mapping_seed=0), np.random.default_rng(0), []
    for _ in range(EPISODES):
        step = env.reset()
        while not step.last():
            action = int(env._action_mapping[step.observation == 1][0]) ^ (rng.random() < 1 / size)
            step = env.step(action)
            steps.append((action, np.argwhere(step.observation).tolist(), step.reward, step.last()))
    return env._action_mapping.tolist(), steps


print(json.dumps([(rate(size), *record(size)) for size in json.loads(sys.argv[1])]))
