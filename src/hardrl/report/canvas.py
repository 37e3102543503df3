"""The look that all plots share. No pyplot, so a user's own Matplotlib state is left alone."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from hardrl.growth.wording import figure
from hardrl.options import printable
from hardrl.report.stamps import PLOT_STAMP

Line = dict[str, Any]  # Matplotlib's properties of a line

# Okabe and Ito's colours, with wine for their pale yellow. They stay apart under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#882255")
MARKERS = "osDPXhp*"
GREY = "#666666"
_WIDTH, _PLOT_HEIGHT, _AXIS_HEIGHT, _LEGEND_ROW = 6.0, 3.3, 0.6, 0.23  # inches
_PANEL_HEIGHT, _TITLE_HEIGHT = 1.5, 0.38
_LONGEST_LABEL, _LONGEST_LEGEND, _LONGEST_TITLE, _LONGEST_Y_LABEL = 70, 24, 62, 44
_DASHES = ("-", "-.", (0, (6, 1.5)))
_STYLE = {
    "font.size": 10.5,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "svg.fonttype": "none",
    "svg.hashsalt": "hardrl",
    "pdf.fonttype": 42,  # Many journals refuse Type 3 fonts.
}


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def look(index: int) -> Line:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def stroke(index: int) -> Line:
    """For lines without markers. Once the colours run out, dashes tell them apart."""
    dashes = _DASHES[index // len(COLOURS) % len(_DASHES)]
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": dashes}


def new_axes(x_label: str, y_label: str, legend: Sequence[tuple[str, Line]]) -> tuple[Figure, Axes]:
    """Axes above a legend, whose entries are a label and the properties of a line."""
    drawing, below = _above_a_legend(_PLOT_HEIGHT + 0.12, legend)
    axes = _add_axes(drawing, below, _PLOT_HEIGHT)
    axes.set(xlabel=printable(x_label), ylabel=textwrap.fill(printable(y_label), _LONGEST_Y_LABEL))
    return drawing, axes


def new_panels(
    x_label: str, titles: Sequence[str], legend: Sequence[tuple[str, Line]]
) -> tuple[Figure, list[Axes]]:
    """Low axes, one above the other."""
    pitch = _PANEL_HEIGHT + _TITLE_HEIGHT
    drawing, below = _above_a_legend(pitch * len(titles), legend)
    panels = [_add_axes(drawing, below + pitch * row, _PANEL_HEIGHT) for row in reversed(range(len(titles)))]
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(_fitted(printable(title), _LONGEST_TITLE), loc="left", fontsize="medium", y=1)
        axes.tick_params(labelbottom=axes is panels[-1])
    panels[-1].set(xlabel=printable(x_label))
    return drawing, panels


def _add_axes(drawing: Figure, bottom: float, height: float) -> Axes:
    return drawing.add_axes((0.16, bottom / drawing.get_figheight(), 0.81, height / drawing.get_figheight()))


def _fitted(label: str, longest: int) -> str:
    return label if len(label) <= longest else f"…{label[1 - longest :]}"


def _above_a_legend(height: float, legend: Sequence[tuple[str, Line]]) -> tuple[Figure, float]:
    """A drawing with that many inches free, and where they begin."""
    legend = legend[:_LONGEST_LEGEND]
    labels = [printable(label) for label, _ in legend]
    columns = 2 if max(map(len, labels), default=0) <= 32 else 1
    below = _AXIS_HEIGHT + _LEGEND_ROW * -(-len(labels) // columns) + 0.1
    drawing = Figure(figsize=(_WIDTH, below + height))
    handles = [Line2D([], [], **line) for _, line in legend]
    # The labels go in afterwards, as Matplotlib leaves out any that starts with an underscore.
    box = drawing.legend(
        handles, ["label"] * len(handles), loc="lower center", ncols=columns, frameon=False, fontsize=10
    )
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(_fitted(label, _LONGEST_LABEL))
    return drawing, below


def plain_log_ticks(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,), numticks=9))
    axis.set_major_formatter(FuncFormatter(lambda value, _: figure(value) if value < 1e6 else f"{value:.0e}"))
    axis.set_minor_locator(NullLocator())


def encode(drawing: Figure, kind: str) -> bytes:
    """The drawing as an svg, pdf or png file, with no date in it."""
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind, {})
    file = io.BytesIO()
    with house_style():
        drawing.savefig(file, format=kind, dpi=160, metadata={**undated, "Creator": PLOT_STAMP})
    return file.getvalue()
