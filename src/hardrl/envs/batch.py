"""The compiled loops over many copies of a problem, which the vector environment and the simulator share."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hardrl.compiling import inline, kernel
from hardrl.envs.dynamics import ONGOING, SUCCESS, Array, is_special_case, observe, step
from hardrl.errors import InputError

BAD_ACTION = -1
_CHUNK = 32  # Copies are observed after this many steps, whose stores have landed but are still in the cache.
_INT64 = np.dtype(np.int64)


class Batch(NamedTuple):
    states: Array  # int64 [B, S]
    noises: Array  # uint64 [B, 1]
    resting: Array  # bool [B]: the episode is over, and the next `advance` restarts it
    regrets: Array  # [B], of the last step
    start: Array  # int64 [S]
    num_actions: int


def new_batch(states: Array, noises: Array, start: Array, num_actions: int) -> Batch:
    return Batch(states, noises, np.zeros(len(states), bool), np.zeros(len(states)), start, num_actions)


@kernel
def advance(
    model: NamedTuple,
    batch: Batch,
    actions: Array,
    observations: Array,
    rewards: Array,
    ended: Array,
    won: Array,
) -> int:
    """Step each copy, or restart it if it rests. Return how many ended, or BAD_ACTION before any change.

    `ended` and `won` must come in all False.
    """
    signs = 0  # Negative once any action is out of range.
    for row in range(len(actions)):
        signs |= actions[row] | (batch.num_actions - 1 - actions[row])
    if signs < 0:
        return BAD_ACTION
    # The two calls are alike, but each is inlined and then simplified by what this test says.
    if is_special_case(model, batch.states.shape[1], observations.shape[1]):
        return _advance_each(model, batch, actions, observations, rewards, ended, won)
    return _advance_each(model, batch, actions, observations, rewards, ended, won)


@inline
def _advance_each(
    model: NamedTuple,
    batch: Batch,
    actions: Array,
    observations: Array,
    rewards: Array,
    ended: Array,
    won: Array,
) -> int:
    endings = 0
    for first in range(0, len(actions), _CHUNK):
        end = min(first + _CHUNK, len(actions))
        for row in range(first, end):
            i = np.uint64(row)  # Unsigned, to spare the test for a negative index.
            if batch.resting[i]:
                _restart(batch, i)
                rewards[i] = batch.regrets[i] = 0.0
            else:
                rewards[i], outcome, batch.regrets[i] = step(
                    model, batch.states[i], actions[i], batch.noises[i]
                )
                if outcome != ONGOING:
                    ended[i], batch.resting[i], won[i] = True, True, outcome == SUCCESS
                    endings += 1
        for row in range(first, end):
            observe(model, batch.states[np.uint64(row)], observations[np.uint64(row)])
    return endings


@inline
def _restart(batch: Batch, i: np.uint64) -> None:
    batch.resting[i] = False
    for word in range(batch.states.shape[1]):
        batch.states[i, word] = batch.start[word]


@kernel
def restart(model: NamedTuple, batch: Batch, chosen: Array, observations: Array) -> None:
    """Restart the `chosen` copies, and observe all."""
    for i in range(len(chosen)):
        if chosen[i]:
            _restart(batch, np.uint64(i))
        observe(model, batch.states[i], observations[i])


def as_actions(actions: ArrayLike, shape: tuple[int]) -> Array:
    """`actions` as the contiguous int64 array that compiled code may read."""
    array = np.ascontiguousarray(actions)
    if array.shape != shape:
        raise InputError(f"expected {shape[0]} actions, one for each copy, not an array of {array.shape}")
    if array.dtype is _INT64:
        return array
    if array.dtype.kind not in "biu":
        raise InputError(f"actions must be integers, not {array.dtype}")
    return array.astype(np.int64)


def bad_action(actions: Array, num_actions: int) -> InputError:
    stray = actions[(actions < 0) | (actions >= num_actions)][0]
    return InputError(f"an action must be an integer from 0 to {num_actions - 1}, not {stray}")
