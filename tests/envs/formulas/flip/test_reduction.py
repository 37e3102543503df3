"""The simulator that knows no solution, the decider, and the claim that they back."""

from contextlib import nullcontext, suppress
from fractions import Fraction as Q
from statistics import mean

import numpy as np
import pytest
from oracles.flip import F, literal_twin

import hardrl
from hardrl import Cnf, InputError, Stop
from hardrl.claims import reduction
from hardrl.envs.formulas.flip import features
from hardrl.envs.formulas.flip.problem import Flip
from hardrl.envs.formulas.flip.simulator import FlipSimulator
from hardrl.envs.single import ProblemEnv
from hardrl.envs.vector import ProblemVectorEnv
from hardrl.sat.solver import Solver
from hardrl.tasks.decider import decide

SOLUTION = [True, True, False, True]
UNSATISFIABLE = Cnf([[1, 2], [-1], [-2, 1]])
every_move = pytest.mark.parametrize("moves", ["any", "clause", "binary"])


def bound(problem):
    v = problem.formula.num_vars
    return Q(v - 1, problem.flips + v) ** problem.degree


def total_variation(problem, combine):
    """The real mean reward at unsatisfying last states, where the simulator pays 0."""
    oracle = literal_twin(problem)
    return oracle.expected(lambda s: 0 if oracle.solves(s[1]) else oracle.g(*s[:2], oracle.solution), combine)


def test_total_variation_of_the_uniform_and_the_worst_policy():
    problem = Flip(formula=Cnf(F), horizon=4)
    assert total_variation(problem, mean) == Q(461, 5184)
    assert total_variation(problem, max) == bound(problem) == Q(9, 64)


@every_move
@pytest.mark.parametrize(("size", "degree", "horizon"), [(4, 1, 5), (5, 2, 7), (5, 3, 12)])
def test_no_policy_exceeds_the_bound(moves, size, degree, horizon):
    problem = Flip(size, moves=moves, degree=degree, horizon=horizon)
    assert 0 < total_variation(problem, max) <= bound(problem)


@every_move
def test_sampled_distance_is_the_exact_one(moves):
    problem, episodes = Flip(formula=Cnf(F), moves=moves, horizon=4), 40_000
    real, blind = (ProblemVectorEnv(p, episodes) for p in (problem, FlipSimulator(Cnf(F), moves, horizon=4)))
    assert np.array_equal(real.reset(seed=0)[0], blind.reset(seed=0)[0])
    rng, running, differing = np.random.default_rng(0), np.ones(episodes, bool), 0
    while running.any():
        actions = rng.integers(problem.num_actions, size=episodes)
        (seen, paid, ended, _, info), simulated = real.step(actions), blind.step(actions)
        assert np.array_equal(seen, simulated[0]) and np.array_equal(ended, simulated[2])
        assert np.array_equal(info["is_success"], simulated[4]["is_success"])
        differing += np.count_nonzero(running & ~info["is_success"] & (paid != simulated[1]))
        running &= ~ended
    exact = float(total_variation(problem, mean))
    assert differing / episodes == pytest.approx(exact, abs=4 * (exact / episodes) ** 0.5)
    assert differing / episodes < bound(problem)


@every_move
def test_features_do_not_depend_on_the_solution(moves):
    formula = Cnf([[1, 2, 3], [-1, -2]])
    problems = [Flip(formula=formula, moves=moves, solution=u) for u in ([1, 0, 0], [0, 1, 1])]
    oracle = literal_twin(problems[0])
    observations = [oracle.observation(state) for state in oracle.states()]
    blind = FlipSimulator(formula, moves).action_features(observations)
    assert all(np.array_equal(problem.action_features(observations), blind) for problem in problems)
    assert not np.array_equal(*(problem.optimal_q(observations) for problem in problems))


