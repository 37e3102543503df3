"""The step of the flip problem, on bits.

A state is four numbers and three tables:

- from `OPEN`, a bit for each group of 64 clauses that holds a falsified one;
- from `model.assignment_at`, a bit for each variable;
- from `model.counts_at`, each clause's number of true literals. A group keeps these as `model.planes` words,
  one for each binary digit, so a flip counts up and down in 64 clauses at once.
"""

from typing import NamedTuple

import numpy as np

from hardrl.compiling import inline, kernel
from hardrl.envs.dynamics import FAILURE, ONGOING, SUCCESS, Array, register_dynamics
from hardrl.envs.formulas.bits import popcount, spread_16_signs, spread_64_signs
from hardrl.envs.noise import uniform

LEVEL, MID, DISTANCE, CLAUSE, OPEN = 0, 1, 2, 3, 4
ANY, BY_CLAUSE, BINARY = 0, 1, 2
NONE = -1  # no variable, no clause, or no action
# An effect is what a variable does to one group: the clauses whose count its flip changes, and those of
# them in which it is positive.
_GROUP, _CHANGED, _POSITIVE = 0, 1, 2
# A point is where an action leads: the level, the variable flipped on the way, and, if it is an
# intermediate state, the two variables on offer there.
Point = tuple[int, int, int, int]


class FlipModel(NamedTuple):
    first_effect: Array  # int64 [v + 1]
    effects: Array  # int64 [E, 3], grouped by variable
    clauses: Array  # int32: m + 1 offsets into this same array, then each clause's variables, from 0
    target: Array  # bool [v]: w*, where the reward is graded
    assignment_at: int
    counts_at: int
    planes: int
    moves: int
    flips: int
    degree: int  # 0: pay 1 at a solution, and nothing elsewhere
    best_return: float  # V* of the start, where the degree is 0


@inline
def _lowest_bit(word: int) -> int:
    return popcount((word & -word) - 1)


@inline
def _value_of(model: FlipModel, state: Array, variable: int) -> int:
    # Unsigned indices spare Numba's test for negative ones.
    return state[np.uint64(model.assignment_at + (variable >> 6))] >> (variable & 63) & 1


@inline
def _agrees(model: FlipModel, state: Array, variable: int) -> int:
    return int(_value_of(model, state, variable) == model.target[np.uint64(variable)])


@inline
def _flip(model: FlipModel, state: Array, variable: int) -> None:
    state[DISTANCE] += 2 * _agrees(model, state, variable) - 1
    state[np.uint64(model.assignment_at + (variable >> 6))] ^= 1 << (variable & 63)
    now_true = -_value_of(model, state, variable)
    first, end = model.first_effect[np.uint64(variable)], model.first_effect[np.uint64(variable + 1)]
    for row in range(np.uint64(first), np.uint64(end)):
        effect = model.effects[row]
        group, carry, falling, held = effect[_GROUP], effect[_CHANGED], effect[_POSITIVE] ^ now_true, 0
        for plane in range(model.planes):
            place = np.uint64(model.counts_at + group * model.planes + plane)
            digit = state[place]
            state[place] = digit ^ carry
            held |= digit ^ carry
            carry &= digit ^ falling  # A rising count carries past a 1, and a falling one past a 0.
        place, bit = np.uint64(OPEN + (group >> 6)), group & 63
        state[place] = state[place] & ~(1 << bit) | int(held != -1) << bit


@inline
def _first_falsified(model: FlipModel, state: Array) -> int:
    for word in range(model.assignment_at - OPEN):
        groups = state[np.uint64(OPEN + word)]
        if groups != 0:
            group, held = 64 * word + _lowest_bit(groups), 0
            for plane in range(model.planes):
                held |= state[np.uint64(model.counts_at + group * model.planes + plane)]
            return 64 * group + _lowest_bit(~held)
    return NONE


@inline
def _variable_at(model: FlipModel, clause: int, position: int) -> int:
    """A short clause is padded with its last literal."""
    first, end = model.clauses[np.uint64(clause)], model.clauses[np.uint64(clause + 1)]
    return int(model.clauses[np.uint64(min(first + position, end - 1))])


@inline
def _point(model: FlipModel, state: Array, action: int) -> Point:
    """Where `action` leads from a nonterminal state. NONE, and any action at a satisfying start, stays."""
    level, clause, mid = state[LEVEL], state[CLAUSE], state[MID] != 0
    if clause == NONE or (action == NONE and not mid):
        return level, NONE, NONE, NONE
    if model.moves == ANY:
        return level + 1, action, NONE, NONE
    if model.moves == BY_CLAUSE or (mid and action != NONE):
        return level + 1, _variable_at(model, clause, action), NONE, NONE
    if action == 1:
        return level + 1, _variable_at(model, clause, 2), NONE, NONE
    return level, NONE, _variable_at(model, clause, 0), _variable_at(model, clause, 1)


