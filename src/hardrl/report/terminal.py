"""Results in a terminal. What a user named is printed as `Text`, which Rich never reads as markup."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hardrl.analysis.summary import Analysis
from hardrl.report import comparisons, overview
from hardrl.report.findings import Finding
from hardrl.report.notes import notes

_LONGEST_WORD, _FIRST_PART = 24, 4
_SQUEEZE = 1.1  # A table that is this much too wide still reads well with a few cells wrapped.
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


def _print_wide_table(
    columns: Sequence[str], rows: Sequence[Sequence[str]], names: int, console: Console
) -> None:
    """In two parts where it would not fit. Each begins with that many columns of names."""
    width = sum(max(map(len, cells)) + 2 for cells in zip(columns, *rows, strict=True))
    if width <= _SQUEEZE * console.width or len(columns) <= _FIRST_PART:
        console.print(plain_table(columns, rows))
        return
    first = [line[:_FIRST_PART] for line in (columns, *rows)]
    second = [[*line[:names], *line[_FIRST_PART:]] for line in (columns, *rows)]
    console.print(plain_table(first[0], first[1:]), "", plain_table(second[0], second[1:]))


def print_analysis(analysis: Analysis, console: Console) -> None:
    console.print(Text(overview.headline(analysis), style="bold"), end="\n\n")
    _print_wide_table(overview.columns(analysis), overview.rows(analysis), 1, console)
    console.print(Text(f"\n{overview.key(analysis)}", style="dim"))
    for name, label in overview.full_labels(analysis):
        console.print(Text(f"{name} is {label}", style="dim"))
    for note in notes(analysis):
        console.print(Text.assemble("\n", (note.who, "bold"), ": ", note.text))
        if note.command:
            console.print(Text(f"  {note.command}"), soft_wrap=True)
    if rows := comparisons.rows(analysis):
        console.print(Text("\nComparison\n", style="bold"))
        _print_wide_table(comparisons.columns(analysis), rows, 2, console)
        console.print(Text(f"\n{comparisons.key(analysis)}", style="dim"))
    for refusal in comparisons.refusals(analysis):
        console.print(Text(f"\n{refusal}"))


def print_finding(name: str, finding: Finding, console: Console) -> None:
    console.print(Text.assemble((f"{name}: {finding.title}", "bold"), " — ", _ruling(finding.holds)))
    for outcome in finding.outcomes:
        rows = [
            [
                one.quantity,
                one.predicted,
                one.measured,
                one.result.replace("fails", "FAILS"),
                other.measured,
                other.result,
            ]
            for one, other in outcome.rows
        ]
        console.print(plain_table([outcome.subject_name, "Predicted", "Measured", "", "Control", ""], rows))
        console.print(Text(f"Control: {outcome.control_name}. {outcome.breaks} {outcome.ruling}\n"))
    for error in finding.errors:
        console.print(Text(error))


def _ruling(holds: bool) -> tuple[str, str]:
    word = "holds" if holds else "FAILS"
    return word, _STYLES[word]
