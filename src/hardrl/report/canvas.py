"""The look that all plots share. No pyplot, so a user's own Matplotlib state is left alone."""

import io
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

Line = dict[str, Any]  # Matplotlib's properties of a line

# Okabe and Ito's colours, which stay apart under colour blindness. Markers differ too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osDPXhp*"
GREY = "#666666"
_WIDTH, _PLOT_HEIGHT, _AXIS_HEIGHT, _LEGEND_ROW = 6.0, 3.3, 0.6, 0.23  # inches
_LONGEST_LABEL, _LONGEST_LEGEND = 70, 24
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


def new_axes(x_label: str, y_label: str, legend: Sequence[tuple[str, Line]]) -> tuple[Figure, Axes]:
    """Axes above a legend, whose entries are a label and the properties of a line."""
    legend = legend[:_LONGEST_LEGEND]
    labels = [printable(label) for label, _ in legend]
    columns = 2 if max(map(len, labels), default=0) <= 32 else 1
    below = _AXIS_HEIGHT + _LEGEND_ROW * -(-len(labels) // columns) + 0.1
    height = _PLOT_HEIGHT + below + 0.12
    drawing = Figure(figsize=(_WIDTH, height))
    axes = drawing.add_axes((0.16, below / height, 0.81, _PLOT_HEIGHT / height))
    axes.set(xlabel=printable(x_label), ylabel=printable(y_label))
    handles = [Line2D([], [], **line) for _, line in legend]
    # The labels go in afterwards, as Matplotlib leaves out any that starts with an underscore.
    box = drawing.legend(
        handles, ["label"] * len(handles), loc="lower center", ncols=columns, frameon=False, fontsize=10
    )
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(label if len(label) <= _LONGEST_LABEL else f"…{label[1 - _LONGEST_LABEL :]}")
    return drawing, axes


def plain_log_ticks(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,), numticks=9))
    axis.set_major_formatter(FuncFormatter(lambda value, _: figure(value) if value < 1e6 else f"{value:.0e}"))
    axis.set_minor_locator(NullLocator())


def encode(drawing: Figure, kind: str) -> bytes:
    """The drawing as an svg, pdf or png file, with no date in it."""
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    file = io.BytesIO()
    with house_style():
        drawing.savefig(file, format=kind, dpi=160, metadata=undated.get(kind))
    return file.getvalue()
