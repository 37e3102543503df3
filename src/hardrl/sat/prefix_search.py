"""A compiled DPLL search that decides prefixes of a small 3-CNF, and remembers its answers in a trie.

On such formulas clause learning costs more than it saves. Sets of clauses are W words of bits, and the count
of a clause's unset literals is two such sets, `high` and `low`; a satisfied clause counts 0. Variables count
from 0, and a literal is coded as 2·variable + value.
"""

import functools
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing import Context, Signature
from numba.extending import intrinsic
from numpy.typing import NDArray

from hardrl.compiling import ZERO, entry_point, inline, kernel
from hardrl.sat.cnf import Cnf
from hardrl.types import Function

_MOST_VARIABLES, _MOST_CLAUSES = 256, 2048
# DPLL can be lost for ages on a structured formula, so it gives up once its conflicts outrun this allowance.
_MOST_CONFLICTS, _CONFLICTS_A_QUERY = 100_000, 50
_GUIDED_CONFLICTS = 3  # After these, staying near a known solution gives way to careful branching.
_FIRST_LINKS, _MOST_LINKS = 2**13, 2**21
_LINKS_A_QUERY = 4 * (_MOST_VARIABLES + 1)  # Two solutions, with two links a variable.
_UNKNOWN, _DEAD = 0, -1  # Any other link of the trie leads to a prefix of a known solution.
_UNSATISFIABLE, _SATISFIABLE, _UNDECIDED = range(3)
_HIGH, _LOW = 0, 1
_UNSET = 2**16 - 1
_USED_LINKS, _ALLOWANCE = 0, 1  # The places in `_State.cursor`.
_ONE = np.uint64(1)


class _State(NamedTuple):
    codes: NDArray[np.uint16]  # [m, 3]; a shorter clause repeats a literal
    containing: NDArray[np.uint64]  # [2n, W], the clauses that hold each code
    counts: NDArray[np.uint64]  # [n + 2, 2, W]: of the formula, under the prefix, and after each decision
    depth: NDArray[np.uint16]  # [n], the row of `counts` at which a variable was set, or _UNSET
    value: NDArray[np.uint8]  # [n], kept when a variable is unset
    untried: NDArray[np.int16]  # [n + 2], the opposite of each decision, or −1 once that is taken
    occurrences: NDArray[np.uint32]  # [2n], scratch
    scores: NDArray[np.uint32]  # [2n], scratch
    links: NDArray[np.int32]  # The first is the empty prefix's. Link k has its children at k and k + 1.
    cursor: NDArray[np.int64]


class PrefixSearch:
    """It answers until `gave_up`, which holds from the start if the formula is large or no 3-CNF."""

    def __init__(self, formula: Cnf) -> None:
        n, m = formula.num_vars, len(formula)
        self.gave_up = n > _MOST_VARIABLES or m > _MOST_CLAUSES
        if not self.gave_up:
            self._state = _new_state(n, m)
            enter_clauses, self._answer, self._answer_one = _entry_points()
            self.gave_up = not enter_clauses(self._state, formula.literals, formula.offsets)

    def answer(self, rows: NDArray[np.int8], children: bool, answers: NDArray[np.float64]) -> int:
        """Answer rows in turn, until it gives up or meets a malformed one.

        Args:
            rows: Contiguous int8 [B, n or more] of −1, 0 and 1. The first n are a prefix and then zeros.
            children: Whether to decide both children of a prefix, or write its own answer twice.
            answers: Contiguous [B, 2]. It gets 1 where a solution exists. A full assignment has no children.

        Returns:
            How many are answered.
        """
        done = 0
        while not self.gave_up:
            done = self._answer(self._state, rows, done, children, answers)
            if done == len(rows):
                break
            self.gave_up = bool(self._state.cursor[_ALLOWANCE] <= 0)
            if not self._make_room():
                break
        return done

    def answer_children(self, row: NDArray[np.int8], answer: NDArray[np.float64]) -> bool:
        """A shortcut of `answer` for one row. Where it returns False, that may still succeed."""
        return not self.gave_up and self._answer_one(self._state, row, True, answer)

    def _make_room(self) -> bool:
        """Enlarge a full trie, or empty it at its largest. False if it was not full."""
        links, cursor = self._state.links, self._state.cursor
        if cursor[_USED_LINKS] + _LINKS_A_QUERY <= len(links):
            return False
        if len(links) < _MOST_LINKS:
            larger = np.empty(4 * len(links), np.int32)
            larger[: len(links)] = links
            self._state = self._state._replace(links=larger)
        else:
            links[0] = _UNKNOWN
            cursor[_USED_LINKS] = 1
        return True


