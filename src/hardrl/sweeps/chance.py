"""Measuring chance where the family cannot count it: runs of random play that stay out of the results."""

from collections.abc import Sequence
from itertools import count

from hardrl.analysis.chance import ENOUGH_SUCCESSES, exact_chance
from hardrl.records.runs import UNIFORM_AGENT, Run, RunSpec, Status
from hardrl.sweeps.history import History
from hardrl.sweeps.planner import Rounds

_SUCCESSES_A_SIZE, _RUNS_A_ROUND = 10, 2
_FEWEST_EPISODES, _TIMES_THE_AGENTS, _MOST_BUDGETS = 1000, 30, 3


def chance_rounds(runs: Sequence[Run], cost: str, history: History) -> Rounds:
    """Climb the sizes of `runs` until random play hardly succeeds.

    A size gets enough episodes to show that the agents beat chance, so a quick agent keeps its sweep quick.
    """
    longest = max((run.episodes for run in runs if run.solved), default=0)
    allowance = min(_MOST_BUDGETS * history.budget, max(_FEWEST_EPISODES, _TIMES_THE_AGENTS * longest))
    cap = allowance // _RUNS_A_ROUND if allowance // _RUNS_A_ROUND < history.budget else None
    solved_sizes = {run.spec.size for run in runs if run.solved}
    for size in sorted(solved_sizes - exact_chance(runs, cost).costs.keys()):
        played: list[Run] = []
        for first in count(0, _RUNS_A_ROUND):
            specs = [
                RunSpec(UNIFORM_AGENT, size, seed, cap, True) for seed in range(first, first + _RUNS_A_ROUND)
            ]
            yield [spec for spec in specs if not _known(spec, history)]
            played += [run for spec in specs if (run := _known(spec, history))]
            successes = sum(run.solved for run in played)
            ran_into_trouble = (
                sum(run.solved or run.status is Status.BUDGET for run in played) < first + _RUNS_A_ROUND
            )
            if (
                successes >= _SUCCESSES_A_SIZE
                or sum(run.episodes for run in played) >= allowance
                or ran_into_trouble
            ):
                break
        if successes < ENOUGH_SUCCESSES:
            return


def _known(spec: RunSpec, history: History) -> Run | None:
    """The run of that seed, made for this purpose or because the user asked for random play."""
    for run in (history.get(spec), history.get(spec._replace(measures_chance=False))):
        if run and not run.status.runs_again:
            return run
    return None
