"""Every built-in agent on every problem either runs or is refused first, and so does a wrong shape."""

import functools
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from envs.test_contract import CASES, label
from oracles.small_mdp import SmallMdp

import hardrl
from hardrl.agents.needs import check_pairing, needs
from hardrl.agents.registry import AGENTS, load_agent
from hardrl.envs.classical.needle import Needle
from hardrl.envs.linear.linear_tree import LinearTree
from hardrl.envs.registry import build_problem
from hardrl.errors import InputWarning
from hardrl.tasks.playout import play_policy

EPISODES = 12
BUDGETS = {"chaining": 10**5, "tensorplan": 10**5}  # Their first batch takes more than a few episodes.
QUICK = {"chaining": {"draws": 2}, "ppo": {"n_epochs": 1}}
VIEWS = [{"observation": "assignment"}, {"reward": "clauses"}, {"goal": "state"}, {"goal": "clauses"}]
ON_AGGREGATE = [("aggregate", {"size": 2} | view) for view in VIEWS]


def runs(name, problem, **options):
    """False if the agent refuses. Otherwise it must take steps, and return a policy that can be played."""
    agent, options = load_agent(name), QUICK.get(name, {}) | options
    budget = BUDGETS.get(name, EPISODES)
    task, later = (hardrl.Task.from_problem(problem, budget=budget, cap=EPISODES) for _ in range(2))
    try:
        check_pairing(agent, task, options)
    except hardrl.InputError:
        assert task.steps == 0
        return False
    policy = agent(task, **options)
    assert task.steps and task.episodes <= budget and callable(policy), name
    later.env_options = task.env_options
    with suppress(hardrl.Stop):
        play_policy(later, policy, problem, episodes=1)
    return True


@pytest.mark.parametrize("case", CASES + [one for one in ON_AGGREGATE if one not in CASES], ids=label)
def test_every_agent_runs_or_is_refused(case):
    problem = build_problem(case[0], **case[1])
    accepted = {name for name in AGENTS if runs(name, problem)}
    assert accepted >= {"random", "hill-climbing", "go-explore", "ucbvi"}
    assert ("resolution" in accepted) == (case[0] in ("assign", "aggregate"))


def test_features_that_outgrow_the_memory_are_no_crash(monkeypatch):
    task = hardrl.make_task("many-actions", 20)
    monkeypatch.setattr(hardrl.limits, "ARRAY_BYTES", 2**27)
    with pytest.warns(RuntimeWarning, match="pass the limit"):
        load_agent("chaining")(task)
    assert task.records["gave_up"]


@pytest.mark.parametrize("view", VIEWS, ids=str)
@pytest.mark.parametrize("name", ["ppo", "dqn", "her"])
def test_a_view_that_an_agent_asks_for_runs_or_is_refused(name, view):
    pytest.importorskip("stable_baselines3")
    assert runs(name, build_problem("aggregate", size=2), **view) == (name != "her" or "reward" not in view)
    assert not runs(name, Needle(2), **view)


@pytest.mark.parametrize("name", ["bellman", "bellman-hindsight", "resolution"])
def test_flips_are_not_taken_for_assignments_even_where_the_shapes_agree(name):
    task = hardrl.make_task("flip", 2, formula=hardrl.Cnf([[1], [2]]), moves="any", horizon=2)
    with pytest.raises(hardrl.InputError, match="step i sets variable i"):
        load_agent(name)(task, **({} if name == "resolution" else {"prior": [lambda *states: 1]}))


@pytest.mark.parametrize("weights", [np.ones((9, 2)), np.ones((2, 1)), np.ones(2), np.full((2, 2), np.nan)])
def test_a_prior_of_another_shape_is_refused(weights):
    task = hardrl.make_task("aggregate", 2)
    with pytest.raises(hardrl.InputError, match="key weights"):
        load_agent("bellman")(task, prior=replace(task.prior("keys"), key_weights=lambda weight: weights))


def test_scopes_beyond_the_variables_are_refused():
    task = hardrl.make_task("aggregate", 2)
    task.scopes[0].append(99)
    with pytest.raises(hardrl.InputError, match="scopes"):
        load_agent("clause-values")(task)


@pytest.mark.parametrize("name", ["lsvi-ucb", "chaining", "elimination", "bilin-ucb"])
@pytest.mark.parametrize(
    ("features", "cause"),
    [
        (lambda observation: np.ones((3, 4)), "2 rows"),
        (lambda observation: np.ones((1, 4)), "2 rows"),
        (lambda observation: np.ones((2, 0)), r"\[actions, d\]"),
        (lambda observation: np.eye(2, 2 + round(3 * observation[1])), "one shape"),
    ],
)
def test_a_users_features_of_the_wrong_shape_are_refused(name, features, cause):
    task = SmallMdp().task(200, action_features=features, state_features=lambda observation: np.ones(2))
    with pytest.raises(hardrl.InputError, match=cause):
        load_agent(name)(task, **QUICK.get(name, {}))


def test_a_users_problem_of_the_wrong_shapes_is_refused():
    class Misshapen(LinearTree):
        def phi(self, observations):
            return super().phi(observations)[:, :1]

        def decode(self, observations):
            return super().decode(observations)[:, :-1]

    task = hardrl.make_task(Misshapen, 3)
    start = task.make_env().reset()[0]
    for query, cause in ((task.action_features, "2 rows"), (lambda one: task.simulate(one, 0), "decode")):
        with pytest.raises(hardrl.InputError, match=cause):
            query(start)


@pytest.mark.parametrize(("field", "cause"), [(0, "an observation"), (1, "a reward"), (2, "an ending")])
def test_a_users_simulator_must_return_the_stated_shapes(field, cause):
    mdp = SmallMdp()

    def simulate(repeats, *pair):
        return [np.repeat(one, repeats) if i == field else one for i, one in enumerate(mdp.simulate(*pair))]

    batch = np.array([mdp.encode(0, 0)] * 3), np.zeros(3, int)
    results = mdp.task(9, simulate=functools.partial(simulate, 1)).simulate(*batch)
    assert [one.shape for one in results] == [(3, 2), (3,), (3,)]
    with pytest.raises(hardrl.InputError, match=cause):
        mdp.task(9, simulate=functools.partial(simulate, 2)).simulate(*batch)


def test_a_ladder_ends_where_its_agent_refuses_to_go():
    def check(task):
        if task.size > 4:
            raise hardrl.InputError("too deep")

    @needs(check=check)
    def shallow(task):
        return load_agent("random")(task)

    with pytest.warns(InputWarning, match="ends below size 6: too deep"):
        grid = hardrl.sweep("needle", [shallow], seeds=2)
    assert grid.runs["size"].max() == 4 and "crashed" not in set(grid.runs["status"])
    with pytest.raises(hardrl.InputError, match="secrets are too many"):
        hardrl.sweep("few-actions", ["bilin-ucb"], sizes=[6, 14])
