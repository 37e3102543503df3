"""One agent's verdict in a sweep: the ruling on its runs, unless its plan has yet to check that ruling."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hardrl.analysis.advice import Advice, advise
from hardrl.analysis.cases import as_case
from hardrl.growth.chance import Chance
from hardrl.growth.fit import Growth, all_crashed, describe
from hardrl.growth.verdict import Case, Remedy, Ruling, judge
from hardrl.growth.wording import odds_text
from hardrl.records.plans import Plan, Stage
from hardrl.records.runs import CARRIED_FILE, EVALUATED_EPISODES, Run
from hardrl.records.store import Record

_MOST_EVALUATED = 100  # evaluated episodes for each counted one


@dataclass(frozen=True)
class Judgement:
    growth: Growth  # Its reason is the finding and then the advice.
    finding: str
    advice: Advice | None = None


def judge_agent(record: Record, runs: Sequence[Run], cost: str, chance: Chance, luck: Chance) -> Judgement:
    """`chance` is in the unit of the cost, and `luck` is chance in episodes."""
    if not any(run.status.is_data for run in runs):
        growth = all_crashed(np.array([run.spec.size for run in runs]), cost)
        return Judgement(growth, growth.reason)
    plan = record.plans.get(runs[0].spec.agent)
    case = as_case(
        runs, cost, plan.top if plan else 0, chance, None if record.table and not luck.costs else luck
    )
    ruling = _as_far_as_checked(judge(case), case, plan)
    if finding := _unfair_advantage(runs):
        is_safe = ruling.verdict == "exponential"  # A head start cannot have caused that.
        ruling = (
            Ruling(ruling.verdict, f"{ruling.finding} {finding}")
            if is_safe
            else Ruling("inconclusive", finding)
        )
    if plan and plan.build_error:
        finding = f"{ruling.finding} Its ladder ends early, as no run could start at {plan.build_error}."
        ruling = Ruling(ruling.verdict, finding, ruling.remedy)
    advice = advise(record, runs, case, ruling.remedy) if ruling.remedy else None
    return Judgement(describe(case, ruling, str(advice or "")), ruling.finding, advice)


def _unfair_advantage(runs: Sequence[Run]) -> str:
    """What may have told the agent more than its counted episodes did, if anything."""
    if file := next(filter(None, (run.diagnostics.get(CARRIED_FILE) for run in runs)), None):
        return (
            f"Its runs are not independent: each reads {file}, which other runs keep rewriting. That could "
            "pass for learning, so name the file by `task.size` and `task.seed`, and sweep again."
        )
    for run in runs:
        if run.solved and (played := run.cost(EVALUATED_EPISODES)) > _MOST_EVALUATED * max(
            run.episodes, _MOST_EVALUATED
        ):
            return (
                f"A run of {run.episodes:,} episodes played {played:,} more in `task.evaluate`. Searching "
                "there could pass for learning, so evaluate less, and sweep again."
            )
    return ""


def _as_far_as_checked(ruling: Ruling, case: Case, plan: Plan | None) -> Ruling:
    if plan is None or plan.stage is Stage.CHECKED or ruling.verdict == "inconclusive":
        return ruling
    finding = (
        f"{case.subject} looks {ruling.verdict} ({odds_text(case.posterior.odds)}), but the sweep "
        "ended before it could test that at its largest sizes."
    )
    return Ruling("inconclusive", finding, Remedy.LARGER_BUDGET)
