"""Theorem B.2: resolution pays for an aggregate what it pays for the parts."""

import numpy as np

from hardrl import agents
from hardrl.claims.claim import Claim, Experiment
from hardrl.claims.sources import PAPER
from hardrl.claims.truth import every_run
from hardrl.envs.formulas.assign import Assign
from hardrl.report.findings import Check, Evidence, Plot, Series
from hardrl.sat.aggregation import aggregate
from hardrl.sat.cnf import Cnf, offsets_of
from hardrl.sat.generators import random_cnf
from hardrl.sat.solver import solve
from hardrl.tasks.task import Task

_SIZES, _TRIALS = (1, 2, 4, 8, 16), 10
_BUDGET = 100_000


def _failures_add_up(links: int, seeds: range) -> Evidence:
    rng = np.random.default_rng(seeds[0])
    trials = np.array([[_trial(size, links, rng) for _ in range(_TRIALS)] for size in _SIZES])
    whole, summed = trials[..., 0], trials[..., 1]  # [sizes, trials]
    ratio = whole.sum() / summed.sum()
    parts = Series("the sum over the parts", _SIZES, summed.mean(axis=1).tolist())
    return Evidence(
        Check("all failures, over those on the parts alone", "1", f"{ratio:.2f}", bool(ratio == 1)),
        [every_run("formulas whose failures equal that sum", (whole == summed).ravel().tolist())],
        Plot("sub-problems K", "mean failed attempts", _SIZES, whole.mean(axis=1).tolist(), [parts]),
    )


def _trial(size: int, links: int, rng: np.random.Generator) -> tuple[int, int]:
    """The failures on a random aggregate with `links` more clauses a part, and their sum over its parts."""
    parts = [_satisfiable_part(rng) for _ in range(size)]
    bounds = offsets_of([part.num_vars for part in parts])
    index_lists = np.split(rng.permutation(bounds[-1]) + 1, bounds[1:-1])
    ranks = [names.argsort().argsort() + 1 for names in index_lists]
    alone = [aggregate([part], [order]) for part, order in zip(parts, ranks, strict=True)]
    whole = aggregate(parts, index_lists)
    return _failures(_linked(whole, links * size, rng) if links else whole), sum(map(_failures, alone))


def _linked(formula: Cnf, clauses: int, rng: np.random.Generator) -> Cnf:
    """With those of some random clauses over all its variables that keep one solution."""
    solution, count = solve(formula), formula.num_vars
    assert solution is not None
    kept = [
        clause for clause in random_cnf(count, clauses, rng) if Cnf([clause], count).satisfied_by(solution)
    ]
    return Cnf([*formula, *kept], count)


def _satisfiable_part(rng: np.random.Generator) -> Cnf:
    while True:
        variables = int(rng.integers(5, 15))
        part = random_cnf(variables, 4 * variables, rng)
        if solve(part) is not None:
            return part


def _failures(formula: Cnf) -> int:
    """By the task's own count. A run without a solution counts as its whole budget."""
    task = Task.from_problem(Assign(formula), budget=_BUDGET)
    agents.resolution(task)
    return task.episodes - 1 if task.solved else _BUDGET


THEOREM_B_2 = Claim(
    "Resolution's failures add up",
    f"{PAPER}, Theorem B.2",
    "On an aggregate of satisfiable parts, under any index lists, Algorithm 3 fails exactly as often as on "
    "all the parts alone, each with its variables in the aggregate's order.",
    [
        Experiment(
            _failures_add_up,
            ("resolution on random aggregates", 0),
            ("linked parts", 4),
            "Up to four more clauses a part span the whole formula, so the parts are not independent.",
        )
    ],
    correction="The paper states an upper bound, which holds with equality. Its algorithm has no end on an "
    "unsatisfiable formula; here an empty resolvent ends it.",
    caveat="Resolution reads the formula, and can take exponentially many attempts on a single part.",
)
