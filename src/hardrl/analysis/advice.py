"""The sweep that should decide an inconclusive verdict, and about what it would cost."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hardrl import limits
from hardrl.analysis.diagnosis import seems_stuck
from hardrl.analysis.forecast import Forecast, per_episode
from hardrl.envs.registry import TASK_ID
from hardrl.growth.curves import USUAL_TOP
from hardrl.growth.verdict import CLEARLY_HIGH_DEGREE, Case, Remedy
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
    if record.table:  # No sweep can continue runs that were made elsewhere.
        return Advice(remedy.value)
    if not any(run.steps for run in runs) and not any(run.status is Status.BUDGET for run in runs):
        return Advice(f"It took no step on its task. Check that it trains on task.make_env() or {TASK_ID}.")
    adviser, plan = _Adviser(record, runs, case), record.plans.get(runs[0].spec.agent)
    if plan and plan.stage is Stage.OPEN and plan.cost == case.unit:
        return adviser.priced("To finish the plan", plan.episodes_left, plan.steps_left)
    if remedy is Remedy.FINER_UNIT:
        return Advice(remedy.value)

    # What ended the unsolved runs says which limit to raise.
    failures = Counter(run.status for run in runs if run.status.is_censored and not run.cut_at_cap)
    commonest = max(failures, key=failures.__getitem__, default=None)
    ends_early = commonest is Status.GAVE_UP or (plan is not None and case.failures_grow)
    if remedy is Remedy.FIX_EARLY_ENDINGS or (ends_early and case.largest_solved < case.size_range[1]):
        return Advice("No further sweep can decide it while runs end early: find out why they do.")
    if commonest is Status.TIMEOUT:
        return adviser.planned(adviser.budget, _MORE * max(run.time_limit or 0 for run in runs))
    if not adviser.ladder:
        return Advice("A verdict takes problems of at least three sizes.")
    hit_budget = Status.BUDGET in failures and case.size_range[0] <= adviser.ladder[0]
    solved_the_top = case.largest_solved >= adviser.ladder[-1]
    if solved_the_top and not hit_budget and remedy is not Remedy.MEASURE_CHANCE:
        return adviser.wider_grid(needs_range=remedy is Remedy.WIDER_RANGE)

    # A plan has yet to try its hand, unless a grid has already shown the budget to be too small.
    spent = sum(run.episodes for run in runs)
    too_small = adviser.budget < _USUAL_BUDGET or spent > 30 * adviser.budget or not case.runs.solved.any()
    if (plan is None or plan.cost != case.unit) and not (hit_budget and too_small) and not solved_the_top:
        return adviser.planned(adviser.budget)
    if seems_stuck(runs):
        return Advice("No further sweep can decide it while it stays stuck.")
    return adviser.planned(min(max(_MORE * adviser.budget, _USUAL_BUDGET), limits.BUDGET))


class _Adviser:
    def __init__(self, record: Record, runs: Sequence[Run], case: Case) -> None:
        self._record, self._runs, self._case = record, runs, case
        self.agent, self.budget = runs[0].spec.agent, record.settings["budget"]
        self._can_forecast = bool(case.runs.costs[case.runs.solved].any())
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
        aim = "To decide it" if budget == self.budget else "To try to decide it with a larger budget"
        if self._can_forecast and self.ladder:
            forecast = Forecast(self._case.posterior, self._runs, self._case.unit, self.ladder, budget)
            episodes, steps = forecast.cost_to_decide()
            if self._case.posterior.high_degree_share >= CLEARLY_HIGH_DEGREE:
                aim = "A high degree gets no verdict. To see whether it turns out to be exponential"
        else:
            episodes = _BUDGETS_TO_DECIDE * budget
            steps = episodes * per_episode(self._runs, "steps", np.array(self._case.size_range[:1]))[0]
        return self.priced(aim, episodes, steps, budget=budget, timeout=timeout)

    def wider_grid(self, needs_range: bool) -> Advice:
        """The top of the ladder was solved, so go beyond it, or else run more seeds up there."""
        top, seeds = int(self._case.largest_solved), _USUAL_SEEDS
        sizes = sorted({max(top, min(factor * top, self._largest)) for factor in (1, 2, 4)})
        if len(sizes) == 1:
            sizes = self.ladder[-3:]
            if needs_range or sum(run.spec.size == top for run in self._runs) >= seeds:
                return Advice("To decide it would take larger problems than this family has.")
        forecast = (
            Forecast(self._case.posterior, self._runs, self._case.unit, sizes, self.budget)
            if self._can_forecast
            else None
        )
        episodes = seeds * (forecast.episodes[:, -1] if forecast else np.ones(len(sizes)))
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