@every_move
def test_random_solves_a_public_file_without_any_solver(cnf_folder, moves, monkeypatch):
    monkeypatch.delattr(Solver, "__init__")
    formula = hardrl.read_dimacs(cnf_folder / "uf20-01.cnf")
    answer = decide(formula, hardrl.agents.random, budget=1e15, moves=moves)
    assert formula.satisfied_by(answer.assignment)


def test_the_simulator_offers_no_ground_truth():
    env = ProblemEnv(FlipSimulator(Cnf(F)))
    assert not any(
        hasattr(env, name) for name in ("solution", "optimal_value", "optimal_q", "optimal_weights")
    )


def test_the_answer_leaves_out_the_variables_of_a_conversion():
    formula = Cnf([[1, 2, 3, 4, 5], [-1], [-2], [-4], [-5]])
    answer = decide(formula, hardrl.agents.random, budget=1e15, moves="binary")
    assert answer.assignment.tolist() == [False, False, True, False, False]


@every_move
def test_a_satisfying_start_needs_no_agent(moves):
    answer = decide(Cnf([[-1, 2, 3, 4]]), lambda task: pytest.fail("the agent ran"), budget=1, moves=moves)
    assert (answer.assignment.tolist(), answer.failed_attempts) == ([False] * 4, 0)


@pytest.mark.parametrize(
    ("agent", "budget", "attempts"),
    [
        (hardrl.agents.random, 50, 50),
        (lambda task: None, 50, 0),
        (lambda task: lambda observation: 0, 50, 32),
        (lambda task: lambda observation: 0, 5, 5),
    ],
)
def test_an_unsatisfiable_formula_stays_unknown_within_the_budget(agent, budget, attempts):
    answer = decide(UNSATISFIABLE, agent, budget=budget)
    assert (answer.assignment, answer.failed_attempts, answer.refuted) == (None, attempts, False)


def greedy(task):
    return lambda observation: task.hypothesis_q(SOLUTION, observation).argmax()


def test_a_returned_policy_is_played():
    answer = decide(Cnf(F), greedy, budget=1)
    assert (answer.assignment.tolist(), answer.failed_attempts) == (SOLUTION, 0)
    assert decide(Cnf(F), greedy, budget=1, rollouts=0).assignment is None


@pytest.mark.parametrize("catches", [False, True])
def test_a_solution_met_in_training_stops_the_agent(catches):
    def agent(task):
        env = task.make_env()
        with suppress(Stop) if catches else nullcontext():
            for policy in (lambda observation: 2, lambda observation: 2, greedy(task)):
                observation, ended = env.reset()[0], False
                while not ended:
                    observation, _, ended, _, _ = env.step(policy(observation))
            pytest.fail("the agent saw the reward of a solution")
        return lambda observation: 2

    answer = decide(Cnf(F), agent, budget=100)
    assert (answer.assignment.tolist(), answer.failed_attempts) == (SOLUTION, 2)


def test_a_solution_simulated_from_beside_it_is_a_witness():
    beside = np.array([1, 1, -1, -1, 1, 0, 0], np.int8)
    answer = decide(Cnf(F), lambda task: task.simulate(beside, 2), budget=10, horizon=4)
    assert (answer.assignment.tolist(), answer.failed_attempts) == (SOLUTION, 0)


def test_the_decider_takes_no_solution():
    with pytest.raises(InputError, match="unknown option of the flip simulator 'solution'"):
        decide(Cnf(F), greedy, budget=1, solution=SOLUTION)


def test_features_one_degree_short_fail_the_claim(monkeypatch):
    coefficients = features.Expansion.coefficients

    def truncated(self, points):
        tables = coefficients(self, points)
        tables[:, :, -1] = 0
        return tables

    monkeypatch.setattr(features.Expansion, "coefficients", truncated)
    linearity = reduction.REDUCTION.experiments[0]
    evidence = linearity.check(linearity.subject[1], range(1))
    assert [check.result for check in evidence.checks] == ["fails", "holds"]  # The values are still right.
