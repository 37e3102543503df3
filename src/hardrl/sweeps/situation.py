"""What one agent's runs so far tell its plan."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hardrl.analysis.cases import as_arrays, as_case
from hardrl.analysis.chance import exact_chance
from hardrl.analysis.forecast import Forecast
from hardrl.growth.chance import Chance
from hardrl.growth.verdict import Case
from hardrl.records.plans import Plan
from hardrl.records.runs import Run, Status

_ENDINGS_AT_A_DEAD_END = 6


class Situation:
    def __init__(self, plan: Plan, runs: Sequence[Run], ladder: Sequence[int]) -> None:
        self.plan, self.runs, self.budget = plan, runs, plan.budget
        self.successes = Counter(run.spec.size for run in runs if run.solved)
        self.has_success = any(run.solved and run.cost(plan.cost) > 0 for run in runs)
        self.largest_solved = max(self.successes, default=0)
        self.longest = max((run.episodes for run in runs), default=0)
        self.failures = [run for run in runs if self._went_all_the_way(run)]

        # A size where runs only crash, give up or time out has nothing more to tell.
        early_endings = Counter(
            run.spec.size for run in runs if run.status not in (Status.SOLVED, Status.BUDGET)
        )
        dead_ends = {size for size, count in early_endings.items() if count >= _ENDINGS_AT_A_DEAD_END}
        dead_ends = dead_ends - self.successes.keys() if self.has_success else set()
        # The ladder ends below the first of them that lies past every success.
        self.dead_end = min((size for size in dead_ends if size > self.largest_solved), default=math.inf)
        self.ladder = [
            size for size in ladder if size <= plan.top and size < self.dead_end and size not in dead_ends
        ]

    def _went_all_the_way(self, run: Run) -> bool:
        """Whether a run found nothing although it lasted about as long as this agent's runs can."""
        if run.status is Status.BUDGET:
            return not run.cut_at_cap
        return run.status.is_censored and 2 * run.episodes >= self.longest

    @cached_property
    def case(self) -> Case:
        return as_case(self.runs, self.plan.cost, self.plan.top)

    @cached_property
    def forecast(self) -> Forecast:
        return Forecast(self.case.posterior, self.runs, self.plan.cost, self.ladder, self.budget)

    @cached_property
    def forecast_within_patience(self) -> Forecast:
        """If runs keep giving up or timing out, none is expected to outlast the longest so far."""
        beyond = [run.status for run in self.failures if run.spec.size >= self.largest_solved]
        if len(beyond) < _ENDINGS_AT_A_DEAD_END / 2 or Status.BUDGET in beyond:
            return self.forecast
        return Forecast(self.case.posterior, self.runs, self.plan.cost, self.ladder, max(self.longest, 1))

    @cached_property
    def chance(self) -> Chance:
        """In episodes, where it is exact."""
        return exact_chance(self.runs, "episodes")

    @cached_property
    def at_chance(self) -> bool:
        return self.chance.explains(as_arrays(self.runs, "episodes"))

    def rung_within(self, factor: int) -> int:
        """The highest rung within `factor` times the largest solved size, but at least the next one."""
        beyond, following = np.searchsorted(
            self.ladder, [factor * self.largest_solved, self.largest_solved], "right"
        )
        return int(min(max(beyond - 1, following), len(self.ladder) - 1))

    @property
    def highest_rung(self) -> int:
        """How far the next runs may go."""
        return self.rung_within(2)

    def rungs_costing(self, most: float) -> list[int]:
        """Those up to the highest whose fitted cost is at most that many episodes."""
        return [rung for rung in range(self.highest_rung + 1) if self.forecast.median[rung] <= most]
