"""`hardrl demo`, `sweep` and `report`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from hardrl import limits
from hardrl.errors import InputError
from hardrl.options import as_path, one_of, printable
from hardrl.runners.failures import LAST_LINES

if TYPE_CHECKING:
    from hardrl.api import Result
    from hardrl.sweeps.request import Spec

DEMO_AGENTS = ("random", "bellman", "bellman-hindsight", "resolution", "clause-values")
INTERRUPTED = 130
_SPEC = "A built-in name, file.py:function or module:function, with options after commas."
_COST = "What to count: episodes, steps, seconds, or a column that the agents record."

Out = Annotated[Path, Option(metavar="DIR", parser=as_path, help="The folder for the runs and the report.")]
Agents = Annotated[list[str] | None, Option(metavar="SPEC", help=f"{_SPEC} Repeat it for more agents.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Runs at a time. By default, one for each core.")]
Timeout = Annotated[float | None, Option(metavar="SECONDS", help="The time limit of one run.")]
Expect = Annotated[
    str | None, Option(metavar="VERDICT", help="Exit 1 unless each agent is polynomial, or exponential.")
]
Commands = Annotated[
    list[str] | None,
    Option(
        metavar="LINE",
        help="A program as the agent, with any of {env_id}, {seed}, {steps}, {size}, {horizon} and {budget}. "
        "Repeatable.",
    ),
]


def demo(out: Out = Path("results/demo")) -> None:
    """Show the Bellman barrier, and two agents that escape it."""
    _sweep("aggregate", chosen_agents(DEMO_AGENTS, ()), out, set_aside=True)


def sweep(
    family: Annotated[str, Argument(metavar="FAMILY", help=_SPEC)],
    out: Out,
    agent: Agents = None,
    command: Commands = None,
    sizes: Annotated[
        str | None,
        Option(
            metavar="2,4,8|2-12",
            help="Run a grid on these sizes. Without --sizes and --seeds, the sweep plans itself.",
        ),
    ] = None,
    seeds: Annotated[
        int | None, Option(metavar="N", help="Run a grid of the seeds 0 to N-1. With --sizes alone, N is 20.")
    ] = None,
    budget: Annotated[
        str | None,
        Option(metavar="EPISODES", help="For one run. By default 10000, or what the family states."),
    ] = None,
    cnf: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Build the family from this DIMACS file. Repeatable.")
    ] = None,
    cost: Annotated[str, Option(metavar="UNIT", help=_COST)] = "episodes",
    until: Annotated[
        str | None,
        Option(metavar="90%/50", help="End a run once this share of so many episodes in a row succeeded."),
    ] = None,
    success_return: Annotated[
        float | None, Option(metavar="RETURN", help="On your own family, the return that is a success.")
    ] = None,
    expect: Expect = None,
    jobs: Jobs = None,
    timeout: Timeout = None,
    total_time: Annotated[
        float | None, Option(metavar="SECONDS", help="The time limit of the sweep.")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    set_aside: Annotated[
        bool,
        Option("--set-aside", help="Let an agent that has changed start over. Its old runs stay in runs.db."),
    ] = False,
) -> None:
    """Run agents on growing problems, and judge their cost.

    The same command on the same folder runs only what is missing.
    """
    if expect is not None:
        one_of("--expect", expect, ("polynomial", "exponential"))
    _sweep(
        family,
        chosen_agents(agent, command),
        out,
        expect,
        sizes=None if sizes is None else parse_sizes(sizes),
        seeds=seeds,
        budget=parse_budget(budget),
        cnf=cnf,
        cost=cost,
        until=until,
        success_return=success_return,
        jobs=jobs,
        timeout=timeout,
        total_time=total_time,
        scheduler=scheduler,
        set_aside=set_aside,
    )


def report(
    folder: Annotated[Path, Argument(metavar="DIR", parser=as_path, help="The folder of a sweep.")],
    cost: Annotated[str | None, Option(metavar="UNIT", help=f"{_COST} By default, the sweep's own.")] = None,
) -> None:
    """Rebuild a sweep's report from its stored runs."""
    from hardrl.api import load_result
    from hardrl.report.files import write_report

    folder = folder.parent if folder.name == "runs.db" else folder
    result = load_result(folder, cost)
    write_report(result.analysis, folder)
    _show(result, folder)


def chosen_agents(specs: Sequence[str] | None, lines: Sequence[str] | None) -> dict[str, Spec]:
    from hardrl.runners.command import Command
    from hardrl.sweeps.request import label_agents

    if not (specs or lines):
        raise InputError("name an agent with --agent, or a program with --command")
    agents: dict[str, Spec] = {spec: spec for spec in specs or ()}
    return label_agents(agents | {one.text: one for one in map(Command, lines or ())})


def parse_sizes(text: str) -> list[int]:
    """`2,4,8`, `2-12`, or a mixture."""
    if re.search(r"(?<![0-9])0[0-9]", text):
        raise InputError(
            f"--sizes {text!r} has a leading zero. A comma separates two sizes, so write 1024, not 1,024"
        )
    sizes: list[int] = []
    for part in re.split(r"[,\s]+", re.sub(r"\s*(?:[-–]|\.\.)\s*", "-", text).strip(", ")):
        bounds = re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{1,18}))?", part)
        span = range(int(bounds[1]), int(bounds[2] or bounds[1]) + 1) if bounds else range(0)
        if not span:
            raise InputError(
                f"--sizes takes whole numbers and rising ranges, as in 2,4,8 or 2-12, not {text!r}"
            )
        limits.whole_number("the number of sizes", len(sizes) + len(span), most=limits.SIZES)
        sizes += span
    return sizes


def parse_budget(text: str | None) -> int | None:
    """`10000`, `10,000`, `10_000` or `1e4`."""
    if text is None:
        return None
    if not re.fullmatch(r"-?(\d+|[1-9]\d{0,2}([,_]\d{3})+|\d+(\.\d+)?[eE]\+?\d+)", text.strip()):
        raise InputError(f"--budget must be a whole number of episodes, not {text!r}")
    return limits.whole_number("--budget", float(text.replace(",", "")), most=limits.BUDGET)


def _sweep(
    family: str, agents: Mapping[str, Spec], out: Path, expect: str | None = None, **settings: Any
) -> None:
    from hardrl import api

    try:
        result, code = api.sweep(family, agents, out=out, **settings), 0
    except api.Interrupted as interruption:
        result, code = interruption.result, INTERRUPTED
    _show(result, out)
    if result.cut_short:
        print("The sweep was cut short. The same command resumes it.")
    failures = [failure for label in agents for failure in _failures(result, label, expect)]
    for failure in failures:
        typer.echo(failure, err=True)
    raise typer.Exit(code or int(bool(failures)))


def _failures(result: Result, label: str, expect: str | None) -> list[str]:
    agent = next((agent for agent in result.analysis.agents if agent.label == label), None)
    verdict = agent.growth.verdict if agent and agent.growth else "no verdict"
    lines = [f"{label}: expected {expect}, got {verdict}"] if expect not in (None, verdict) else []
    if agent and agent.crashes:
        count, error = agent.statuses["crashed"], next(iter(agent.crashes))
        lines.append(f"{label}: {count:,} of its runs crashed; the report has the traceback. It ends:")
        lines += [f"    {line}" for line in error.splitlines()[-LAST_LINES - 1 :]]
    return list(map(printable, lines))


def _show(result: Result, folder: Path) -> None:
    from hardrl.report.terminal import new_console, print_analysis

    print_analysis(result.analysis, new_console())
    print(f"\nReport: {printable(str(folder / 'report.html'))}")
