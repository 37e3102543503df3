"""TensorPlan, and the tree that it shares with BiLin-UCB."""

from itertools import product

import numpy as np
import pytest
from oracles.linear_instances import Lock, Padded
from scipy.optimize import linprog

import hardrl
from hardrl.agents.linear.branching import Tree
from hardrl.agents.linear.program import Program, Row, Undecided
from hardrl.agents.linear.whitening import Whitening


def task_of(instance, budget=10**6, psi=None):
    given = {"state_features": psi or instance.psi, "simulate": instance.simulator()}
    return hardrl.Task.from_env(instance.make_env, horizon=instance.horizon, budget=budget, **given)


@pytest.mark.parametrize("scale", [0.001, 1000])
def test_succeeds_with_state_features_alone(scale):
    padded = Padded(20, horizon=3, actions=2, dimension=5)
    task = task_of(padded, psi=lambda s: scale * padded.psi(s))
    assert padded.loss(hardrl.agents.tensorplan(task)) <= 0.05
    assert task.records["consistent"]
    assert task.records["stored_states"] <= 21  # binom(5 + 2, 2)
    assert task.records["value_estimate"] >= padded.best - 0.02


def test_episodes_that_end_early():
    lock = Lock(9, horizon=3, sudden=True)
    assert lock.loss(hardrl.agents.tensorplan(task_of(lock), draws=2500)) <= 0.05


@pytest.mark.parametrize("budget", [1, 50, 3000])
def test_the_policy_outlives_the_budget(budget):
    lock = Lock(300, horizon=3)
    task = task_of(lock, budget)
    policy = hardrl.agents.tensorplan(task)
    assert {policy(state) for state in range(900)} <= {0, 1}
    assert task.episodes <= budget


def test_a_spent_task_acts_as_at_the_nearest_known_state():
    lock = Lock(300, horizon=2)
    task = task_of(lock, 150_000, psi=lambda s: np.eye(6)[3 * (s // 300) + s % 3])
    policy = hardrl.agents.tensorplan(task, rollouts=20, draws=1000)
    task.simulate(np.full(task.remaining, 300), np.zeros(task.remaining, int))
    steps = task.steps
    assert lock.loss(policy) <= 0.05
    assert task.steps == steps


def test_features_that_cannot_express_the_value_are_reported():
    lock = Lock(9, horizon=3)
    task = task_of(lock, psi=lambda s: np.zeros(1))
    hardrl.agents.tensorplan(task, draws=2500)
    assert task.records["misspecified"]
    assert not task.records["consistent"]


def test_names_what_is_missing():
    with pytest.raises(hardrl.InputError, match="simulate and state_features"):
        hardrl.agents.tensorplan(hardrl.Task.from_env(Lock().make_env, horizon=4, budget=10))


def disjunctive(seed):
    """Maximise a random objective on a cube, within 0.1 of one of two planes from each of five pairs."""
    rng = np.random.default_rng(seed)
    objective, planes, offsets = rng.normal(size=4), rng.normal(size=(5, 2, 4)), rng.normal(size=(5, 2))

    def row(key):
        return Row(planes[key], tight=(offsets[key] - 0.1, offsets[key] + 0.1))

    def inspect(point):
        errors = np.abs(planes @ point - offsets).min(axis=1)
        return [], [(int(errors.argmax()), 0), (int(errors.argmax()), 1)] * int(errors.max() > 0.1 + 1e-6)

    return Program(objective, 1.0, np.zeros((0, 4)), np.zeros(0), np.zeros(0), row), inspect, planes, offsets


def test_a_consistent_plan_is_optimistic_even_with_many_actions():
    task = hardrl.make_task("many-actions", 2)
    policy, truth = hardrl.agents.tensorplan(task), task._problem
    q = truth.optimal_q(start := task.make_env().reset()[0])
    assert task.records["consistent"] and task.records["optimistic"]
    assert task.records["value_estimate"] >= q.max() and policy(start) == q.argmax()


def test_a_long_horizon_without_noisy_moves_loses_nothing():
    task = hardrl.make_task("linear-tree", 24)
    policy, env, loss = hardrl.agents.tensorplan(task), task._source.make_env(), 0
    observation = env.reset()[0]
    for _ in range(24):
        observation = env.step(policy(observation))[0]
        loss += env.regret
    assert task.records["optimistic"] and loss == 0


def test_a_plan_whose_errors_add_up_is_not_called_optimistic():
    task = hardrl.make_task("linear-mdp", 10)
    hardrl.agents.tensorplan(task, draws=100)
    assert task.records["consistent"] and task.records["shortfall"] > 0.05 and not task.records["optimistic"]


def test_a_search_that_is_cut_short_is_not_called_optimistic(monkeypatch):
    monkeypatch.setattr(Tree, "bound", np.inf)
    task = hardrl.make_task("linear-tree", 2)
    hardrl.agents.tensorplan(task)
    assert task.records["consistent"] and not task.records["optimistic"]


@pytest.mark.parametrize("seed", range(8))
def test_the_tree_against_every_choice(seed):
    program, inspect, planes, offsets = disjunctive(seed)
    best = -np.inf
    for choice in product(range(2), repeat=5):
        rows, centres = planes[range(5), choice], offsets[range(5), choice]
        limits = np.append(centres, -centres) + 0.1
        result = linprog(-program.objective, np.vstack([rows, -rows]), limits, bounds=(-1, 1))
        best = max(best, -result.fun if result.success else -np.inf)
    tree = Tree()
    point = tree.search(program, inspect, -np.inf, 1000, gain=0.0)
    assert tree.bound == pytest.approx(best, abs=1e-6)
    assert (-np.inf if point is None else program.objective @ point) == pytest.approx(best, abs=1e-6)


def test_a_failure_of_the_solver_prunes_nothing(monkeypatch):
    def fail():
        raise Undecided

    program, inspect, _, _ = disjunctive(0)
    monkeypatch.setattr(program, "solve", fail)
    tree = Tree()
    assert tree.search(program, inspect, 0.0, 10) is None
    assert tree.bound == np.inf


def test_the_box_of_whitened_coordinates_holds_any_bounded_values():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 5)) @ rng.normal(size=(5, 8)) * np.geomspace(1e-6, 1e6, 8)
    values = rows @ (rng.normal(size=8) / np.abs(rows).max(axis=0))
    whitening = Whitening(8)
    whitening.add(rows[:3])
    whitening.add(rows[3:])
    whitened = rows @ whitening.basis()
    y = np.linalg.lstsq(whitened, values)[0]
    assert whitened.shape[1] == 5
    assert whitened @ y == pytest.approx(values)
    assert np.abs(y).max() <= np.abs(values).max()
