"""Writing a report's files. Each is replaced whole, so a kill or a full disk leaves the last good one."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from hardrl.analysis.summary import Analysis
from hardrl.errors import InputError
from hardrl.records.store import storage_errors
from hardrl.report.canvas import encode
from hardrl.report.pages import render
from hardrl.report.plots import draw_plots

_PLOTS, _FORMATS = ("growth", "regret", "value-error"), ("svg", "pdf", "png")


def check_holds_no_other_report(folder: Path) -> None:
    """Refuse a folder that is not yet a sweep's, if the report would overwrite a file there."""
    plots = [f"{name}.{kind}" for name in _PLOTS for kind in _FORMATS]
    with storage_errors(folder):
        if not (folder / "runs.db").is_file() or not (folder / "runs.db").stat().st_size:
            refuse_to_overwrite(folder, ["runs.csv", "summary.json", "report.html", *plots])


def refuse_to_overwrite(folder: Path, names: Iterable[str]) -> None:
    if found := [name for name in names if os.path.lexists(folder / name)]:
        raise InputError(f"the report would overwrite {', '.join(found)} in {folder}; choose another folder")


def write_report(analysis: Analysis, folder: Path) -> None:
    with storage_errors(folder):
        replace_file(folder / "runs.csv", _csv(analysis.runs))
        replace_file(folder / "summary.json", json.dumps(analysis.summary(), indent=2, allow_nan=False))
        plots = write_plots(draw_plots(analysis), folder)
        replace_file(folder / "report.html", render("sweep.html", analysis=analysis, plots=plots))


def write_plots(plots: Mapping[str, Figure], folder: Path) -> dict[str, bytes]:
    """Save each plot as SVG, PDF and PNG, and return the SVGs."""
    svgs = {}
    for name, drawing in plots.items():
        svgs[name] = encode(drawing, "svg")
        for kind in _FORMATS:
            replace_file(folder / f"{name}.{kind}", svgs[name] if kind == "svg" else encode(drawing, kind))
    return svgs


def replace_file(path: Path, content: str | bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _csv(runs: pd.DataFrame) -> str:
    texts = {name: runs[name].map(_inert) for name in runs if not pd.api.types.is_numeric_dtype(runs[name])}
    # With this line ending, a cell that holds either of its characters is quoted.
    return str(runs.assign(**texts).rename(columns=_inert).to_csv(index=False, lineterminator="\r\n"))


def _inert(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from reading text as a formula."""
    is_formula = isinstance(cell, str) and (
        cell.lstrip().startswith(("=", "+", "-", "@")) or cell[:1] in ("\t", "\r")
    )
    return f"'{cell}" if is_formula else cell
