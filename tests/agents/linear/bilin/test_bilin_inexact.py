"""Features with errors, under default options: what is recorded is true, and the policy is still good."""

from itertools import cycle

import gymnasium
import numpy as np
import pytest
from oracles.linear_instances import Lock, Tabular, perturbed

import hardrl
from hardrl.agents.linear.bilin.allowance import Allowance


def task_of(instance, error, budget=50_000, **given):
    features = {
        "state_features": perturbed(instance.psi, error, 0),
        "action_features": perturbed(instance.phi, error, 1),
    }
    return hardrl.Task.from_env(
        instance.make_env, horizon=instance.horizon, budget=budget, **features | given
    )


def assert_true_records(instance, task, policy):
    records = task.records
    assert records["lower"] <= instance.value(policy) and instance.best <= records["upper"] + 1e-6
    assert not records["certified"] or instance.loss(policy) <= 0.05


@pytest.mark.parametrize(
    ("instance", "error"),
    [(Lock(30, horizon=3), 0.03), (Tabular(1, "padded"), 0.02), (Tabular(11, "latent"), 0.01)],
    ids=["lock", "padded", "latent"],
)
def test_finds_a_good_policy_and_true_bounds(instance, error):
    task = task_of(instance, error)
    policy = hardrl.agents.bilin_ucb(task)
    assert_true_records(instance, task, policy)
    assert instance.loss(policy) <= 0.05


def test_the_same_features_mislead_if_they_are_declared_exact():
    lock = Lock(30, horizon=3)
    task = task_of(lock, 0.03, feature_error=0)
    assert lock.loss(hardrl.agents.bilin_ucb(task)) > 0.1
    assert task.records["misspecified"] or task.records["upper"] < lock.best


def test_a_certificate_names_the_error_that_it_assumes():
    lock = Lock(9, horizon=2)
    task = task_of(lock, 0, budget=10**6, feature_error=0.001)
    assert_true_records(lock, task, hardrl.agents.bilin_ucb(task, epsilon=0.1))
    assert task.records["certified"] and task.records["feature_error"] == 0.001


def test_independent_features_are_certified_whatever_their_errors():
    tabular = Tabular(11, "one-hot")
    task = task_of(tabular, 0.03, budget=10**6)
    assert_true_records(tabular, task, hardrl.agents.bilin_ucb(task))
    assert task.records["certified"] and task.records["feature_error"] == 1


@pytest.mark.parametrize(("feature_error", "misled"), [(0.02, False), (0, True)])
def test_a_finite_class_whose_best_member_is_a_little_off(feature_error, misled):
    lock = Lock(9, horizon=3)
    w, theta = lock.optimal_weights()
    # Worth 0.1 everywhere, which is true of a policy that begins with the wrong action.
    modest = tuple(np.full(len(turn) - 2, 0.1) @ turn[:-2] for turn in (lock.turn_phi, lock.turn_psi))
    poor = modest[0] + 0.001 * lock.turn_phi[1 - lock.secret[0, 0]], modest[1]
    task = task_of(lock, 0, budget=200_000, feature_error=feature_error)
    boastful = 9 * poor[0], 9 * poor[1]
    policy = hardrl.agents.bilin_ucb(task, hypotheses=[boastful, (w, 1.02 * theta), poor])
    assert (task.records["certified"] and lock.loss(policy) > 0.5) == misled
    assert (lock.loss(policy) <= 0.05) != misled


@pytest.mark.parametrize(("feature_error", "vouched"), [(0.02, False), (0, True)])
def test_tensorplan_vouches_only_on_exact_features(feature_error, vouched):
    lock = Lock(3, horizon=2)
    task = task_of(lock, 0, budget=10**6, simulate=lock.simulator(), feature_error=feature_error)
    hardrl.agents.tensorplan(task, rollouts=10, draws=40_000)
    assert task.records["consistent"] and task.records["optimistic"] == vouched


def test_a_bound_falls_with_a_policy_that_a_wider_class_finds():
    allowance = Allowance(0.02, horizon=4)
    for promise, lower in [(0.1, 0.1), (0.2, 0.1), (0.9, 0.7)]:
        allowance.conclude(promise, lower)
        assert allowance.bound(lower) is None
    allowance.conclude(1.0, 0.7)
    assert allowance.bound(0.7) == pytest.approx((0.9 + 8 * 0.04, 0.04))


def test_only_built_in_features_count_as_exact():
    assert hardrl.make_task("linear-mdp", 30).feature_error == 0
    problem = gymnasium.make("hardrl/LinearMdp-v0").unwrapped.problem
    assert hardrl.Task.from_problem(type("Mine", (type(problem),), {})(), budget=1).feature_error == 0.02
    with pytest.raises(hardrl.InputError, match="feature_error"):
        task_of(Lock(), 0, feature_error=-1)


class Wait(gymnasium.Env):
    """Action 1 pays 0.3 and stays. Action 0 ends the episode with 0.4. The observation has no clock."""

    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.level = 0
        return 0, {}

    def step(self, action):
        self.level += 1
        return 0, 0.3 if action else 0.4, not action or self.level == 2, False, {}


def test_no_bound_rests_on_observations_that_hide_the_time_left():
    features = {"state_features": lambda s: np.ones(1), "action_features": lambda s: np.eye(2)}
    task = hardrl.Task.from_env(Wait, horizon=2, budget=20_000, **features)
    hardrl.agents.bilin_ucb(task, hypotheses=[np.array([0, 0.9]), np.array([0.4, 0.1])])
    assert (task.records["upper"], task.records["certified"]) == (1, False)


def test_the_lower_bound_is_that_of_the_policy_returned():
    """A sure 0.5 has the best bound at z = 4, and a gamble with a mean of 0.6 has it at z = 1.5."""

    class Bandit(Wait):
        def step(self, action):
            return 0, float(next(wins) < 3) if action else 0.5, True, False, {}

    wins = cycle(range(5))
    task = hardrl.Task.from_env(Bandit, horizon=1, budget=400, action_features=lambda s: np.eye(2))
    policy = hardrl.agents.bilin_ucb(task, hypotheses=[np.array([0, 0.9]), np.array([0.8, 0])], batch=200)
    assert policy(0) == 1 and task.records["lower"] == pytest.approx(0.6 - 4 * (0.24 / 200) ** 0.5 - 0.04)
