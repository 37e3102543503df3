"""One agent's runs as the arrays that `growth` judges. The planner and the report both go through here."""

from collections.abc import Sequence

import numpy as np

from hardrl.analysis.chance import exact_chance
from hardrl.growth.chance import Chance
from hardrl.growth.runs import Runs, grows_more_frequent
from hardrl.growth.verdict import Case
from hardrl.records.plans import Plan
from hardrl.records.runs import Run


def without_paired(runs: Sequence[Run], plan: Plan | None) -> list[Run]:
    """The runs behind a verdict. Those that were added for comparisons depend on the other agents."""
    added = set(plan.paired_runs) if plan else set()
    return [run for run in runs if run.spec[1:3] not in added]


def as_arrays(runs: Sequence[Run], cost: str) -> Runs:
    """The runs that did not crash, with their cost in one unit."""
    rows = [(run.spec.size, run.cost(cost), run.solved) for run in runs if run.status.is_data]
    sizes, costs, solved = np.array(rows, float).reshape(-1, 3).T
    return Runs(sizes, costs, solved == 1)


def as_case(
    runs: Sequence[Run], cost: str, top: int, chance: Chance | None = None, luck: Chance | None = None
) -> Case:
    """`chance` is for comparing with. `luck` is chance in episodes, which a slow growth has to beat."""
    sizes, exact = np.array([run.spec.size for run in runs], float), exact_chance(runs, cost)
    ended_early = np.array([run.status.ended_early for run in runs])
    against_luck = None if luck is None else (as_arrays(runs, "episodes"), luck)
    failures_grow = grows_more_frequent(sizes, ended_early)
    return Case(as_arrays(runs, cost), cost, chance or exact, exact, failures_grow, top, against_luck)
