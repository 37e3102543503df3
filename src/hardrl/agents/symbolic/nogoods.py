"""Clauses, stored as the partial assignments that they forbid.

The *term* 2i + b says that variable i, counted from 0, has bit b. A *nogood* is a rising list of terms that
no solution matches in full. It is filed under its last term, which it vetoes once the others match. One that
does not match at an early variable can be parked, and costs nothing until `choose` changes that variable.
"""

from typing import NamedTuple

import numpy as np

from hardrl.agents.symbolic.memory import cell
from hardrl.compiling import ZERO, inline, kernel
from hardrl.envs.dynamics import Array
from hardrl.sat.cnf import Cnf

# A nogood is its place in `cells`, from which these follow. Cell 0 holds the first free place.
NEXT, LENGTH, TERMS = 0, 1, 2
FREE = ZERO
_NO_TERM = -1


class Nogoods(NamedTuple):
    heads: Array  # int32 [2n], for each term the first of a linked list
    parked: Array  # int32 [2n], likewise for those that wait for the term
    cells: Array  # int32


def nogoods_of(formula: Cnf) -> Nogoods:
    """The clauses of `formula` as sets, leaving out tautologies and empty clauses."""
    nogoods = empty_nogoods(formula.num_vars, len(formula.literals) + TERMS * formula.num_clauses)
    num_terms = len(nogoods.heads)
    firsts = np.repeat(np.arange(formula.num_clauses) * num_terms, np.diff(formula.offsets))  # [L]
    terms = np.sort(firsts + 2 * (np.abs(formula.literals) - 1) + (formula.literals < 0)) - firsts  # [L]
    add_all(nogoods, terms, formula.offsets.copy())
    return nogoods


def empty_nogoods(num_vars: int, room: int) -> Nogoods:
    cells = np.zeros(1 + room, np.int32)
    cells[FREE] = 1
    return Nogoods(np.zeros(2 * num_vars, np.int32), np.zeros(2 * num_vars, np.int32), cells)


@kernel
def add_all(nogoods: Nogoods, terms: Array, offsets: Array) -> None:
    """Add each sorted run `terms[offsets[j]:offsets[j + 1]]` that some assignment matches."""
    cells = nogoods.cells
    for j in range(len(offsets) - 1):
        nogood, length, previous = cell(cells, FREE), 0, _NO_TERM
        for k in range(offsets[j], offsets[j + 1]):
            if terms[k] == previous ^ 1:
                length = 0
                break
            if terms[k] != previous:
                cells[nogood + TERMS + length] = previous = terms[k]
                length += 1
        if length:
            cells[nogood + LENGTH] = length
            keep(nogoods, nogood)


@inline
def end_of(cells: Array, nogood: int) -> int:
    return nogood + TERMS + cell(cells, nogood + LENGTH)


@inline
def last_term(cells: Array, nogood: int) -> int:
    return cell(cells, end_of(cells, nogood) - 1)


@inline
def _push(heads: Array, term: int, cells: Array, nogood: int) -> None:
    cells[nogood + NEXT] = heads[term]
    heads[term] = nogood


@inline
def file_nogood(nogoods: Nogoods, nogood: int) -> None:
    _push(nogoods.heads, last_term(nogoods.cells, nogood), nogoods.cells, nogood)


@inline
def keep(nogoods: Nogoods, nogood: int) -> None:
    """File the nogood that was written at the first free place."""
    file_nogood(nogoods, nogood)
    nogoods.cells[FREE] = end_of(nogoods.cells, nogood)


@inline
def _mismatch(cells: Array, nogood: int, bits: Array) -> int:
    """The lowest term before the last that `bits` does not match, or _NO_TERM."""
    for place in range(nogood + TERMS, end_of(cells, nogood) - 1):
        term = cell(cells, place)
        if bits[np.uint64(term >> 1)] != term & 1:
            return term
    return _NO_TERM


@kernel
def is_vetoed(nogoods: Nogoods, bits: Array, term: int) -> bool:
    """Whether a nogood forbids `term` after the earlier `bits`."""
    nogood = cell(nogoods.heads, term)
    while nogood and _mismatch(nogoods.cells, nogood, bits) != _NO_TERM:
        nogood = cell(nogoods.cells, nogood + NEXT)
    return bool(nogood)


@kernel
def sift(nogoods: Nogoods, bits: Array, term: int) -> int:
    """Park the nogoods of `term` that do not veto it, and return the first of those that do, or 0."""
    nogood, nogoods.heads[term] = cell(nogoods.heads, term), 0
    while nogood:
        successor, awaited = cell(nogoods.cells, nogood + NEXT), _mismatch(nogoods.cells, nogood, bits)
        if awaited == _NO_TERM:
            _push(nogoods.heads, term, nogoods.cells, nogood)
        else:
            _push(nogoods.parked, awaited, nogoods.cells, nogood)
        nogood = successor
    return cell(nogoods.heads, term)


@inline
def choose(nogoods: Nogoods, bits: Array, term: int) -> None:
    """Make `bits` match `term`, and wake the nogoods that waited for it."""
    bits[term >> 1] = term & 1
    while nogoods.parked[term]:
        nogood = cell(nogoods.parked, term)
        nogoods.parked[term] = nogoods.cells[nogood + NEXT]
        file_nogood(nogoods, nogood)


@kernel
def write_resolvent(cells: Array, first: int, second: int) -> int:
    """Write the resolvent (Definition B.1) of two nogoods that veto both bits of one variable, and return it.

    It lies at the first free place, needs room for TERMS + n cells, and is not yet kept.
    """
    resolvent = cell(cells, FREE)
    i, j, place = first + TERMS, second + TERMS, resolvent + TERMS
    pivot = last_term(cells, first) >> 1
    while min(cells[i], cells[j]) >> 1 != pivot:
        cells[place] = term = min(cells[i], cells[j])
        i, j, place = i + (cells[i] == term), j + (cells[j] == term), place + 1
    cells[resolvent + LENGTH] = place - resolvent - TERMS
    return resolvent


@kernel
def is_subset(cells: Array, small: int, large: int) -> bool:
    place, end = small + TERMS, end_of(cells, small)
    for other in range(large + TERMS, end_of(cells, large)):
        if place < end and cells[place] == cells[other]:
            place += 1
    return place == end
