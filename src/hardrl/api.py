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
    """The runs of a sweep and their verdicts. `print` shows its table; a notebook adds the plot.

    `runs` and runs.csv have one row a run, with these columns where they apply:

    - `agent`, `size`, `seed`, `status`, `episodes` and `steps`.
    - `seconds` is the CPU time of the run and its child processes, without imports and compilation.
    - `cap` is the plan's cap, which a batch may overshoot, or else the budget.
    - `new_attempts` is the share of distinct episodes among the latest 16,384 that finished. Where the family
      has keys, episodes with the same wrong keys count as one.
    - `late_new_attempts` is the share of the last quarter of those episodes that had not been tried before.
      At 0, the agent is probably stuck.
    - `keys_right` is the share of keys that were set right in that last quarter.
    - `keys_gain` is that share in the late failures, less that in the failures among the first 8 episodes.
      Near 0, the agent gains nothing from failure.
    - `total_regret` is the sum of V* − Q* over all finished episodes, where the family tracks it.
    - `carried_file` names a file that runs keep reading and rewriting.
    - `cut_episodes` counts the episodes that were cut off because they did not end.
    - `evaluated_episodes` counts those of `Task.evaluate`.
    - Whatever the agent gave to `Task.record` follows.

    runs.csv ends with `chance_episodes`, `chance_steps`, `plan_top` and `until`, for `fit` to read. It puts
    an apostrophe before text that a spreadsheet would take for a formula.

    Attributes:
        runs: The runs, as a DataFrame.
        growth: A dict from each agent's label to its `Growth`. An agent with no runs is missing, and so is
            every agent on a family that has no verdict.
        cut_short: Whether `total_time` or Ctrl-C ended the sweep early.
    """

    def __init__(self, analysis: Analysis, cut_short: bool = False) -> None:
        self.analysis, self.cut_short = analysis, cut_short
        self.runs: pd.DataFrame = analysis.runs
        self.growth: dict[str, Growth] = {
            agent.label: agent.growth for agent in analysis.agents if agent.growth
        }

    def summary(self) -> dict[str, Any]:
        """Give the result as plain data.

        Returns:
            The content of summary.json. `agents` maps each label to the fields of its `Growth`, its
            `diagnosis` and a summary by size, with `next_command` and `next_episodes` for an inconclusive
            verdict. Beside it stand `comparisons`, `not_compared`, `cost`, `until`, `criterion`, `family`,
            `size_name`, `budget`, `command`, `commands` and `versions`.
        """
        return self.analysis.summary()

    def output(self, agent: str, size: int, seed: int) -> str:
        """Look up what one run printed.

        Args:
            agent: The agent's label.
            size: The run's size.
            seed: The run's seed, as in the column `seed`.

        Returns:
            Its output, up to the first 4,000 and the last 12,000 bytes.

        Raises:
            InputError: There is no such run.
        """
        for run in self.analysis.record.runs:
            if run.spec[:3] == (agent, size, seed):
                return run.output
        raise InputError(f"there is no run of {agent!r} at size {size!r} with seed {seed!r}")

    def compare(self, a: str, b: str) -> Comparison:
        """Compare the costs of two agents, on the sizes and seeds that both ran.

        Runs without a partner, and sizes that neither agent solved, are left out. A run that crashed under
        way counts as a lower bound.

        So that planned agents have pairs, the sweep adds runs at the smallest size, at the largest that both
        afford, and at one between. An agent affords a size if 12 runs there take at most a third of the steps
        of its plan. These runs are in runs.csv and the plots, but bear on no verdict until a grid runs in the
        folder.

        Args:
            a: One agent's label, or the short name that the report gives it.
            b: The other agent's.

        Returns:
            A `Comparison` of the cost of `a` over that of `b`.

        Raises:
            InputError: An agent is unknown, the two share fewer than 6 pairs of runs, or the family has no
                verdict.
        """
        return self.analysis.compare(a, b)

    def plot(self) -> Figure:
        """Draw the report's main plot.

        Returns:
            A Matplotlib figure to edit or save.
        """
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

    Without `sizes` and `seeds`, the sweep plans itself: it chooses the runs that decide soonest, and stops
    each agent once its verdict is safe. With either, it runs a grid of every seed at every size.

    A family that has no verdict, or fewer than three sizes, always gets a grid. A grid runs one seed of each
    agent and size before the next, so that it is balanced if it is cut short. A plan starts from any runs of
    a grid that `out` holds.

    When the budget is raised, a grid repeats the runs that the budget could have changed, at all of that
    agent's sizes. A plan starts over, since its choices depend on the budget, and reuses a stored run
    whenever it asks for it again. The runs that it does not ask for stay only in runs.db. Agents that the
    call does not name keep their runs as they are.

    On a cluster, this machine loads your code once to check it, and it alone writes to `out`. If this process
    is lost, the remote runs end within about 15 seconds.

    Args:
        family: A built-in name, `file.py:function` or `module:function`, with options after commas, as in
            `"aggregate,part=random"`. It may also be a function `(size, instance)` that returns a Gymnasium
            environment, or a subclass of `Problem`.
        agents: One agent, a list of them, or a dict from labels to agents. An agent is a function of a
            `Task`, a `command`, or a name with options, written as for `family`.
        sizes: The sizes of a grid, at most 100,000 of them. With `seeds` alone, each agent climbs the
            family's ladder until a size has no success.
        seeds: How many seeds a grid has, counted from 0: 20 unless you say, and at most 1 million. A seed
            picks the instance, which all agents share.
        budget: The episodes that one run may use, at most 10¹⁵. The default is the family's, and 10,000 on
            your own.
        out: A folder for the runs and the report. Runs are stored as they finish, a repeated call runs only
            what is missing, and the result covers the whole folder.
        cnf: Your own formulas for `aggregate` or `flip`: a `Cnf`, the path of a DIMACS file, or a list of
            them.
        cost: What the verdict, and so the plan, is about: `"episodes"`, `"steps"`, `"seconds"`, or the name
            of a number that every solved run records.
        until: Ends a run once it succeeds reliably, and not at its first success. `"90%/50"` asks for 45
            successes in 50 consecutive episodes, as do `"0.9/50"` and `"45/50"`. The window holds at most
            10,000.
        success_return: On your own family, an episode succeeds if its return reaches this number, or this
            function of the size.
        jobs: How many runs go on at once, at most 4,096. The default is one for each core.
        timeout: The wall-clock seconds that one run may take. Imports and Numba's compilation get 5 minutes
            more.
        total_time: The seconds that the whole sweep may take, with the loading and checking of your code.
        scheduler: The address of a Dask scheduler, or a Dask `Client`, to run on a cluster.
        client: Another name for `scheduler`.
        set_aside: Lets an agent that has changed since its runs were stored start over. Otherwise the sweep
            is refused.
        progress: Whether to show each agent's odds and the time left, on standard error.

    Returns:
        A `Result` with the runs and each agent's verdict.

    Raises:
        InputError: An argument is bad, an agent needs what the family lacks, or `out` holds runs of other
            code or settings.
        KeyboardInterrupt: On Ctrl-C, once everything is stored. Its attribute `result` holds the runs so far.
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
    """Read a stored sweep or fit, without running anything.

    The record is the folder's runs.db, which is an SQLite database. You may read it during a sweep on the
    same machine. While it is open, the latest runs may be in runs.db-wal, so copy the whole folder.

    Its `PRAGMA user_version` is 4. A higher version is refused. A lower one is read as it is, and migrated
    when a sweep continues it. These are its tables:

    - `settings` has `name` and `json`. It holds the family with its fingerprint and ladder, the budget, the
      cost's unit, `until`, the commands and the versions.
    - `agents` has `label`, `fingerprint`, and the `command` that sweeps that agent alone. Its order is that
      in which the agents were first named.
    - `runs` has the first seven columns of runs.csv, `error`, `output`, `budget`, `read_budget` and `cap`
      (null if there was none). `time_limit` is the limit that a `timeout` met, or 0 if the sweep stopped.
      `chance_episodes` and `chance_steps` are exact, where they are known. `diagnostics`, `options`,
      `regret_curve` and `curves` are JSON.
    - `chance_runs` has the same columns, for the runs that measured chance.
    - `spare_runs` has them for runs that a plan has not asked for since the budget was raised.
    - `replaced_runs` has them for runs that `set_aside` took out.
    - `inputs` holds what the runs read, as `owner` (an agent's label, or empty for the family), `kind`,
      `name` as JSON, and `digest`.
    - `plans` has `agent` and `json`. It says where each plan stands, with the runs of its present round and
      those added for comparisons.

    Args:
        folder: The folder that was its `out`.
        cost: The cost to judge, as in `sweep`. The default is the one that the folder was last run with.

    Returns:
        The `Result` of all runs in the folder.

    Raises:
        InputError: The folder holds no runs.db, or a damaged one.
    """
    record = read_record(as_path(folder))
    return Result((analyse_table if record.table else analyse)(record, cost or record.settings["cost"]))
