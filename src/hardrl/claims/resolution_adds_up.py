"""Theorem B.2: resolution pays for an aggregate what it pays for the parts."""

import numpy as np

from hardrl import agents
from hardrl.claims.sources import PAPER
from hardrl.envs.formulas.assign import Assign
from hardrl.report.findings import Check, Finding, Plot, Series
from hardrl.sat.aggregation import aggregate
from hardrl.sat.cnf import Cnf, offsets_of
from hardrl.sat.generators import random_cnf
from hardrl.sat.solver import solve
from hardrl.tasks.task import Task

_SIZES, _TRIALS = (1, 2, 4, 8, 16, 32), 10
_BUDGET = 100_000


def theorem_b_2() -> Finding:
    rng = np.random.default_rng(0)
    trials = np.array([[_trial(size, rng) for _ in range(_TRIALS)] for size in _SIZES])
    whole, summed = trials[..., 0], trials[..., 1]  # [sizes, trials]
    equal, unsolved = int((whole == summed).sum()), int(np.isnan(whole).sum())
    series = [
        Series("resolution on the aggregate", _SIZES, whole.mean(axis=1).tolist()),
        Series("sum over its parts", _SIZES, summed.mean(axis=1).tolist(), predicted=True),
    ]
    return Finding(
        title="Resolution's failures add up",
        source=f"{PAPER}, Theorem B.2",
        statement="On an aggregate of satisfiable parts, under any index lists, Algorithm 3 fails exactly as "
        "often as on all the parts alone, each with its variables in the aggregate's order.",
        checks=[
            Check("random aggregates left unsolved", "0", str(unsolved), unsolved == 0),
            Check("those whose failures equal the sum", str(whole.size), str(equal), equal == whole.size),
            Check("failures compared", "more than 0", f"{whole.sum():.0f}", bool(whole.sum() > 0)),
        ],
        plots=[Plot("sub-problems K", "mean failed attempts", series)],
        correction="The paper states an upper bound, which holds with equality. Its algorithm has no end "
        "on an unsatisfiable formula; here an empty resolvent ends it.",
        caveat="Resolution reads the formula, and can take exponentially many attempts on a single part.",
    )


def _trial(size: int, rng: np.random.Generator) -> tuple[float, float]:
    """The failures on a random aggregate, and their sum over its parts."""
    parts = [_satisfiable_part(rng) for _ in range(size)]
    bounds = offsets_of([part.num_vars for part in parts])
    index_lists = np.split(rng.permutation(bounds[-1]) + 1, bounds[1:-1])
    ranks = [names.argsort().argsort() + 1 for names in index_lists]
    alone = [aggregate([part], [order]) for part, order in zip(parts, ranks, strict=True)]
    return _failures(aggregate(parts, index_lists)), sum(map(_failures, alone))


def _satisfiable_part(rng: np.random.Generator) -> Cnf:
    while True:
        variables = int(rng.integers(5, 15))
        part = random_cnf(variables, 4 * variables, rng)
        if solve(part) is not None:
            return part


def _failures(formula: Cnf) -> float:
    """By the task's own count, or NaN if it was not solved."""
    task = Task.from_problem(Assign(formula), budget=_BUDGET)
    agents.resolution(task)
    return task.episodes - 1 if task.solved else np.nan
