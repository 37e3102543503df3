"""How far a sweep has come: the present odds, and a guess at the time left."""

import time
from dataclasses import dataclass

from hardrl.analysis.cases import as_case
from hardrl.growth.verdict import too_little_data
from hardrl.records.plans import Plan, Stage
from hardrl.records.runs import Run, RunSpec
from hardrl.sweeps.study import Study

_FIT_SHARE = 0.02  # The share of a grid's time that may go into its odds.
_FIRST_FIT_SECONDS = 2.0
_LEANING_ODDS, _GUESS_ANYWAY_SECONDS = 4, 9.0


@dataclass(frozen=True)
class Progress:
    finished: int
    running: list[RunSpec]
    odds: dict[str, float]  # against a polynomial, of the agents that have any yet
    seconds_left: float | None
    is_planned: bool


class Tracker:
    def __init__(self, study: Study) -> None:
        self._study, self._finished, self._wall_seconds = study, 0, 0.0
        self._quickest: dict[str, float] = {}
        self._longest: dict[str, tuple[int, float]] = {}  # steps and seconds
        self._least_a_step: dict[str, float] = {}
        self._grid_odds: dict[str, float] = {}
        self._started = time.monotonic()
        self._next_fit = self._started + _FIRST_FIT_SECONDS
        for agent in study.design.agents:  # A resumed plan may begin with its longest runs.
            for run in study.history.runs(agent):
                self._note_pace(run, run.seconds)

    def note(self, run: Run) -> None:
        self._finished += 1
        self._wall_seconds += run.wall_seconds
        self._note_pace(run, run.wall_seconds)

    def _note_pace(self, run: Run, seconds: float) -> None:
        agent = run.spec.agent
        self._quickest[agent] = min(self._quickest.get(agent, seconds), seconds)
        self._longest[agent] = max(self._longest.get(agent, (0, 0.0)), (run.steps, seconds))
        if run.steps:
            self._least_a_step[agent] = min(self._least_a_step.get(agent, seconds), seconds / run.steps)

    def progress(self, workers: int) -> Progress:
        study, is_planned = self._study, self._study.design.seeds is None
        if is_planned:
            plans = {agent: study.history.plans[agent] for agent in study.design.agents}
            odds = {agent: plan.odds for agent, plan in plans.items() if plan.odds is not None}
            left = [
                self._seconds_for(a, plan.steps_left) for a, plan in plans.items() if plan.stage is Stage.OPEN
            ]
            # A round has as few as two runs, so one agent cannot count on more workers than that.
            seconds = max(sum(left) / workers, max(left, default=0) / 2) if self._can_guess(plans) else None
            seconds = seconds if left else self._at_the_pace_so_far(workers)  # Runs for comparisons follow.
        else:
            odds, seconds = self._fit_grid(), self._at_the_pace_so_far(workers)
        return Progress(self._finished, list(study.running), odds, seconds, is_planned)

    def _at_the_pace_so_far(self, workers: int) -> float | None:
        runs_left = self._study.waiting + len(self._study.running)
        return runs_left * self._wall_seconds / self._finished / workers if self._finished else None

    def _can_guess(self, plans: dict[str, Plan]) -> bool:
        """The two verdicts cost vastly different amounts, so a guess waits a while for the odds to lean."""
        odds = [plan.odds or 1 for plan in plans.values() if plan.stage is Stage.OPEN]
        leans = all(max(one, 1 / one) >= _LEANING_ODDS for one in odds)
        return leans or (self._finished > 0 and time.monotonic() > self._started + _GUESS_ANYWAY_SECONDS)

    def _seconds_for(self, agent: str, steps: float) -> float:
        """The quickest run shows what a run takes before its first step."""
        set_up, (most_steps, seconds) = self._quickest.get(agent, 0.0), self._longest.get(agent, (0, 0.0))
        a_step = max(seconds - set_up, seconds / 100) / max(most_steps, 1)
        return 2 * set_up + steps * min(a_step, self._least_a_step.get(agent, a_step))

    def _fit_grid(self) -> dict[str, float]:
        design, start = self._study.design, time.monotonic()
        if design.has_verdict and start > self._next_fit:
            for agent in design.agents:
                runs = self._study.history.runs(agent)
                if any(run.solved for run in runs):
                    case = as_case(runs, design.cost, top=0)
                    if not too_little_data(case):
                        self._grid_odds[agent] = case.posterior.odds
            self._next_fit = start + max(_FIRST_FIT_SECONDS, min((time.monotonic() - start) / _FIT_SHARE, 60))
        return dict(self._grid_odds)
