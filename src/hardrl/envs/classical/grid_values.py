"""Backward induction on a grid, where a value depends on the four cells around it.

A *layer* [rows + 2, columns + 2] is the map with a wall around it. It holds what entering each cell is worth
with some number of steps left: V of an open cell, the reward of a goal or a pit, and BLOCKED in a wall.
"""

from functools import cached_property

import numpy as np

from hardrl.compiling import inline, kernel
from hardrl.envs.classical.grid_maps import FLOOR, GOAL, PIT, START, WALL
from hardrl.envs.dynamics import Array

BLOCKED = 2.0


class GridValues:
    """The values of one map, each computed when it is first asked for."""

    def __init__(self, grid: Array, slip: float, horizon: int) -> None:
        self._marks, self._slip, self._horizon = np.pad(grid, 1, constant_values=WALL), slip, horizon
        self._open = np.isin(self._marks, (START, FLOOR))
        self._start = tuple(np.argwhere(self._marks == START)[0])

    @cached_property
    def layers(self) -> Array:
        """V* everywhere, with 0 … H − 1 steps left."""
        return self._induct(self._horizon, self._horizon, self._horizon + sum(self._marks.shape))

    @cached_property
    def first_layer(self) -> Array:
        """V* with H − 1 steps left, which is right only within a step of the start."""
        return self._induct(2, self._horizon, self._horizon)[(self._horizon - 1) % 2]

    def chance(self) -> float:
        """The probability that uniform play reaches a goal."""
        count = self._horizon + 1
        return float(self._induct(2, count, count, is_uniform=True)[self._horizon % 2][self._start])

    def _induct(self, kept: int, count: int, reach: int, is_uniform: bool = False) -> Array:
        """Layer k of `count` goes to place k mod `kept`. It is right to `reach` − k steps from the start."""
        marks, pit = self._marks, 0.0 if is_uniform else -1.0
        last = BLOCKED * (marks == WALL) + (marks == GOAL) + pit * (marks == PIT)
        layers = np.repeat(last[None], kept, axis=0)
        _fill(layers, self._open, self._start, count, reach, self._slip, is_uniform)
        return layers


@kernel
def _fill(
    layers: Array,
    is_open: Array,
    start: tuple[int, int],
    count: int,
    reach: int,
    slip: float,
    is_uniform: bool,
) -> None:
    rows, columns = is_open.shape
    for k in range(1, count):
        later, layer = layers[(k - 1) % len(layers)], layers[k % len(layers)]
        for row in range(1, rows - 1):
            width = reach - k - abs(row - start[0])
            # Unsigned indices spare the test for negative ones, so that the loop is vectorised.
            first, end = max(1, start[1] - width), max(0, min(columns - 1, start[1] + width + 1))
            for column in range(np.uint64(first), np.uint64(end)):
                left, down, right, up = worth_of_moves(later, np.uint64(row), np.uint64(column))
                q = with_slip(left, down, right, up, slip)
                value = (left + down + right + up) / 4 if is_uniform else highest(q)
                layer[row, column] = value if is_open[row, column] else later[row, column]


Four = tuple[float, float, float, float]  # left, down, right, up


@inline
def worth_of_moves(layer: Array, row: np.uint64, column: np.uint64) -> Four:
    """A move into a wall stays in place."""
    one, here = np.uint64(1), layer[row, column]
    left, right = layer[row, column - one], layer[row, column + one]
    up, down = layer[row - one, column], layer[row + one, column]
    return (
        here if left == BLOCKED else left,
        here if down == BLOCKED else down,
        here if right == BLOCKED else right,
        here if up == BLOCKED else up,
    )


@inline
def with_slip(left: float, down: float, right: float, up: float, slip: float) -> Four:
    """Q of each action, given what a move in each direction is worth."""
    ahead, vertical, horizontal = 1 - slip, slip / 2 * (up + down), slip / 2 * (left + right)
    return (
        ahead * left + vertical,
        ahead * down + horizontal,
        ahead * right + vertical,
        ahead * up + horizontal,
    )


@inline
def highest(q: Four) -> float:
    return max(max(q[0], q[1]), max(q[2], q[3]))
