"""The runs that give planned agents enough instances in common to be compared.

They come once every plan has ended, and no plan or verdict reads them, so other agents change neither.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from hardrl.records.runs import RunSpec
from hardrl.sweeps.history import History
from hardrl.sweeps.planner import Rounds, RoundsPlanner
from hardrl.sweeps.situation import Situation

PAIRS, _SIZES = 36, 3  # Enough to find a threefold cost between agents as erratic as random play.
_SHARE_OF_PLAN = 1 / 3  # Of the steps of an agent's plan, for its runs at the largest shared size.
_MEDIANS_A_CAP = 12


class Partner:
    """An agent whose plan has ended with a success."""

    def __init__(self, now: Situation, ladder: Sequence[int]) -> None:
        self._now, self._sizes = now, list(_doubling(ladder))

    def runs_against(self, others: Iterable[Partner]) -> list[RunSpec]:
        """For each of them: the smallest size, the largest that both afford, and one between."""
        wanted: set[tuple[int, int]] = set()
        for top in {min(self._top, other._top) for other in others}:
            sizes = {self._sizes[index] for index in (0, top // 2, top)}
            wanted |= {(seed, size) for size in sizes for seed in range(PAIRS // len(sizes))}
        # Seed by seed, so that a sweep which is cut short has pairs at every size.
        agent, ladder = self._now.runs[0].spec.agent, self._now.ladder
        return [
            RunSpec(agent, size, seed, self._cap(size)) for seed, size in sorted(wanted) if size in ladder
        ]

    @cached_property
    def _top(self) -> int:
        """The index of the largest size that it affords."""
        now = self._now
        allowed = _SHARE_OF_PLAN * sum(run.steps for run in now.runs)
        affordable = [
            index
            for index, size in enumerate(self._sizes)
            if size in now.ladder and size <= now.largest_solved and self._steps(size) <= allowed
        ]
        return max(affordable, default=0)

    def _cap(self, size: int) -> int | None:
        """Runs that get stuck would otherwise take most of the time."""
        now = self._now
        cheapest = min(run.episodes for run in now.runs if run.solved)  # It may be a whole batch.
        cap = _MEDIANS_A_CAP * max(float(now.forecast.median[now.ladder.index(size)]), cheapest, 1)
        return math.ceil(cap) if cap <= now.budget - 1 else None

    def _steps(self, size: int) -> float:
        forecast, rung = self._now.forecast, self._now.ladder.index(size)
        episodes = np.interp(self._cap(size) or self._now.budget, forecast.caps, forecast.episodes[rung])
        return float(PAIRS / _SIZES * episodes * forecast.steps_an_episode[rung])


def _doubling(ladder: Sequence[int]) -> Iterator[int]:
    """Few sizes, so that the same runs serve against several agents."""
    last = 0
    for size in ladder:
        if size >= 2 * last:
            yield (last := size)


def pairing_planner(agents: Sequence[str], ladder: Sequence[int], history: History) -> RoundsPlanner:
    ended = {agent: Situation(history.plans[agent], history.planned_runs(agent), ladder) for agent in agents}
    partners = {agent: Partner(now, ladder) for agent, now in ended.items() if now.has_success and now.ladder}
    return RoundsPlanner(
        {
            agent: _round(own.runs_against(other for other in partners.values() if other is not own), history)
            for agent, own in partners.items()
        }
    )


def _round(specs: Sequence[RunSpec], history: History) -> Rounds:
    if missing := [spec for spec in specs if not history.get(spec)]:
        agent = missing[0].agent
        plan, spare = history.plans[agent], history.spare_runs(agent)
        added = sorted({*plan.paired_runs, *(spec[1:3] for spec in missing)})
        history.save_plan(agent, replace(plan, paired_runs=tuple(added)))
        yield [spec for spec in missing if not history.reuse_any(spec, spare)]