def _new_state(n: int, m: int) -> _State:
    words = m // 64 + 1
    return _State(
        np.empty((m, 3), np.uint16),
        np.zeros((2 * n, words), np.uint64),
        np.zeros((n + 2, 2, words), np.uint64),
        np.empty(n, np.uint16),
        np.zeros(n, np.uint8),
        np.empty(n + 2, np.int16),
        np.empty(2 * n, np.uint32),
        np.empty(2 * n, np.uint32),
        np.empty(_FIRST_LINKS, np.int32),
        np.empty(2, np.int64),
    )


@functools.cache
def _entry_points() -> tuple[Function, Function, Function]:
    state, formula = _new_state(1, 1), Cnf([[1]])
    return (
        entry_point(_enter_clauses, state, formula.literals, formula.offsets),
        entry_point(_answer, state, np.empty((1, 1), np.int8), 0, True, np.empty((1, 2))),
        entry_point(_answer_one, state, np.empty(1, np.int8), True, np.empty(2)),
    )


@intrinsic
def _lowest_bit(typer: Context, word: types.Type) -> tuple[Signature, Function]:
    """The place of the lowest set bit of a uint64 that is not 0."""
    is_never_zero = ir.IntType(1)(1)
    return types.uint64(types.uint64), lambda _, builder, __, words: builder.cttz(*words, is_never_zero)


@kernel
def _enter_clauses(state: _State, literals: NDArray[np.int32], offsets: NDArray[np.int64]) -> bool:
    """False unless each clause has one to three literals."""
    state.links[0], state.cursor[_USED_LINKS], state.cursor[_ALLOWANCE] = _UNKNOWN, 1, _MOST_CONFLICTS
    for clause in range(len(state.codes)):
        first, last = offsets[clause], offsets[clause + 1] - 1
        if not first <= last < first + 3:
            return False
        word, bit, count = clause >> 6, _ONE << np.uint64(clause & 63), 0
        for place in range(3):
            literal = literals[min(first + place, last)]
            state.codes[clause, place] = code = 2 * abs(literal) - 2 + (literal > 0)
            count += not state.containing[code, word] & bit
            state.containing[code, word] |= bit
        state.counts[0, _HIGH, word] |= bit * np.uint64(count >> 1)
        state.counts[0, _LOW, word] |= bit * np.uint64(count & 1)
    return True


@kernel
def _answer(
    state: _State, rows: NDArray[np.int8], first: int, children: bool, answers: NDArray[np.float64]
) -> int:
    for query in range(first, len(rows)):
        if not _answer_one(state, rows[query], children, answers[query]):
            return query
    return len(rows)


@inline
def _answer_one(state: _State, row: NDArray[np.int8], children: bool, answer: NDArray[np.float64]) -> bool:
    malformed: bool | np.bool_ = False
    for place in range(len(row)):
        malformed |= np.uint8(row[place] + 1) > 2
    for place in range(len(state.value) - 1):
        malformed |= (row[place] == 0) & (row[place + 1] != 0)
    if malformed:
        return False
    if_false, if_true = _links(state, row, children)
    answer[0], answer[1] = if_false != _DEAD, if_true != _DEAD
    return if_false != _UNKNOWN and if_true != _UNKNOWN


