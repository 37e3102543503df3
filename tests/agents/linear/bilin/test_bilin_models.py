"""BiLin-UCB on classes of models, built in and as a user would write them."""

from itertools import product

import gymnasium
import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.stats import norm

import hardrl
from hardrl.agents import bilin_ucb
from hardrl.agents.linear.bilin.factored import Factoring, _best_mean
from hardrl.agents.linear.bilin.regulator import Regulation

HORIZON = 3


@pytest.mark.parametrize(
    ("family", "size"), [("factored", 12), ("regulator", 7), ("feature-selection", 100), ("few-actions", 6)]
)
def test_the_default_step_solves_it(family, size):
    for seed in range(3):
        task = hardrl.make_task(family, size, seed, budget=10_000, stops_on_success=True)
        bilin_ucb(task)
        assert task.solved


def test_the_best_mean_is_that_of_a_linear_program():
    rng = np.random.default_rng(0)
    for _ in range(30):
        values, shares, widths = rng.random(5), rng.dirichlet(np.ones(5)), 0.4 * rng.random(5)
        low, high = np.maximum(shares - widths, 0), np.minimum(shares + widths, 1)
        best = linprog(-values, A_eq=np.ones((1, 5)), b_eq=[1], bounds=np.column_stack([low, high]))
        assert _best_mean(values, low, high) == pytest.approx(-best.fun)


class Own(gymnasium.Env):
    """`corners` lists its states, or one point of each orthant. `moves` [S, A, S] and `rewards` are exact."""

    action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.state = 0, self.corners[0]
        return self.observe(), {}

    def observe(self):
        return np.array([self.level, *self.state], self.observation_space.dtype)

    def step(self, action):
        reward = self.reward(self.observe())
        self.level, self.state = self.level + 1, self.move(action)
        return self.observe(), reward, self.level == HORIZON, False, {"is_success": False}

    def value(self, policy=None):
        values = np.zeros(len(self.corners))
        for level in reversed(range(HORIZON)):
            seen = [np.array([level, *corner], self.observation_space.dtype) for corner in self.corners]
            q = np.array(list(map(self.reward, seen)))[:, None] + self.moves @ values
            values = q[range(len(q)), list(map(policy, seen))] if policy else q.max(axis=1)
        return values[0]


class Network(Own):
    """Three factors of different sizes, each with up to two parents, and a reward at every level."""

    sizes, parents = (2, 3, 2), ((1,), (2, 0), ())
    observation_space = gymnasium.spaces.MultiDiscrete([HORIZON + 1, *sizes])
    corners = tuple(product(*map(range, sizes)))
    structure = Factoring(parents, reward_parents=[0, 1])

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        shapes = [(*(self.sizes[j] for j in parents), 3) for parents in self.parents]
        self.tables = [rng.dirichlet([0.3] * k, shape) for k, shape in zip(self.sizes, shapes, strict=True)]
        self.prizes = rng.random(self.sizes[:2]) / HORIZON
        rows = [[self.rows(corner, action) for action in range(3)] for corner in self.corners]
        self.moves = np.array([[np.einsum("i,j,k", *one).ravel() for one in state] for state in rows])

    def rows(self, state, action):
        return [
            table[*np.array(state)[list(own)], action]
            for table, own in zip(self.tables, self.parents, strict=True)
        ]

    def move(self, action):
        return [
            np.searchsorted(row.cumsum(), self.np_random.random()) for row in self.rows(self.state, action)
        ]

    def reward(self, observation):
        return self.prizes[observation[1], observation[2]]


class Drift(Own):
    """Two coordinates, with a dense W and features that are not those of the built-in family."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (3,))
    corners = tuple(product((-1.0, 1.0), repeat=2))

    def __init__(self, seed):
        self.weights = np.random.default_rng(seed).uniform(-0.5, 0.5, (2, 9))
        self.structure = Regulation(self.features, self.reward, noise_scale=0.3)
        means = np.array([self.features([0, *corner]) for corner in self.corners]) @ self.weights.T
        self.moves = norm.cdf(means[:, :, None] * np.array(self.corners) / 0.3).prod(axis=-1)

    def features(self, observation):
        return np.kron(np.eye(3), [1, observation[1] > 0, observation[2] > 0])

    def move(self, action):
        return self.weights @ self.features(self.observe())[action] + self.np_random.normal(0, 0.3, 2)

    def reward(self, observation):
        return (observation[1] > 0 >= observation[2]) / HORIZON


def task_on(kind, seed=0, **given):
    return hardrl.Task.from_env(lambda: kind(seed), horizon=HORIZON, budget=200_000, seed=seed, **given)


@pytest.mark.parametrize("kind", [Network, Drift])
@pytest.mark.parametrize("seed", range(2))
def test_the_certificate_is_true_on_a_users_own_problem(kind, seed):
    task, truth = task_on(kind, seed, feature_error=0 if kind is Drift else 0.02), kind(seed)
    policy = bilin_ucb(task, structure=truth.structure, epsilon=0.1)
    lower, upper = task.records["lower"], task.records["upper"]
    assert task.records["certified"] and lower <= truth.value(policy) <= truth.value() <= upper <= lower + 0.1


def test_a_regulator_whose_features_may_be_off_gets_no_bound():
    task = task_on(Drift)
    bilin_ucb(task, structure=Drift(0).structure, epsilon=0.1)
    assert (task.records["upper"], task.records["certified"]) == (1, False)


@pytest.mark.parametrize(
    ("kind", "structure", "cause"),
    [
        (Network, Factoring([(), ()], [0]), "2 factors need"),
        (Network, Factoring([(), (), (3,)], [0]), "a parent is 3"),
        (Network, Factoring(Network.parents, [0, 1], [2]), "not among its reward_levels"),
        (
            Drift,
            Regulation(lambda seen: np.outer([1, 2, 3], seen), lambda seen: 0.3, 0.3),
            "only on the level",
        ),
        (Drift, Regulation(lambda seen: seen, lambda seen: 0.3, 0.3), r"must be \[3, D\]"),
        (Drift, "regulator", "a Factoring or a Regulation"),
    ],
)
def test_a_structure_that_does_not_fit_is_refused(kind, structure, cause):
    with pytest.raises(hardrl.InputError, match=cause):
        bilin_ucb(task_on(kind), structure=structure)
