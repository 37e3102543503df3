"""Results in a terminal. What a user named is printed as `Text`, which Rich never reads as markup."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hardrl.analysis.summary import Analysis
from hardrl.options import printable
from hardrl.report import overview
from hardrl.report.findings import Finding

_LONGEST_WORD = 24
_STYLES = {
    "polynomial": "bold blue",
    "exponential": "bold dark_orange",
    "holds": "blue",
    "FAILS": "bold dark_orange",
}


def new_console() -> Console:
    """A log file or a pipe has no width of its own, and gets one at which a row stays a line."""
    return Console() if Console().is_terminal else Console(width=160)


def plain_table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, column in enumerate(columns):
        # In a narrow terminal, wrap the columns that have spaces, and leave names and verdicts whole.
        words = all(" " not in row[place] and len(row[place]) <= _LONGEST_WORD for row in rows)
        table.add_column(column, overflow="fold", no_wrap=words and " " not in column)
    for row in rows:
        table.add_row(*(Text(cell, style=_STYLES.get(cell, "")) for cell in row))
    return table


def print_analysis(analysis: Analysis, console: Console) -> None:
    console.print(Text(overview.headline(analysis), style="bold"), end="\n\n")
    console.print(
        plain_table(overview.columns(analysis), [overview.row(analysis, agent) for agent in analysis.agents])
    )
    console.print(Text(f"\n{overview.key(analysis)}", style="dim"))
    for agent in analysis.agents:
        if notes := overview.notes(agent):
            console.print(Text.assemble("\n", (printable(agent.label), "bold"), ": ", " ".join(notes)))
        if command := overview.next_command(agent):
            console.print(Text(f"  {command}"), soft_wrap=True)


def print_finding(name: str, finding: Finding, console: Console) -> None:
    rows = [[c.quantity, c.predicted, c.measured, "holds" if c.holds else "FAILS"] for c in finding.checks]
    console.print(Text(f"{name}: {finding.title}", style="bold"))
    console.print(plain_table(["Quantity", "Predicted", "Measured", ""], rows), "")
