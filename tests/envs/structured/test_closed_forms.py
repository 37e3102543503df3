"""The closed forms of the talk's further models, against backward induction on their definitions."""

import functools
from itertools import product

import numpy as np
import pytest
from scipy.stats import norm

import hardrl
from hardrl.envs.linear.directions import Directions
from hardrl.envs.linear.few_actions import FewActions
from hardrl.envs.linear.linear_tree import LinearTreeByDimension
from hardrl.envs.structured.factored import Factored
from hardrl.envs.structured.feature_selection import FeatureSelection
from hardrl.envs.structured.regulator import SIGMA, Regulator

exactly = functools.partial(pytest.approx, abs=1e-12)


@pytest.mark.parametrize("size", [1, 2, 4])
def test_factored(size):
    problem = Factored(size, instance=size)
    roles, values = problem.model

    @functools.cache
    def q(level, factors, action):
        is_right = [roles[i, value] == action for i, value in enumerate(factors)]
        if level == size - 1:
            return 0.8 if is_right[-1] else 0.1
        choices = [values[i, :2] if i and is_right[i - 1] else values[i, 2:] for i in range(size)]
        return np.mean([max(q(level + 1, after, a) for a in (0, 1)) for after in product(*choices)])

    states = [(level, *factors) for level in range(size) for factors in product(range(4), repeat=size)]
    expected = [[q(state[0], state[1:], action) for action in (0, 1)] for state in states]
    assert problem.optimal_q(states) == exactly(np.array(expected))
    assert [roles[i, value] < 2 for i, value in enumerate(problem.start[1:])] == [True] + [False] * (size - 1)


@pytest.mark.parametrize(("size", "instance"), [(1, 0), (2, 0), (3, 1), (5, 2), (5, 3)])
def test_regulator(size, instance):
    problem = Regulator(size, instance)
    order, products = problem.model[:2]
    weights = np.zeros((size, 2, size))
    weights[np.roll(order, -1), :, order] = (products[:-1] * products[1:])[:, None]
    weights[order[0], 1] *= -1
    corners = np.array(list(product((-1, 1), repeat=size)))
    at_level = [np.column_stack([np.full(len(corners), level), 0.3 * corners]) for level in range(size + 1)]
    means = problem.dynamics_features(at_level[0]) @ weights.reshape(size, -1).T  # [S, A, d]
    moves = norm.cdf(means[:, :, None] * corners / SIGMA).prod(axis=-1)  # [S, A, S]
    q = np.zeros((len(corners), 2))
    for observations in reversed(at_level):
        q = problem.reward_function(observations)[:, None] + moves @ q.max(axis=1)
        assert problem.optimal_q(observations) == exactly(q)


def test_feature_selection_is_linear_in_exactly_one_candidate_and_its_prior_holds_the_truth_once():
    problem = FeatureSelection(5, instance=1)
    states = problem.states(1)
    q, features = problem.optimal_q(states).ravel(), problem.candidate_features(states)
    errors = [np.linalg.lstsq(features[:, n].reshape(-1, 3), q)[1][0] for n in range(5)]
    assert np.sort(errors)[0] == exactly(0) and np.sort(errors)[1] > 100
    assert sorted(problem.optimal_q([0, 0])) == pytest.approx([0.1, 0.55927])
    states = np.concatenate([problem.states(level)[:200] for level in range(4)])
    prior = hardrl.Task.from_problem(problem, budget=1).prior("hypotheses")
    assert len(prior) == 80 and sum(np.allclose(one(states), problem.optimal_q(states)) for one in prior) == 1


@pytest.mark.parametrize(("size", "instance"), [(2, 0), (2, 1), (3, 0), (3, 1)])
def test_few_actions(size, instance):
    problem, seen = FewActions(size, instance), {}
    secret = tuple(problem.model.secret)

    def g(flips):
        return 1 - flips / size + flips * (flips - 1) / (2 * size**2)

    def q(point, flipped, rounds, action):
        if action not in flipped:
            return value((*point[:action], -point[action], *point[action + 1 :]), flipped | {action}, rounds)
        rounds = tuple(sorted((*rounds, len(flipped))))
        if point == secret or len(rounds) == size**2:
            return np.prod(list(map(g, rounds))) * g(np.count_nonzero(np.subtract(point, secret)))
        return value(point, frozenset(), rounds)

    @functools.cache
    def value(point, flipped, rounds):
        marks, counts = [i in flipped for i in range(size)], [rounds.count(j + 1) for j in range(size)]
        seen[*point, *marks, *counts, 0] = found = [q(point, flipped, rounds, a) for a in range(size)]
        return max(found)

    value((-1,) * size, frozenset(), ())
    states, expected, (w, theta) = (
        np.array(list(seen)),
        np.array(list(seen.values())),
        problem.optimal_weights(),
    )
    assert problem.optimal_q(states) == exactly(expected)
    assert problem.action_features(states) @ w == exactly(expected)
    assert problem.state_features(states) @ theta == exactly(expected.max(axis=1))


def test_the_features_of_few_actions_do_not_depend_on_the_secret():
    one, other = FewActions(6, 0), FewActions(6, 1)
    at_the_secret = np.concatenate([one.model.secret, np.ones(6), np.zeros(7)])
    assert (one.model.secret != other.model.secret).any() and one.state_features(one.start).shape == (57,)
    assert (one.action_features(at_the_secret) == other.action_features(at_the_secret)).all()


@pytest.mark.parametrize("options", [{"size": 3}, {"size": 2, "horizon": 5}, {"size": 2, "directions": 4}])
def test_directions(options):
    problem, seen = Directions(**options), {}
    secret, horizon = problem.model

    @functools.cache
    def value(level, asked, sums):
        if level == horizon:
            return 0.5 + secret @ sums / (2 * horizon)
        moved = ((*sums[:asked], sums[asked] + move, *sums[asked + 1 :]) for move in (-1, 1))
        seen[level, asked, *sums] = [
            np.mean([value(level + 1, i, z) for i in range(len(secret))]) for z in moved
        ]
        return max(seen[level, asked, *sums])

    assert value(0, 0, (0,) * len(secret)) == exactly(1)
    assert problem.optimal_q(list(seen)) == exactly(np.array(list(seen.values())))


def test_the_tree_sized_by_dimension():
    problem = LinearTreeByDimension(13)
    assert (problem.horizon, len(problem.optimal_weights()[0])) == (24, 13)
