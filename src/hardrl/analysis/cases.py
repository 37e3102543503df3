"""One agent's runs as the arrays that `growth` judges. The planner and the report both go through here."""

from collections.abc import Sequence

import numpy as np

from hardrl.growth.chance import Chance
from hardrl.growth.runs import Runs, grows_more_frequent
from hardrl.growth.verdict import Case
from hardrl.records.runs import Run, Status


def as_arrays(runs: Sequence[Run], cost: str) -> Runs:
    """The runs that did not crash, with their cost in one unit."""
    rows = [
        (run.spec.size, getattr(run, cost), run.solved) for run in runs if run.status is not Status.CRASHED
    ]
    sizes, costs, solved = np.array(rows, float).reshape(-1, 3).T
    return Runs(sizes, costs, solved == 1)


def as_case(runs: Sequence[Run], cost: str, chance: Chance, top: int, luck: Chance | None = None) -> Case:
    """`luck` is chance in episodes. If it is given, a slow growth has to beat it."""
    sizes = np.array([run.spec.size for run in runs], float)
    ended_early = np.array([run.status in (Status.GAVE_UP, Status.CRASHED) for run in runs])
    against_luck = None if luck is None else (as_arrays(runs, "episodes"), luck)
    return Case(
        as_arrays(runs, cost), cost, chance, grows_more_frequent(sizes, ended_early), top, against_luck
    )
