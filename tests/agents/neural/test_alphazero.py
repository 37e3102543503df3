import math
import statistics
from functools import partial

import gymnasium
import numpy as np
import pytest

import hardrl

pytest.importorskip("torch")
from hardrl.agents.neural.observations import rows_of
from hardrl.agents.neural.search import Search

DEPTH, ACTIONS = 4, 3
NODES = sum(ACTIONS**level for level in range(DEPTH + 1))
RNG = np.random.default_rng(0)
REWARDS, VALUES = RNG.random(NODES), RNG.random(NODES)
PRIORS = RNG.dirichlet(np.ones(ACTIONS), NODES).astype(np.float32)


def tree_step(node, action):
    child = ACTIONS * int(node) + 1 + int(action)
    return child, REWARDS[child], child >= NODES - ACTIONS**DEPTH


class Tree(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(NODES), gymnasium.spaces.Discrete(ACTIONS)


class LiteralSearch:
    """PUCT by recursion over dictionaries."""

    def __init__(self):
        self.returns, self.simulated, self.endings = {}, 0, 0

    def visits(self, node):
        return [len(self.returns.get((node, action), [])) for action in range(ACTIONS)]

    def descend(self, node):
        q = [np.mean(self.returns.get((node, action), VALUES[node])) for action in range(ACTIONS)]
        spread, visits = max(np.ptp([*q, VALUES[node]]), 0.01), np.array(self.visits(node))
        action = np.argmax(
            np.array(q) / spread + 1.25 * PRIORS[node] * math.sqrt(1 + visits.sum()) / (1 + visits)
        )
        child, total, ended = tree_step(node, action)
        if not visits[action]:
            self.simulated, self.endings = self.simulated + 1, self.endings + ended
        if not ended:
            total += self.descend(child) if visits[action] else VALUES[child]
        self.returns.setdefault((node, action), []).append(total)
        return total


def new_search(games):
    task = hardrl.Task.from_env(Tree, horizon=DEPTH, budget=1000, simulate=tree_step)

    def evaluate(inputs):
        return PRIORS[inputs.argmax(axis=1)], VALUES[inputs.argmax(axis=1)]

    search = Search(task, rows_of(task), evaluate, games, simulations=25, c_puct=1.25)
    return task, search, partial(search.run, noise=np.zeros((games, ACTIONS)), noise_share=0.0)


def test_the_search_is_puct_with_kept_subtrees_and_every_simulation_is_counted():
    task, search, run = new_search(2)
    nodes, oracles = np.array([0, 2]), [LiteralSearch(), LiteralSearch()]
    for _ in range(DEPTH - 1):
        for oracle, node in zip(oracles, nodes.tolist(), strict=True):
            for _ in range(25):
                oracle.descend(node)
        visits = run(nodes)
        assert visits.tolist() == [oracle.visits(node) for oracle, node in zip(oracles, nodes, strict=True)]
        search.advance(visits.argmax(axis=1), np.zeros(2, bool))
        nodes = ACTIONS * nodes + 1 + visits.argmax(axis=1)
    assert task.steps == sum(oracle.simulated for oracle in oracles)
    assert task.episodes == sum(oracle.endings for oracle in oracles) > 0


def test_a_subtree_is_dropped_when_the_move_leads_elsewhere():
    _, search, run = new_search(1)
    action = run(np.array([0])).argmax(axis=1)
    search.advance(action, np.zeros(1, bool))
    elsewhere = 1 + (action + 1) % ACTIONS
    assert run(elsewhere).tolist() == new_search(1)[2](elsewhere).tolist()


def test_a_win_inside_the_search_is_a_success():
    task = hardrl.make_task("aggregate", 2, stops_on_success=True)
    hardrl.agents.alphazero(task, simulations=100, n_envs=1)
    # One search of the start state, which ends before any move of a real game.
    assert task.solved and task.steps <= 30 and 1 <= task.episodes <= 13


def test_training_is_what_solves_clause_rewards():
    def cost(seed, **options):
        task = hardrl.make_task("aggregate,reward=clauses", 16, seed, budget=1500, stops_on_success=True)
        hardrl.agents.alphazero(task, **options)
        return task.episodes if task.solved else math.inf

    assert statistics.median(cost(seed) for seed in range(3)) < 1500
    assert statistics.median(cost(seed, replay_ratio=0) for seed in range(3)) == math.inf


def test_the_network_alone_wins_after_training():
    policy = hardrl.agents.alphazero(hardrl.make_task("aggregate,reward=clauses", 8, budget=1000))
    env = hardrl.make_task("aggregate", 8).make_env()
    observation, _ = env.reset()
    for _ in range(16):
        observation, _, _, _, info = env.step(policy(observation))
    assert info["is_success"]


def test_it_needs_a_simulator():
    with pytest.raises(hardrl.InputError, match="needs simulate"):
        hardrl.agents.alphazero(hardrl.Task.from_env(Tree, horizon=DEPTH, budget=10))
