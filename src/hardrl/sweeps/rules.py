"""The rules by which a sweep plans itself: from one agent's runs so far to its next round.

A plan climbs while runs are cheap, and then explores where a run tells most for its cost. Once the odds
favour a verdict, it makes the runs that would refute that verdict if the cost followed none of the prior's
curves, and only then ends. docs/verdicts.md gives the calibration.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hardrl.growth.curves import Kind
from hardrl.growth.verdict import CLEARLY_HIGH_DEGREE, DECISIVE_ODDS, LEAST_SIZES, Remedy, Ruling, judge
from hardrl.records.plans import Plan, Stage
from hardrl.records.runs import Run
from hardrl.sweeps.situation import Situation

Wanted = list[tuple[int, int | None]]  # the size and cap of each run

MOST_ROUNDS, MOST_RUNS, MOST_BUDGETS = 60, 300, 30
_PAIR, _USUAL_MOST_A_ROUND = 2, 6
_ROUNDS_FOR_THREE_SIZES = 4
# Failing at full budget is itself evidence, so that check begins before the odds are decisive.
_ODDS_TO_CHECK, _ODDS_TO_CHECK_AT_CHANCE = 30, 5
_MISSES, _SUCCESSES = 2, 3  # What the two checks need.
_SUCCESSES_FOR_THE_BASE = (12, 6, 6)
_LIKELY_HIGH_DEGREE, _BUDGETS_ON_A_HIGH_DEGREE = 0.3, 6
_ODDS_IF_STUCK, _BUDGETS_IF_STUCK = 1000, 18
_MOST_EARLY_ENDINGS = 24
_SHARE_OF_SPENT, _SATURATION = 0.05, 6


@dataclass(frozen=True)
class _Round:
    runs: Wanted
    is_check: bool = False  # It may well be the last.
    check_size: int | None = None  # Set by the check of an exponential.


def next_round(plan: Plan, runs: Sequence[Run], ladder: Sequence[int]) -> Plan:
    """The plan with its next runs, or at its end. `runs` are all that the agent has so far."""
    now = Situation(plan, runs, ladder)
    decision = _decide(now)
    plan = replace(plan, odds=now.case.posterior.odds if now.has_success else None)
    if isinstance(decision, Stage):
        return replace(plan, stage=decision, next_runs=(), episodes_left=0.0, steps_left=0.0)
    if decision.check_size not in (None, plan.check_size):
        plan = replace(
            plan,
            check_size=decision.check_size or 0,
            refuted_checks=_refuted_checks(plan, decision.check_size),
        )
    is_exhausted = (
        plan.rounds >= MOST_ROUNDS or plan.runs >= MOST_RUNS or plan.episodes >= MOST_BUDGETS * plan.budget
    )
    episodes, steps = _cost_left(now, decision)
    return replace(
        plan,
        stage=Stage.EXHAUSTED if is_exhausted else Stage.OPEN,
        next_runs=_with_seeds(now, decision.runs),
        episodes_left=episodes,
        steps_left=steps,
    )


def _with_seeds(now: Situation, wanted: Wanted) -> tuple[tuple[int, int, int | None], ...]:
    """Seeds count up at each size, so that agents share instances. The longest runs come first."""
    taken, runs = {run.spec[1:3] for run in now.runs}, []
    for size, cap in sorted(wanted, key=lambda run: (-run[0], -(run[1] or now.budget))):
        seed = next(seed for seed in range(len(taken) + 1) if (size, seed) not in taken)
        taken.add((size, seed))
        runs.append((size, seed, None if cap is None or cap >= now.budget else cap))
    return tuple(runs)


def _cost_left(now: Situation, decision: _Round) -> tuple[float, float]:
    """The expected episodes and steps of a round, and of those that may follow."""
    caps = [min(cap or now.budget, now.budget) for _, cap in decision.runs]
    if not now.has_success:
        return float(sum(caps)), 0.0
    forecast, rungs = now.forecast, np.searchsorted(now.ladder, [size for size, _ in decision.runs])
    episodes = forecast.episodes[rungs, np.searchsorted(forecast.caps, caps)]
    later = (0.0, 0.0) if decision.is_check else forecast.cost_to_decide()
    return float(episodes.sum() + later[0]), float(episodes @ forecast.steps_an_episode[rungs] + later[1])


def _repeated(size: int, cap: int | None, count: int = _PAIR) -> Wanted:
    """No runs if `count` is 0 or less."""
    return [(size, cap)] * max(count, 0)


def _decide(now: Situation) -> _Round | Stage:
    if not now.has_success or (now.plan.rounds == 0 and now.ladder[:1] != [min(now.successes)]):
        return _open(now)
    if len(now.ladder) < LEAST_SIZES:
        return Stage.BLOCKED
    if climb := _climb(now):
        return _Round(climb)
    if len(now.successes) < LEAST_SIZES and now.plan.rounds >= _ROUNDS_FOR_THREE_SIZES:
        return _solve_another_size(now)
    odds, ruling = now.case.posterior.odds, judge(now.case)
    if now.dead_end < math.inf and now.case.failures_grow and odds < 1:
        return Stage.BLOCKED
    if ruling.remedy is Remedy.FIX_EARLY_ENDINGS:
        return _check_early_endings(now)
    if odds <= 1 / DECISIVE_ODDS:
        return _towards_polynomial(now, ruling)
    if (
        odds >= (_ODDS_TO_CHECK_AT_CHANCE if now.at_chance else _ODDS_TO_CHECK)
        and len(now.successes) >= LEAST_SIZES
    ):
        return _towards_exponential(now, ruling)
    return _explore(now)


def _open(now: Situation) -> _Round | Stage:
    """Capped runs at two small sizes, and if none succeeds, runs with the whole budget."""
    if now.plan.rounds >= 2 or not now.ladder:
        return Stage.BLOCKED
    first = now.ladder[0]
    second = max(size for size in now.ladder if size <= 2 * first or size in now.ladder[:2])
    if now.plan.rounds == 0:
        cap = math.ceil(now.budget / 8)
        return _Round(_repeated(first, cap, 2 * _PAIR) + _repeated(second, cap))
    return _Round(_repeated(first, None) + _repeated(second, None))


def _climb(now: Situation) -> Wanted:
    """While runs are cheap, double the size. Large sizes tell most, and depend least on the prior."""
    size, median = now.ladder[now.highest_rung], now.forecast.median[now.highest_rung]
    has_tried_higher = any(run.spec.size > now.largest_solved for run in now.runs)
    if has_tried_higher or size <= now.largest_solved or median > now.budget / 10:
        return []
    cheapest = min(run.episodes for run in now.runs if run.solved)  # It may be a whole batch.
    return _repeated(size, math.ceil(4 * max(median, cheapest, 2)))


def _solve_another_size(now: Situation) -> _Round | Stage:
    """A verdict takes successes at three sizes, however clear the odds are."""
    size = next(size for size in now.ladder if size not in now.successes)
    if sum(run.spec.size == size for run in now.failures) >= 2 * _PAIR:
        return Stage.BLOCKED
    return _Round(_repeated(size, None))


def _explore(now: Situation) -> _Round:
    """The size and cap whose run tells most for its steps, repeated as the steps so far justify."""
    forecast, posterior, rungs = now.forecast_within_patience, now.case.posterior, now.highest_rung + 1
    is_steep = posterior.odds >= DECISIVE_ODDS and posterior.high_degree_share > _LIKELY_HIGH_DEGREE
    information = forecast.information(Kind.HIGH_DEGREE if is_steep else Kind.POLYNOMIAL)[:rungs]
    # No curve fits a size exactly, so further runs there tell ever less.
    finished = Counter(run.spec.size for run in now.runs if not run.cut_at_cap)
    information /= 1 + np.array([[finished[size]] for size in now.ladder[:rungs]]) / _SATURATION
    steps = (forecast.episodes * forecast.steps_an_episode[:, None])[:rungs]
    spent = sum(run.steps for run in now.runs)
    # Without the share of what is spent, hundreds of tiny runs would each seem the better bargain.
    rung, cap = np.unravel_index((information / (steps + _SHARE_OF_SPENT * spent)).argmax(), steps.shape)
    count = int(np.clip(spent / 4 / steps[rung, cap], _PAIR, _USUAL_MOST_A_ROUND + now.plan.rounds // 2))
    return _Round(
        _repeated(now.ladder[rung], None if cap == len(forecast.caps) - 1 else int(forecast.caps[cap]), count)
    )


def _check_early_endings(now: Situation) -> _Round | Stage:
    """More runs at both ends, as a few crashes or give-ups fall on the large sizes by accident too."""
    if sum(run.status.ended_early for run in now.runs) >= _MOST_EARLY_ENDINGS:
        return Stage.BLOCKED
    high = now.ladder[min(now.forecast.largest_affordable, now.highest_rung)]
    return _Round(_repeated(now.ladder[0], None, _USUAL_MOST_A_ROUND) + _repeated(high, None))


def _towards_polynomial(now: Situation, ruling: Ruling) -> _Round | Stage:
    """The check is successes at the largest affordable size, where a slow exponential would show."""
    forecast, goal = now.forecast, now.forecast.largest_affordable
    rung = min(goal, now.highest_rung)
    enough = forecast.solved_if_polynomial[rung] >= 0.95
    cap = int(forecast.caps[enough.argmax()]) if enough.any() else None
    if rung < goal:
        return _Round(_repeated(now.ladder[rung], cap))
    done = sum(count for size, count in now.successes.items() if size >= now.ladder[goal])
    if done < _SUCCESSES:
        return _Round(_repeated(now.ladder[goal], cap, _SUCCESSES - done), is_check=True)
    if ruling.verdict == "polynomial":
        return Stage.CHECKED
    return Stage.BLOCKED if ruling.remedy is Remedy.WIDER_RANGE else _explore(now)


def _towards_exponential(now: Situation, ruling: Ruling) -> _Round | Stage:
    """The check is full-budget runs just past where luck ends. An agent that learns late would solve them."""
    if nearer := _approach_the_budget(now):
        return _Round(nearer)
    size = _check_size(now)
    misses = sum(min(now.largest_solved + 1, size) <= run.spec.size <= size for run in now.failures)
    # An agent that has surprised before, or that gets stuck, needs more misses to mean as much.
    needed = _MISSES + min(_refuted_checks(now.plan, size), 2) + 2 * now.case.posterior.gets_stuck_by_size
    if checks := _repeated(size, None, needed - misses - now.successes[size]):
        return _Round(checks + _narrow_the_base(now), is_check=True, check_size=size)
    if ruling.verdict == "exponential" and not _is_in_doubt(now):
        return Stage.CHECKED
    if now.case.posterior.high_degree_share >= CLEARLY_HIGH_DEGREE or ruling.remedy is Remedy.WIDER_RANGE:
        return Stage.BLOCKED
    return replace(_explore(now), check_size=size)


def _approach_the_budget(now: Situation) -> Wanted:
    """Runs at the largest size that should be affordable, so that a verdict rests on a long range."""
    size = now.ladder[max(now.rungs_costing(now.budget / 5), default=0)]
    has_failed = any(now.largest_solved < run.spec.size <= size for run in now.failures)
    if size > now.largest_solved and not has_failed:
        return _repeated(size, None)
    # A fit on a few small sizes can be far too steep, so try the next rung before a check leaps past it.
    size, cap = now.ladder[now.rung_within(1)], math.ceil(now.budget / 4)
    was_tried = any(
        run.spec.size == size and (run.episodes >= cap or run in now.failures) for run in now.runs
    )
    leaps = _check_size(now) > now.ladder[now.highest_rung]
    return _repeated(size, cap) if leaps and not was_tried else []


def _check_size(now: Situation) -> int:
    """Where full-budget runs should mostly fail, within 4 times the largest solved size.

    The size stays until a run solves it, or each failure would move the check down and start it over.
    """
    present, sizes = now.plan.check_size, now.forecast.sizes
    if present == now.ladder[-1] or now.largest_solved < present < now.ladder[-1]:
        return present
    hopeless = now.forecast.solved[:, -1] <= 0.1
    if now.at_chance and (rate := now.chance.rate()):
        known = max(now.chance.costs)
        hopeless = math.log(now.chance.costs[known]) + rate * (sizes - known) >= math.log(5 * now.budget)
    hopeless &= sizes > now.largest_solved
    hopeless[now.rung_within(4) :] = True
    return now.ladder[int(hopeless.argmax())]


def _refuted_checks(plan: Plan, check_size: int | None) -> int:
    return plan.refuted_checks + (plan.check_size not in (0, check_size))


def _narrow_the_base(now: Situation) -> Wanted:
    """Cheap runs at up to three sizes, which also occupy the workers that a check leaves idle."""
    cheap = now.rungs_costing(now.budget / 30)
    if now.case.posterior.gets_stuck_by_size or not cheap:
        return []
    sizes = dict.fromkeys(now.ladder[rung] for rung in (cheap[-1], cheap[-1] * 3 // 5, 0))
    return [
        run
        for size, successes in zip(sizes, _SUCCESSES_FOR_THE_BASE, strict=False)
        for run in _repeated(size, math.ceil(now.budget / 4), successes - now.successes[size])
    ]


def _is_in_doubt(now: Situation) -> bool:
    """Whether an exponential is worth a few more runs.

    A high degree may still be likely. And a few runs that got stuck at large sizes easily pass for a trend.
    """
    posterior, plan = now.case.posterior, now.plan
    has_failed_early = any(run.spec.size < now.largest_solved for run in now.failures)
    gets_stuck = has_failed_early or posterior.stuck_share > 0.5
    may_be_a_power = posterior.high_degree_share > _LIKELY_HIGH_DEGREE and not now.case.follows_chance
    in_doubt = may_be_a_power or (gets_stuck and posterior.odds < _ODDS_IF_STUCK)
    budgets = _BUDGETS_IF_STUCK if gets_stuck else _BUDGETS_ON_A_HIGH_DEGREE
    has_room = plan.rounds < MOST_ROUNDS / 2 and plan.runs < MOST_RUNS / 2
    return in_doubt and has_room and plan.episodes < budgets * plan.budget
