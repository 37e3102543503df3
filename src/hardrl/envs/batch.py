"""The compiled loops over many copies of a problem, which the vector environment and the simulator share."""

from typing import Any, NamedTuple

import numpy as np

from hardrl.compiling import kernel
from hardrl.envs.dynamics import ONGOING, SUCCESS, Array, observe, step
from hardrl.errors import InputError

BAD_ACTION = -1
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
    model: Any, batch: Batch, actions: Array, observations: Array, rewards: Array, ended: Array, won: Array
) -> int:
    """Step each copy, or restart it if it rests. Return how many ended, or BAD_ACTION before any change."""
    stray = False
    for i in range(len(actions)):
        stray |= np.uint64(actions[i]) >= np.uint64(batch.num_actions)
    if stray:
        return BAD_ACTION
    endings = 0
    for i in range(len(actions)):
        state = batch.states[i]
        if batch.resting[i]:
            for word in range(len(state)):
                state[word] = batch.start[word]
            reward, outcome, regret = 0.0, ONGOING, 0.0
        else:
            reward, outcome, regret = step(model, state, actions[i], batch.noises[i])
        observe(model, state, observations[i])
        rewards[i], batch.regrets[i] = reward, regret
        ended[i] = batch.resting[i] = outcome != ONGOING
        won[i] = outcome == SUCCESS
        endings += outcome != ONGOING
    return endings


@kernel
def restart(model: Any, batch: Batch, chosen: Array, observations: Array) -> None:
    """Restart the `chosen` copies, and observe all."""
    for i in range(len(chosen)):
        if chosen[i]:
            batch.resting[i] = False
            for word in range(len(batch.start)):
                batch.states[i, word] = batch.start[word]
        observe(model, batch.states[i], observations[i])


def as_actions(actions: Any, shape: tuple[int]) -> Array:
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