@inline
def _links(state: _State, prefix: NDArray[np.int8], children: bool) -> tuple[int, int]:
    """The links of a prefix's children, or its own twice. _UNKNOWN if room or the allowance ran out."""
    cursor, n = state.cursor, len(state.value)
    if cursor[_USED_LINKS] + _LINKS_A_QUERY > len(state.links) or cursor[_ALLOWANCE] <= 0:
        return _UNKNOWN, _UNKNOWN
    cursor[_ALLOWANCE] = min(cursor[_ALLOWANCE] + _CONFLICTS_A_QUERY, _MOST_CONFLICTS)
    length = root = ZERO
    while length < n and prefix[np.uint64(length)]:
        state.value[np.uint64(length)] = prefix[np.uint64(length)] > 0
        length += 1
    link = _decide(state, length, root, root)
    if link <= 0 or not children:
        return link, link
    if length == n:
        return _DEAD, _DEAD
    state.value[length] = 0
    if_false = _decide(state, length + 1, length + 1, link)
    state.value[length] = 1
    return if_false, _decide(state, length + 1, length + 1, link + 1)


@kernel
def _decide(state: _State, length: int, known: int, place: int) -> int:
    """The link of the first `length` values, or _UNKNOWN on giving up.

    The walk down the trie starts from `links[place]`, which is the link of the first `known` values.
    """
    links, value, n = state.links, state.value, len(state.value)
    while known < length and links[np.uint64(place)] > 0:
        place = links[np.uint64(place)] + value[np.uint64(known)]
        known += 1
    if links[place] != _UNKNOWN:
        return links[place]
    if known:
        # A known solution under the sibling shares most of the prefix, and is likely to need few changes.
        link = links[place + 1 if place & 1 else place - 1]
        for variable in range(known, n if link > 0 else known):
            side = links[np.uint64(link)] <= 0
            link = links[np.uint64(link + side)]
            if variable >= length:
                value[np.uint64(variable)] = side
    for attempt in range(2):
        outcome = _search(state, length, attempt == 0)
        if outcome != _UNDECIDED:
            break
    else:
        return _UNKNOWN
    if outcome == _UNSATISFIABLE:
        if known == length:
            links[place] = _DEAD
        return _DEAD
    first = link = state.cursor[_USED_LINKS]
    for variable in range(known, n):
        links[np.uint64(place)] = link
        links[np.uint64(link)] = links[np.uint64(link + 1)] = _UNKNOWN
        place, link = link + value[np.uint64(variable)], link + 2
    links[place], state.cursor[_USED_LINKS] = link, link + 2
    return first + 2 * (length - known)


@kernel
def _search(state: _State, length: int, guided: bool) -> int:
    """Extend the first `length` values to a solution. A `guided` search keeps what it can of the others."""
    depths, n = state.depth, len(state.value)
    if not _set_prefix(state, length):
        return _UNSATISFIABLE
    depth, code, conflicts, variable = ZERO + 1, ZERO - 1, 0, length
    while True:
        if _propagate(state, depth, code):
            if guided:
                while variable < n and depths[np.uint64(variable)] != _UNSET:
                    variable += 1
                code = 2 * variable + state.value[np.uint64(variable)] if variable < n else -1
            else:
                code = _best_literal(state, depth)
            if code < 0:
                return _SATISFIABLE
            depth += 1
            state.untried[depth] = code ^ 1
            continue
        while depth > 1 and state.untried[depth] < 0:
            depth -= 1
        if depth == 1:
            return _UNSATISFIABLE
        conflicts += 1
        state.cursor[_ALLOWANCE] -= 1
        if state.cursor[_ALLOWANCE] <= 0 or (guided and conflicts > _GUIDED_CONFLICTS):
            return _UNDECIDED
        for other in range(n):
            depths[other] = _UNSET if depths[other] >= depth else depths[other]
        code, state.untried[depth] = state.untried[depth], -1
        variable = code >> 1


