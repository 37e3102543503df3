"""The adaptive planner: carries out the rounds that `rules` chooses, and stores the plan after each.

A round depends only on the rounds before it, so neither the number of workers nor a resume changes the plan.
"""

from collections.abc import Sequence
from dataclasses import replace

from hardrl.analysis.cases import without_paired
from hardrl.records.plans import Plan, Stage
from hardrl.records.runs import Run, RunSpec, last_line
from hardrl.sweeps.history import History
from hardrl.sweeps.planner import Rounds, RoundsPlanner
from hardrl.sweeps.rules import next_round


def adaptive_planner(
    agents: Sequence[str], ladder: Sequence[int], cost: str, history: History
) -> RoundsPlanner:
    for agent in agents:
        # Caps and sizes follow the budget, so under a larger one the plan starts over and reuses what it can.
        if any(run.budget < history.budget for run in history.runs(agent)):
            history.make_spare(agent)
        plan = history.plans.get(agent)
        if plan is None or (plan.cost, plan.budget) != (cost, history.budget):
            paired = plan.paired_runs if plan else ()
            history.save_plan(agent, Plan(cost, history.budget, ladder[-1], paired_runs=paired))
    return RoundsPlanner({agent: _rounds(agent, ladder, history) for agent in agents})


def _rounds(agent: str, ladder: Sequence[int], history: History) -> Rounds:
    unfinished = [run for run in history.runs(agent) if not run.stands_under(history.budget, history.timeout)]
    yield [run.spec for run in unfinished]
    plan, spare = history.plans[agent], history.spare_runs(agent)
    if plan.stage in (Stage.EXHAUSTED, Stage.BLOCKED) and any(
        _ended_otherwise(run, history) for run in without_paired(unfinished, plan)
    ):
        # What held it back is gone.
        plan = Plan(plan.cost, plan.budget, ladder[-1], paired_runs=plan.paired_runs)
    while True:
        if plan.stage is Stage.OPEN and plan.next_runs:
            specs = [RunSpec(agent, *run) for run in plan.next_runs]
            yield [spec for spec in specs if not history.get(spec) and not history.reuse_any(spec, spare)]
            plan = _after_round(plan, specs, ladder, history)
        plan = _take_over_paired(agent, next_round(plan, history.planned_runs(agent), ladder), history)
        history.save_plan(agent, plan)
        if plan.stage is not Stage.OPEN:
            return


def _take_over_paired(agent: str, plan: Plan, history: History) -> Plan:
    """A plan that has reopened may ask for a run that a comparison has made, perhaps with another cap."""
    asked = {run[:2]: RunSpec(agent, *run) for run in plan.next_runs if plan.stage is Stage.OPEN}
    for spec in (asked[key] for key in plan.paired_runs if key in asked):
        if earlier := history.get(spec):
            history.remove(spec)
            history.reuse(spec, earlier)
    return replace(plan, paired_runs=tuple(key for key in plan.paired_runs if key not in asked))


def _ended_otherwise(earlier: Run, history: History) -> bool:
    run = history.get(earlier.spec) or earlier
    return (run.status, run.time_limit) != (earlier.status, earlier.time_limit)


def _after_round(plan: Plan, specs: list[RunSpec], ladder: Sequence[int], history: History) -> Plan:
    """Count the round. If a new size could not be built, or the agent refused it, the ladder ends below."""
    runs = history.planned_runs(specs[0].agent)
    latest = [run for spec in specs if (run := history.get(spec))]
    plan = replace(
        plan,
        rounds=plan.rounds + 1,
        runs=plan.runs + len(latest),
        episodes=plan.episodes + sum(run.episodes for run in latest),
    )
    built = [run.spec.size for run in runs if not (run.family_failed or run.refused)]
    too_large = [run for run in latest if built and run.spec.size > max(built)]
    if not too_large:
        return plan
    for run in too_large:
        history.remove(run.spec)
    first = min(too_large, key=lambda run: run.spec)
    top = max((size for size in ladder if size < first.spec.size), default=ladder[0])
    return replace(plan, top=top, build_error=f"size {first.spec.size:,}: {last_line(first.error)[:200]}")
