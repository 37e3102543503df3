"""Public files, large formulas, options and refusals."""

import csv
from itertools import product

import gymnasium
import numpy as np
import pytest
from oracles.flip import F, first_falsified

import hardrl
from hardrl import Cnf, InputError
from hardrl.envs.formulas.flip import nearby, problem
from hardrl.envs.formulas.flip.problem import Flip
from hardrl.envs.single import ProblemEnv
from hardrl.sat.generators import random_cnf
from hardrl.sat.solver import count_solutions
from hardrl.tasks.families import built_in_family

RUNGS = [("any", None), ("any", 1), ("any", 2), ("clause", 2), ("binary", 2), ("binary", None)]
pytestmark = pytest.mark.filterwarnings("ignore::hardrl.InputWarning")


def public_files(folder, satisfiable):
    with (folder / "index.tsv").open() as index:
        rows = [row for row in csv.DictReader(index, delimiter="\t") if row["satisfiable"] == satisfiable]
    return [folder / row["file"] for row in rows if int(row["variables"])]


def planted(v, m, width=3):
    rng = np.random.default_rng(v)
    solution, clauses = rng.random(v) < 0.5, random_cnf(v, m, rng, width).literals.reshape(m, width)
    return Cnf(clauses[(solution[abs(clauses) - 1] == (clauses > 0)).any(axis=1)], v), solution


@pytest.mark.parametrize(("moves", "degree"), RUNGS)
def test_walking_to_the_solution_wins_every_satisfiable_file(cnf_folder, moves, degree):
    files = public_files(cnf_folder, "yes")
    assert len(files) == 14
    for file in files:
        env = gymnasium.make("hardrl/Flip-v0", formula=file, moves=moves, degree=degree)
        # The 0/1 reward is indifferent to detours, so the graded one leads the way.
        guide = env if degree else Flip(formula=file, moves=moves, degree=1, horizon=env.flips)
        observation, ended = env.reset(seed=0)[0], False
        assert env.optimal_value(observation) > 0
        while not ended:
            observation, reward, ended, _, info = env.step(guide.optimal_q(observation).argmax())
            assert env.regret == 0
        original = hardrl.read_dimacs(file)
        assert info["is_success"] and (degree or reward == 1)
        assert original.satisfied_by(env.assignment(observation)[: original.num_vars])


def test_unsatisfiable_files_pay_nothing(cnf_folder):
    for file in public_files(cnf_folder, "no"):
        env = gymnasium.make("hardrl/Flip-v0", formula=file, degree=1, horizon=20)
        start, _ = env.reset(seed=0)
        steps = [env.step(level % 3)[1:3] for level in range(20)]
        assert steps == [(0, False)] * 19 + [(0, True)]
        assert env.solution is None and env.problem.chance() == 0
        assert not env.optimal_q(start).any() and not np.any(env.optimal_weights())
        assert env.state_features(start).any()


@pytest.mark.parametrize(
    ("v", "m", "width"),
    [(15, 64, 3), (17, 70, 3), (63, 300, 2), (64, 700, 5), (130, 4200, 8), (2100, 9000, 3)],
)
def test_the_falsified_clause_is_kept_across_word_boundaries(v, m, width):
    formula, solution = planted(v, m, width)
    clauses, rng = list(formula), np.random.default_rng(0)
    wrong = rng.permutation(v)[:14]
    w = np.where(solution ^ np.isin(np.arange(v), wrong), 1, -1)
    env = ProblemEnv(Flip(formula=formula, moves="any", solution=solution, start=w), "ansi")
    env.reset(seed=0)
    for variable in [*wrong[:7], *wrong[:7], *wrong]:
        observation, _, ended, _, _ = env.step(variable)
        w[variable] *= -1
        clause = first_falsified(clauses, w.tolist())
        assert observation[:v].tolist() == w.tolist()
        assert env.current_clause(observation) == clause and ended == (clause == -1)
        if ended:
            break
        assert f"clause {clause + 1}:" in env.render()
    assert ended


def test_a_huge_formula_steps_and_has_a_kernel_but_no_vectors():
    formula, solution = planted(100_000, 100_000)
    env = ProblemEnv(Flip(formula=formula, solution=solution))
    start, _ = env.reset(seed=0)
    regret = 0
    for _ in range(500):
        observation, *_ = env.step(0)
        regret += env.regret
    assert env.horizon == 10**10
    assert regret == pytest.approx(env.optimal_value(start) - env.optimal_value(observation), rel=1e-5)
    # For uniform u, the distance is binomial, so the mean of its square is v/4 + (v/2)².
    v, total = 100_000, 10**10 + 100_000
    assert env.kernel(start, start) == pytest.approx(
        1 - 2 * v / total + 6 * (v + v**2) / 4 / total**2, abs=1e-14
    )
    for refused in (
        lambda: env.state_features(start),
        lambda: env.action_features(start),
        env.optimal_weights,
    ):
        with pytest.raises(InputError, match=r"5,000,050,001 entries.*kernel"):
            refused()


def test_a_batch_of_vectors_too_large_for_memory_is_refused():
    formula, solution = planted(1000, 2000)
    env = ProblemEnv(Flip(formula=formula, moves="any", solution=solution))
    with pytest.raises(InputError, match=r"kernel.*GiB"):
        env.action_features([env.reset()[0]] * 2)


