"""The step of the assignment problem, on bits.

Position p is variable p below n, and clause p − n from there on. Each has a code of two bits: 00 is open,
01 is −1 and 11 is +1. A satisfied clause stays so when its last variable is set, so a step only sets bits.

A state is the index of the next variable's effects, and then blocks of 32 bytes. Byte j of a block holds the
codes of its positions j, j + 32, j + 64 and j + 96, so that one shift brings 32 neighbours into place.
"""

from typing import NamedTuple

import numpy as np

from hardrl.compiling import inline, kernel
from hardrl.envs.dynamics import FAILURE, ONGOING, SUCCESS, Array, register_dynamics
from hardrl.envs.formulas.bits import (
    or_four_words,
    popcount,
    spread_32_codes,
    spread_64_codes,
    spread_128_codes,
)
from hardrl.limits import check_bytes
from hardrl.sat.cnf import Cnf

NEXT, _WORDS = 0, 4
_MINUS, _PLUS, _LOW_BITS = 1, 3, 0x5555555555555555
# An effect is the four words that action 0 sets in one block, the four of action 1, and the block's first
# word, which is negated in a variable's last effect.
_BLOCK, _EFFECT = 8, 9
_FEW_BLOCKS = 4  # Up to this many, each variable has an effect on every block.


class AssignModel(NamedTuple):
    effects: Array  # int64, variable by variable
    clause_bits: Array  # int64 [S], the codes of a state that are clauses'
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
def _assign(effects: Array, state: Array, action: int) -> None:
    """Set the next variable."""
    effect = state[NEXT]
    if len(state) <= _WORDS + 4 * _FEW_BLOCKS:
        # A loop of constant length unrolls, and none of its addresses waits for a load.
        for block in range(_FEW_BLOCKS):
            or_four_words(state, _WORDS + 4 * block, effects, effect + 4 * action + _EFFECT * block)
            if len(state) == _WORDS + 4 * block + 4:
                state[NEXT] = effect + _EFFECT * (block + 1)
                return
    block = 1
    while block > 0:
        block = effects[np.uint64(effect + _BLOCK)]
        or_four_words(state, abs(block), effects, effect + 4 * action)
        effect += _EFFECT
    state[NEXT] = effect


@kernel
def _newly_falsified(model: AssignModel, state: Array, action: int) -> int:
    """How many clauses `action` is about to falsify."""
    effect, block, count = state[NEXT], 1, 0
    while block > 0:
        block = model.effects[effect + _BLOCK]
        for word in range(4):
            codes, bits = state[abs(block) + word], model.effects[effect + 4 * action + word]
            count += _minuses(bits & ~codes & model.clause_bits[abs(block) + word])
        effect += _EFFECT
    return count


@kernel
def falsified_clauses(clause_bits: Array, state: Array) -> int:
    count = 0
    for word in range(len(state)):
        count += _minuses(state[word] & clause_bits[word])
    return count


def _step(model: AssignModel, state: Array, action: int, noise: Array) -> tuple[float, int, float]:
    reward = 0.0 - model.charge * _newly_falsified(model, state, action) if model.charge > 0 else 0.0
    _assign(model.effects, state, action)
    if state[NEXT] < len(model.effects):
        return reward, ONGOING, 0.0
    return (reward, FAILURE, 0.0) if falsified_clauses(model.clause_bits, state) else (1.0, SUCCESS, 0.0)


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
        spread_32_codes(signs, width - 32, state, 32 * (width >> 7) + (width & 31), width >> 4 & 6)
    first, byte = 0, 8 * _WORDS
    for _ in range(_FEW_BLOCKS):
        if first + 128 > width:
            break
        spread_128_codes(signs, first, state, byte, 0)
        first, byte = first + 128, byte + 32
    else:
        while first + 128 <= width:
            spread_128_codes(signs, first, state, byte, 0)
            first, byte = first + 128, byte + 32
    if width & 64:
        spread_64_codes(signs, first, state, byte, 0)
    if width & 32:
        spread_32_codes(signs, first + (width & 64), state, byte, width >> 4 & 4)


def _is_one_block(model: AssignModel, state_words: int, observation_length: int) -> bool:
    """On formulas this small, the general step spends a third of its time on choosing among its cases."""
    return state_words == _WORDS + 4 and 32 <= observation_length < 128 and not model.charge > 0


register_dynamics(AssignModel, _step, _observe, _is_one_block)


@kernel
def replay(model: AssignModel, assignments: Array, states: Array) -> None:
    """Advance start `states` [B, S] along the set entries of `assignments` [B, n]."""
    for i in range(len(states)):
        for sign in assignments[i]:
            if sign == 0:
                break
            _assign(model.effects, states[i], int(sign > 0))


def tabulate(formula: Cnf) -> tuple[AssignModel, Array]:
    """A formula's model, without a charge, and its start state."""
    n, width = formula.num_vars, formula.num_vars + formula.num_clauses
    # A variable is its own clause of one literal.
    literals = np.concatenate([np.arange(1, n + 1, dtype=np.int32), formula.literals])
    offsets = np.concatenate([np.arange(n), n + formula.offsets])
    start, clause_bits = np.zeros((2, _WORDS + 4 * ((width + 127) >> 7)), np.int64)
    sizes = np.zeros(n, np.int64)
    _enter_clauses(
        literals, offsets, sizes, np.zeros_like(sizes), AssignModel(sizes[:0], clause_bits, 0.0), start
    )
    ends = sizes.cumsum()
    check_bytes("the tables of this formula's environment", 8 * int(ends[-1]))
    model = AssignModel(np.zeros(ends[-1], np.int64), clause_bits, 0.0)
    _enter_clauses(literals, offsets, ends - sizes, np.zeros_like(sizes), model, start)
    model.effects[ends - _EFFECT + _BLOCK] *= -1
    return model, start


@kernel
def _enter_clauses(
    literals: Array, offsets: Array, ends: Array, blocks: Array, model: AssignModel, start: Array
) -> None:
    """Append an effect at a variable's `ends` for each of its `blocks`. With no room for effects, count."""
    effects = model.effects
    for position in range(len(offsets) - 1):
        block, word, shift, highest = _word(position) & ~3, _word(position) & 3, _shift(position), -1
        if position >= len(ends):
            model.clause_bits[block + word] |= _PLUS << shift
        if len(start) <= _WORDS + 4 * _FEW_BLOCKS and position % 128 == 0:
            for variable in range(len(ends)):
                _reach(variable, block, ends, blocks, effects)
        for k in range(offsets[position], offsets[position + 1]):
            variable = abs(literals[k]) - 1
            _reach(variable, block, ends, blocks, effects)
            highest = max(highest, variable)
            if len(effects):
                effects[ends[variable] - _EFFECT + 4 * (literals[k] > 0) + word] |= _PLUS << shift
        if highest < 0:
            start[block + word] |= _MINUS << shift
        elif len(effects):
            for action in range(2):
                effects[ends[highest] - _EFFECT + 4 * action + word] |= _MINUS << shift


@inline
def _reach(variable: int, block: int, ends: Array, blocks: Array, effects: Array) -> None:
    """Make the variable's latest effect one on `block`."""
    ends[variable] += _EFFECT * (blocks[variable] != block)
    blocks[variable] = block
    if len(effects):
        effects[ends[variable] - _EFFECT + _BLOCK] = block
