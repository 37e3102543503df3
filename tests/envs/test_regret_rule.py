"""On stochastic problems, optimal play must succeed and luck must not."""

import numpy as np
import pytest
from scipy.special import logsumexp

import hardrl
from hardrl.envs.registry import build_problem
from hardrl.envs.vector import ProblemVectorEnv
from hardrl.tasks.families import built_in_family

STOCHASTIC = [
    ("needle", {"noise": 0.5}, (1, 2, 12)),
    ("deep-sea", {"stochastic": True}, (1, 2, 4, 20)),
    ("gridworld", {"slip": 0.2}, (3, 4, 10)),
    ("linear-mdp", {}, (2, 10, 3000)),
    ("linear-mdp", {"horizon": 2}, (2, 30)),
    ("linear-mdp", {"horizon": 12, "actions": 3}, (30,)),
    ("linear-mixture", {}, (2, 10, 3000)),
    ("linear-mixture", {"horizon": 2, "dimension": 2}, (2, 30)),
    ("linear-mixture", {"horizon": 12, "actions": 3}, (30,)),
    ("block-mdp", {}, (3, 10, 3000)),
    ("block-mdp", {"horizon": 2, "latent": 2}, (2, 30)),
    ("block-mdp", {"horizon": 12, "actions": 3}, (30,)),
    ("many-actions", {}, (1, 2, 4, 10)),
]


def uniform_regrets(problem, count):
    envs, rng = ProblemVectorEnv(problem, count), np.random.default_rng(0)
    envs.reset(seed=0)
    totals, running = np.zeros(count), np.ones(count, bool)
    while running.any():
        ended = envs.step(rng.integers(problem.num_actions, size=count))[2]
        totals += envs.regrets * running
        running &= ~ended
    return totals


@pytest.mark.parametrize(("name", "options", "sizes"), STOCHASTIC, ids=str)
def test_uniform_play_has_no_lucky_window(name, options, sizes):
    """Chernoff: P(mean regret < ε) ≤ E[exp(t·(ε − regret))]^window for all t ≥ 0, times the windows."""
    for size in sizes:
        for instance in range(10):
            problem = build_problem(name, size=size, instance=instance, **options)
            rule, regrets = problem.low_regret, uniform_regrets(problem, 1000)
            exponents = np.outer([1, 3, 10, 30, 100], rule.tolerance - regrets)
            log_odds = rule.window * logsumexp(exponents, axis=1, b=1 / len(regrets)).min()
            assert np.exp(log_odds) * built_in_family(name, {}).budget < 1e-4, (size, instance)


@pytest.mark.parametrize("family", ["linear-mixture,horizon=2", "gridworld,slip=0.2"])
def test_the_random_agent_fails_over_the_whole_budget(family):
    task = hardrl.make_task(family, 3)
    hardrl.agents.random(task)
    assert (task.solved, task.episodes) == (False, task.budget)


@pytest.mark.parametrize(("name", "options", "sizes"), STOCHASTIC, ids=str)
def test_optimal_play_succeeds_after_one_window(name, options, sizes):
    problem = build_problem(name, size=sizes[-1], **options)
    task = hardrl.Task.from_problem(problem, budget=built_in_family(name, {}).budget)
    envs = task.make_vec(problem.low_regret.window)
    observations, _ = envs.reset()
    for _ in range(problem.horizon):
        observations = envs.step(problem.optimal_q(observations).argmax(axis=1))[0]
    assert task.solved


@pytest.mark.parametrize("name", ["linear-mdp", "linear-mixture", "block-mdp"])
def test_a_policy_that_loses_five_hundredths_succeeds(name):
    problem, rng, count = build_problem(name), np.random.default_rng(0), 2000
    task = hardrl.Task.from_problem(problem, budget=count)
    envs = task.make_vec(count)
    observations, _ = envs.reset()
    errs = rng.random(count) < 0.05 / np.ptp(problem.optimal_q(observations[0]))
    for level in range(problem.horizon):
        q = problem.optimal_q(observations)
        observations = envs.step(np.where(errs & (level == 0), q.argmin(axis=1), q.argmax(axis=1)))[0]
    assert task.solved
