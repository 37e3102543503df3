"""Finite classes with each discrepancy, and the two optimistic steps on flip."""

from itertools import product

import gymnasium
import numpy as np
import pytest
from oracles.linear_instances import Lock

import hardrl
from hardrl.agents.linear.bilin.assignments import ByEnumeration, ByMaxSat
from hardrl.agents.linear.bilin.discrepancies import Discrepancy, bellman_rank
from hardrl.envs.registry import gymnasium_id
from hardrl.sat.generators import random_cnf

LOCK = Lock(9, horizon=3)
UNIQUE = hardrl.Cnf([[1, 2, 3], [-1, 2, 3], [-1, 3, 4], [1, 2, -3], [-1, 2, -3], [-3, -3, -3], [1, 1, 1]])


def rivals():
    """The weights of other keys under LOCK's features, promising more than the truth."""
    found = []
    for seed in range(1, 30):
        other = Lock(9, horizon=3)
        other.secret = np.random.default_rng(seed).integers(2, size=other.secret.shape)
        found.append(tuple(1.2 * weights for weights in other.optimal_weights()))
    return found


def run_on_lock(**options):
    features = {"state_features": LOCK.psi, "action_features": LOCK.phi, "feature_error": 0}
    task = hardrl.Task.from_env(LOCK.make_env, horizon=3, budget=200_000, **features)
    return task, hardrl.agents.bilin_ucb(task, **options)


def own_discrepancy(g, f, steps):
    return steps.now(g.q(steps.states)) - steps.rewards - steps.next(g.v(steps.states))


@pytest.mark.parametrize(
    ("form", "discrepancy", "recorded"),
    [
        (lambda pair: pair, None, "linear-qv"),
        (lambda pair: pair[0], None, "bellman-complete"),
        (lambda pair: lambda s: LOCK.phi(s) @ pair[0], None, "bellman-rank"),
        (lambda pair: pair, own_discrepancy, "own"),
        (lambda pair: pair, Discrepancy(bellman_rank, uniform=True), "own"),
    ],
)
def test_a_users_class(form, discrepancy, recorded):
    hypotheses = [form(pair) for pair in [*rivals(), LOCK.optimal_weights()]]
    task, policy = run_on_lock(hypotheses=hypotheses, discrepancy=discrepancy)
    assert task.records["discrepancy"] == recorded
    assert task.records["certified"]
    assert task.records["upper"] >= LOCK.best - 1e-9
    assert LOCK.loss(policy) <= 0.05
    assert task.records["iterations"] < 15  # A batch rules out more than the hypothesis that played it.


def test_a_class_without_the_truth_is_reported():
    task, _ = run_on_lock(hypotheses=rivals())
    assert task.records["misspecified"]
    assert not task.records["certified"]


def test_a_hypothesis_that_breaks_equation_b_is_dropped():
    w, theta = LOCK.optimal_weights()
    played = []
    task, _ = run_on_lock(
        hypotheses=[(w, 1.2 * theta), (w, 1.01 * theta), (w, theta)], on_iteration=played.append
    )
    assert [round(step.value, 2) for step in played] == [0.96]
    assert task.records["upper"] == pytest.approx(0.8)
    assert task.records["certified"]


def test_a_discrepancy_of_the_wrong_shape_is_refused():
    with pytest.raises(hardrl.InputError, match="one finite number a step"):
        run_on_lock(hypotheses=[*rivals(), LOCK.optimal_weights()], discrepancy=lambda g, f, steps: 0.0)


