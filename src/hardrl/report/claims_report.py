"""The report of `hardrl reproduce`."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hardrl.errors import InputError
from hardrl.records.store import storage_errors
from hardrl.report.canvas import GREY, Line, house_style, look, new_axes, plain_log_ticks
from hardrl.report.files import refuse_to_overwrite, replace_file, write_plots
from hardrl.report.findings import Finding, Outcome
from hardrl.report.pages import render

_DASHES = ("--", ":", "-.", (0, (6, 1.5, 1, 1.5, 1, 1.5)))
_UNSOLVED: Line = {"marker": "^", "markerfacecolor": "none", "linestyle": "none", "markersize": 5}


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
                {f"{name}-{n}": _draw(one) for n, one in enumerate(finding.outcomes, 1) if one.subject.plot},
                folder,
            )
            for name, finding in findings.items()
        }
        summary = {name: _summary(finding) for name, finding in findings.items()}
        replace_file(folder / "summary.json", json.dumps({"claims": summary}, indent=2, default=_plain))
        replace_file(folder / "report.html", render("claims.html", findings=findings, plots=plots))


def _summary(finding: Finding) -> dict[str, object]:
    outcomes = [
        {"holds": one.holds, "rejects_control": one.rejects_control, **asdict(one)}
        for one in finding.outcomes
    ]
    return {"holds": finding.holds, **asdict(finding), "outcomes": outcomes}


def _plain(value: Iterable[object]) -> object:
    return value.tolist() if hasattr(value, "tolist") else list(value)


def _draw(outcome: Outcome) -> Figure:
    """The subject and the control side by side, with what the claim predicts."""
    plot, control = outcome.subject.plot, outcome.control.plot
    assert plot and control
    marks: list[Line] = [look(rank) | {"linestyle": "none", "markersize": 5} for rank in range(2)]
    legend = [(outcome.subject_name, marks[0]), (f"control: {outcome.control_name}", marks[1])]
    dashes: list[Line] = [{"color": GREY, "linestyle": style, "zorder": 1} for style in _DASHES]
    legend += [(series.label, line) for series, line in zip(plot.predicted, dashes, strict=False)]
    if plot.lower_bounds or control.lower_bounds:
        legend.append(("unsolved: true cost is higher", _UNSOLVED | {"color": GREY}))
    with house_style():
        drawing, axes = new_axes(plot.x_label, plot.y_label, legend)
        for series, line in zip(plot.predicted, dashes, strict=False):
            axes.plot(series.x, series.y, **line)
        for measured, mark in zip((plot, control), marks, strict=True):
            points, is_bound = np.array([measured.x, measured.y]), np.isin(measured.x, measured.lower_bounds)
            axes.plot(*points[:, ~is_bound], **mark)
            axes.plot(*points[:, is_bound], **mark | _UNSOLVED)
        for is_log, scale, axis in (
            (plot.log_x, axes.set_xscale, axes.xaxis),
            (plot.log_y, axes.set_yscale, axes.yaxis),
        ):
            if is_log:
                scale("log")
                plain_log_ticks(axis)
    return drawing
