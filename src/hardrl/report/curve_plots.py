"""The plots over episodes at one size: what the agents achieved, their regret, and what they logged."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from hardrl.analysis.learning import (
    Curve,
    Points,
    mean_curve,
    rates,
    share_solved,
    size_to_show,
    successes,
    varies,
)
from hardrl.analysis.summary import Analysis
from hardrl.records.criteria import parse_until
from hardrl.records.runs import Run
from hardrl.report.canvas import GREY, Line, new_panels, plain_log_ticks, stroke

MOST_LOGGED = 6
_MOST_RUNS = 500  # of one agent; more would not move its mean
_ACHIEVED = ("success", "return")
_HELD: Line = {"linestyle": ":", "linewidth": 1.4}


class _Panel(NamedTuple):
    title: str
    curves: Mapping[int, Curve]  # by the agent's place
    is_share: bool = False
    steps: str = "steps-pre"


def draw_curves(analysis: Analysis) -> dict[str, Figure]:
    """By file name. A plot that would show nothing is left out."""
    size = size_to_show(analysis.record.runs)
    runs = [
        [run for run in agent.runs if run.spec.size == size and run.status.is_data][:_MOST_RUNS]
        for agent in analysis.agents
    ]
    plots = {"learning": _achieved(analysis, runs), "regret": _regret(runs), "logged": _logged(runs)}
    return {
        name: _draw(analysis, f"episodes, at size {size:,}", shown, runs)
        for name, panels in plots.items()
        if (shown := [panel for panel in panels if panel.curves])
    }


def _means(
    runs: Sequence[Sequence[Run]], points: Callable[[Run], Points], looks_back: bool = True
) -> dict[int, Curve]:
    means = [mean_curve(list(map(points, own)), looks_back) for own in runs]
    return {place: curve for place, curve in enumerate(means) if curve}


def _named(name: str) -> Callable[[Run], Points]:
    return lambda run: run.curves.get(name, [])


def _achieved(analysis: Analysis, runs: Sequence[Sequence[Run]]) -> list[_Panel]:
    """A run that ends at its first success has a success rate of 0 until then, and often a flat return."""
    solved = {place: share_solved(own) for place, own in enumerate(runs) if any(run.episodes for run in own)}
    title = f"runs that reached {analysis.criterion}" if analysis.criterion else "runs that were solved"
    panels = [_Panel(title, solved, True, "steps-post")]
    if until := parse_until(analysis.settings.get("until")):
        panels.append(_Panel("episodes that succeed", _means(runs, partial(successes, until=until)), True))
    if until or any(varies(map(_named("return"), own)) for own in runs):
        panels.append(
            _Panel("return of an episode, in each agent's own reward", _means(runs, _named("return")))
        )
    return panels


def _regret(runs: Sequence[Sequence[Run]]) -> list[_Panel]:
    """Where every failure costs the same, regret only counts the episodes."""
    if not any(varies(rates(run.regret_curve) for run in own) for own in runs):
        return []
    return [_Panel("regret of an episode", _means(runs, lambda run: rates(run.regret_curve)))]


def _logged(runs: Sequence[Sequence[Run]]) -> list[_Panel]:
    names = dict.fromkeys(name for own in runs for run in own for name in run.curves if name not in _ACHIEVED)
    return [
        _Panel(name, _means(runs, _named(name), looks_back=False), steps="steps-post")
        for name in list(names)[:MOST_LOGGED]
    ]


def _draw(
    analysis: Analysis, x_label: str, panels: Sequence[_Panel], runs: Sequence[Sequence[Run]]
) -> Figure:
    places = sorted({place for panel in panels for place in panel.curves})
    legend = [(f"{analysis.agents[place].name} (n = {len(runs[place])})", stroke(place)) for place in places]
    curves = [curve for panel in panels for curve in panel.curves.values()]
    if any(curve.all_going < curve.episodes[-1] for curve in curves):
        legend.append(("some runs have ended", _HELD | {"color": GREY}))
    drawing, every_axes = new_panels(x_label, [panel.title for panel in panels], legend)
    longest = max(curve.episodes[-1] for curve in curves)
    for axes, panel in zip(every_axes, panels, strict=True):
        axes.set(xscale="log", xlim=(0.9, max(longest, 2) * 1.1))
        for place, curve in panel.curves.items():
            _draw_curve(axes, curve, panel, stroke(place))
        if panel.is_share:
            axes.set(ylim=(-0.04, 1.04), yticks=(0, 0.5, 1))
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        plain_log_ticks(axes.xaxis)
    return drawing


def _draw_curve(axes: Axes, curve: Curve, panel: _Panel, line: Line) -> None:
    x, y = np.maximum(curve.episodes, 1), np.clip(curve.values, -1e200, 1e200)
    if panel.is_share and panel.steps == "steps-post":
        x, y = np.r_[1, x], np.r_[0, y]  # No run is solved before the first that is.
    whole = max(int((x <= curve.all_going).sum()), 1)
    axes.plot(x[:whole], y[:whole], **line, drawstyle=panel.steps, marker="." if len(x) == 1 else "")
    axes.plot(x[whole - 1 :], y[whole - 1 :], **line | _HELD, drawstyle=panel.steps)