@inline
def _set_prefix(state: _State, length: int) -> bool:
    """False if that falsifies a clause."""
    for word in range(state.counts.shape[2]):
        high, low = state.counts[0, _HIGH, word], state.counts[0, _LOW, word]
        unsatisfied = high | low
        for variable in range(length):
            code = np.uint64(2 * variable + state.value[variable])
            shortened = state.containing[code ^ _ONE, word]
            unsatisfied &= ~state.containing[code, word]
            high, low = high & (low | ~shortened), low ^ shortened
        if unsatisfied & ~(high | low):
            return False
        state.counts[1, _HIGH, word], state.counts[1, _LOW, word] = high & unsatisfied, low & unsatisfied
    for variable in range(len(state.depth)):
        state.depth[variable] = 0 if variable < length else _UNSET
    return True


@inline
def _propagate(state: _State, depth: int, code: int) -> bool:
    """Set the decision `code`, if there is one, and all that it forces. False on a conflict."""
    counts, row = state.counts, np.uint64(depth)
    source, units = row, np.uint64(0)  # Bit w of `units` says that word w has a clause of one literal.
    if code >= 0:
        source -= _ONE
    else:
        for word in range(counts.shape[2]):
            units |= np.uint64(counts[row, _LOW, word] & ~counts[row, _HIGH, word] != 0) << np.uint64(word)
    literal = np.uint64(code)
    while code >= 0 or units:
        if code < 0:
            at = _lowest_bit(units)
            clause = np.uint64(64) * at + _lowest_bit(counts[row, _LOW, at] & ~counts[row, _HIGH, at])
            for place in range(3):
                candidate = np.uint64(state.codes[clause, place])
                literal = candidate if state.depth[candidate >> _ONE] == _UNSET else literal
        state.depth[literal >> _ONE], state.value[literal >> _ONE] = depth, literal & _ONE
        units = falsified = np.uint64(0)
        word = 0
        while word < counts.shape[2]:
            at = np.uint64(word)
            unsatisfied = ~state.containing[literal, at]
            high, low = counts[source, _HIGH, at] & unsatisfied, counts[source, _LOW, at] & unsatisfied
            shortened = state.containing[literal ^ _ONE, at] & (high | low)
            falsified |= shortened & ~high
            high, low = high & (low | ~shortened), low ^ shortened
            counts[row, _HIGH, at], counts[row, _LOW, at] = high, low
            units |= np.uint64(low & ~high != 0) << at
            word += 1
        if falsified:
            return False
        source, code = row, -1
    return True


@kernel
def _best_literal(state: _State, depth: int) -> int:
    """The literal to try, of the variable that forces most either way, or −1 if every clause holds.

    A literal scores for each shortest clause that holds it, and more if its partners would shorten others.
    """
    counts, occurrences, scores = state.counts[depth], state.occurrences, state.scores
    binary = unsatisfied = np.uint64(0)
    for word in range(counts.shape[1]):
        unsatisfied |= counts[_HIGH, word]
        binary |= counts[_HIGH, word] & ~counts[_LOW, word]
    if not unsatisfied:
        return -1
    for code in range(len(scores)):
        occurrences[code] = scores[code] = 0
    for is_counted in range(2):
        for word in range(counts.shape[1]):
            clauses = counts[_HIGH, word] & ~counts[_LOW, word] if binary else counts[_HIGH, word]
            while clauses:
                codes = state.codes[np.uint64(64 * word) + _lowest_bit(clauses)]
                clauses &= clauses - _ONE
                partners = (
                    occurrences[codes[0] ^ _ONE] + occurrences[codes[1] ^ _ONE] + occurrences[codes[2] ^ _ONE]
                )
                for place in range(3):
                    literal = codes[place]
                    if is_counted:
                        scores[literal] += _ONE + partners - occurrences[literal ^ _ONE]
                    else:
                        occurrences[literal] += state.depth[literal >> _ONE] == _UNSET
    best = np.int64(0)
    for variable in range(len(state.depth)):
        if_false, if_true = np.int64(scores[2 * variable]), np.int64(scores[2 * variable + 1])
        merit = (if_false + 1) * (if_true + 1) * 2 * _MOST_VARIABLES + 2 * variable + (if_true > if_false)
        best = max(best, merit if state.depth[variable] == _UNSET else best)
    return int(best % (2 * _MOST_VARIABLES))
