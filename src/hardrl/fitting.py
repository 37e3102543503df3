"""`fit()`: verdicts and a report from a table of runs that were made elsewhere."""

import shlex
import sys
import tempfile
from importlib import metadata
from os import PathLike
from pathlib import Path

import pandas as pd

from hardrl.analysis.tables import analyse_table
from hardrl.api import Result
from hardrl.errors import InputError
from hardrl.options import as_path, printable
from hardrl.records.plans import Plan, Stage
from hardrl.records.runs import REVISION
from hardrl.records.store import AgentEntry, Record, open_store, read_record, storage_errors
from hardrl.report.files import check_holds_no_other_report, write_report
from hardrl.tables.cells import read_file, read_frame
from hardrl.tables.runs import TableRuns, as_runs, cost_unit
from hardrl.types import Options


def fit(
    table: str | PathLike[str] | pd.DataFrame, out: str | PathLike[str] | None = None, cost: str = "episodes"
) -> Result:
    """Judge how each agent's cost grows, from a CSV file or a DataFrame with one row a run.

    An unsolved run is a lower bound on the cost, so keep it in the table. A sweep's runs.csv is such a table.

    Beside `agent`, `size`, `solved` and the cost, a table may have these columns, in any order:

    - `status` stands in for `solved`, or must agree with it. Its words are `solved`, `unsolved`, `budget`,
      `timeout`, `gave-up` and `crashed`. Beside `solved`, a column with other words is ignored.
    - `seed` is a whole number, which may occur once for each agent and size.
    - `chance_episodes` and `chance_steps` are the exact mean cost of random play on that instance.
    - `until` is the criterion of success, such as `90%/50`, and must be the same in every row.
    - `plan_top` is the largest size that the plan of hardrl's own sweep could have run.

    A cost may hold fractions unless it is `episodes` or `steps`. Labels that differ only in case or spacing
    get a warning.

    A file may have commas, semicolons, tabs or `|` between its cells, a byte-order mark, and a title of up to
    99 lines. Case and spaces in the header do not matter. Empty rows, an index column and repeated headers
    are skipped. Numbers may be written as `1e4`, `10000.0`, `"10,000"` or `10 000`, or with decimal commas.

    `1,234` and `1.234` can each mean two numbers. Any cell of the column that reads only one way, such as
    `0,5`, settles it. Otherwise the separator decides:

    - Between commas, `1,234` has thousands and `1.234` has a decimal point.
    - Between tabs or `|`, `1.234` has a decimal point. `1,234` has thousands in a column of whole numbers,
      and is refused in any other.
    - Between semicolons, `1,234` is refused. `1.234` has thousands in a column of whole numbers, and is
      refused in any other.

    In a column of whole numbers, `10.000` is 10 only if every cell ends in `.000`. A column is refused if
    every cell ends in `,000` between tabs, or in `.000` between semicolons.

    Args:
        table: A DataFrame, or the path of a UTF-8 file. Columns that are not named here are ignored.
        out: A folder for the report, which takes the place of an earlier fit's.
        cost: The column that holds what each run had spent when it succeeded, or else when it ended.

    Returns:
        The same kind of `Result` that a sweep gives.

    Raises:
        InputError: The table cannot be read, for a cause that the message names with its row and column, or
            `out` holds a sweep or files of yours that the report would overwrite.
    """
    if not isinstance(table, str | PathLike | pd.DataFrame):
        raise InputError(f"the table must be a path or a DataFrame, not {type(table).__name__}")
    unit, folder = cost_unit(cost), None if out is None else as_path(out)
    path = None if isinstance(table, pd.DataFrame) else as_path(table)
    found = as_runs(read_frame(table, unit) if path is None else read_file(path, unit), unit)
    if folder is not None:
        _check_folder(folder, path)
    settings = _settings(found, "a DataFrame" if path is None else printable(path.name), unit)
    order = {label: place for place, label in enumerate(dict.fromkeys(run.spec.agent for run in found.runs))}
    runs = sorted(found.runs, key=lambda run: (order[run.spec.agent], run.spec.size, run.spec.seed))
    plans = {label: Plan(unit, 0, top, stage=Stage.CHECKED) for label, top in found.plan_tops.items()}
    record = Record(settings, list(order), runs, plans=plans)
    result = Result(analyse_table(record, unit))
    if folder is not None:
        _store(record, folder)
        write_report(result.analysis, folder)
    return result


def _check_folder(folder: Path, source: Path | None) -> None:
    """Only an earlier fit's files may be replaced, and never the table itself."""
    with storage_errors(folder):
        if (
            source
            and source.exists()
            and (folder / "runs.csv").exists()
            and source.samefile(folder / "runs.csv")
        ):
            raise InputError(f"the report would overwrite the table {source}; choose another folder")
        # A sweep that has only begun has an empty runs.db and holds the lock.
        if (folder / ".lock").exists() or ((folder / "runs.db").exists() and not _holds_a_table(folder)):
            raise InputError(f"{folder} holds a sweep or another runs.db; choose another folder")
    check_holds_no_other_report(folder)


def _holds_a_table(folder: Path) -> bool:
    try:
        return read_record(folder).table is not None
    except InputError:
        return False


def _store(record: Record, folder: Path) -> None:
    """The database is built aside and then moved, so that a fit that fails leaves the last one whole."""
    with storage_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".fit-", dir=folder) as draft:
            with open_store(Path(draft)) as store:
                store.adopt(record.settings, {label: AgentEntry("") for label in record.agents})
                for run in record.runs:
                    store.add(run)
                for label, plan in record.plans.items():
                    store.save_plan(label, plan)
                store.commit(at_once=True)
            Path(draft, "runs.db").replace(folder / "runs.db")


def _settings(found: TableRuns, name: str, unit: str) -> Options:
    """Those of a sweep, with None for what a table does not tell."""
    command = shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])
    versions = {library: metadata.version(library) for library in ("hardrl", "numpy", "scipy")}
    return {
        "table": name,
        "table_has_seeds": found.has_seeds,
        "table_names_endings": found.names_endings,
        **dict.fromkeys(("family", "family_fingerprint", "budget", "timeout")),
        "size_name": "size",
        "has_verdict": True,
        "bellman_bound": False,
        "cost": unit,
        "until": found.until,
        "revision": REVISION,
        "command": command,
        "commands": [command],
        "versions": versions | {"python": sys.version.split()[0]},
    }
