"""Go-Explore and hill climbing, each of which passes one kind of hardness and fails another."""

from statistics import median

import pytest
from oracles.small_mdp import KINDS, SmallMdp

import hardrl
from hardrl.agents.registry import load_agent
from hardrl.envs.registry import FAMILIES

AGENTS = ("go-explore", "hill-climbing")


def played(agent, family, size, seed=0, budget=2000):
    task = hardrl.make_task(family, size, seed, budget, stops_on_success=True)
    load_agent(agent)(task)
    return task


@pytest.mark.parametrize("side", [16, 32])
def test_go_explore_needs_at_most_the_square_of_the_side(side):
    tasks = [played("go-explore", "deep-sea", side, seed) for seed in range(5)]
    assert all(task.solved for task in tasks) and median(task.episodes for task in tasks) <= side**2


def test_hill_climbing_follows_clause_rewards():
    assert played("hill-climbing", "aggregate,reward=clauses", 32, budget=1000).solved


@pytest.mark.parametrize(
    ("agent", "family"),
    [
        ("go-explore", "aggregate,reward=clauses"),
        ("hill-climbing", "deep-sea"),
        ("hill-climbing", "aggregate"),
    ],
)
def test_each_fails_elsewhere(agent, family):
    task = played(agent, family, 24, budget=600)
    assert not task.solved and task.episodes == 600


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("kind", [*KINDS, "dict"])
def test_the_policy_repeats_the_best_episode(agent, kind):
    mdp = SmallMdp(2, kind, random=False, shift=-5)
    assert mdp.loss(lambda _: 0) > 0.1
    assert mdp.loss(load_agent(agent)(mdp.task(200, simulate=None, states=None))) <= 1e-9


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("family", [*FAMILIES, "deep-sea,stochastic=True", "gridworld,slip=0.1"])
def test_runs_on_every_family_and_the_seed_decides_the_run(agent, family):
    first, second = (hardrl.make_task(family, 4, budget=30) for _ in range(2))
    policies = [load_agent(agent)(task) for task in (first, second)]
    assert first.episodes == 30 and (first.steps, first.records) == (second.steps, second.records)
    start = hardrl.make_task(family, 4).make_env().reset()[0]
    assert policies[0](start) == policies[1](start) < first.action_space.n


def test_go_explore_gives_up_at_the_limit_on_memory(monkeypatch):
    task = hardrl.make_task("aggregate", 20, budget=1000)
    monkeypatch.setattr(hardrl.limits, "ARRAY_BYTES", 100_000)
    with pytest.warns(RuntimeWarning, match="pass the limit"):
        hardrl.agents.go_explore(task)
    assert task.records["gave_up"] and task.remaining


def test_hill_climbing_refuses_a_bad_option():
    with pytest.raises(hardrl.InputError, match="changes"):
        hardrl.agents.hill_climbing(hardrl.make_task("aggregate", 2), changes=-1)
