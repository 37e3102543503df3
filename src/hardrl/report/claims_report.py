"""The report of `hardrl reproduce`."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from hardrl.errors import InputError
from hardrl.records.store import storage_errors
from hardrl.report.canvas import GREY, house_style, look, new_axes, plain_log_ticks
from hardrl.report.files import refuse_to_overwrite, replace_file, write_plots
from hardrl.report.findings import Finding, Plot
from hardrl.report.pages import render

_DASHES = ("--", ":", "-.", (0, (6, 1.5, 1, 1.5, 1, 1.5)))


def check_holds_only_claims(folder: Path, claims: Iterable[str]) -> None:
    """Refuse a folder in which the report would overwrite anything but an earlier one."""
    summary = folder / "summary.json"
    if (folder / "runs.db").exists():
        raise InputError(f"{folder} holds a sweep, whose report this would overwrite; choose another folder")
    if not (summary.is_file() and summary.read_bytes().startswith(b'{\n  "claims": {')):
        plots = [file.name for claim in claims for file in folder.glob(f"{claim}-[0-9].*")]
        refuse_to_overwrite(folder, ["summary.json", "report.html", *plots])


def write_claims_report(findings: Mapping[str, Finding], folder: Path) -> None:
    with storage_errors(folder):
        plots = {
            name: write_plots(
                {f"{name}-{n}": _draw(plot) for n, plot in enumerate(finding.plots, start=1)}, folder
            )
            for name, finding in findings.items()
        }
        summary = {name: {"holds": finding.holds, **asdict(finding)} for name, finding in findings.items()}
        replace_file(folder / "summary.json", json.dumps({"claims": summary}, indent=2, default=_plain))
        replace_file(folder / "report.html", render("claims.html", findings=findings, plots=plots))


def _plain(value: Iterable[object]) -> object:
    return value.tolist() if hasattr(value, "tolist") else list(value)


def _draw(plot: Plot) -> Figure:
    lines: list[dict[str, Any]] = []
    for index, series in enumerate(plot.series):
        rank = sum(earlier.predicted == series.predicted for earlier in plot.series[:index])
        dashed = {"color": GREY, "linestyle": _DASHES[rank % len(_DASHES)], "zorder": 1}
        lines.append(dashed if series.predicted else look(rank) | {"linestyle": "none", "markersize": 5})
    with house_style():
        legend = [(series.label, line) for series, line in zip(plot.series, lines, strict=True)]
        drawing, axes = new_axes(plot.x_label, plot.y_label, legend)
        for series, line in zip(plot.series, lines, strict=True):
            axes.plot(series.x, series.y, **line)
        for is_log, scale, axis in (
            (plot.log_x, axes.set_xscale, axes.xaxis),
            (plot.log_y, axes.set_yscale, axes.yaxis),
        ):
            if is_log:
                scale("log")
                plain_log_ticks(axis)
    return drawing
