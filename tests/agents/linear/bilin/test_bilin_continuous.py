"""The default, continuous class, on environments written outside the package."""

import gymnasium
import numpy as np
import pytest
from oracles.linear_instances import Bits, Instance, Lock, Padded

import hardrl
from hardrl.agents.linear.bilin.slabs import total_deviation
from hardrl.agents.linear.confidence import Estimate


def run(instance, budget=10**6, options=None, make_env=None, **given):
    given = {"state_features": instance.psi, "action_features": instance.phi, "feature_error": 0} | given
    task = hardrl.Task.from_env(
        make_env or instance.make_env, horizon=instance.horizon, budget=budget, **given
    )
    return task, hardrl.agents.bilin_ucb(task, **(options or {}))


def assert_certified(instance, task, policy):
    records = task.records
    assert records["certified"]
    assert records["lower"] <= instance.value(policy) <= instance.best + 1e-9
    assert instance.best <= records["upper"] + 1e-6 <= records["lower"] + 0.0501


@pytest.mark.parametrize(
    "instance",
    [
        Bits(6),
        Bits(4, box=False),
        Lock(sudden=True),
        Padded(20, 3, dimension=6),
        Padded(20, 3, random_start=True),
    ],
    ids=["box", "multi-discrete", "variable-length", "rewards-on-the-way", "random-start"],
)
def test_certifies_a_near_optimal_policy(instance):
    assert_certified(instance, *run(instance))


def test_iterations_are_flat_in_the_states():
    iterations = []
    for instance in (Lock(30), Lock(30_000)):
        task, policy = run(instance)
        assert_certified(instance, task, policy)
        iterations.append(task.records["iterations"])
    assert iterations[1] <= 2 * iterations[0]


@pytest.mark.parametrize("scales", [(0.001, 0.001), (1000, 1000), (0.001, 1000), (1000, 0.001), "mixed"])
def test_the_scale_of_the_features_does_not_matter(scales):
    lock = Lock(9, horizon=3)
    if scales == "mixed":
        scales = [np.geomspace(0.001, 1000, len(turn)) for turn in (lock.turn_psi, lock.turn_phi)]
    psi, phi = (lambda s: lock.psi(s) * scales[0]), (lambda s: lock.phi(s) * scales[1])
    assert_certified(lock, *run(lock, state_features=psi, action_features=phi))


def test_single_precision_features():
    lock = Lock(9, horizon=3)
    psi, phi = (lambda s: lock.psi(s).astype("f4")), (lambda s: lock.phi(s).astype("f4"))
    assert_certified(lock, *run(lock, state_features=psi, action_features=phi))


class HiddenPrize(Instance):
    """Action 0 pays 0.5 at once. Action 1 leads on to a state with tiny features of its own."""

    horizon, actions, best, space = 2, 2, 0.9, gymnasium.spaces.Discrete(3)

    def start(self, rng):
        return 0

    def draw(self, state, action, rng):
        if state == 0:
            return (1, 0.0, False) if action else (2, 0.5, True)
        return 2, 0.9 * action, True

    def psi(self, state):
        return np.diag([1, 1e-9])[state]

    def phi(self, state):
        return np.diag([1, 1e-6, 1e-9, 1e-12])[2 * state : 2 * state + 2]

    def value(self, policy):
        return 0.9 * policy(1) if policy(0) else 0.5


def test_a_feature_that_is_rarely_seen_cannot_hide_value():
    assert_certified(HiddenPrize(), *run(HiddenPrize()))


def test_honours_the_range_of_returns():
    lock = Lock(9, horizon=3)

    def make_env():
        return gymnasium.wrappers.TransformReward(lock.make_env(), lambda reward: 100 * reward - 20)

    task, policy = run(lock, make_env=make_env, return_range=(-60, 40))
    assert lock.loss(policy) <= 0.05
    assert task.records["certified"]
    assert task.records["lower"] <= 80 - 60 <= task.records["upper"] <= task.records["lower"] + 5


@pytest.mark.parametrize("feature_error", [0, 0.02])
def test_a_range_that_is_too_narrow_gives_no_false_certificate(feature_error):
    lock = Lock(9, horizon=3)
    task, policy = run(lock, budget=5000, return_range=(0, 0.12), feature_error=feature_error)
    assert not task.records["certified"] or lock.loss(policy) <= 0.006


@pytest.mark.parametrize("budget", [1, 7, 2000])
def test_a_small_budget_is_spread_and_certifies_nothing(budget):
    lock = Lock(9, horizon=3)
    task, policy = run(lock, budget=budget)
    assert task.episodes == budget
    assert not task.records["certified"]
    assert task.records["lower"] <= lock.value(policy) <= lock.best + 1e-9 <= task.records["upper"]
    if budget == 2000:
        assert task.records["iterations"] > 3
        assert lock.loss(policy) <= 0.05


def test_features_that_cannot_express_the_values_are_reported():
    lock = Lock(9, horizon=3)
    task, _ = run(
        lock, budget=50_000, state_features=lambda s: np.zeros(2), action_features=lambda s: np.eye(2)
    )
    assert task.records["misspecified"]
    assert not task.records["certified"]


def test_features_are_computed_once_a_state():
    lock, calls = Lock(9, horizon=3), []
    run(lock, budget=3000, action_features=lambda s: calls.append(int(s)) or lock.phi(s))
    assert len(calls) <= len(set(calls)) + 1  # The check of the options looks at the start too.


def test_an_environment_that_reuses_its_observation():
    bits = Bits(3)

    def make_env():
        shared = bits.start(None)
        return gymnasium.wrappers.TransformObservation(
            bits.make_env(), lambda x: np.add(x, 0, out=shared), None
        )

    assert_certified(bits, *run(bits, make_env=make_env))


def test_the_bound_on_the_summed_residuals_holds_where_a_half_would_not():
    # At each step the policy takes a 2% risk of losing a sure 1. Its residuals sum to 0.02·steps − 1[lost].
    lost_at = np.random.default_rng(0).geometric(0.02, 20_000)
    lost = lost_at <= 200
    deviation = (0.02 * np.minimum(lost_at, 200) - lost).std()
    assert 0.9 < deviation <= 1.02 * total_deviation(Estimate.of(1.0 - lost, 1.0), value=1.0, highest=1.0)


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({}, {"state_features": None}, "state_features"),
        ({}, {"action_features": lambda s: np.ones((3, 2))}, "2 rows"),
        ({"optimism": "maxsat"}, {}, "formula"),
        ({"optimism": "finite"}, {}, "hypotheses"),
        ({"optimism": "continous"}, {}, "Did you mean continuous"),
        ({"optimism": "continuous", "discrepancy": "block-mdp"}, {}, "optimism=finite"),
        ({"epsilon": 0}, {}, "epsilon"),
        ({"hypotheses": []}, {}, "hypotheses must be"),
        ({"hypotheses": [[1.0, 2.0, 3.0]]}, {}, "26 finite numbers"),
    ],
)
def test_refuses_bad_input(options, given, message):
    with pytest.raises(hardrl.InputError, match=message):
        run(Lock(), options=options, **given)
