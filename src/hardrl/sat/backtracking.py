"""A compiled depth-first search with unit propagation that visits every solution of a formula once.

A solution is packed into W = n // 64 + 1 words, with variable 1 in the top bit of the first.
Inside the search, variables count from 0 and a literal is coded as 2·variable + value.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hardrl.compiling import inline, kernel
from hardrl.sat.cnf import Cnf, offsets_of

_UNSET = 2
_BATCH_WORDS = 2**16
# A slice grows with the formula, so that it costs no less than the solver call that may follow it.
_SLICE_STEPS, _STEPS_PER_ENTRY = 50_000, 6
# The places in `_State.cursor`.
_SIZE, _PROPAGATED, _NEXT_VARIABLE, _DEAD_END = range(4)


class _Clauses(NamedTuple):
    codes: NDArray[np.int32]  # [L]
    offsets: NDArray[np.int64]  # [m + 1]
    containing: NDArray[np.int32]  # [L], the clauses that hold each code in turn
    containing_offsets: NDArray[np.int64]  # [2n + 1]


class _State(NamedTuple):
    first_value: NDArray[np.int8]  # [n], which branch to take first
    value: NDArray[np.int8]  # [n]
    packed: NDArray[np.uint64]  # [W]
    trail: NDArray[np.int32]  # [n], the true codes in the order that they were set
    untried: NDArray[np.bool_]  # [n], whether the trail's entry is a choice whose opposite is still to come
    unfalsified: NDArray[np.int32]  # [m], literals that propagation has not found false
    cursor: NDArray[np.int64]


class Backtracker:
    """The search, in slices. It descends to a known `solution` first, as others tend to lie near that."""

    def __init__(self, formula: Cnf, solution: NDArray[np.bool_]) -> None:
        n, widths = formula.num_vars, np.diff(formula.offsets).astype(np.int32)
        codes = 2 * (np.abs(formula.literals) - 1) + (formula.literals > 0)
        containing = np.repeat(np.arange(len(widths), dtype=np.int32), widths)[np.argsort(codes)]
        occurrences = np.bincount(codes, minlength=2 * n)
        self._clauses = _Clauses(codes, formula.offsets, containing, offsets_of(occurrences))
        self._state = _State(
            first_value=solution.astype(np.int8),
            value=np.full(n, _UNSET, np.int8),
            packed=np.zeros(n // 64 + 1, np.uint64),
            trail=np.zeros(n, np.int32),
            untried=np.zeros(n, np.bool_),
            unfalsified=widths,
            cursor=np.zeros(4, np.int64),
        )
        words = len(self._state.packed)
        self._found = np.empty((_BATCH_WORDS // words + 1, words), np.uint64)
        self._steps = _SLICE_STEPS + _STEPS_PER_ENTRY * (n + len(codes))
        _set_unit_clauses(self._clauses, self._state)

    @property
    def finished(self) -> bool:
        return bool(self._state.cursor[_DEAD_END] and not self._state.cursor[_SIZE])

    def advance(self) -> NDArray[np.uint64]:
        """Search for one slice, and return the solutions met, [k, W]."""
        return self._found[: _search(self._clauses, self._state, self._steps, self._found)].copy()

    def path(self) -> list[int]:
        """The literals that are set, in the order of their setting."""
        codes = self._state.trail[: self._state.cursor[_SIZE]]
        return ((codes // 2 + 1) * (2 * (codes % 2) - 1)).tolist()

    def abandon(self, length: int) -> None:
        """Skip all that extends the first `length` literals of the path."""
        self._state.untried[length:] = False
        self._state.cursor[_DEAD_END] = True


@kernel
def _set_unit_clauses(clauses: _Clauses, state: _State) -> None:
    for clause in range(len(state.unfalsified)):
        if state.unfalsified[clause] == 1:
            _set_last_literal(clauses, state, clause)


@kernel
def _search(clauses: _Clauses, state: _State, steps: int, found: NDArray[np.uint64]) -> int:
    cursor, count = state.cursor, 0
    while steps > 0 and count < len(found):
        steps -= 1
        if cursor[_DEAD_END]:
            if not cursor[_SIZE]:
                break
            steps -= _retreat(clauses, state)
        elif cursor[_PROPAGATED] < cursor[_SIZE]:
            steps -= _propagate(clauses, state)
        elif cursor[_NEXT_VARIABLE] < len(state.value):
            variable = cursor[_NEXT_VARIABLE]
            cursor[_NEXT_VARIABLE] += 1
            if state.value[variable] == _UNSET:
                _set(state, 2 * variable + state.first_value[variable], True)
        else:
            for word in range(len(state.packed)):
                found[count, word] = state.packed[word]
            count += 1
            cursor[_DEAD_END] = True
    return count


@inline
def _set(state: _State, code: int, is_choice: bool) -> None:
    variable, size = code >> 1, state.cursor[_SIZE]
    bit = np.uint64(1) << np.uint64(63 - (variable & 63))
    word = state.packed[variable >> 6]
    state.packed[variable >> 6] = word | bit if code & 1 else word & ~bit
    state.value[variable] = code & 1
    state.trail[size] = code
    state.untried[size] = is_choice
    state.cursor[_SIZE] = size + 1


@inline
def _set_last_literal(clauses: _Clauses, state: _State, clause: int) -> None:
    for place in range(clauses.offsets[clause], clauses.offsets[clause + 1]):
        code = int(clauses.codes[place])
        if state.value[code >> 1] == _UNSET:
            _set(state, code, False)


@inline
def _propagate(clauses: _Clauses, state: _State) -> int:
    """Shorten the clauses that the trail's next entry falsifies a literal of, and return their number."""
    falsified = state.trail[state.cursor[_PROPAGATED]] ^ 1
    state.cursor[_PROPAGATED] += 1
    start, end = clauses.containing_offsets[falsified], clauses.containing_offsets[falsified + 1]
    for place in range(start, end):
        clause = int(clauses.containing[place])
        state.unfalsified[clause] -= 1
        if state.unfalsified[clause] == 1:
            _set_last_literal(clauses, state, clause)
        elif state.unfalsified[clause] == 0:
            state.cursor[_DEAD_END] = True
    return end - start


@inline
def _retreat(clauses: _Clauses, state: _State) -> int:
    """Unset the trail's last entry and take its opposite if that is untried. Returns the clauses touched."""
    cursor = state.cursor
    cursor[_SIZE] -= 1
    opposite, start, end = state.trail[cursor[_SIZE]] ^ 1, 0, 0
    state.value[opposite >> 1] = _UNSET
    if cursor[_PROPAGATED] > cursor[_SIZE]:
        cursor[_PROPAGATED] -= 1
        start, end = clauses.containing_offsets[opposite], clauses.containing_offsets[opposite + 1]
        for place in range(start, end):
            state.unfalsified[clauses.containing[place]] += 1
    if state.untried[cursor[_SIZE]]:
        _set(state, opposite, False)
        cursor[_NEXT_VARIABLE], cursor[_DEAD_END] = opposite >> 1, False
    return end - start
