"""Exact values on the talk's example formula, each computed by the environment and by the literal oracle."""

from fractions import Fraction as Q
from itertools import product
from statistics import mean

import numpy as np
import pytest
from oracles.flip import F, literal_twin

from hardrl import Cnf
from hardrl.envs.formulas.flip.problem import Flip

START = (0, (-1, -1, -1, -1), False)
LATE = (2, (1, 1, -1, -1), False)
LATE_MID = (2, (1, 1, -1, -1), True)


def pair(**options):
    problem = Flip(**{"formula": Cnf(F), "horizon": 4} | options)
    return problem, literal_twin(problem)


def exactly(expected):
    return pytest.approx(np.array(expected, float), rel=0, abs=1e-14)


@pytest.mark.parametrize(
    ("options", "state", "q"),
    [
        ({"moves": "any", "degree": None}, START, [1, 1, 0, 1]),
        ({"moves": "any", "degree": 1}, START, [Q(5, 8), Q(5, 8), Q(3, 8), Q(5, 8)]),
        ({"moves": "any"}, START, [Q(25, 64), Q(25, 64), Q(9, 64), Q(25, 64)]),
        ({}, START, [Q(25, 64), Q(25, 64), Q(9, 64)]),
        ({"horizon": 2}, START, [Q(1, 4), Q(1, 4), Q(1, 36)]),
        ({"moves": "binary"}, START, [Q(25, 64), Q(9, 64)]),
        ({"moves": "binary"}, LATE, [Q(9, 64), Q(25, 64)]),
    ],
)
def test_q(options, state, q):
    problem, oracle = pair(**options)
    assert oracle.q(state) == q
    assert problem.optimal_q(oracle.observation(state)) == exactly(q)


@pytest.mark.parametrize(
    ("options", "state", "value"),
    [
        ({"moves": "any", "degree": None, "horizon": 3}, START, 1),
        ({"moves": "any", "degree": None, "horizon": 2}, START, 0),
        ({"degree": 3}, START, Q(125, 512)),
        ({"moves": "binary"}, LATE_MID, Q(9, 64)),
    ],
)
def test_value(options, state, value):
    problem, oracle = pair(**options)
    assert oracle.value(state) == value
    assert problem.optimal_value(oracle.observation(state)) == exactly(value)


@pytest.mark.parametrize(
    ("moves", "degree", "dimension"), [("any", 1, 5), ("any", 2, 11), ("clause", 3, 15), ("binary", 2, 15)]
)
def test_dimension(moves, degree, dimension):
    problem, oracle = pair(moves=moves, degree=degree)
    assert len(problem.state_features(oracle.observation(oracle.start))) == len(oracle.sets()) == dimension
    assert np.linalg.norm(problem.optimal_weights()[1]) == exactly(dimension**0.5)


def test_zero_one_values_are_not_affine_in_the_assignment():
    problem, oracle = pair(moves="any", degree=None)
    states = [(2, w, False) for w in oracle.cube if not oracle.solves(w)]
    values = problem.optimal_value([oracle.observation(state) for state in states])
    basis = np.array([(1, *w) for _, w, _ in states])
    assert values.tolist() == [oracle.value(state) for state in states]
    ranks = np.linalg.matrix_rank(basis), np.linalg.matrix_rank(np.column_stack([basis, values]))
    assert (len(states), *ranks) == (15, 5, 6)


@pytest.mark.parametrize("v", [4, 6])
def test_zero_one_values_need_a_feature_for_every_assignment(v):
    cube, rows = np.array(list(product((-1, 1), repeat=v))), []
    for u in cube:
        units = Cnf((u * np.arange(1, v + 1))[:, None])
        problem = Flip(formula=units, moves="any", degree=None, horizon=v, solution=u)
        oracle = literal_twin(problem)
        rows.append(problem.optimal_value([oracle.observation((v // 2, w, False)) for w in cube]))
    distances = (v - cube @ cube.T) // 2
    assert np.array_equal(rows, (distances > 0) & (distances <= v / 2))
    assert np.linalg.matrix_rank(rows) == 2**v


def test_features_of_the_start():
    problem, oracle = pair()
    start = oracle.observation(oracle.start)
    # Every w_i is −1, so the sets of one variable show −α_1.
    expected = [Q(37, 64)] + [-Q(3, 32)] * 4 + [Q(1, 128)] * 6
    assert problem.state_features(start) == exactly(expected)
    assert oracle.fourier([oracle.start])[0] == exactly(expected)
    assert sum(entry**2 for entry in expected) == Q(3029, 8192)
    assert problem.kernel(start, start) == exactly(Q(3029, 8192))


def test_features_and_weights_with_two_actions():
    problem, oracle = pair(moves="binary")
    mid = oracle.move(oracle.start, 0)
    expected = np.array([124, 0, 0, -22, -22, -22, 0, 0, 0, 0, 2, 2, 2, 0, 0]) / 256
    assert problem.state_features(oracle.observation(mid)) == exactly(expected)
    assert oracle.fourier([mid])[0] == exactly(expected)
    theta = [1, 1, 1, -1, 1, 1, -1, 1, -1, 1, -1, -1, 1, -1, -1]
    assert [weights.tolist() for weights in problem.optimal_weights()] == [theta, theta]
    assert oracle.theta(oracle.solution) == theta


@pytest.mark.parametrize(("state", "product"), [(LATE, Q(1257, 8192)), (LATE_MID, Q(965, 8192))])
def test_kernel_with_the_start(state, product):
    problem, oracle = pair(moves="binary")
    assert mean(oracle.value_if(state, u) * oracle.value_if(oracle.start, u) for u in oracle.cube) == product
    assert problem.kernel(oracle.observation(state), oracle.observation(oracle.start)) == exactly(product)


def test_chance_of_the_uniform_policy():
    problem, oracle = pair()
    assert oracle.expected(lambda state: oracle.solves(state[1]), mean) == Q(4, 27)
    assert problem.chance() == exactly(Q(4, 27))
