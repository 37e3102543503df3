"""`hardrl profile`."""

from typing import Annotated

import typer
from typer import Option

from hardrl.cli.sweeps import INTERRUPTED, Agents, Commands, Jobs, Out, Timeout, chosen_agents, parse_budget
from hardrl.options import printable


def profile(
    out: Out,
    agent: Agents = None,
    command: Commands = None,
    budget: Annotated[str | None, Option(metavar="EPISODES", help="For one run. By default 10000.")] = None,
    jobs: Jobs = None,
    timeout: Timeout = None,
    total_time: Annotated[
        float | None, Option(metavar="SECONDS", help="The time limit of all three sweeps together.")
    ] = None,
    set_aside: Annotated[
        bool, Option("--set-aside", help="Let an agent that has changed start over.")
    ] = False,
) -> None:
    """Say which kind of hardness stops each agent.

    Three sweeps ask whether it can explore deeply, use a dense signal, and learn from failure alone.
    The same command on the same folder runs only what is missing.
    """
    from hardrl.profiles import running
    from hardrl.profiles.output import PAGE, print_profile
    from hardrl.report.terminal import new_console

    agents, code = chosen_agents(agent, command), 0
    try:
        result = running.profile(
            agents, out=out, budget=parse_budget(budget), jobs=jobs, timeout=timeout, total_time=total_time,
            set_aside=set_aside,
        )  # fmt: skip
    except running.ProfileInterrupted as interruption:
        result, code = interruption.result, INTERRUPTED
    print_profile(result.answers, new_console())
    print(f"\nProfile: {printable(str(out / PAGE))}")
    if result.cut_short:
        print("The profile was cut short. The same command resumes it.")
    for label in agents:
        cells = result.answers[label].values()
        if any(cell.crashes for cell in cells):
            failure = "some of its runs crashed; the sweeps' reports have the traceback"
        elif all(cell.word == "refused" for cell in cells):
            failure = "it runs on none of the three families"
        else:
            continue
        typer.echo(printable(f"{label}: {failure}"), err=True)
        code = code or 1
    raise typer.Exit(code)
