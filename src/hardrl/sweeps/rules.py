"""The rules by which a sweep plans itself: from one agent's runs so far to its next round.

A plan climbs while runs are cheap, and then explores where a run tells most for its cost. Once the odds
favour a verdict, it makes the runs that would refute that verdict if the cost followed none of the prior's
curves, and only then ends. docs/verdicts.md gives the calibration.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from hardrl.analysis.cases import as_arrays, as_case
from hardrl.analysis.chance import exact_chance
from hardrl.analysis.forecast import Forecast
from hardrl.growth.curves import Kind
from hardrl.growth.verdict import DECISIVE_ODDS, LEAST_SIZES, Case, Remedy, judge
from hardrl.records.plans import Plan, Stage
from hardrl.records.runs import Run, Status

Wanted = Sequence[tuple[int, int | None]]  # the size and cap of each run


MOST_ROUNDS, MOST_BUDGETS = 60, 30
_LEAST_A_ROUND, _MOST_A_ROUND = 2, 6
# The odds at which each check begins. Failing at full budget is itself evidence, so that check begins early.
_EXPONENTIAL_ODDS, _EXPONENTIAL_ODDS_AT_CHANCE, _POLYNOMIAL_ODDS = 30, 5, 1 / DECISIVE_ODDS
_MISSES, _SUCCESSES = 2, 3  # What the two checks need.
_SUCCESSES_FOR_THE_BASE = (12, 6, 6)
_ROUNDS_FOR_THREE_SIZES = 4
_LIKELY_HIGH_DEGREE, _CLEARLY_HIGH_DEGREE, _BUDGETS_ON_A_DOUBT = 0.3, 0.9, 6
_ODDS_IF_STUCK = 1000  # A few stuck runs at the large sizes pass for a trend easily.
_ENDINGS_AT_A_DEAD_END, _MOST_EARLY_ENDINGS = 6, 24
_SHARE_OF_SPENT, _SATURATION = 0.05, 6


def next_round(plan: Plan, runs: Sequence[Run], ladder: Sequence[int], budget: int) -> Plan:
    """The plan with its next runs, or at its end. `runs` are all that the agent has so far."""
    situation = _Situation(plan, runs, ladder, budget)
    decision = situation.decide()
    plan = replace(situation.plan, odds=situation.case.posterior.odds if situation.has_success else None)
    if isinstance(decision, Stage):
        return replace(plan, stage=decision, next_runs=(), episodes_left=0.0, steps_left=0.0)
    # Seeds count up at each size, so that agents share instances. The longest runs start first.
    taken, next_runs = {run.spec[1:3] for run in runs}, []
    for size, cap in sorted(decision, key=lambda run: (-run[0], -(run[1] or budget))):
        seed = next(seed for seed in range(len(taken) + 1) if (size, seed) not in taken)
        taken.add((size, seed))
        next_runs.append((size, seed, None if cap is None or cap >= budget else cap))
    is_exhausted = plan.rounds >= MOST_ROUNDS or plan.episodes >= MOST_BUDGETS * budget
    episodes, steps = situation.cost_left(decision)
    stage = Stage.EXHAUSTED if is_exhausted else Stage.OPEN
    return replace(plan, stage=stage, next_runs=tuple(next_runs), episodes_left=episodes, steps_left=steps)


class _Situation:
    def __init__(self, plan: Plan, runs: Sequence[Run], ladder: Sequence[int], budget: int) -> None:
        self.plan, self.runs, self.budget = plan, runs, budget
        self.successes = Counter(run.spec.size for run in runs if run.solved)
        self.has_success = any(run.solved and getattr(run, plan.cost) > 0 for run in runs)
        self.largest_solved = max(self.successes, default=0)
        self.longest = max((run.episodes for run in runs), default=0)
        # Unsolved runs that went as far as this agent's runs go.
        self.failures = [
            run
            for run in runs
            if run.status.is_censored
            and not run.cut_at_cap
            and (run.status is Status.BUDGET or 2 * run.episodes >= self.longest)
        ]
        # A size where runs only crash, give up or time out has nothing more to tell, nor have those above it.
        early_endings = Counter(
            run.spec.size for run in runs if run.status not in (Status.SOLVED, Status.BUDGET)
        )
        dead_ends = [
            size
            for size, count in early_endings.items()
            if count >= _ENDINGS_AT_A_DEAD_END and size > self.largest_solved
        ]
        self.dead_end = min(dead_ends if self.has_success else [], default=math.inf)
        self.ladder = [size for size in ladder if size <= plan.top and size < self.dead_end]
        self.is_checking = False

    @cached_property
    def case(self) -> Case:
        return as_case(self.runs, self.plan.cost, exact_chance(self.runs, self.plan.cost), self.plan.top)

    @cached_property
    def forecast(self) -> Forecast:
        return Forecast(self.case.posterior, self.runs, self.plan.cost, self.ladder, self.budget)

    @cached_property
    def at_chance(self) -> bool:
        return exact_chance(self.runs, "episodes").explains(as_arrays(self.runs, "episodes"))

    @cached_property
    def highest_rung(self) -> int:
        """How far the next runs may go: to twice the largest solved size, or to the next rung."""
        doubled, solved = np.searchsorted(
            self.ladder, [2 * self.largest_solved, self.largest_solved], "right"
        )
        return int(min(max(doubled - 1, solved), len(self.ladder) - 1))

    def decide(self) -> Wanted | Stage:
        if not self.has_success or (self.plan.rounds == 0 and self.ladder[:1] != [min(self.successes)]):
            return self._open()
        if len(self.ladder) < LEAST_SIZES:
            return Stage.BLOCKED
        if climb := self._climb():
            return climb
        if len(self.successes) < LEAST_SIZES and self.plan.rounds >= _ROUNDS_FOR_THREE_SIZES:
            return self._solve_another_size()
        posterior, ruling = self.case.posterior, judge(self.case)
        least_odds = _EXPONENTIAL_ODDS_AT_CHANCE if self.at_chance else _EXPONENTIAL_ODDS
        if self.dead_end < math.inf and self.case.failures_grow and posterior.odds < 1:
            return Stage.BLOCKED
        if ruling.remedy is Remedy.FIX_EARLY_ENDINGS:
            return self._check_early_endings()
        if posterior.odds <= _POLYNOMIAL_ODDS:
            if checks := self._check_polynomial():
                return checks
            if ruling.verdict == "polynomial":
                return Stage.CHECKED
        elif posterior.odds >= least_odds and len(self.successes) >= LEAST_SIZES:
            if nearer := self._approach_the_budget():
                return nearer
            if checks := self._check_exponential():
                return [*checks, *self._narrow_the_base()]
            if ruling.verdict == "exponential" and not self._doubts_the_exponential():
                return Stage.CHECKED
            if posterior.high_degree_share >= _CLEARLY_HIGH_DEGREE:
                return Stage.BLOCKED
        return self._explore()

    def cost_left(self, wanted: Wanted) -> tuple[float, float]:
        """The expected episodes and steps of `wanted`, and of what may follow unless it is a check."""
        if not self.has_success or not self.ladder:
            return float(sum(cap or self.budget for _, cap in wanted)), 0.0
        forecast = self.forecast
        rungs = np.searchsorted(self.ladder, [size for size, _ in wanted])
        caps = np.searchsorted(forecast.caps, [min(cap or self.budget, self.budget) for _, cap in wanted])
        episodes = forecast.episodes[rungs, caps]
        later = (0.0, 0.0) if self.is_checking else forecast.cost_to_decide()
        return float(episodes.sum() + later[0]), float(episodes @ forecast.steps_an_episode[rungs] + later[1])

    def _open(self) -> Wanted | Stage:
        """Capped runs at the two lowest sizes, and if none succeeds, runs with the whole budget."""
        if self.plan.rounds >= 2 or not self.ladder:
            return Stage.BLOCKED
        first = self.ladder[0]
        second = max(size for size in self.ladder if size <= 2 * first or size in self.ladder[:2])
        if self.plan.rounds == 0:
            cap = math.ceil(self.budget / 8)
            return [(first, cap)] * 2 * _LEAST_A_ROUND + [(second, cap)] * _LEAST_A_ROUND
        return [(first, None)] * _LEAST_A_ROUND + [(second, None)] * _LEAST_A_ROUND

    def _climb(self) -> Wanted:
        """While runs are cheap, double the size. Large sizes tell most, and depend least on the prior."""
        size, median = self.ladder[self.highest_rung], self.forecast.median[self.highest_rung]
        has_tried_higher = any(run.spec.size > self.largest_solved for run in self.runs)
        if has_tried_higher or size <= self.largest_solved or median > self.budget / 10:
            return []
        cheapest = min(run.episodes for run in self.runs if run.solved)  # It may be a whole batch.
        return [(size, math.ceil(4 * max(median, cheapest, 2)))] * _LEAST_A_ROUND

    def _solve_another_size(self) -> Wanted | Stage:
        """A verdict takes successes at three sizes, however clear the odds are."""
        size = next(size for size in self.ladder if size not in self.successes)
        if sum(run.spec.size == size for run in self.failures) >= 2 * _LEAST_A_ROUND:
            return Stage.BLOCKED
        return [(size, None)] * _LEAST_A_ROUND

    def _approach_the_budget(self) -> Wanted:
        """Runs at the largest size that should be affordable, so that a verdict rests on a long range."""
        affordable = np.flatnonzero(self.forecast.median[: self.highest_rung + 1] <= self.budget / 5)
        size = self.ladder[affordable.max(initial=0)]
        has_failed = any(self.largest_solved < run.spec.size <= size for run in self.failures)
        return [] if size <= self.largest_solved or has_failed else [(size, None)] * _LEAST_A_ROUND

    def _doubts_the_exponential(self) -> bool:
        """Whether a few more runs are worth spending: on a likely high degree, or on runs that got stuck."""
        posterior, plan = self.case.posterior, self.plan
        gets_stuck = any(run.spec.size < self.largest_solved for run in self.failures)
        in_doubt = posterior.high_degree_share > _LIKELY_HIGH_DEGREE or (
            gets_stuck and posterior.odds < _ODDS_IF_STUCK
        )
        return (
            in_doubt
            and plan.episodes < _BUDGETS_ON_A_DOUBT * (1 + 2 * gets_stuck) * self.budget
            and plan.rounds < MOST_ROUNDS / 2
        )

    def _check_exponential(self) -> Wanted:
        """Full-budget runs just past where luck ends. An agent that learns late would solve them.

        The size stays until a run solves it, or each failure would move the check down and start it over.
        """
        plan, top = self.plan, self.ladder[-1]
        if plan.check_size != top and not self.largest_solved < plan.check_size < top:
            size = self._first_hopeless_size()
            self.plan = plan = replace(
                plan, check_size=size, refuted_checks=plan.refuted_checks + bool(plan.check_size)
            )
        size, self.is_checking = plan.check_size, True
        misses = sum(min(self.largest_solved + 1, size) <= run.spec.size <= size for run in self.failures)
        # An agent that has surprised before, or that gets stuck, needs more misses to mean as much.
        needed = _MISSES + min(plan.refuted_checks, 2) + 2 * (self.case.posterior.stuck_share >= 0.5)
        return [(size, None)] * (needed - misses - self.successes[size])

    def _first_hopeless_size(self) -> int:
        """Where nine in ten full-budget runs should fail, but within 4 times the largest solved size."""
        sizes, chance = self.forecast.sizes, exact_chance(self.runs, "episodes")
        hopeless = self.forecast.solved[:, -1] <= 0.1
        if self.at_chance and (rate := chance.rate()):
            known = max(chance.costs)
            hopeless = math.log(chance.costs[known]) + rate * (sizes - known) >= math.log(5 * self.budget)
        hopeless &= sizes > self.largest_solved
        hopeless[max(self.highest_rung, np.searchsorted(sizes, 4 * self.largest_solved, "right") - 1) :] = (
            True
        )
        return self.ladder[int(hopeless.argmax())]

    def _narrow_the_base(self) -> Wanted:
        """Cheap runs at up to three sizes, which also occupy the workers that a check leaves idle."""
        cheap = np.flatnonzero(self.forecast.median[: self.highest_rung + 1] <= self.budget / 30)
        if self.case.posterior.stuck_share >= 0.5 or not len(cheap):
            return []
        sizes = dict.fromkeys(self.ladder[rung] for rung in (cheap[-1], cheap[-1] * 3 // 5, 0))
        return [
            (size, math.ceil(self.budget / 4))
            for size, successes in zip(sizes, _SUCCESSES_FOR_THE_BASE, strict=False)
            for _ in range(successes - self.successes[size])
        ]

    def _check_polynomial(self) -> Wanted:
        """Successes at the largest size that the budget allows, where a slow exponential would show."""
        goal = self.forecast.largest_affordable
        rung, self.is_checking = min(goal, self.highest_rung), goal <= self.highest_rung
        done = sum(count for size, count in self.successes.items() if size >= self.ladder[goal])
        enough = self.forecast.solved_if_polynomial[rung] >= 0.95
        cap = int(self.forecast.caps[enough.argmax()]) if enough.any() else None
        return [(self.ladder[rung], cap)] * (_SUCCESSES - done if self.is_checking else _LEAST_A_ROUND)

    def _check_early_endings(self) -> Wanted | Stage:
        """More runs at both ends, as a few crashes or give-ups fall on the large sizes by accident too."""
        endings = sum(run.status in (Status.GAVE_UP, Status.CRASHED) for run in self.runs)
        if endings >= _MOST_EARLY_ENDINGS:
            return Stage.BLOCKED
        high = self.ladder[min(self.forecast.largest_affordable, self.highest_rung)]
        return [(self.ladder[0], None)] * _MOST_A_ROUND + [(high, None)] * _LEAST_A_ROUND

    def _explore(self) -> Wanted:
        """The size and cap whose run tells most for its steps, repeated as the steps so far justify."""
        self.is_checking = False
        forecast, posterior, rungs = (
            self._forecast_within_patience(),
            self.case.posterior,
            self.highest_rung + 1,
        )
        is_steep = posterior.odds >= DECISIVE_ODDS and posterior.high_degree_share > _LIKELY_HIGH_DEGREE
        information = forecast.information(Kind.HIGH_DEGREE if is_steep else Kind.POLYNOMIAL)[:rungs]
        # No curve fits a size exactly, so further runs there tell ever less.
        information /= 1 + np.array([[self.successes[size]] for size in self.ladder[:rungs]]) / _SATURATION
        steps = (forecast.episodes * forecast.steps_an_episode[:, None])[:rungs]
        spent = sum(run.steps for run in self.runs)
        # Without the share of what is spent, hundreds of tiny runs would each seem the better bargain.
        rung, cap = np.unravel_index((information / (steps + _SHARE_OF_SPENT * spent)).argmax(), steps.shape)
        count = int(
            np.clip(spent / 4 / steps[rung, cap], _LEAST_A_ROUND, _MOST_A_ROUND + self.plan.rounds // 2)
        )
        return [
            (self.ladder[rung], None if cap == len(forecast.caps) - 1 else int(forecast.caps[cap]))
        ] * count

    def _forecast_within_patience(self) -> Forecast:
        """If runs keep giving up or timing out, none is expected to outlast the longest so far."""
        beyond = [run.status for run in self.failures if run.spec.size >= self.largest_solved]
        if len(beyond) < _ENDINGS_AT_A_DEAD_END / 2 or Status.BUDGET in beyond:
            return self.forecast
        return Forecast(self.case.posterior, self.runs, self.plan.cost, self.ladder, max(self.longest, 1))
