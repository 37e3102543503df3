import os
import signal
import threading
import time

import numpy as np
import pytest
from hypothesis import given
from oracles.sat import all_solutions, backbone_of, formulas, pigeonhole
from pysat.solvers import Glucose4

from hardrl import limits
from hardrl.errors import InputError
from hardrl.sat import backtracking
from hardrl.sat import solver as solver_module
from hardrl.sat.cnf import Cnf
from hardrl.sat.generators import random_cnf
from hardrl.sat.solver import Solver, backbone, count_solutions, solutions, solve


@given(formulas())
def test_every_answer_agrees_with_brute_force(formula):
    expected = all_solutions(formula)
    assert [tuple(row) for row in solutions(formula, len(expected))] == expected
    assert solutions(formula, 1000).shape == (len(expected), formula.num_vars)
    if expected:
        assert tuple(solve(formula)) in expected
        assert backbone(formula) == backbone_of(expected)
        assert solutions(formula, len(expected) - 1) is None
    else:
        assert solve(formula) is None


def test_degenerate_formulas():
    assert solve(Cnf([])).shape == (0,)
    assert solutions(Cnf([]), 1).shape == (1, 0)
    assert backbone(Cnf([], 3)) == []
    assert count_solutions(Cnf([[2]], 5), 100) == 16
    with pytest.raises(InputError, match=r"none\.cnf is unsatisfiable"):
        backbone(Cnf([[]], name="none.cnf"))


def test_assumptions_last_one_call_and_clauses_stay():
    solver = Solver(Cnf([[1, 2]], 3))
    assert solver.solve(np.array([-1, 3])).tolist() == [False, True, True]
    assert solver.solve([-1, -2]) is None
    solver.add_clause([-2])
    assert solver.solve([-1]) is None
    assert solver.solve()[0]
    solver.add_clause([])
    assert solver.solve() is None


@pytest.mark.parametrize("literals", [[0], [3], [-3], [1.0], "1", 1])
def test_bad_literals_are_refused(literals):
    solver = Solver(Cnf([[1, 2]]))
    for call in (solver.solve, solver.add_clause):
        with pytest.raises(InputError, match="literals"):
            call(literals)


@pytest.mark.parametrize("seed", [0, 3, 7, 8, 9, 10, 15])
@pytest.mark.parametrize("steps", [7, 500])
def test_listing_survives_tiny_slices(monkeypatch, seed, steps):
    """Most slices then end in a question to the solver, which pauses often too."""
    formula = random_cnf(70, 295, np.random.default_rng(seed))
    expected = sorted([literal > 0 for literal in model] for model in Glucose4(formula).enum_models())
    monkeypatch.setattr(solver_module, "_SLICE_CONFLICTS", 50)
    monkeypatch.setattr(backtracking, "_SLICE_STEPS", steps)
    monkeypatch.setattr(backtracking, "_STEPS_PER_ENTRY", 0)
    assert solutions(formula, 10**6).tolist() == expected


def test_listing_skips_regions_where_backtracking_would_be_lost():
    # Variable 1 fixes all others. Without it, a contradiction hides behind 60 free variables.
    fixed = [[-1, variable] for variable in range(2, 64)]
    hidden = [[1, a, b] for a in (62, -62) for b in (63, -63)]
    assert solutions(Cnf(fixed + hidden), 10).tolist() == [[True] * 63]


def test_large_easy_formulas_take_few_solver_calls(monkeypatch):
    calls, solve_slice = [], Solver._solve_slice
    monkeypatch.setattr(Solver, "_solve_slice", lambda *args: calls.append(1) or solve_slice(*args))
    formula = Cnf([*random_cnf(5000, 10_000, np.random.default_rng(0)), [-4000]])
    assert backbone(formula) == [-4000]
    assert solutions(formula, 100_000) is None
    assert len(calls) < 100


def test_a_list_past_the_memory_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "ARRAY_BYTES", 1000)
    with pytest.raises(InputError, match="1,024 solutions"):
        solutions(Cnf([], 10), 10_000)


def test_ctrl_c_interrupts_a_hard_call_again_and_again(monkeypatch):
    monkeypatch.setattr(solver_module, "_SLICE_CONFLICTS", 5000)
    guard = pigeonhole(14).num_vars + 1
    formula = Cnf([[*clause, -guard] for clause in pigeonhole(14)])
    solver = Solver(formula)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs ignore SIGINT.
    try:
        for _ in range(2):
            started = time.process_time()
            with pytest.raises(KeyboardInterrupt):
                threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
                solver.solve([guard])
            assert time.process_time() - started < 10
            assert signal.SIGINT not in signal.pthread_sigmask(signal.SIG_BLOCK, [])
    finally:
        signal.signal(signal.SIGINT, previous)
    assert formula.satisfied_by(solver.solve([-guard]))
