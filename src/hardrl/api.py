"""`sweep()` and its `Result`."""

import math
import shlex
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from hardrl.analysis.comparison import Comparison
from hardrl.analysis.summary import Analysis, analyse
from hardrl.analysis.tables import analyse_table
from hardrl.errors import InputError
from hardrl.growth import Growth
from hardrl.options import as_path, real_number
from hardrl.records.store import read_record
from hardrl.report.canvas import encode
from hardrl.report.files import check_holds_no_other_report, write_report
from hardrl.report.pages import render
from hardrl.report.plots import draw_main_plot, draw_plots
from hardrl.report.progress import progress_display
from hardrl.report.terminal import new_console, print_analysis
from hardrl.sweeps.driver import execute
from hardrl.sweeps.request import Spec, SweepRequest, make_request
from hardrl.tasks.families import SUCCESS_RETURN

_WIND_DOWN_SECONDS = 5.0


class Result:
    """The runs of a sweep and their verdicts. `print` shows its table; a notebook adds the plot."""

    def __init__(self, analysis: Analysis, cut_short: bool = False) -> None:
        self.analysis, self.cut_short = analysis, cut_short
        self.runs: pd.DataFrame = analysis.runs
        self.growth: dict[str, Growth] = {
            agent.label: agent.growth for agent in analysis.agents if agent.growth
        }

    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return self.analysis.summary()

    def output(self, agent: str, size: int, seed: int) -> str:
        """What that run printed."""
        for run in self.analysis.record.runs:
            if run.spec[:3] == (agent, size, seed):
                return run.output
        raise InputError(f"there is no run of {agent!r} at size {size!r} with seed {seed!r}")

    def compare(self, a: str, b: str) -> Comparison:
        """The cost of agent `a` over that of `b`, on the sizes and seeds that both ran."""
        return self.analysis.compare(a, b)

    def plot(self) -> Figure:
        """The main plot, as a Matplotlib figure to edit or save."""
        return draw_main_plot(self.analysis)

    def __repr__(self) -> str:
        console = new_console()
        with console.capture() as captured:
            print_analysis(self.analysis, console)
        return captured.get()

    def _repr_html_(self) -> str:
        plots = {name: encode(drawing, "svg") for name, drawing in draw_plots(self.analysis).items()}
        return render("notebook.html", analysis=self.analysis, plots=plots)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a sweep, raised once everything is stored. `result` holds the runs so far."""

    def __init__(self, result: Result) -> None:
        super().__init__("the sweep was interrupted; its runs so far are in this exception's `result`")
        self.result = result


def sweep(
    family: Spec,
    agents: Spec | Iterable[Spec] | Mapping[str, Spec],
    *,
    sizes: Iterable[int] | None = None,
    seeds: int | None = None,
    budget: int | None = None,
    out: str | PathLike[str] | None = None,
    cnf: object = None,
    cost: str = "episodes",
    until: str | None = None,
    success_return: float | Callable[[int], float] | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    total_time: float | None = None,
    scheduler: object = None,
    client: object = None,
    set_aside: bool = False,
    progress: bool = True,
) -> Result:
    """Run each agent on each size and seed of a family, and judge how its cost grows.

    `family` and each agent are a function, or a name with options as on the command line. An agent may also
    be a `command`, and a dict of agents gives them labels. A run ends at its first success, or with
    `until="90%/50"` once 90% of 50 episodes in a row succeeded. On your own family, `success_return` makes a
    success of each episode whose return reaches that number, or that function of the size.
    Without `sizes` and `seeds`, the sweep chooses the runs that decide soonest.
    With either, it runs a grid: 20 seeds unless you say, on your sizes or else up the family's ladder.
    With `out`, runs are stored there as they finish, a repeated call runs only what is missing, and the
    result covers the whole folder. `timeout` bounds a run and `total_time` the sweep, in seconds.
    `scheduler` (or `client`) is a Dask address or Client. With `set_aside`, an agent that has changed
    since its runs were stored starts over, where the sweep would otherwise be refused.
    """
    deadline = math.inf
    if total_time is not None:
        seconds = real_number("total_time", total_time, least=1e-3)
        deadline = time.monotonic() + seconds - min(_WIND_DOWN_SECONDS, seconds / 20)
    # Absolute, as importing the user's files may change the working folder.
    folder, interrupted = None if out is None else as_path(out).absolute(), threading.Event()
    if folder is not None:
        check_holds_no_other_report(folder)
    options = {name: one for name, one in (("cnf", cnf), (SUCCESS_RETURN, success_return)) if one is not None}
    request = make_request(family, agents, sizes, seeds, budget, timeout, options, cost, until)
    with progress_display(progress) as show:
        outcome = execute(
            request,
            folder,
            commands=_commands(family, request, cnf, success_return, out),
            jobs=jobs,
            scheduler=client if scheduler is None else scheduler,
            set_aside=set_aside,
            deadline=deadline,
            interrupted=interrupted,
            show=show,
        )
    result = Result(analyse(outcome.record, cost), outcome.cut_short)
    if folder is not None:
        write_report(result.analysis, folder)
    if interrupted.is_set():
        raise Interrupted(result)
    return result


def _commands(
    family: Spec, request: SweepRequest, cnf: object, success_return: object, out: str | PathLike[str] | None
) -> dict[str, str]:
    """For each agent that a command line can name, the command that sweeps it into the same folder."""
    files = list(cnf) if isinstance(cnf, list | tuple) else [cnf] if cnf else []
    if (
        out is None
        or not isinstance(family, str)
        or callable(success_return)
        or not all(isinstance(file, str | PathLike) for file in files)
    ):
        return {}
    until = request.config.until and request.config.until.text
    flags = [*(("--cnf", file) for file in files), ("--success-return", success_return), ("--until", until)]
    rest = [str(word) for pair in (*flags, ("--out", out)) if pair[1] is not None for word in pair]
    return {
        label: shlex.join(["hardrl", "sweep", family, flag, label, *rest])
        for label, flag in request.typed_agents.items()
        if flag
    }


def load_result(folder: str | PathLike[str], cost: str | None = None) -> Result:
    """The result of a stored sweep, in its own cost unit or another."""
    record = read_record(as_path(folder))
    return Result((analyse_table if record.table else analyse)(record, cost or record.settings["cost"]))
