import numpy as np
import pytest
from hypothesis import given
from oracles.sat import all_solutions, formulas
from scipy.stats import chisquare

from hardrl import limits
from hardrl.errors import InputError
from hardrl.sat.cnf import Cnf
from hardrl.sat.generators import random_cnf, unique_solution_cnf
from hardrl.sat.solver import solutions
from hardrl.sat.three_cnf import to_three_cnf


def test_random_clauses_are_uniform_over_distinct_variables():
    formula = random_cnf(5, 50_000, np.random.default_rng(0))
    clauses, counts = np.unique(formula.literals.reshape(-1, 3), axis=0, return_counts=True)
    assert all(len(set(abs(clause))) == 3 for clause in clauses)
    assert len(clauses) == 5 * 4 * 3 * 2**3
    assert chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize(("num_vars", "num_clauses", "width"), [(1, 2, 1), (6, 4, 6), (9, 0, 3)])
def test_random_formulas_have_the_shape_asked_for(num_vars, num_clauses, width):
    formula = random_cnf(num_vars, num_clauses, np.random.default_rng(0), width)
    assert formula.num_vars == num_vars
    assert [len(set(map(abs, clause))) for clause in formula] == [width] * num_clauses


@pytest.mark.parametrize("sizes", [(2, 1), (3, -1), (3.5, 1), (3, limits.CLAUSES + 1), (10**9, 1)])
def test_impossible_sizes_are_refused(sizes):
    with pytest.raises(InputError):
        random_cnf(*sizes, np.random.default_rng(0))


@pytest.mark.parametrize("num_vars", [1, 2, 3, 4, 8])
def test_the_planted_solution_is_the_only_one(num_vars):
    for seed in range(10):
        formula, planted = unique_solution_cnf(num_vars, np.random.default_rng(seed))
        assert all_solutions(formula) == [tuple(planted)]
        assert {len(set(map(abs, clause))) for clause in formula} == {min(num_vars, 3)}
        assert len(formula) >= 4 * num_vars


def test_a_seed_fixes_a_large_planted_formula():
    (formula, planted), (again, _), (other, _) = (
        unique_solution_cnf(60, np.random.default_rng(seed)) for seed in (0, 0, 1)
    )
    assert formula == again != other
    assert solutions(formula, 1).tolist() == [planted.tolist()]


@given(formulas(max_vars=5, max_width=6, max_clauses=2))
def test_three_cnf_solutions_correspond_one_to_one(formula):
    narrow = to_three_cnf(formula)
    assert all(len(clause) <= 3 for clause in narrow)
    assert [solution[: formula.num_vars] for solution in all_solutions(narrow)] == all_solutions(formula)


def test_three_cnf_leaves_narrow_clauses_alone():
    definition = [[-6, 1, 2], [6, -1], [6, -2]]
    narrow = to_three_cnf(Cnf([[], [1, 2, 3, 4], [2, 2, -2]], 5))
    assert list(narrow) == [[], *definition, [6, 3, 4], [2, 2, -2]]
