"""The solutions of each component of a formula, sorted so that a prefix is looked up by bisection."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hardrl.compiling import inline, kernel
from hardrl.sat.cnf import Cnf, offsets_of
from hardrl.sat.components import components
from hardrl.sat.solver import solution_batches, sorted_solutions

TABLE_BYTES = 64 * 2**20
_ENTRIES_AT_ONCE = 2**24


class SolutionTable(NamedTuple):
    """Component c has `variables[variable_offsets[c]:variable_offsets[c + 1]]`, and `counts[c]` solutions.

    These lie packed and sorted from `words[starts[c]]` on. Equal components share them.
    """

    variables: NDArray[np.int64]
    variable_offsets: NDArray[np.int64]
    counts: NDArray[np.int64]
    starts: NDArray[np.int64]
    words: NDArray[np.uint64]


def build_table(formula: Cnf, limit: int) -> Generator[None, None, SolutionTable | None]:
    """Build the table, pausing after each slice of work.

    Returns None if a component has more than `limit` solutions, or if all take more than `TABLE_BYTES`.
    """
    variables, places, words = [np.empty(0, np.int64)], [], [np.empty(0, np.uint64)]
    place_of: dict[Cnf, tuple[int, int]] = {}  # count, start
    size = 0
    for members, component in components(formula):
        if component not in place_of:
            rows = yield from _list(component, limit, TABLE_BYTES // 8 - size)
            if rows is None:
                return None
            place_of[component] = len(rows), size
            words.append(rows.ravel())
            size += rows.size
        variables.append(members)
        places.append(place_of[component])
        yield
    counts, starts = np.array(places, np.int64).reshape(-1, 2).T.copy()
    variable_offsets = offsets_of([len(members) for members in variables[1:]])
    return SolutionTable(np.concatenate(variables), variable_offsets, counts, starts, np.concatenate(words))


def _list(formula: Cnf, limit: int, room: int) -> Generator[None, None, NDArray[np.uint64] | None]:
    batches: list[NDArray[np.uint64]] = []
    count = 0
    for batch in solution_batches(formula):
        if len(batch) or not batches:
            batches.append(batch)
        count += len(batch)
        if count > limit or count * batch.shape[1] > room:
            return None
        yield
    return sorted_solutions(batches)


def look_up(table: SolutionTable, prefixes: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Whether a solution extends each prefix with the next variable false and true, [B, 2].

    For a full assignment, both say whether it is a solution.
    """
    answers = np.empty((len(prefixes), 2), np.bool_)
    key = np.empty(prefixes.shape[1] // 64 + 1, np.uint64)
    step = _ENTRIES_AT_ONCE // (prefixes.shape[1] + 1) + 1
    for first in range(0, len(prefixes), step):
        rows = np.require(prefixes[first : first + step], np.int8, ["C", "W"])  # One layout to compile.
        _look_up(table, rows, key, answers[first : first + step])
    return answers


@kernel
def _look_up(
    table: SolutionTable, prefixes: NDArray[np.int8], key: NDArray[np.uint64], answers: NDArray[np.bool_]
) -> None:
    for query in range(len(prefixes)):
        prefix, length = prefixes[query], 0
        while length < len(prefix) and prefix[length]:
            length += 1
        if_false = if_true = True
        for component in range(len(table.counts)):
            first, end = table.variable_offsets[component], table.variable_offsets[component + 1]
            variables = table.variables[first:end]
            bits = _pack(prefix, length, variables, key)
            if bits < len(variables) and variables[bits] == length:
                if_false = _has_prefix(table, component, key, bits + 1)
                key[bits >> 6] |= np.uint64(1) << np.uint64(63 - (bits & 63))
                if_true = _has_prefix(table, component, key, bits + 1)
            elif not _has_prefix(table, component, key, bits):
                if_false = if_true = False
            if not (if_false or if_true):
                break
        answers[query, 0], answers[query, 1] = if_false, if_true


@inline
def _pack(
    prefix: NDArray[np.int8], length: int, variables: NDArray[np.int64], key: NDArray[np.uint64]
) -> int:
    """Pack the values of those `variables` that are below `length` into `key`, and return their number."""
    bits, word = 0, np.uint64(0)
    while bits < len(variables) and variables[bits] < length:
        word = word << np.uint64(1) | np.uint64(prefix[np.uint64(variables[bits])] > 0)
        bits += 1
        if not bits & 63:
            key[(bits >> 6) - 1] = word
    key[bits >> 6] = word << np.uint64(63 - (bits & 63)) << np.uint64(1)
    return bits


@kernel
def _has_prefix(table: SolutionTable, component: int, key: NDArray[np.uint64], bits: int) -> bool:
    """Whether a solution of the component begins with the first `bits` bits of `key`."""
    width = (table.variable_offsets[component + 1] - table.variable_offsets[component]) // 64 + 1
    last, mask = bits >> 6, ~(~np.uint64(0) >> np.uint64(bits & 63))
    if not bits & 63 and last:
        last, mask = last - 1, ~np.uint64(0)
    low, high = 0, table.counts[component]
    while low < high:
        middle, word = (low + high) >> 1, 0
        row = table.starts[component] + middle * width
        while word < last and table.words[row + word] == key[word]:
            word += 1
        listed = table.words[row + word] & mask if word == last else table.words[row + word]
        if listed == key[word]:
            return True
        if listed < key[word]:
            low = middle + 1
        else:
            high = middle
    return False
