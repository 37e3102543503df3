"""The plots of a sweep against size."""

from collections import defaultdict
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hardrl.analysis.summary import AgentSummary, Analysis
from hardrl.growth.runs import Floats
from hardrl.report.canvas import GREY, Line, house_style, look, new_axes, plain_log_ticks, stroke
from hardrl.report.curve_plots import draw_curves

_MOST_BOUNDS = 5  # of one agent at one size; more would only overlap
_HUGE, _OPEN_END = 1e200, 2.5
_CHANCE: Line = {"color": GREY, "linestyle": "--", "linewidth": 1.3, "zorder": 3}
_BOUND: Line = {"color": GREY, "linestyle": ":", "linewidth": 1.5, "zorder": 3}
_CENSORED: Line = {"marker": "^", "markerfacecolor": "none", "linestyle": "none", "markersize": 5}


def draw_main_plot(analysis: Analysis) -> Figure:
    with house_style():
        return _growth(analysis) if analysis.settings["has_verdict"] else _value_error(analysis)


def draw_plots(analysis: Analysis) -> dict[str, Figure]:
    """By file name. The main plot comes first."""
    if not analysis.settings["has_verdict"]:
        return {"value-error": draw_main_plot(analysis)}
    with house_style():
        return {"growth": _growth(analysis), **draw_curves(analysis)}


def _growth(analysis: Analysis) -> Figure:
    cost, agents = analysis.cost, analysis.agents
    chance = {
        size: mean for size, mean in analysis.chance.costs.items() if size not in analysis.chance.lower_bounds
    }
    bounded = analysis.settings["bellman_bound"] and cost == "episodes" and not analysis.settings.get("until")
    bounded = bounded and "reward=clauses" not in analysis.settings["family"]
    bounds = [_lower_bounds(agent, cost) for agent in agents]
    spans = [_spans(agent, cost) for agent in agents]
    legend = [("chance (mean)", _CHANCE)] if chance else []
    legend += [("Bellman barrier, 2^(K−1)", _BOUND)] if bounded else []
    if any(map(len, bounds)):
        legend.append(("unsolved: true cost is higher", _CENSORED | {"color": GREY}))
    y_label = f"{'CPU seconds' if cost == 'seconds' else cost} to {analysis.criterion}"
    y_label = y_label if analysis.criterion else cost
    drawing, axes = new_axes(analysis.settings["size_name"], y_label, _agent_legend(analysis) + legend)

    rows = [row for agent in agents for row in agent.sizes]
    shown = [value for row in rows for value in (row.median, *(row.median_interval or ())) if value]
    shown += [value for points in (*bounds, *spans) for value in points[:, 1:].flat if value]
    low, sizes = min(shown, default=1), np.unique([float(row.size) for row in rows])
    _size_axis(axes, sizes)
    axes.set(yscale="log", ylim=(low / 1.5, max(shown, default=10) * 2.5))
    for index, agent in enumerate(agents):
        _fitted_law(axes, agent, index)
        beside = partial(_beside, axes, sizes, shift=(index + 0.5) / len(agents) - 0.5)
        _medians(axes, agent, index, beside(np.array([row.size for row in agent.sizes])), low)
        x, least, greatest = spans[index].T
        faint: Line = {"color": stroke(index)["color"], "linewidth": 1, "alpha": 0.4}
        axes.vlines(beside(x), least.clip(low), greatest.clip(low), **faint)
        x, y = bounds[index].T
        axes.plot(beside(x), y.clip(low), **look(index) | _CENSORED, markeredgewidth=0.9)
    axes.plot(list(chance), np.minimum(list(chance.values()), _HUGE), **_CHANCE)
    if bounded:
        axes.plot(sizes, 2.0 ** np.minimum(sizes - 1, 600), **_BOUND)
    plain_log_ticks(axes.yaxis)
    return drawing


def _lower_bounds(agent: AgentSummary, cost: str) -> Floats:
    """The size and cost [N, 2] of unsolved runs, with the least and the greatest at each size."""
    by_size = defaultdict(set)
    for run in agent.runs:
        if run.status.is_censored:
            by_size[run.spec.size].add(run.cost(cost))
    shares = np.linspace(0, 1, _MOST_BOUNDS)
    points = [
        (size, value)
        for size, costs in by_size.items()
        for value in np.unique(np.quantile(list(costs), shares, method="nearest"))
    ]
    return np.array(points, float).reshape(-1, 2)