@pytest.mark.parametrize(
    ("family", "size", "options", "parts"),
    [
        ("linear-tree", 6, {}, ("continuous", "linear-qv")),
        ("linear-mdp", 10, {}, ("continuous", "linear-qv")),
        ("linear-mdp", 30, {"discrepancy": "linear-mdp"}, ("finite", "linear-mdp")),
        ("linear-mixture", 30, {}, ("finite", "linear-mixture")),
        ("block-mdp", 30, {}, ("finite", "bellman-rank")),
    ],
)
def test_built_in_families(family, size, options, parts):
    task = hardrl.make_task(family, size, seed=1)
    hardrl.agents.bilin_ucb(task, **options)
    env, records = gymnasium.make(gymnasium_id(family), size=size, instance=1).unwrapped, task.records
    assert (records["optimism"], records["discrepancy"]) == parts
    assert task.solved
    assert records["certified"]
    assert records["lower"] <= env.optimal_value(env.reset()[0]) <= records["upper"] + 1e-9


def test_records_survive_being_stopped():
    task = hardrl.make_task("many-actions", 2, stops_on_success=True)
    hardrl.agents.bilin_ucb(task)
    assert task.solved
    assert task.records["iterations"] >= 1


def run_on_flip(formula, optimism, **options):
    task, played = hardrl.make_task("flip", formula.num_vars, formula=formula, **options), []
    hardrl.agents.bilin_ucb(task, optimism=optimism, on_iteration=played.append)
    return task, played


def test_four_episodes_on_the_talks_formula():
    task, played = run_on_flip(UNIQUE, "enumeration", horizon=5)
    assert task.episodes == 4
    assert played[-1].hypothesis.parameters.tolist() == [True, True, False, True]
    assert task.records["certified"]


def test_the_nearest_of_two_solutions_is_not_certified():
    formula, options = hardrl.Cnf([[1, 2], [-1, -2]]), {"horizon": 3, "solution": [True, False]}
    task, played = run_on_flip(formula, "enumeration", **options)
    u = played[-1].hypothesis.parameters
    env = gymnasium.make("hardrl/Flip-v0", formula=formula, **options).unwrapped
    start, _ = env.reset()
    assert u.tolist() == [False, True]
    assert env.optimal_q(start)[env.hypothesis_q(u, start).argmax()] == pytest.approx(4 / 25)
    assert task.records["upper"] == pytest.approx(16 / 25) == env.optimal_value(start)
    assert not task.records["certified"]


@pytest.mark.parametrize("optimism", ["maxsat", "enumeration"])
@pytest.mark.parametrize("moves", ["clause", "binary", "any"])
def test_decides_sat_within_one_episode_a_clause(optimism, moves):
    for seed in range(12):
        formula = random_cnf(6, 30, np.random.default_rng(seed))
        satisfiable = any(map(formula.satisfied_by, product([False, True], repeat=6)))
        task, _ = run_on_flip(formula, optimism, moves=moves)
        assert task.solved == satisfiable != task.records["unsatisfiable"]
        assert task.episodes <= formula.num_clauses + 1


@pytest.mark.parametrize("method", [ByMaxSat, ByEnumeration])
def test_nearest_assignments_against_brute_force(method):
    rng = np.random.default_rng(0)
    start, left = rng.random(7) < 0.5, list(product([False, True], repeat=7))
    nearest = method(start)
    for clause in random_cnf(7, 60, rng):
        nearest.add(clause)
        left = [u for u in left if any(u[abs(literal) - 1] == (literal > 0) for literal in clause)]
        found = nearest.solve()
        if not left:
            break
        assert tuple(found) in left
        assert (found != start).sum() == (np.array(left) != start).sum(axis=1).min()
    assert found is None


def test_flip_needs_one_more_flip_than_variables():
    with pytest.raises(hardrl.InputError, match="at least v"):
        run_on_flip(UNIQUE, "maxsat", horizon=4)


def test_the_claim_fails_without_optimism(monkeypatch):
    from hardrl.agents.linear.bilin.continuous import Continuous
    from hardrl.agents.linear.bilin.parts import Proposal
    from hardrl.claims import bilinear

    propose = Continuous.propose
    monkeypatch.setattr(
        Continuous,
        "propose",
        lambda self, lower, z: Proposal(lower) if lower > -np.inf else propose(self, lower, z),
    )
    policy = bilinear.BILIN_UCB.experiments[-1]
    assert policy.check(policy.subject[1], range(300)).main.result == "fails"
