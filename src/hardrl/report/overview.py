"""The one-row-an-agent table and its notes, as the terminal, the page and a notebook all show them."""

from hardrl.analysis.summary import AgentSummary, Analysis
from hardrl.growth.wording import figure
from hardrl.options import printable
from hardrl.records.runs import Status, last_line
from hardrl.report.text import chance_text, growth_text


def headline(analysis: Analysis) -> str:
    if analysis.record.table:
        return printable(f"Cost in {analysis.cost} by size, from {analysis.record.table}")
    settings = analysis.settings
    measure = (
        f"{analysis.cost.capitalize()} to the first success" if settings["has_verdict"] else "Value error"
    )
    return printable(f"{measure} on {settings['family']}, by {settings['size_name']}")


def columns(analysis: Analysis) -> list[str]:
    if not analysis.settings["has_verdict"]:
        return ["Agent", "Error at the first size", "Error at the last size", "Runs with an estimate"]
    return ["Agent", "Verdict", "Growth (95% interval)", "Cost / chance", "Runs solved", "Largest solved"]


def row(analysis: Analysis, agent: AgentSummary) -> list[str]:
    label, growth = printable(agent.label), agent.growth
    solved = f"{agent.statuses.get('solved', 0):,} of {sum(agent.statuses.values()):,}"
    solved += f" ({agent.capped:,} capped)" if agent.capped else ""
    if not analysis.settings["has_verdict"]:
        errors = [f"{figure(size.value_error)} at {size.size}" for size in agent.sizes if size.solved]
        return [label, errors[0], errors[-1], solved] if errors else [label, "–", "–", solved]
    judged = (
        [growth.verdict, growth_text(growth), chance_text(growth)] if growth else ["inconclusive", "–", "–"]
    )
    return [label, *judged, solved, figure(agent.largest_solved)]


def notes(agent: AgentSummary) -> list[str]:
    """Why the verdict is what it is, and what else a reader must know."""
    said = [agent.finding, agent.growth.chance_note, agent.diagnosis] if agent.growth else []
    if not agent.statuses:
        said.append("No run has finished yet.")
    for status, ending in (
        (Status.GAVE_UP, "gave up before the budget was spent"),
        (Status.TIMEOUT, "ran out of time"),
    ):
        if agent.growth and status in agent.statuses:
            said.append(f"{agent.statuses[status]:,} of its runs {ending}.")
    if agent.crashes:
        commonest = last_line(next(iter(agent.crashes)))[:400]
        said.append(f"{agent.statuses['crashed']:,} of its runs crashed and are no data: {commonest}")
    if agent.advice:
        said.append(agent.advice.words())
    return [printable(sentence) for sentence in said if sentence]


def next_command(agent: AgentSummary) -> str:
    """What the last of the notes leads up to. It stands on a line of its own, to be copied."""
    return printable(agent.advice.command) if agent.advice else ""


def key(analysis: Analysis) -> str:
    if analysis.record.table:
        return (
            "Base b: one more unit of size multiplies the cost by b. Degree p: the cost grows as size^p. "
            "Unsolved runs count as lower bounds. A table does not tell what random play costs."
        )
    if not analysis.settings["has_verdict"]:
        return (
            "Every policy is optimal here, so there is no verdict. The error is the median |estimate − V*|."
        )
    return (
        "Base b: one more unit of size multiplies the cost by b. Degree p: the cost grows as size^p. "
        "Cost / chance: 1× is as slow as random play, and less is better. "
        f"Unsolved runs count as lower bounds; {_limits(analysis)}."
    )


def _limits(analysis: Analysis) -> str:
    budget, runs = analysis.settings["budget"], analysis.record.runs
    text = f"the budget is {budget:,} episodes"
    if earlier := sum(run.budget < budget for run in runs):
        text += f", but was smaller for {earlier:,} of the runs"
    if any(agent.capped for agent in analysis.agents):
        text += ", and a capped run is one that the plan cut short to save time"
    if aside := analysis.record.spare:
        text += f". Runs from a smaller budget that stay in runs.db, outside these results: {aside:,}"
    return text
