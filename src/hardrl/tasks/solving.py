"""Any agent as a SAT solver, by assigning variables in order."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from hardrl.envs.dynamics import Array
from hardrl.envs.formulas.assign import Assign
from hardrl.errors import Stop
from hardrl.sat.cnf import Cnf
from hardrl.tasks.playout import play_policy
from hardrl.tasks.task import Task


@dataclass(frozen=True)
class Answer:
    assignment: Array | None  # bool [n], checked against the formula
    failed_attempts: int
    refuted: bool = False  # the agent says that there is no solution
    remark: str = ""  # why the agent gave up


def answer_at_sight(formula: Cnf) -> Answer | None:
    """The answer to a formula with an empty clause or with no clause, which needs no attempt."""
    if (np.diff(formula.offsets) == 0).any():
        return Answer(None, 0, refuted=True)
    return None if formula.num_clauses else Answer(np.zeros(formula.num_vars, bool), 0)


def solve_by_assigning(formula: Cnf, agent: Callable[[Task], object], budget: int, seed: int) -> Answer:
    problem = Assign(formula)
    task = Task.from_problem(problem, budget=budget, seed=seed, size=formula.num_vars, stops_on_success=True)
    with suppress(Stop):
        with task.awaited():
            policy = agent(task)
        if task.remaining and not task.records.get("unsatisfiable"):
            play_policy(task, policy, problem)
    if task.solved and formula.satisfied_by(assignment := problem.assignment(task.winning_observation)):
        return Answer(assignment, task.episodes - 1)
    records = task.records
    return Answer(None, task.episodes, bool(records.get("unsatisfiable")), str(records.get("gave_up", "")))
