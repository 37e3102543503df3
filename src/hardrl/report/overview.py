"""The one-row-an-agent table, as the terminal, the page and a notebook all show it."""

from hardrl.analysis.summary import AgentSummary, Analysis
from hardrl.growth.wording import figure
from hardrl.options import printable
from hardrl.report.text import chance_text, growth_text, odds_cell, span_text


def headline(analysis: Analysis) -> str:
    if analysis.record.table:
        return printable(f"{measure(analysis)} by size, from {analysis.record.table}")
    settings = analysis.settings
    return printable(f"{measure(analysis)} on {settings['family']}, by {settings['size_name']}")


def measure(analysis: Analysis) -> str:
    if analysis.criterion:
        return f"{analysis.cost.capitalize()} to {analysis.criterion}"
    return f"Cost in {analysis.cost}" if analysis.settings["has_verdict"] else "Value error"


def columns(analysis: Analysis) -> list[str]:
    if not analysis.settings["has_verdict"]:
        return ["Agent", "Error at the first size", "Error at the last size", "Runs with an estimate"]
    return ["Agent", "Verdict", "Odds", "Growth (95% interval)", "Cost / chance", "Runs solved", "Sizes"]


def rows(analysis: Analysis) -> list[list[str]]:
    return [_row(analysis, agent) for agent in analysis.agents]


def _row(analysis: Analysis, agent: AgentSummary) -> list[str]:
    growth = agent.growth
    solved = f"{agent.statuses.get('solved', 0):,} of {sum(agent.statuses.values()):,}"
    solved += f" ({agent.capped:,} capped)" if agent.capped else ""
    if not analysis.settings["has_verdict"]:
        errors = [f"{figure(size.value_error)} at {size.size}" for size in agent.sizes if size.solved]
        return [agent.name, errors[0], errors[-1], solved] if errors else [agent.name, "–", "–", solved]
    if growth is None:
        return [agent.name, "inconclusive", "–", "–", "–", solved, "–"]
    sizes = span_text(*growth.size_range)
    if agent.largest_solved and agent.largest_solved < growth.size_range[1]:
        sizes += f" (solved to {figure(agent.largest_solved)})"
    judged = [growth.verdict, odds_cell(growth), growth_text(growth), chance_text(growth)]
    return [agent.name, *judged, solved, sizes]


def full_labels(analysis: Analysis) -> list[tuple[str, str]]:
    """Each name that is short for a label, with that label."""
    labels = [(agent.name, printable(agent.label)) for agent in analysis.agents]
    return [(name, label) for name, label in labels if name != label]


def key(analysis: Analysis) -> str:
    """It explains only what the table holds."""
    if not analysis.settings["has_verdict"]:
        return (
            "Every policy is optimal here, so there is no verdict. The error is the median |estimate − V*|."
        )
    growths = [agent.growth for agent in analysis.agents if agent.growth]
    laws = " ".join(map(growth_text, growths))
    meanings = {
        "Odds: for the verdict, where polynomial means a degree up to 4.": any(
            growth.verdict != "inconclusive" for growth in growths
        ),
        "Base b: at large sizes, one more unit of size multiplies the cost by b.": "base" in laws,
        "Degree p: the cost grows as size^p.": "degree" in laws,
        "Cost / chance: 1× is as slow as random play, and less is better.": any(
            chance_text(growth) != "–" for growth in growths
        ),
    }
    return " ".join([*(meaning for meaning, is_shown in meanings.items() if is_shown), _limits(analysis)])


def _limits(analysis: Analysis) -> str:
    if analysis.record.table:
        unknown = "" if analysis.chance.costs else " The table does not tell what random play costs."
        return f"Unsolved runs count as lower bounds.{unknown}"
    budget, runs = analysis.settings["budget"], analysis.record.runs
    text = f"Unsolved runs count as lower bounds; the budget is {budget:,} episodes"
    if earlier := sum(run.budget < budget for run in runs):
        text += f", but was smaller for {earlier:,} of the runs"
    if any(agent.capped for agent in analysis.agents):
        text += ", and a capped run is one that the plan cut short to save time"
    if paired := sum(agent.paired for agent in analysis.agents):
        text += f". Runs that were added for the comparison, and bear on no verdict: {paired:,}"
    if aside := analysis.record.spare:
        text += f". Runs from a smaller budget that stay in runs.db, outside these results: {aside:,}"
    return f"{text}."
