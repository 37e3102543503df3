"""Writing a report's files. Each is replaced whole, so a kill or a full disk leaves the last good one."""

import json
import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from hardrl.analysis.summary import Analysis
from hardrl.errors import InputError, InputWarning
from hardrl.options import printable
from hardrl.records.store import storage_errors
from hardrl.report.canvas import encode
from hardrl.report.latex import latex_tables
from hardrl.report.pages import render
from hardrl.report.plots import draw_plots
from hardrl.report.stamps import is_ours, stamped

_FORMATS = ("svg", "pdf", "png")


def _files(*plots: str) -> list[str]:
    return [f"{name}.{kind}" for name in plots for kind in _FORMATS]


# Beside a runs.db, these names have always been hardrl's. A user may have taken the later ones.
_RESERVED = ["runs.csv", "summary.json", "report.html", *_files("growth", "regret", "value-error")]
_LATER = ["table.tex", "run-output.txt", *_files("learning", "logged")]


def check_holds_no_other_report(folder: Path) -> None:
    """Refuse a folder that is not yet a sweep's, if the report would overwrite a file there."""
    with storage_errors(folder):
        if not (folder / "runs.db").is_file() or not (folder / "runs.db").stat().st_size:
            refuse_to_overwrite(folder, [*_RESERVED, *_LATER])


def refuse_to_overwrite(folder: Path, names: Iterable[str]) -> None:
    if found := [name for name in names if os.path.lexists(folder / name)]:
        raise InputError(f"the report would overwrite {', '.join(found)} in {folder}; choose another folder")


def write_report(analysis: Analysis, folder: Path) -> None:
    with storage_errors(folder):
        replace_file(folder / "runs.csv", _csv(analysis.runs))
        replace_file(folder / "summary.json", json.dumps(analysis.summary(), indent=2, allow_nan=False))
        drawings = draw_plots(analysis)
        files = _encoded(drawings) | {"table.tex": stamped(latex_tables(analysis), "%")}
        if printed := _printed(analysis):
            files["run-output.txt"] = stamped(printed, "#")
        written = _write_unless_taken(files, folder)
        for name in {*_RESERVED, *_LATER} - files.keys():
            if name.endswith((*_FORMATS, "txt")) and is_ours(folder / name):
                (folder / name).unlink()  # It shows runs that the report no longer does.
        plots = {name: files[f"{name}.svg"] for name in drawings}
        replace_file(
            folder / "report.html", render("sweep.html", analysis=analysis, plots=plots, written=written)
        )


def _write_unless_taken(files: Mapping[str, bytes], folder: Path) -> list[str]:
    """The names of those that were written."""
    present = [name for name in files if name in _LATER and os.path.lexists(folder / name)]
    if taken := [name for name in present if not is_ours(folder / name)]:
        message = (
            f"left as it is, since hardrl did not write it or it was edited: {', '.join(taken)} in {folder}. "
            "To get a new one, rename yours and run `hardrl report`"
        )
        warnings.warn(message, InputWarning, stacklevel=1)
    written = [name for name in files if name not in taken]
    for name in written:
        replace_file(folder / name, files[name])
    return written


def _printed(analysis: Analysis) -> str:
    """What each run printed, under a line that names the run."""
    parts = []
    for run in analysis.record.runs:
        if run.output.strip():
            agent, size, seed = run.spec[:3]
            parts.append(f"==> {printable(agent)}, size {size}, seed {seed}: {run.status.shown} <==")
            parts += (printable(line.expandtabs()) for line in run.output.splitlines())
    return "".join(f"{part}\n" for part in parts)


def _encoded(plots: Mapping[str, Figure]) -> dict[str, bytes]:
    return {f"{name}.{kind}": encode(drawing, kind) for name, drawing in plots.items() for kind in _FORMATS}


def write_plots(plots: Mapping[str, Figure], folder: Path) -> dict[str, bytes]:
    """Save each plot as SVG, PDF and PNG, and return the SVGs."""
    files = _encoded(plots)
    for name, content in files.items():
        replace_file(folder / name, content)
    return {name: files[f"{name}.svg"] for name in plots}


def replace_file(path: Path, content: str | bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _csv(runs: pd.DataFrame) -> str:
    inert = runs.copy()
    for name in runs:
        if not pd.api.types.is_numeric_dtype(runs[name]):
            inert[name] = runs[name].map(_inert)
    # With this line ending, a cell that holds either of its characters is quoted.
    return str(inert.rename(columns=_inert).to_csv(index=False, lineterminator="\r\n"))


def _inert(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from reading text as a formula."""
    is_formula = isinstance(cell, str) and (
        cell.lstrip().startswith(("=", "+", "-", "@")) or cell[:1] in ("\t", "\r")
    )
    return f"'{cell}" if is_formula else cell
