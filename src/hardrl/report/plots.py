"""The plots of a sweep."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hardrl.analysis.summary import AgentSummary, Analysis
from hardrl.records.runs import NO_DATA
from hardrl.report.canvas import GREY, Line, house_style, look, new_axes, plain_log_ticks

_MOST_VECTOR_POINTS = 4000  # Beyond this, the runs become an image inside the plot, which keeps it small.
_CHANCE: Line = {"color": GREY, "linestyle": "--", "linewidth": 1.3, "zorder": 3}
_BOUND: Line = {"color": GREY, "linestyle": ":", "linewidth": 1.5, "zorder": 3}
_CENSORED: Line = {"marker": "^", "markerfacecolor": "none", "linestyle": "none", "markersize": 5}


def draw_plots(analysis: Analysis) -> dict[str, Figure]:
    """By file name. The main plot comes first."""
    with house_style():
        if not analysis.settings["has_verdict"]:
            return {"value-error": _value_error(analysis)}
        plots = {"growth": _growth(analysis)}
        if any(run.regret_curve for run in analysis.record.runs):
            plots["regret"] = _regret(analysis)
        return plots


def _growth(analysis: Analysis) -> Figure:
    cost, runs = analysis.cost, analysis.runs[["agent", "size", "status"]]
    runs = runs.assign(cost=[run.cost(cost) for run in analysis.record.runs])[~runs["status"].isin(NO_DATA)]
    chance = {
        size: mean for size, mean in analysis.chance.costs.items() if size not in analysis.chance.lower_bounds
    }
    bounded = analysis.settings["bellman_bound"] and cost == "episodes"
    legend = [("chance (mean)", _CHANCE)] if chance else []
    legend += [("2^(K−1) bound on the mean", _BOUND)] if bounded else []
    if (runs["status"] != "solved").any():
        legend.append(("unsolved: true cost is higher", _CENSORED | {"color": GREY}))
    y_label = f"{'CPU seconds' if cost == 'seconds' else cost} to the first success"
    y_label = cost if analysis.record.table else y_label
    drawing, axes = new_axes(analysis.settings["size_name"], y_label, _agent_legend(analysis) + legend)

    positive = runs["cost"][runs["cost"] > 0]
    low, high = (positive.min(), positive.max()) if len(positive) else (1, 10)
    sizes = np.unique(runs["size"])
    _size_axis(axes, sizes)
    axes.set(yscale="log", ylim=(low / 1.5, high * 3))
    by_agent = dict(list(runs.groupby("agent")))
    for index, agent in enumerate(analysis.agents):
        if (own := by_agent.get(agent.label)) is not None:
            # Agents stand side by side at each size, nearer to it than to any other.
            place = (index + 0.5) / len(analysis.agents)
            if axes.get_xscale() == "log":
                x = own["size"] * min((sizes[1:] / sizes[:-1]).tolist()) ** (0.8 * (place - 0.5))
            else:
                x = own["size"] + 0.8 * (place - 0.5) * min(np.diff(sizes).tolist(), default=1)
            y, solved = own["cost"].clip(lower=low), own["status"] == "solved"
            shared: Line = look(index) | {"linestyle": "none", "rasterized": len(runs) > _MOST_VECTOR_POINTS}
            axes.plot(x[solved], y[solved], **shared, markersize=3.2, alpha=0.45, markeredgewidth=0)
            axes.plot(x[~solved], y[~solved], **shared | _CENSORED, markeredgewidth=0.8)
            _fitted_law(axes, agent, index, place)
    axes.plot(list(chance), np.minimum(list(chance.values()), 1e200), **_CHANCE)
    if bounded:
        axes.plot(sizes, 2.0 ** np.minimum(sizes - 1, 600), **_BOUND)
    plain_log_ticks(axes.yaxis)
    return drawing


def _fitted_law(axes: Axes, agent: AgentSummary, index: int, place: float) -> None:
    spaced = np.geomspace if axes.get_xscale() == "log" else np.linspace
    sizes = spaced(agent.sizes[0].size, agent.sizes[-1].size, 200)
    if agent.growth and (medians := agent.growth.predict(sizes)) is not None:
        width = 0.8 if agent.growth.verdict == "inconclusive" else 1.8
        line: Line = look(index) | {"linewidth": width, "markeredgecolor": "white"}
        # Staggered markers keep two agents visible where their laws coincide.
        marked = list(range(int(50 * place), len(sizes), 50))
        axes.plot(sizes, np.minimum(medians, 1e200), **line, markevery=marked, markersize=7)


def _size_axis(axes: Axes, sizes: NDArray[np.int64]) -> None:
    """Linear, so that an exponential law is a straight line, unless that would crowd the small sizes."""
    if len(sizes) and sizes[-1] > 40 * sizes[0]:
        axes.set(xscale="log", xlim=(sizes[0] / 2, sizes[-1] * 1.5))
        plain_log_ticks(axes.xaxis)
    else:
        axes.locator_params(axis="x", integer=True)


def _agent_legend(analysis: Analysis) -> list[tuple[str, Line]]:
    return [(agent.label, look(index) | {"markersize": 5}) for index, agent in enumerate(analysis.agents)]


def _regret(analysis: Analysis) -> Figure:
    """Every seed of each agent, at the largest size that all of them ran."""
    curves = [run for run in analysis.record.runs if run.regret_curve and run.status.is_data]
    largest = {run.spec.agent: run.spec.size for run in curves}
    size = min(largest.values(), default=0)
    drawing, axes = new_axes(f"episodes played, at size {size}", "total regret", _agent_legend(analysis))
    for index, agent in enumerate(analysis.agents):
        shown = [run for run in curves if run.spec[:2] == (agent.label, size)][:20]
        # One line with gaps draws much faster than a line a run.
        points = [point for run in shown for point in (*run.regret_curve, (np.nan, np.nan))]
        ends = np.cumsum([len(run.regret_curve) + 1 for run in shown], dtype=int) - 2
        x, y = np.reshape(points, (-1, 2)).T
        axes.plot(x, y, **look(index), linewidth=0.9, alpha=0.6, markersize=4, markevery=list(ends))
    if axes.dataLim.x1 > 10:
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis)
    if axes.dataLim.y1 > 10:
        axes.set_yscale("log")
        plain_log_ticks(axes.yaxis)
    return drawing


def _value_error(analysis: Analysis) -> Figure:
    drawing, axes = new_axes(
        analysis.settings["size_name"], "median |estimate − V*|", _agent_legend(analysis)
    )
    for index, agent in enumerate(analysis.agents):
        points = [(row.size, row.value_error) for row in agent.sizes if row.value_error]
        axes.plot(*np.reshape(points, (-1, 2)).T, **look(index))
    if axes.dataLim.y1 > 0:
        axes.set_yscale("log")
        plain_log_ticks(axes.yaxis)
    return drawing