def test_the_kernel_is_the_product_of_features_along_a_walk():
    env, rng = ProblemEnv(Flip(30, moves="binary", degree=3, horizon=40)), np.random.default_rng(0)
    seen = np.array([env.reset(seed=0)[0]] + [env.step(rng.integers(2))[0] for _ in range(39)])
    psi = env.state_features(seen)
    assert env.kernel(seen, seen[:7]) == pytest.approx(psi @ psi[:7].T, rel=0, abs=1e-14)
    assert env.kernel(seen[3], seen) == pytest.approx(env.kernel(seen, seen[3]), rel=0, abs=1e-14)
    assert env.kernel(seen[:0], seen).shape == (0, 40)


@pytest.mark.parametrize("horizon", [435**2, 2**61])
def test_the_level_is_exact_at_any_horizon(horizon):
    task = hardrl.make_task("flip", 4, formula=Cnf(F), horizon=horizon)
    late = np.array([-1] * 4 + [(horizon - 2) >> k & 1 for k in range(horizon.bit_length())])
    for level in (horizon - 1, horizon):
        late, _, ended = task.simulate(late, 2)
        assert (sum(int(digit) << k for k, digit in enumerate(late[4:])), ended) == (level, level == horizon)


@pytest.mark.parametrize(
    ("options", "flips", "steps", "actions"),
    [
        ({}, 25, 25, 5),
        ({"degree": 1, "moves": "any"}, 6, 6, 5),
        ({"degree": None}, 6, 6, 5),
        ({"degree": 3}, 125, 125, 5),
        ({"moves": "binary"}, 49, 98, 2),
    ],
)
def test_default_horizons(options, flips, steps, actions):
    task = hardrl.make_task("flip", 5, formula=Cnf([[1, 2, 3, 4, 5]]), **options)
    assert (task.flips, task.horizon, task.action_space.n) == (flips, steps, actions)
    assert len(task.start_assignment) == task.formula.num_vars


def test_a_conversion_keeps_which_starts_are_solutions():
    formula = Cnf([[1, -2, 3, 4, -5], [2, 5], [-1, 2, -3, -4]])
    for start in product((False, True), repeat=5):
        flip = Flip(formula=formula, moves="binary", start=start)
        assert flip.formula.satisfied_by(flip.start_assignment) == formula.satisfied_by(start)


@pytest.mark.parametrize("size", [1, 2, 3, 12])
def test_generated_formulas_have_one_solution_which_can_be_chosen(size):
    wanted = np.arange(size) % 3 == 0
    for flip in (Flip(size, 1), chosen := Flip(size, 1, solution=wanted)):
        assert count_solutions(flip.formula, 2) == 1 and flip.formula.satisfied_by(flip.solution)
    assert np.array_equal(chosen.solution, wanted)


def test_instances_take_turns_among_the_files_of_their_size():
    files = [Cnf([[1, 2]]), Cnf(F), Cnf([[1], [2]])]
    assert built_in_family("flip", {"cnf": files}).grid_sizes == (2, 4)
    assert built_in_family("flip", {"formula": files[1]}).grid_sizes == (4,)
    assert built_in_family("flip", {}).grid_sizes[-1] == 100
    assert [Flip(2, instance, cnf=files).formula for instance in range(3)] == [files[0], files[2], files[0]]


def test_a_known_solution_in_reach_spares_every_solver_call(monkeypatch):
    for module, name in ((problem, "solve"), (nearby, "solve"), (nearby, "solutions")):
        monkeypatch.delattr(module, name)
    env = ProblemEnv(Flip(formula=Cnf(F), degree=None, solution=[1, 1, 0, 1]))
    assert env.optimal_value(env.reset()[0]) == 1


def test_the_zero_one_reward_offers_no_features():
    task, env = hardrl.make_task("flip,degree=None", 4), gymnasium.make("hardrl/Flip-v0", degree=None)
    for name in ("state_features", "action_features", "kernel", "hypothesis_q", "optimal_weights"):
        assert not hasattr(task, name) and not hasattr(env, name)


def test_a_task_hides_the_solution():
    task = hardrl.make_task("flip", 4)
    assert not hasattr(task, "solution") and not hasattr(task.make_env().unwrapped, "solution")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": Cnf(F), "size": 5}, "size is 5.*They have: 4"),
        ({"formula": Cnf(F), "cnf": [Cnf(F)]}, "give only one"),
        ({"formula": Cnf([], 3)}, "has no clauses"),
        ({"formula": Cnf([[1], []])}, "clause 2 of the formula is empty"),
        ({"formula": Cnf(F), "solution": [1, 1, 1, 1]}, "does not satisfy"),
        ({"start": [True]}, "start must hold 8 values"),
        ({"size": 2, "start": [2, 0]}, "start must hold 2 values"),
        ({"size": 2, "start": [[1], [0, 1]]}, "start must hold 2 values"),
        ({"moves": "clauses"}, "Did you mean clause"),
        ({"degree": 0}, "degree must be at least 1"),
        ({"degree": 30}, "give a horizon"),
        ({"horizon": 0}, "horizon must be at least 1"),
        ({"size": 100_000}, "give a formula"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Flip(**options)


@pytest.mark.parametrize(
    "observation",
    [[0, 1, 1, 1, 0, 0, 0, 0], [1, 1, 1, 1, 0, 1, 0, 1], [1, 1, 1, 1, 1, 0, 0, 1], [1, 1, -1, 1, 1, 1, 0, 0]],
    ids=["an unset variable", "past the horizon", "choosing at the horizon", "choosing at a solution"],
)
def test_observations_of_no_state_are_refused(observation):
    with pytest.raises(InputError, match="shows no state"):
        Flip(formula=Cnf(F), moves="binary", horizon=4).optimal_q(observation)
