from itertools import product

import numpy as np
import pytest
from hypothesis import given
from oracles.paper_algorithms import algorithm_3, first_solution
from oracles.sat_tasks import messy_formulas, play_policy, task_on, winning_bits

from hardrl import Cnf, aggregate, read_dimacs
from hardrl.agents import resolution
from hardrl.sat.generators import random_cnf


def solve(formula, budget=10**15, **options):
    task = task_on(formula, budget)
    resolution(task, **options)
    return task


def failures(formula):
    return solve(formula).records["failed_attempts"]


def assert_literal(formula):
    (attempts, solution), task = algorithm_3(formula), solve(formula)
    assert winning_bits(task) == solution
    assert task.episodes == len(attempts)
    assert task.steps == sum(min(len(attempt) + 1, formula.num_vars) for attempt in attempts)
    assert task.records == {"failed_attempts": len(attempts) - task.solved, "unsatisfiable": not task.solved}


@given(messy_formulas())
def test_it_finds_the_first_solution_as_the_literal_algorithm_does(formula):
    assert_literal(formula)
    assert winning_bits(solve(formula)) == first_solution(formula)


def test_subsumption_changes_nothing_on_harder_formulas():
    rng = np.random.default_rng(0)
    for _ in range(40):
        formula = random_cnf(11, 47, rng)
        assert_literal(formula)
        # Variables 64 apart share a bit of the signatures.
        spread = Cnf([[np.sign(literal) * (64 * abs(literal) - 63) for literal in c] for c in formula])
        assert failures(spread) == failures(formula)


def test_theorem_b_2_holds_with_equality():
    rng, total = np.random.default_rng(0), 0
    pool = [part for n in range(4, 10) for _ in range(6) if first_solution(part := random_cnf(n, 4 * n, rng))]
    for size in range(1, 25):
        parts = [pool[index] for index in rng.integers(len(pool), size=size)]
        ends = np.cumsum([part.num_vars for part in parts])
        lists = np.split(rng.permutation(ends[-1]) + 1, ends[:-1])
        alone = (
            aggregate([part], [np.argsort(np.argsort(own)) + 1])
            for part, own in zip(parts, lists, strict=True)
        )
        total += (summed := sum(map(failures, alone)))
        assert failures(aggregate(parts, lists)) == summed
    assert total > 500


@pytest.mark.parametrize(("key", "expected"), [(1, 2**8 - 1), (-1, 0)])
def test_a_guarded_contradiction_is_refuted_leaf_by_leaf(key, expected):
    clauses = [[key, *np.multiply(signs, range(2, 10))] for signs in product((1, -1), repeat=8)]
    assert failures(Cnf(clauses)) == expected


def test_a_conflict_at_the_first_variable_is_an_episode():
    task = solve(Cnf([[1], [-1]], 5))
    assert (task.episodes, task.steps, task.records["unsatisfiable"]) == (1, 1, True)


def test_an_empty_clause_needs_no_attempt():
    assert solve(Cnf([[1], []])).records == {"failed_attempts": 0, "unsatisfiable": True}


def test_a_spent_budget_proves_nothing():
    formula = Cnf([[1, 2], [1, -2], [-1, 2], [-1, -2]])
    assert solve(formula, budget=2).records == {"failed_attempts": 2, "unsatisfiable": False}
    assert solve(formula, budget=3).records == {"failed_attempts": 3, "unsatisfiable": True}


def test_a_conflict_with_many_pairs_is_resolved_across_slices():
    # 10,000 resolvents (a ∨ b) remain, and the first solution sets every b.
    a, b = range(1, 101), range(101, 201)
    task = solve(Cnf([[v, 201] for v in a] + [[v, -201] for v in b]))
    assert winning_bits(task) == (0,) * 100 + (1,) * 101
    assert task.episodes == 2


@pytest.mark.filterwarnings("ignore:the agent stopped early")
def test_it_gives_up_when_memory_is_full():
    task = solve(random_cnf(300, 1280, np.random.default_rng(0)), memory=1)
    assert "memory=1 MiB" in task.records["gave_up"]
    assert not task.solved and not task.records["unsatisfiable"]


@pytest.mark.filterwarnings("ignore:the agent stopped early")
def test_it_gives_up_on_a_conflict_with_too_many_resolvents(monkeypatch):
    monkeypatch.setattr("hardrl.agents.symbolic.resolution._CONFLICT_CLAUSES", 10)
    task = solve(Cnf([[v, 11 if v <= 5 else -11] for v in range(1, 11)]))
    assert "more resolvents" in task.records["gave_up"]
    assert not task.records["unsatisfiable"]


def test_a_long_chain_of_implications_and_its_policy():
    variables = np.arange(1, 2000)
    formula = Cnf([[2000], *np.c_[variables, -variables - 1].tolist()])
    task = task_on(formula)
    assert play_policy(resolution(task), task_on(formula))
    assert task.records["failed_attempts"] == 1999


@pytest.mark.parametrize(
    ("name", "satisfiable"),
    [("uf50-01", True), ("uuf50-01", False), ("hole6", False), ("ii8a1", True), ("aim-50-1_6-no-1", False)],
)
def test_public_files(cnf_folder, name, satisfiable):
    task = solve(read_dimacs(cnf_folder / f"{name}.cnf"))
    assert (task.solved, task.records["unsatisfiable"]) == (satisfiable, not satisfiable)