@inline
def _worth(model: FlipModel, state: Array, point: Point) -> float:
    """G(l + D(w, w*) + 2b) at `point`, where G(x) = (1 − x/N)^r and b says that both offers lead away."""
    level, flipped, i, j = point
    spent = level + state[DISTANCE]
    if flipped != NONE:
        spent += 2 * _agrees(model, state, flipped) - 1
    if i != NONE:
        spent += 2 * (_agrees(model, state, i) & _agrees(model, state, j))
    total = model.flips + len(model.target)
    share = worth = (total - spent) / total
    for _ in range(model.degree - 1):
        worth *= share
    return worth


def _step(model: FlipModel, state: Array, action: int, noise: Array) -> tuple[float, int, float]:
    point = _, flipped, i, _ = _point(model, state, action)
    value = regret = 0.0
    if model.degree:
        value = _worth(model, state, point)
        regret = _worth(model, state, _point(model, state, NONE)) - value
    if flipped != NONE:
        _flip(model, state, flipped)
        state[CLAUSE] = _first_falsified(model, state)
    state[MID] = i != NONE
    state[LEVEL] += i == NONE
    solved = state[CLAUSE] == NONE
    if not solved and state[LEVEL] < model.flips:
        return 0.0, ONGOING, regret
    if model.degree:
        return 1.0 if uniform(noise) < value else 0.0, SUCCESS if solved else FAILURE, regret
    return (1.0, SUCCESS, 0.0) if solved else (0.0, FAILURE, model.best_return)


def _observe(model: FlipModel, state: Array, observation: Array) -> None:
    v, width = len(model.target), len(observation)
    for word in range(v >> 6):
        bits = state[np.uint64(model.assignment_at + word)]
        spread_64_signs(observation, 64 * word, bits, ~bits)
    bits, position = state[np.uint64(model.counts_at - 1)], v & ~63
    while position < v and position + 16 <= width:  # What spills past v is overwritten below.
        spread_16_signs(observation, position, bits, ~bits)
        bits, position = bits >> 16, position + 16
    while position < v:
        observation[np.uint64(position)] = 2 * (bits & 1) - 1
        bits, position = bits >> 1, position + 1
    bits = 2 * state[LEVEL] + state[MID] if model.moves == BINARY else state[LEVEL]
    for position in range(v, width):
        observation[np.uint64(position)] = bits & 1
        bits >>= 1


register_dynamics(FlipModel, _step, _observe)


@inline
def _has_ended(model: FlipModel, state: Array) -> bool:
    return state[LEVEL] == model.flips or (state[CLAUSE] == NONE and state[LEVEL] > 0)


@inline
def _move_to(model: FlipModel, state: Array, signs: Array) -> None:
    for first in range(0, len(model.target), 64):
        differing = state[model.assignment_at + (first >> 6)]
        for bit in range(min(64, len(model.target) - first)):
            differing ^= int(signs[np.uint64(first + bit)] > 0) << bit
        while differing != 0:
            _flip(model, state, first + _lowest_bit(differing))
            differing &= differing - 1


@kernel
def read(model: FlipModel, start: Array, observations: Array, states: Array) -> bool:
    """Write the `states` [B, S] of `observations`. False if one shows no state."""
    v, valid = len(model.target), True
    for row in range(len(states)):
        state, observation = states[row], observations[row]
        for word in range(len(start)):
            state[word] = start[word]
        _move_to(model, state, observation)
        distance = counter = 0
        for variable in range(np.uint64(v)):
            valid &= observation[variable] != 0
            distance += (observation[variable] > 0) != model.target[variable]
        for position in range(v, len(observation)):
            counter |= int(observation[position] > 0) << (position - v)
        state[LEVEL], state[MID] = (counter >> 1, counter & 1) if model.moves == BINARY else (counter, 0)
        state[DISTANCE], state[CLAUSE] = distance, _first_falsified(model, state)
        can_choose = state[CLAUSE] != NONE and state[LEVEL] < model.flips
        valid &= state[LEVEL] <= model.flips and (can_choose or not state[MID])
    return valid


@kernel
def locate(model: FlipModel, states: Array, actions: Array, points: Array) -> None:
    """Write the `points` [B, K, 4] of `actions` [K]. Those of a terminal state are left as they are."""
    for row in range(len(states)):
        if not _has_ended(model, states[row]):
            for k in range(len(actions)):
                into = points[row, k]
                into[0], into[1], into[2], into[3] = _point(model, states[row], actions[k])


@kernel
def appraise(model: FlipModel, states: Array, actions: Array, values: Array) -> None:
    """Write the `values` [B, K] of `actions` [K]. Those of a terminal state are left as they are."""
    for row in range(len(states)):
        if not _has_ended(model, states[row]):
            for k in range(len(actions)):
                values[row, k] = _worth(model, states[row], _point(model, states[row], actions[k]))
