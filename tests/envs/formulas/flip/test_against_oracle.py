"""Every state of small instances, on every rung, against the literal definition."""

from statistics import mean

import numpy as np
import pytest
from oracles.flip import F, first_falsified, literal_twin

from hardrl import Cnf
from hardrl.envs.formulas.flip import nearby
from hardrl.envs.formulas.flip.problem import Flip
from hardrl.envs.simulator import simulate
from hardrl.envs.single import ProblemEnv

CASES = {
    "one solution": {"formula": Cnf(F), "horizon": 4},
    "too few flips": {"formula": Cnf(F), "horizon": 2},
    "several solutions": {"formula": Cnf([[1, 2], [-1, -2], [3, -4, 1], [4]]), "horizon": 3},
    "far hidden solution": {"formula": Cnf([[1, 2, 3], [4, 2]]), "horizon": 2, "solution": [1, 1, 1, 1]},
    "wide, repeated, tautological": {
        "formula": Cnf([[1, -1, 2], [2, 2, 3, 1], [-2, -2], [1, 1, -3]]),
        "horizon": 3,
    },
    "unsatisfiable": {"formula": Cnf([[1, 2], [-1], [-2, 1]], 3), "horizon": 3},
    "satisfying start": {"formula": Cnf([[-1, 2], [-3]]), "horizon": 2, "solution": [1, 1, 0]},
    "other start": {"formula": Cnf(F), "horizon": 3, "start": [1, -1, 1, -1]},
    "one variable": {"formula": Cnf([[1]])},
    "generated": {"size": 4, "instance": 1, "horizon": 3},
}
every_case = pytest.mark.parametrize("case", CASES)
every_move = pytest.mark.parametrize("moves", ["any", "clause", "binary"])


def build(case, moves, degree):
    problem = Flip(moves=moves, degree=degree, **CASES[case])
    oracle = literal_twin(problem)
    states = oracle.states()
    return problem, oracle, states, np.array([oracle.observation(state) for state in states])


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, np.array(expected, float), rtol=0, atol=1e-13)


@every_case
@every_move
@pytest.mark.parametrize("degree", [None, 1, 3])
def test_values_are_those_of_backward_induction(case, moves, degree):
    problem, oracle, states, observations = build(case, moves, degree)
    assert_close(problem.optimal_value(observations), [oracle.value(state) for state in states])
    assert_close(problem.optimal_q(observations), [oracle.q(state) for state in states])


@every_move
@pytest.mark.parametrize("case", ["several solutions", "far hidden solution"])
def test_zero_one_values_where_solutions_are_too_many_to_list(case, moves, monkeypatch):
    monkeypatch.setattr(nearby, "_MOST_LISTED", 1)
    problem, oracle, states, observations = build(case, moves, None)
    assert_close(problem.optimal_q(observations), [oracle.q(state) for state in states])


@every_case
@every_move
def test_transitions(case, moves):
    problem, oracle, states, observations = build(case, moves, 2)
    assert problem.current_clause(observations).tolist() == [
        first_falsified(oracle.clauses, s[1]) for s in states
    ]
    live = ~problem.is_terminal(problem.decode(observations))
    assert live.tolist() == [not oracle.is_terminal(state) for state in states]
    for action in range(oracle.num_actions):
        expected = [oracle.move(state, action) for state in states if not oracle.is_terminal(state)]
        actions = [action] * len(expected)
        successors, _, ended, won = simulate(problem, observations[live], actions, np.random.default_rng(0))
        assert np.array_equal(successors, [oracle.observation(state) for state in expected])
        assert ended.tolist() == [oracle.is_terminal(state) for state in expected]
        assert won.tolist() == [oracle.solves(state[1]) for state in expected]


@every_case
@every_move
@pytest.mark.parametrize("degree", [None, 2])
def test_regrets_and_rewards_along_episodes(case, moves, degree):
    problem, oracle, _, _ = build(case, moves, degree)
    env, rng, surplus, variance = ProblemEnv(problem), np.random.default_rng(0), 0, 0
    env.reset(seed=0)
    for _ in range(40):
        state, ended, regrets, expected = oracle.start, False, [], []
        assert np.array_equal(env.reset()[0], oracle.observation(state))
        while not ended:
            action = int(rng.integers(oracle.num_actions))
            _, reward, ended, _, _ = env.step(action)
            regrets.append(env.regret)
            expected.append(oracle.value(state) - oracle.q(state)[action])
            chance = oracle.mean_reward(state, action)
            assert reward in (0, 1) if 0 < chance < 1 else reward == chance
            surplus, variance = surplus + reward - chance, variance + chance * (1 - chance)
            state = oracle.move(state, action)
        assert len(regrets) <= problem.horizon
        assert_close(regrets, expected if degree else [0] * (len(regrets) - 1) + [sum(expected)])
    assert surplus**2 <= 16 * variance


@every_case
@every_move
@pytest.mark.parametrize("degree", [1, 2, 5])
def test_features_are_fourier_coefficients(case, moves, degree):
    problem, oracle, states, observations = build(case, moves, degree)
    p = dict(zip(states, oracle.fourier(states), strict=True))
    zero, actions = 0 * p[oracle.start], range(oracle.num_actions)

    def phi_of(state, action):
        if oracle.is_terminal(state):
            return zero
        return p[state if oracle.solves(state[1]) else oracle.move(state, action)]

    psi, phi = problem.state_features(observations), problem.action_features(observations)
    assert_close(psi, [zero if oracle.is_terminal(state) else p[state] for state in states])
    assert_close(phi, [[phi_of(state, action) for action in actions] for state in states])
    assert_close(problem.kernel(observations, observations), psi @ psi.T)

    w, theta = problem.optimal_weights()
    assert_close(psi @ theta, problem.optimal_value(observations))
    assert_close(phi @ w, problem.optimal_q(observations))
    for u in oracle.cube[::3]:
        assert_close(problem.hypothesis_value(np.array(u) > 0, observations), psi @ oracle.theta(u))
        assert_close(problem.hypothesis_q(np.array(u) > 0, observations), phi @ oracle.theta(u))


@every_case
@every_move
def test_chance(case, moves):
    problem, oracle, _, _ = build(case, moves, 2)
    assert_close(problem.chance(), oracle.expected(lambda state: oracle.solves(state[1]), mean))
