"""The step of the assignment problem, on bits.

Position p is variable p below n, and clause p − n from there on. A state is its level, its number of
falsified clauses, and then for each 64 positions one word of those that are +1 and one of those that are −1.
"""

from typing import NamedTuple

import numpy as np

from hardrl.compiling import inline, jit, kernel
from hardrl.envs.bits import popcount, spread_16_signs, spread_64_signs
from hardrl.envs.dynamics import FAILURE, ONGOING, SUCCESS, Array, register_dynamics

LEVEL, FALSIFIED, WORDS = 0, 1, 2
# An effect is what setting a variable does to one word of clauses: those that action 0 and action 1
# satisfy, those that have no later variable, and the word's place in the state.
_CLOSES, _PLACE = 2, 3


class AssignModel(NamedTuple):
    first_effect: Array  # int64 [n + 1]
    effects: Array  # int64 [E, 4], grouped by variable
    charge: float  # for each clause as it is falsified


@inline
def _place(position: int) -> int:
    return WORDS + 2 * (position >> 6)


@inline
def _assign(model: AssignModel, state: Array, action: int) -> int:
    """Set the next variable, and return how many clauses that falsifies."""
    # Unsigned indices spare Numba's test for negative ones.
    level, falsified, one = np.uint64(state[LEVEL]), 0, np.uint64(1)
    state[np.uint64(_place(state[LEVEL]) + 1 - action)] |= 1 << (state[LEVEL] & 63)
    for row in range(np.uint64(model.first_effect[level]), np.uint64(model.first_effect[level + one])):
        effect = model.effects[row]
        place = np.uint64(effect[_PLACE])
        satisfied = state[place] | effect[np.uint64(action)]
        lost = effect[_CLOSES] & ~satisfied
        state[place] = satisfied
        state[place + one] |= lost
        falsified += popcount(lost)
    state[LEVEL] += 1
    state[FALSIFIED] += falsified
    return falsified


def _step(model: AssignModel, state: Array, action: int, noise: Array) -> tuple[float, int, float]:
    cost = model.charge * _assign(model, state, action)
    if state[LEVEL] < len(model.first_effect) - 1:
        return 0.0 - cost, ONGOING, 0.0
    return (1.0, SUCCESS, 0.0) if state[FALSIFIED] == 0 else (0.0 - cost, FAILURE, 0.0)


def _observe(model: AssignModel, state: Array, observation: Array) -> None:
    width, words = len(observation), len(observation) >> 6
    for word in range(words):
        spread_64_signs(observation, 64 * word, state[WORDS + 2 * word], state[WORDS + 2 * word + 1])
    if width & 63:
        plus, minus = state[WORDS + 2 * words], state[WORDS + 2 * words + 1]
        for first in range(64 * words, width - 15, 16):
            spread_16_signs(observation, first, plus >> (first & 63), minus >> (first & 63))
        for position in range(width & ~15, width):
            observation[position] = (plus >> (position & 63) & 1) - (minus >> (position & 63) & 1)


register_dynamics(AssignModel, _step, _observe)


@kernel
def replay(model: AssignModel, assignments: Array, states: Array) -> None:
    """Advance start `states` [B, S] along the set entries of `assignments` [B, ≥ n]."""
    for i in range(len(states)):
        for variable in range(len(model.first_effect) - 1):
            if assignments[i, variable] == 0:
                break
            _assign(model, states[i], int(assignments[i, variable] > 0))


@jit
def tabulate(literals: Array, offsets: Array, num_vars: int) -> tuple[Array, Array, Array]:
    """A formula's `first_effect`, `effects` and start state."""
    num_clauses = len(offsets) - 1
    first_effect = np.zeros(num_vars + 1, np.int64)
    last_place = np.zeros(num_vars + 1, np.int64)
    for clause in range(num_clauses):
        for k in range(offsets[clause], offsets[clause + 1]):
            variable = abs(literals[k])
            first_effect[variable] += last_place[variable] != _place(num_vars + clause)
            last_place[variable] = _place(num_vars + clause)

    latest = np.zeros(num_vars + 1, np.int64)  # each variable's latest effect
    for variable in range(1, num_vars + 1):
        latest[variable], last_place[variable] = first_effect[variable - 1] - 1, 0
        first_effect[variable] += first_effect[variable - 1]

    effects = np.zeros((first_effect[num_vars], 4), np.int64)
    start = np.zeros(_place(num_vars + num_clauses - 1) + 2, np.int64)
    for clause in range(num_clauses):
        place, bit, highest = _place(num_vars + clause), 1 << ((num_vars + clause) & 63), 0
        for k in range(offsets[clause], offsets[clause + 1]):
            variable = abs(literals[k])
            latest[variable] += last_place[variable] != place
            last_place[variable] = effects[latest[variable], _PLACE] = place
            effects[latest[variable], int(literals[k] > 0)] |= bit
            highest = max(highest, variable)
        if highest:
            effects[latest[highest], _CLOSES] |= bit
        else:
            start[place + 1] |= bit
            start[FALSIFIED] += 1
    return first_effect, effects, start