def _spans(agent: AgentSummary, cost: str) -> Floats:
    """The size, least cost and greatest cost [N, 3], where a median has too few runs for an interval."""
    few: dict[int, list[float]] = {
        row.size: [] for row in agent.sizes if row.median is not None and not row.median_interval
    }
    for run in agent.runs:
        if run.spec.size in few and run.status.is_data:
            few[run.spec.size].append(run.cost(cost))
    return np.array([(size, min(costs), max(costs)) for size, costs in few.items()], float).reshape(-1, 3)


def _beside(axes: Axes, every_size: Floats, sizes: Floats, shift: float) -> Floats:
    """Agents stand side by side at each size, nearer to it than to any other."""
    if axes.get_xscale() == "log":
        return sizes * float(min(every_size[1:] / every_size[:-1])) ** (0.7 * shift)
    gap = min(np.diff(every_size).tolist(), default=1)
    return sizes + shift * min(0.7 * gap, float(np.ptp(every_size)) / 15 if len(every_size) > 1 else 0.1)


def _medians(axes: Axes, agent: AgentSummary, index: int, x: Floats, low: float) -> None:
    """A median of too few runs for a bar is drawn small."""
    medians = np.array([row.median for row in agent.sizes], float).clip(low)
    ends = np.array([row.median_interval or (None, None) for row in agent.sizes], float).reshape(-1, 2)
    has_bar = np.isfinite(ends[:, 0]) & np.isfinite(medians)
    line: Line = look(index) | {"linestyle": "none"}
    bar: Line = {"color": line["color"], "linewidth": 1, "zorder": 4}
    bottoms, tops = ends[:, 0].clip(low), np.fmax(ends[:, 1], medians)
    axes.vlines(x[has_bar], bottoms[has_bar], tops[has_bar], **bar)
    is_open = has_bar & np.isnan(ends[:, 1])
    axes.vlines(x[is_open], tops[is_open], _OPEN_END * tops[is_open], **bar, linestyle=":")
    axes.plot(x[has_bar], medians[has_bar], **line, markersize=5, zorder=5)
    axes.plot(x[~has_bar], medians[~has_bar], **line, markersize=2.8, zorder=5)


def _fitted_law(axes: Axes, agent: AgentSummary, index: int) -> None:
    if agent.growth is None or not agent.sizes:
        return
    spaced = np.geomspace if axes.get_xscale() == "log" else np.linspace
    sizes = spaced(*agent.growth.size_range, 80)
    medians, band = agent.growth.predict(sizes), agent.growth.band(sizes)
    if medians is not None and band is not None:
        line: Line = stroke(index) | {"linewidth": 0.7 if agent.growth.verdict == "inconclusive" else 1.6}
        axes.fill_between(sizes, *band.clip(1 / _HUGE, _HUGE), color=line["color"], alpha=0.13, linewidth=0)
        axes.plot(sizes, np.minimum(medians, _HUGE), **line)


def _size_axis(axes: Axes, sizes: Floats) -> None:
    """Linear, so that an exponential law is a straight line, unless that would crowd the small sizes."""
    if len(sizes) and sizes[-1] > 40 * sizes[0]:
        axes.set(xscale="log", xlim=(sizes[0] / 1.3, sizes[-1] * 1.3))
        plain_log_ticks(axes.xaxis)
    else:
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)


def _agent_legend(analysis: Analysis) -> list[tuple[str, Line]]:
    return [
        (agent.name, stroke(index) | look(index) | {"markersize": 5})
        for index, agent in enumerate(analysis.agents)
    ]


def _value_error(analysis: Analysis) -> Figure:
    drawing, axes = new_axes(
        analysis.settings["size_name"], "median |estimate − V*|", _agent_legend(analysis)
    )
    for index, agent in enumerate(analysis.agents):
        points = [(row.size, row.value_error) for row in agent.sizes if row.value_error]
        axes.plot(*np.reshape(points, (-1, 2)).T, **stroke(index) | look(index))
    if axes.dataLim.y1 > 0:
        axes.set_yscale("log")
        plain_log_ticks(axes.yaxis)
    return drawing
