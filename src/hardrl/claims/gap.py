"""The computational-statistical gap: few episodes, and an optimistic step that explodes."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hardrl import agents
from hardrl.agents.needs import require
from hardrl.claims.sources import TALK
from hardrl.report.findings import Check, Finding, Plot, Series
from hardrl.sat.solver import solve
from hardrl.tasks.capabilities import HasFormula
from hardrl.tasks.task import make_task

_ENUMERATED, _BY_MAXSAT, _SEEDS = (8, 12, 16, 20, 22), (20, 35, 50, 65, 80), 3


@dataclass(frozen=True)
class _Run:
    variables: int
    episodes: int
    solved: bool
    work: int
    seconds: float
    plain_seconds: float


def _run(optimism: str, variables: int, seed: int) -> _Run:
    task = make_task("flip", variables, seed, 20 * variables, horizon=variables + 1)
    agents.bilin_ucb(task, optimism=optimism)
    start = time.process_time()
    solution = solve(require("the claim", task, HasFormula).formula)
    plain_seconds, records = time.process_time() - start, task.records
    solved = task.solved and solution is not None
    return _Run(
        variables, task.episodes, solved, records["optimism_work"], records["optimism_seconds"], plain_seconds
    )


def _medians(runs: Sequence[_Run], field: str) -> list[float]:
    return np.median(np.reshape([getattr(run, field) for run in runs], (-1, _SEEDS)), axis=1).tolist()


def gap() -> Finding:
    listed = [_run("enumeration", v, seed) for v in _ENUMERATED for seed in range(_SEEDS)]
    searched = [_run("maxsat", v, seed) for v in _BY_MAXSAT for seed in range(_SEEDS)]
    runs = listed + searched
    solved, most = sum(run.solved for run in runs), max(run.episodes / run.variables for run in runs)
    scored = min(run.work / 2**run.variables for run in listed)
    episodes, conflicts, seconds, plain = (
        _medians(searched, field) for field in ("episodes", "work", "seconds", "plain_seconds")
    )
    more_episodes, more_conflicts = episodes[-1] / episodes[0], conflicts[-1] / max(conflicts[0], 1)
    checks = [
        Check("runs that reach the solution", f"{len(runs)}", f"{solved}", solved == len(runs)),
        Check("episodes over v, at worst", "under 8", f"{most:.1f}", most < 8),
        Check("enumeration: hypotheses scored over 2^v, at least", "≥ 1", f"{scored:.1f}", scored >= 1),
        Check(
            "MaxSAT: growth of its conflicts, v = 20 to 80",
            "over 20× that of the episodes",
            f"{more_conflicts:,.0f}×, against {more_episodes:.0f}×",
            more_conflicts > 20 * more_episodes,
        ),
        Check(
            "MaxSAT: CPU seconds of the optimistic step, v = 20 and 80",
            "over 30× more",
            f"{seconds[0]:.2g} and {seconds[-1]:.2g}",
            seconds[-1] > 30 * seconds[0],
        ),
        Check(
            "a plain SAT solver's CPU seconds, v = 80",
            "under a tenth of MaxSAT's",
            f"{plain[-1]:.2g}",
            plain[-1] < seconds[-1] / 10,
        ),
    ]
    samples = [
        Series("bilin-ucb", _BY_MAXSAT, episodes),
        Series("8v", _BY_MAXSAT, [8 * v for v in _BY_MAXSAT], predicted=True),
    ]
    times = [
        Series("enumeration", _ENUMERATED, _medians(listed, "seconds")),
        Series("MaxSAT", _BY_MAXSAT, seconds),
        Series("a plain SAT solver, on the whole formula", _BY_MAXSAT, plain),
    ]
    return Finding(
        "The gap: few episodes, exploding computation",
        f"{TALK}; Kane, Liu, Lovett and Mahajan (2022)",
        "On flip with horizon v + 1, BiLin-UCB reaches the solution in under 8v episodes. Its optimistic "
        "step, to find the nearest assignment that fits the clauses seen, is NP-hard: enumeration scores "
        "2^v hypotheses, and the work of MaxSAT far outgrows the episodes.",
        checks,
        [
            Plot("variables v", "median episodes", samples),
            Plot("variables v", "median CPU seconds of the optimistic step", times, log_y=True),
        ],
        caveat="The hardness is worst-case, and these formulas are not the worst case: a plain SAT solver "
        "finishes them at once. The experiment shows where this algorithm spends its time. That no algorithm "
        "is fast on every formula, unless NP = RP, is the theorem, and no experiment can show it.",
    )
