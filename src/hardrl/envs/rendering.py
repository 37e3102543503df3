"""Render modes, and the picture that `rgb_array` gives of an observation."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from hardrl.options import one_of

SIDE = 384  # pixels, a multiple of the 16 that video codecs want
_MODES, _LIST = ("ansi", "rgb_array"), "_list"
_SCALE = np.array([(38, 70, 115), (236, 236, 230), (214, 96, 39)])  # the least, the middle and the greatest
_BACKGROUND = (255, 255, 255)
_LEAST_RULED, _LEAST_LABELLED = 6, 32  # the pixels that a cell needs to get a border, and its number


def new_metadata() -> dict[str, Any]:
    """Gymnasium's vector environments write into it, so no two environments may share one."""
    return {"render_modes": list(_MODES), "render_fps": 4}


def checked_mode(render_mode: object) -> Any:
    return one_of("render_mode", render_mode, (None, *_MODES))


def collected_mode(render_mode: object) -> str | None:
    """The mode whose frames `render_mode` collects: "ansi" for "ansi_list". None if it collects none."""
    return next((mode for mode in _MODES if render_mode == mode + _LIST), None)


def draw_observation(observation: ArrayLike, space: spaces.Box | spaces.MultiDiscrete) -> NDArray[np.uint8]:
    """One cell an entry, coloured by its place within its bounds. A vector is wrapped into a square."""
    values = np.asarray(observation, float)
    if isinstance(space, spaces.Box):
        low, high = space.low, space.high
    else:
        low, high = space.start, space.start + space.nvec - 1
    with np.errstate(all="ignore"):
        places = (values - low) / (high.astype(float) - low)
    is_bounded = np.isfinite(places) & np.isfinite(high)
    shades = np.where(is_bounded, places, (1 + np.tanh(values)) / 2)
    if values.ndim != 2:
        shades, values = _wrapped(shades), _wrapped(values)
    return draw_cells(shades, values)


def draw_cells(shades: NDArray[Any], labels: NDArray[Any] | None = None) -> NDArray[np.uint8]:
    """Draw a grid of cells.

    Args:
        shades: [rows, columns] in [0, 1], or NaN where there is no cell.
        labels: The number to write into each cell, if cells are large enough.

    Returns:
        uint8 [SIDE, SIDE, 3], however many cells there are.
    """
    for axis, length in enumerate(shades.shape):
        if length > SIDE:  # A pixel shows its greatest cell, so that one mark stays visible.
            shades = np.fmax.reduceat(shades, np.arange(SIDE) * length // SIDE, axis)
    colours = np.stack([np.interp(shades, (0, 0.5, 1), channel) for channel in _SCALE.T], axis=-1)
    colours[np.isnan(shades)] = _BACKGROUND
    width = SIDE // max(shades.shape)
    grid = colours.astype(np.uint8).repeat(width, axis=0).repeat(width, axis=1)
    if width >= _LEAST_RULED:
        grid[::width] = grid[:, ::width] = _BACKGROUND
    if labels is not None and width >= _LEAST_LABELLED:
        grid = _labelled(grid, width, shades, labels)
    frame = np.full((SIDE, SIDE, 3), _BACKGROUND, np.uint8)
    top, left = (SIDE - grid.shape[0]) // 2, (SIDE - grid.shape[1]) // 2
    frame[top : top + grid.shape[0], left : left + grid.shape[1]] = grid
    return frame


def _wrapped(values: NDArray[Any]) -> NDArray[Any]:
    columns = math.ceil(math.sqrt(values.size))
    return np.append(values, np.full(-values.size % columns, np.nan)).reshape(-1, columns)


def _labelled(grid: NDArray[np.uint8], width: int, shades: NDArray[Any], labels: NDArray[Any]) -> Any:
    from PIL import Image, ImageDraw, ImageFont  # Late, as most programs draw nothing.

    image = Image.fromarray(grid)
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(min(width // 3, 40))
    for row, column in np.argwhere(~np.isnan(shades)).tolist():
        value, centre = labels[row, column], ((column + 0.5) * width, (row + 0.5) * width)
        text = f"{value:.0f}" if value.is_integer() else f"{value:.2f}"
        pen.text(centre, text, "black" if abs(shades[row, column] - 0.5) < 0.3 else "white", font, "mm")
    return np.asarray(image)
