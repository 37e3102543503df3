"""The step of the assignment problem, on bits.

Position p is variable p below n, and clause p − n from there on. Each has a code of two bits: 00 is open,
01 is −1 and 11 is +1. A satisfied clause stays so when its last variable is set, so a step only sets bits.

A state is its level, its number of false variables, and blocks of 32 bytes. Byte j of a block holds the codes
of its positions j, j + 32, j + 64 and j + 96, so that one shift brings 32 neighbours into place.
"""

from typing import NamedTuple

import numpy as np

from hardrl.compiling import inline, kernel
from hardrl.envs.bits import popcount
from hardrl.envs.blocks import or_four_words, spread_codes
from hardrl.envs.dynamics import FAILURE, ONGOING, SUCCESS, Array, register_dynamics
from hardrl.limits import check_bytes
from hardrl.sat.cnf import Cnf

LEVEL, _FALSE_VARIABLES, _WORDS = 0, 1, 4
_MINUS, _PLUS, _LOW_BITS = 1, 3, 0x5555555555555555
# An effect is the four words that action 0 sets in one block, the four of action 1, and the block's first word,
# which is negated in a variable's last effect.
_BLOCK, _EFFECT = 8, 9


class AssignModel(NamedTuple):
    first_effect: Array  # int64 [n], indices into `effects`
    effects: Array  # int64, variable by variable
    charge: float  # for each clause as it is falsified


@inline
def _word(position: int) -> int:
    return _WORDS + 4 * (position >> 7) + (position >> 3 & 3)


@inline
def _shift(position: int) -> int:
    return 8 * (position & 7) + 2 * (position >> 5 & 3)


@inline
def _minuses(word: int) -> int:
    return popcount(word & ~(word >> 1) & _LOW_BITS)


@inline
def _assign(model: AssignModel, state: Array, action: int, counts: bool) -> int:
    """Set the next variable. If it `counts`, return how many clauses that falsifies."""
    # Unsigned indices spare Numba's test for negative ones.
    effect, falsified = model.first_effect[np.uint64(state[LEVEL])], action - 1
    state[LEVEL] += 1
    state[_FALSE_VARIABLES] += 1 - action
    while True:
        block = model.effects[np.uint64(effect + _BLOCK)]
        for word in range(abs(block), abs(block) + 4 * counts):
            bits = model.effects[effect + 4 * action + word - abs(block)]
            falsified += _minuses(state[word] | bits) - _minuses(state[word])
        or_four_words(state, abs(block), model.effects, effect + 4 * action)
        if block < 0:
            return falsified
        effect += _EFFECT


@inline
def falsified_clauses(state: Array) -> int:
    count = -state[_FALSE_VARIABLES]
    for word in range(_WORDS, len(state)):
        count += _minuses(state[word])
    return count


def _step(model: AssignModel, state: Array, action: int, noise: Array) -> tuple[float, int, float]:
    reward = 0.0
    if model.charge:
        reward -= model.charge * _assign(model, state, action, True)
    else:
        _assign(model, state, action, False)
    if state[LEVEL] < len(model.first_effect):
        return reward, ONGOING, 0.0
    return (reward, FAILURE, 0.0) if falsified_clauses(state) else (1.0, SUCCESS, 0.0)


def _observe(model: AssignModel, state: Array, observation: Array) -> None:
    write_signs(state, observation)


@inline
def write_signs(state: Array, signs: Array) -> None:
    """The first `len(signs)` positions, as int8."""
    width = len(signs)
    if width < 32:
        for position in range(width):
            code = state[np.uint64(_word(position))] >> _shift(position)
            signs[position] = (code & 2) - (code & 1)
        return
    if width & 31:
        # The last few go first, behind bytes that mean nothing and that the whole groups then overwrite.
        spread_codes(signs, width - 32, state, 32 * (width >> 7) + (width & 31), width >> 4 & 6)
    first = 0
    while first + 128 <= width:
        for quarter in range(4):
            spread_codes(signs, first + 32 * quarter, state, 8 * _WORDS + (first >> 2), 2 * quarter)
        first += 128
    for quarter in range(3):
        if first + 32 * quarter + 32 <= width:
            spread_codes(signs, first + 32 * quarter, state, 8 * _WORDS + (first >> 2), 2 * quarter)


register_dynamics(AssignModel, _step, _observe)


@kernel
def replay(model: AssignModel, assignments: Array, states: Array) -> None:
    """Advance start `states` [B, S] along the set entries of `assignments` [B, ≥ n]."""
    for i in range(len(states)):
        for variable in range(len(model.first_effect)):
            if assignments[i, variable] == 0:
                break
            _assign(model, states[i], int(assignments[i, variable] > 0), False)


def tabulate(formula: Cnf) -> tuple[AssignModel, Array]:
    """A formula's model, without a charge, and its start state."""
    n, width = formula.num_vars, formula.num_vars + formula.num_clauses
    # A variable is its own clause of one literal.
    literals = np.concatenate([np.arange(1, n + 1, dtype=np.int32), formula.literals])
    offsets = np.concatenate([np.arange(n), n + formula.offsets])
    start, ends = np.zeros(_WORDS + 4 * ((width + 127) >> 7), np.int64), np.zeros(n, np.int64)
    _enter_clauses(literals, offsets, ends, np.zeros(n, np.int64), start[:0], start)
    sizes, ends = ends, ends.cumsum()
    check_bytes("the tables of this formula's environment", 8 * int(ends[-1]))
    model = AssignModel(ends - sizes, np.zeros(ends[-1], np.int64), 0.0)
    _enter_clauses(literals, offsets, ends - sizes, np.zeros(n, np.int64), model.effects, start)
    model.effects[ends - _EFFECT + _BLOCK] *= -1
    return model, start


@kernel
def _enter_clauses(
    literals: Array, offsets: Array, ends: Array, blocks: Array, effects: Array, start: Array
) -> None:
    """Append effects at each variable's `ends`, one for each of its `blocks`. With no `effects`, only count."""
    for position in range(len(offsets) - 1):
        block, word, shift, highest = _word(position) & ~3, _word(position) & 3, _shift(position), -1
        for k in range(offsets[position], offsets[position + 1]):
            variable = abs(literals[k]) - 1
            ends[variable] += _EFFECT * (blocks[variable] != block)
            blocks[variable], highest = block, max(highest, variable)
            if len(effects):
                effect = ends[variable] - _EFFECT
                effects[effect + _BLOCK] = block
                effects[effect + 4 * (literals[k] > 0) + word] |= _PLUS << shift
        if highest < 0:
            start[block + word] |= _MINUS << shift
        elif len(effects):
            for action in range(2):
                effects[ends[highest] - _EFFECT + 4 * action + word] |= _MINUS << shift
