"""`hardrl fit`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from hardrl.cli.sweeps import Expect, Out
from hardrl.options import one_of, printable


def fit(
    file: Annotated[
        Path, Argument(metavar="FILE", help="A CSV file with the columns agent, size, episodes and solved.")
    ],
    out: Out,
    cost: Annotated[str, Option(metavar="COLUMN", help="The column that holds the cost.")] = "episodes",
    expect: Expect = None,
) -> None:
    """Judge a table of runs that were made elsewhere.

    The table has one row a run. A sweep's runs.csv will do too.
    """
    if expect is not None:
        one_of("--expect", expect, ("polynomial", "exponential"))
    from hardrl import fitting
    from hardrl.report.terminal import new_console, print_analysis

    result = fitting.fit(file, out, cost=cost)
    print_analysis(result.analysis, new_console())
    print(f"\nReport: {printable(str(out / 'report.html'))}")
    unmet = {label: g.verdict for label, g in result.growth.items() if expect not in (None, g.verdict)}
    for label, verdict in unmet.items():
        typer.echo(printable(f"{label}: expected {expect}, got {verdict}"), err=True)
    raise typer.Exit(int(bool(unmet)))
