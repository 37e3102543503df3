"""The sweep that should decide an inconclusive verdict, and about what it would cost."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from hardrl import limits
from hardrl.analysis.forecast import Forecast, per_episode
from hardrl.growth.curves import USUAL_TOP
from hardrl.growth.verdict import Case, Remedy
from hardrl.growth.wording import duration, rough
from hardrl.records.plans import Stage
from hardrl.records.runs import Run, Status
from hardrl.records.store import Record

_MORE = 10  # The factor by which a budget or a time limit is raised.
_USUAL_BUDGET, _USUAL_SEEDS = 10_000, 20
_BUDGETS_TO_DECIDE = 4


@dataclass(frozen=True)
class Advice:
    aim: str
    command: str = ""  # A command line, or else a call in Python.
    episodes: float | None = None
    seconds: float = 0.0

    def words(self, timed: bool = True) -> str:
        """What leads up to the command."""
        if self.episodes is None:
            return self.aim
        time = f" and {duration(self.seconds)} of CPU" if timed and self.seconds >= 1 else ""
        return f"{self.aim}, in about {rough(max(self.episodes, 1), 1)} episodes{time}, run:"

    def __str__(self) -> str:
        """Without the time, so that equal runs give equal words."""
        return f"{self.words(timed=False)} {self.command}".strip()


def advise(record: Record, runs: Sequence[Run], case: Case, remedy: Remedy) -> Advice:
    adviser = _Adviser(record, runs, case)
    plan, budget = record.plans.get(adviser.agent), adviser.budget
    if plan and plan.stage is Stage.OPEN and plan.cost == case.unit:
        return adviser.priced("To finish the plan", plan.episodes_left, plan.steps_left)
    failures = Counter(run.status for run in runs if run.status.is_censored and not run.cut_at_cap)
    commonest = max(failures, key=failures.__getitem__, default=None)
    if (
        remedy is Remedy.FIX_EARLY_ENDINGS
        or (commonest is Status.GAVE_UP and remedy is Remedy.LARGER_BUDGET)
        or (plan and case.failures_grow)
    ):
        return Advice("No further sweep can decide it while runs end early: find out why they do.")
    if commonest is Status.TIMEOUT:
        return adviser.planned(budget, _MORE * max(run.time_limit or 0 for run in runs))
    if not adviser.ladder:
        return Advice("A verdict takes problems of at least three sizes.")

    is_unplanned = plan is None or plan.cost != case.unit
    spent_much = budget < _USUAL_BUDGET or sum(run.episodes for run in runs) > 30 * budget
    hit_budget = Status.BUDGET in failures and case.size_range[0] <= adviser.ladder[0]
    if is_unplanned and not (hit_budget and (spent_much or not case.runs.solved.any())):
        return adviser.planned(budget)
    if hit_budget or case.largest_solved < adviser.ladder[-1] or remedy is Remedy.MEASURE_CHANCE:
        return adviser.planned(min(max(_MORE * budget, _USUAL_BUDGET), limits.BUDGET))
    return adviser.wider_grid()


class _Adviser:
    def __init__(self, record: Record, runs: Sequence[Run], case: Case) -> None:
        self._record, self._runs, self._case = record, runs, case
        self.agent, self.budget = runs[0].spec.agent, record.settings["budget"]
        # A folder of format 1 does not hold its family's ladder.
        run_sizes = sorted({run.spec.size for run in runs})
        doublings = [2**power for power in range(USUAL_TOP.bit_length()) if 2**power > run_sizes[-1]]
        ladder = record.settings.get("ladder", run_sizes + doublings)
        plan = record.plans.get(self.agent)
        self.ladder: list[int] = [size for size in ladder if plan is None or size <= plan.top]
        self._largest = (
            plan.top if plan and plan.build_error else record.settings.get("largest_size", USUAL_TOP)
        )

    def planned(self, budget: int, timeout: float | None = None) -> Advice:
        """A sweep that plans itself, from the runs in the folder."""
        if self._case.runs.costs[self._case.runs.solved].any() and self.ladder:
            forecast = Forecast(self._case.posterior, self._runs, self._case.unit, self.ladder, budget)
            episodes, steps = forecast.cost_to_decide()
        else:
            episodes = _BUDGETS_TO_DECIDE * budget
            steps = episodes * per_episode(self._runs, "steps", np.array(self._case.size_range[:1]))[0]
        return self.priced("To decide it", episodes, steps, budget=budget, timeout=timeout)

    def wider_grid(self) -> Advice:
        """The top of the ladder was solved, so go beyond it, or else run more seeds up there."""
        top = self.ladder[-1]
        sizes = sorted({min(factor * top, self._largest) for factor in (1, 2, 4)})
        seeds = _USUAL_SEEDS
        if len(sizes) == 1:
            sizes, seeds = (
                self.ladder[-3:],
                max(_USUAL_SEEDS, 4 * sum(run.spec.size == top for run in self._runs)),
            )
        if self._case.runs.costs[self._case.runs.solved].any():
            forecast = Forecast(self._case.posterior, self._runs, self._case.unit, sizes, self.budget)
            episodes = seeds * forecast.episodes[:, -1]
        else:
            episodes = np.full(len(sizes), seeds * fmean(run.episodes for run in self._runs))
        steps = episodes @ per_episode(self._runs, "steps", np.array(sizes, float))
        return self.priced("To decide it", episodes.sum(), float(steps), sizes=sizes, seeds=seeds)

    def priced(self, aim: str, episodes: float, steps: float, **changes: float | list[int] | None) -> Advice:
        longest = max(self._runs, key=lambda run: run.steps)
        seconds = steps * longest.seconds / max(longest.steps, 1)
        defaults = {
            "budget": self.budget,
            "cost": None if self._case.unit == "episodes" else self._case.unit,
            "timeout": self._record.settings.get("timeout"),
        }
        options = {name: value for name, value in defaults.items() if value is not None}
        options |= {name: value for name, value in changes.items() if value is not None}
        if command := self._record.commands.get(self.agent):
            words = [
                word
                for name, value in options.items()
                for word in (
                    f"--{name}",
                    ",".join(map(str, value)) if isinstance(value, list) else str(value),
                )
            ]
            return Advice(aim, f"{command} {shlex.join(words)}", episodes, seconds)
        keywords = {"sizes": None, "seeds": None} | options
        call = f"hardrl.sweep(..., {', '.join(f'{name}={value!r}' for name, value in keywords.items())})"
        return Advice(aim, call, episodes, seconds)
