import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles.sat import all_solutions, backbone_of, formulas

from hardrl import limits
from hardrl.errors import InputError
from hardrl.sat import solver
from hardrl.sat.aggregation import aggregate, keys_first
from hardrl.sat.cnf import Cnf
from hardrl.sat.dimacs import read_dimacs
from hardrl.sat.parts import LOCK, KeyedPart, keyed, random_part


def assert_keyed(part):
    solutions = all_solutions(part.formula)
    assert tuple(part.solution) in solutions
    assert {solution[0] for solution in solutions} == {part.solution[0]}
    assert part.count_solutions() == len(solutions)


@given(st.lists(formulas(), min_size=1, max_size=4), st.randoms(use_true_random=False))
def test_any_index_lists_rename_the_parts(parts, random):
    n = sum(part.num_vars for part in parts)
    names = iter(random.sample(range(1, n + 1), n))
    lists = [[next(names) for _ in range(part.num_vars)] for part in parts]
    expected = [
        [indices[literal - 1] if literal > 0 else -indices[-literal - 1] for literal in clause]
        for part, indices in zip(parts, lists, strict=True)
        for clause in part
    ]
    assert aggregate(parts, lists) == Cnf(expected, n)
    assert aggregate(parts) == aggregate(parts, keys_first([part.num_vars for part in parts]))


def test_keys_come_first():
    assert [indices.tolist() for indices in keys_first([3, 1, 0, 2])] == [[1, 4, 5], [2], [], [3, 6]]
    assert list(aggregate([LOCK.formula, LOCK.negated().formula])) == [[1, 3], [1, -3], [-2, 4], [-2, -4]]


@pytest.mark.parametrize(
    ("lists", "cause"),
    [
        ([[1, 2]], "2 index lists, not 1"),
        ([[1, 2, 3], [4]], "list 1 must hold 2"),
        ([[1, 2], [3.0, 4.0]], "list 2 must hold 2 integers"),
        ([[1, 2], [2, 4]], "lack 3"),
        ([[0, 1], [2, 3]], "lack 4"),
        ([[1, 2], [3, 2**32 + 4]], "lack 4"),
        ([[1, -2], [3, 4]], "lack 2"),
    ],
)
def test_bad_index_lists_are_refused(lists, cause):
    with pytest.raises(InputError, match=cause):
        aggregate([LOCK.formula] * 2, lists)


@pytest.mark.parametrize("parts", [[], [[[1]]], [Cnf([], limits.VARIABLES)] * 2])
def test_bad_parts_are_refused(parts):
    with pytest.raises(InputError):
        aggregate(parts)


def test_only_the_key_of_a_lock_matters():
    assert all_solutions(LOCK.formula) == [(True, False), (True, True)]
    assert all_solutions(LOCK.negated().formula) == [(False, False), (False, True)]
    assert LOCK.negated().negated() == LOCK
    assert_keyed(LOCK.negated())


def test_parts_are_immutable_and_checked():
    for part in (LOCK, LOCK.negated(), pickle.loads(pickle.dumps(LOCK))):
        assert not part.solution.flags.writeable
    with pytest.raises(InputError, match="satisfies"):
        KeyedPart(LOCK.formula, np.array([False, False]))


def test_random_parts_are_keyed_varied_and_within_reach_of_chance():
    parts = [random_part(np.random.default_rng(seed)) for seed in range(30)]
    assert len(set(parts)) == 30
    assert parts[0] == random_part(np.random.default_rng(0))
    for part in parts:
        assert_keyed(part)
        assert_keyed(part.negated())
        assert part.count_solutions() / 2**part.formula.num_vars >= 1 / 8


@given(formulas())
def test_keyed_moves_the_lowest_backbone_variable_or_adds_a_lock(formula):
    solutions = all_solutions(formula)
    if not solutions:
        with pytest.raises(InputError, match=r"mine\.cnf is unsatisfiable"):
            keyed(Cnf(formula, name="mine.cnf"))
        return
    if backbone := backbone_of(solutions):
        key = abs(backbone[0]) - 1
        expected = [(s[key], *s[:key], *s[key + 1 :]) for s in solutions]
    else:
        expected = [(True, y, *s) for y in (False, True) for s in solutions]
    assert all_solutions(keyed(formula).formula) == expected
    assert_keyed(keyed(formula))


def test_keyed_stops_at_the_first_backbone_variable_and_remembers(monkeypatch):
    calls, solve = [], solver.Solver.solve
    monkeypatch.setattr(solver.Solver, "solve", lambda *args: calls.append(1) or solve(*args))
    units = [[variable] for variable in range(1, 200)]
    assert keyed(Cnf(units)) is keyed(Cnf(units))
    assert len(calls) == 2


def test_counts_are_exact_up_to_a_limit_and_shared_with_the_negation(monkeypatch):
    part = keyed(Cnf([[1]], 17))
    assert part.count_solutions() == 2**16
    assert keyed(Cnf([[1]], 18)).count_solutions() is None
    monkeypatch.delattr(solver, "count_solutions")
    assert part.negated().count_solutions() == 2**16


def test_public_files_become_parts(cnf_folder):
    with_backbone, without = (
        keyed(read_dimacs(cnf_folder / name)) for name in ("uf20-01.cnf", "flat30-1.cnf")
    )
    assert (with_backbone.formula.num_vars, with_backbone.count_solutions()) == (20, 8)
    assert (without.formula.num_vars, without.count_solutions()) == (90 + 2, 900 * 2)
    assert without.negated().formula.name == "flat30-1.cnf"


def test_built_in_parts_need_neither_numba_nor_a_solver():
    script = """
import sys, numpy
from hardrl.sat.aggregation import aggregate
from hardrl.sat.parts import LOCK, random_part
parts = [LOCK, LOCK.negated(), random_part(numpy.random.default_rng(0))]
assert all(part.count_solutions() for part in parts) and len(aggregate(part.formula for part in parts)) == 16
assert not {"numba", "pysat"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
