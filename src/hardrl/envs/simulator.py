"""One step of a problem from any of its states."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hardrl.envs.batch import BAD_ACTION, advance, as_actions, bad_action, new_batch
from hardrl.envs.dynamics import Array
from hardrl.envs.problem import Problem
from hardrl.errors import InputError


def simulate(
    problem: Problem, observations: Array, actions: ArrayLike, rng: np.random.Generator
) -> tuple[Any, Array, Array, Array]:
    """The next observations, and the rewards, endings and successes [B], of a checked batch."""
    states = np.array(problem.decode(observations), np.int64, order="C")
    if states.shape != (len(observations), len(problem.start)):
        raise InputError(f"decode must give states [B, {len(problem.start)}], not of shape {states.shape}")
    if np.count_nonzero(problem.is_terminal(states)):
        raise InputError("a terminal state has no next step to simulate")
    count, raw = len(states), problem.raw_space
    actions = as_actions(actions, (count,))
    batch = new_batch(states, rng.bit_generator.random_raw((count, 1)), problem.start, problem.num_actions)
    successors = np.empty((count, *raw.shape), raw.dtype)
    rewards, ended, won = np.empty(count), np.zeros(count, bool), np.zeros(count, bool)
    if advance(problem.model, batch, actions, successors, rewards, ended, won) == BAD_ACTION:
        raise bad_action(actions, problem.num_actions)
    return problem.present(successors) if problem.present else successors, rewards, ended, won
