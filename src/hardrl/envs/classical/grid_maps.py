"""Maps of gridworlds: arrays of characters, drawn at random or read from text."""

import textwrap
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from hardrl.envs.dynamics import Array
from hardrl.errors import InputError

MapSource = str | PathLike[str] | Sequence[str]

START, GOAL, PIT, WALL, FLOOR = "S", "G", "X", "#", "."
# F and H are FrozenLake's.
_SPELLINGS = {mark: mark for mark in (START, GOAL, PIT, WALL, FLOOR)} | {"F": FLOOR, "H": PIT}
_LONGEST = 2**21  # characters


def draw_map(rng: np.random.Generator, side: int) -> Array:
    """Random walls and pits, with a shortest path between two corners kept clear."""
    grid = rng.choice([FLOOR, WALL, PIT], (side, side), p=[0.75, 0.2, 0.05])
    goes_down = rng.permutation(2 * side - 2) % 2
    grid[goes_down.cumsum(), (1 - goes_down).cumsum()] = FLOOR
    grid[0, 0], grid[-1, -1] = START, GOAL
    # Otherwise the same two directions would lead to the goal on every instance.
    return np.rot90(grid, int(rng.integers(4))).copy()


def read_map(source: MapSource) -> Array:
    """The map in a text, a list of rows or a file."""
    if isinstance(source, list | tuple) and all(isinstance(row, str) for row in source):
        return _parse("\n".join(row.rstrip() for row in source), "map")
    if isinstance(source, str) and (set(source) & set("\r\n") or set(source.strip()) <= set(_SPELLINGS)):
        return _parse(source, "map")
    if not isinstance(source, str | PathLike):
        raise InputError(f"map must be a text, a list of rows or a path, not {type(source).__name__}")
    try:
        with Path(source).open(encoding="utf-8-sig") as file:
            text = file.read(_LONGEST + 1)
    except OSError as error:
        raise InputError(f"cannot read the map file {source}: {error.strerror}") from None
    except ValueError:
        raise InputError(f"{source} is not a text file in UTF-8") from None
    return _parse(text, str(source))


def _parse(text: str, name: str) -> Array:
    if len(text) > _LONGEST:
        raise InputError(f"{name} is longer than the limit of {_LONGEST:,} characters")
    lines = "\n".join(line.rstrip() for line in text.removeprefix("\ufeff").splitlines())
    rows = {number: row for number, row in enumerate(textwrap.dedent(lines).split("\n"), 1) if row}
    if not rows:
        raise InputError(f"{name} is empty")
    first, starts = min(rows), 0
    for number, row in rows.items():
        starts += row.count(START)
        if fault := _fault(row, len(rows[first]), starts):
            raise InputError(f"{name}, line {number}: {fault}")
    grid = np.array([[_SPELLINGS[mark] for mark in row] for row in rows.values()])
    for mark, role in ((START, "start"), (GOAL, "goal")):
        if mark not in grid:
            raise InputError(f"{name} has no {role}: mark a cell with {mark}")
    return grid


def _fault(row: str, width: int, starts: int) -> str | None:
    if stray := next((mark for mark in row if mark not in _SPELLINGS), None):
        return f"{stray!r} is no cell. Use S (start), G (goal), X (pit), # (wall) and . (floor)"
    if len(row) != width:
        return f"the row has {len(row)} cells, but the first has {width}"
    return "a second start S; a map has exactly one" if starts > 1 else None
