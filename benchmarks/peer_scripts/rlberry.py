"""`AGENT SIDE HORIZON GOAL EPISODES SEEDS SECONDS`: train rlberry-scool's agent until its policy is good.

A seed also stops after EPISODES, or after SECONDS of CPU time. Prints each seed's episodes, its seconds and
whether its policy became good.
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

from benchmarks.open_grid import Grid


class GridEnv(FiniteMDP):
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


def ucbvi(env, episodes, **settings):
    """The two halves of `fit`: a function that plays an episode, and one that returns the policy's Q."""
    agent = UCBVIAgent(env, **settings)

    def solve():
        agent.fit(0)
        return agent.Q_policy

    return agent._run_episode, solve


def lsvi_ucb(env, episodes, **settings):
    agent = LSVIUCBAgent(env, feature_map_fn=OneHot, **settings)
    agent.n_episodes = episodes
    agent.reset()

    def play():
        agent.run_episode()
        agent.w_vec = agent._run_lsvi(agent.bonus_scale_factor)

    return play, lambda: agent._run_lsvi(0.0)[: agent.horizon].reshape(agent.horizon, env.S, env.A)


def first_good_policy(build, grid, seed, most_seconds):
    """Building, the episodes and the last solution are timed. Earlier solutions and scoring are not."""
    transitions, rungs, start = grid.transitions, grid.rungs, time.process_time()
    env = GridEnv(transitions, grid.goal)
    play, solve = build(env, grid.most_episodes, horizon=grid.horizon, gamma=1.0, seeder=seed)
    for episodes in range(1, grid.most_episodes + 1):
        play()
        played = time.process_time()
        if (is_late := played - start > most_seconds) or episodes in rungs:
            actions = solve().argmax(axis=2)
            seconds = time.process_time() - start
            if (is_good := bool(grid.is_good(actions))) or is_late:
                break
            start += time.process_time() - played
    return episodes, seconds, is_good


def main(name, side, horizon, goal, episodes, seeds, most_seconds):
    set_level("ERROR")
    build, grid = {"ucbvi": ucbvi, "lsvi-ucb": lsvi_ucb}[name], Grid(side, horizon, goal, episodes)
    print(json.dumps([first_good_policy(build, grid, seed, most_seconds) for seed in range(seeds)]))


main(sys.argv[1], *map(int, sys.argv[2:]))
