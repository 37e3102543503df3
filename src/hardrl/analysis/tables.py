"""The analysis of runs that were made elsewhere, without what only a sweep can know."""

from dataclasses import replace

from hardrl.analysis.summary import AgentSummary, Analysis, analyse
from hardrl.errors import InputError
from hardrl.records.runs import CHANCE_COLUMNS, EVALUATED_EPISODES, PLAN_TOP, UNTIL, Status
from hardrl.records.store import Record

_FLAT = (
    "Its cost does not even double, so it could be a warm-up or one large batch of guesses that hides the "
    "growth. Check that random play costs clearly more at the largest size."
)


def analyse_table(record: Record, cost: str) -> Analysis:
    settings = record.settings
    if cost != settings["cost"]:
        raise InputError(
            f"this folder holds only the column {settings['cost']} of {record.table}. "
            f"For {cost}, run `hardrl fit` on that table again"
        )
    analysis = analyse(record, cost)
    # Unsolved runs are stored as `budget`, although the table may not say what ended them.
    renamed = {} if settings["table_names_endings"] else {Status.BUDGET.shown: "unsolved"}
    runs = analysis.runs[["agent", "size", *(["seed"] if settings["table_has_seeds"] else []), "status"]]
    runs = runs.assign(status=runs["status"].replace(renamed))
    runs[cost] = [run.cost(cost) if run.status.is_data or run.cost(cost) else None for run in record.runs]
    setting = analysis.runs.filter([*CHANCE_COLUMNS, PLAN_TOP, UNTIL, EVALUATED_EPISODES])
    if knows_chance := "chance_episodes" in setting:
        runs["episodes"] = analysis.runs["episodes"]
    runs = runs.join(setting.drop(columns=cost, errors="ignore"))
    agents = [
        replace(
            agent,
            statuses={renamed.get(status, status): count for status, count in agent.statuses.items()},
            diagnosis=_FLAT if _is_flat(agent) and not knows_chance else "",
        )
        for agent in analysis.agents
    ]
    return replace(analysis, runs=runs, agents=agents)


def _is_flat(agent: AgentSummary) -> bool:
    if agent.growth is None or agent.growth.verdict != "polynomial":
        return False
    fitted = agent.growth.predict(agent.growth.size_range)
    return fitted is not None and bool(fitted[1] < 2 * fitted[0])
