import numpy as np
import pytest
from hypothesis import given
from oracles.paper_algorithms import first_solution
from oracles.sat_tasks import messy_formulas, play_policy, task_on

from hardrl import Cnf, InputError, make_task
from hardrl.agents import clause_values
from hardrl.sat.generators import random_cnf


def assert_decides(formula, seed=0):
    task, satisfiable = task_on(formula, budget=3**formula.num_vars + 1, seed=seed), first_solution(formula)
    clause_values(task)
    assert (task.solved, task.records["unsatisfiable"]) == (bool(satisfiable), not satisfiable)
    return task.solved


def episodes(size, seeds, **family):
    tasks = [make_task("aggregate", size, seed, **family) for seed in range(seeds)]
    for task in tasks:
        clause_values(task)
    assert all(task.solved for task in tasks)
    return [task.episodes for task in tasks]


@given(messy_formulas())
def test_it_is_complete_on_messy_formulas(formula):
    assert_decides(formula)


def test_it_is_complete_at_the_threshold():
    rng = np.random.default_rng(0)
    assert 30 < sum(assert_decides(random_cnf(9, 45, rng), seed) for seed in range(120)) < 90


def test_it_sees_that_an_empty_clause_is_always_falsified():
    assert not assert_decides(Cnf([[1, 2], []]))


def test_it_needs_no_formula():
    task = make_task("aggregate", 8)
    task.offers -= {"formula", "prior:keys", "simulate"}
    assert play_policy(clause_values(task), make_task("aggregate", 8))
    assert not hasattr(task, "formula")


@pytest.mark.parametrize("family", [{}, {"part": "random"}, {"goal": "clauses"}, {"reward": "clauses"}])
def test_64_parts_take_under_20_episodes(family):
    assert max(episodes(64, 5, **family)) < 20


def test_real_files_cost_about_as_much_as_the_hardest_part(cnf_folder):
    files = [cnf_folder / "uf20-01.cnf", cnf_folder / "flat30-1.cnf"]
    assert np.median(episodes(64, 5, cnf=files)) < 2 * np.median(episodes(2, 5, cnf=files))


@pytest.mark.filterwarnings("ignore:the agent stopped early")
def test_it_stops_at_the_budget_or_when_memory_is_full():
    formula = random_cnf(400, 1700, np.random.default_rng(0))
    clause_values(short := task_on(formula, budget=5))
    assert (short.episodes, short.records) == (5, {"unsatisfiable": False})
    clause_values(full := task_on(formula), memory=1)
    assert "memory=1 MiB" in full.records["gave_up"]


def test_it_refuses_a_task_that_hides_the_clauses():
    with pytest.raises(InputError, match="observation=clauses"):
        clause_values(make_task("aggregate", 4, observation="assignment"))
