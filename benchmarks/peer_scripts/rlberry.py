"""`AGENT FILE HORIZON EPISODES`: train rlberry-scool's agent on the grid in FILE.

Prints the CPU seconds of training and the learned actions [H, S].
"""

import json
import sys
import time

import numpy as np
from rlberry.envs.finite_mdp import FiniteMDP
from rlberry.utils.logging import set_level
from rlberry_scool.agents.features import FeatureMap
from rlberry_scool.agents.linear import LSVIUCBAgent
from rlberry_scool.agents.ucbvi import UCBVIAgent


class Grid(FiniteMDP):
    def __init__(self, transitions, goal):
        self.goal = goal
        super().__init__(transitions[:, :, goal].copy(), transitions)

    def is_terminal(self, state):
        return state == self.goal

    def reward_fn(self, state, action, next_state):
        return float(state != self.goal and next_state == self.goal)


class OneHot(FeatureMap):
    def __init__(self, env):
        self.shape = (env.S * env.A,)
        self.table = np.eye(env.S * env.A).reshape(env.S, env.A, -1)

    def map(self, observation, action):
        return self.table[observation, action]


def main(name, path, horizon, episodes):
    set_level("ERROR")
    grid = np.load(path)
    env = Grid(grid["transitions"], int(grid["goal"]))
    settings = {"horizon": horizon, "gamma": 1.0, "seeder": 0}
    if name == "ucbvi":
        agent = UCBVIAgent(env, **settings)
    else:
        agent = LSVIUCBAgent(env, feature_map_fn=OneHot, **settings)
    start = time.process_time()
    agent.fit(episodes)
    seconds = time.process_time() - start
    q = agent.Q_policy if name == "ucbvi" else agent._run_lsvi(0.0)[:horizon].reshape(horizon, env.S, env.A)
    print(json.dumps({"seconds": seconds, "actions": q.argmax(axis=2).tolist()}))


main(*sys.argv[1:3], *map(int, sys.argv[3:]))
