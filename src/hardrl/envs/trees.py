"""What the two trees share. A state is its level, its number of wrong actions, and then its observation.

The observation is the path: one entry for each level, which is 0 until it becomes the action plus 1.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from hardrl.compiling import inline
from hardrl.envs.dynamics import Array
from hardrl.envs.levels import LEVEL, Levelled
from hardrl.errors import InputError
from hardrl.types import Observation

WRONG, PATH = 1, 2


@inline
def descend(state: Array, action: int, wrong: bool) -> bool:
    """Extend the path, and return whether it has reached a leaf."""
    state[PATH + state[LEVEL]] = action + 1
    state[LEVEL] += 1
    state[WRONG] += wrong
    return PATH + state[LEVEL] == len(state)


def observe_path(model: NamedTuple, state: Array, observation: Array) -> None:
    path = state[PATH:]
    for level in range(len(observation)):
        observation[level] = path[level]


def checked_choices(name: str, given: Sequence[int], choices: range, length: int | None = None) -> Array:
    """A hidden sequence that the user gave, as int64."""
    items = list(given) if isinstance(given, list | tuple | range) or np.ndim(given) == 1 else []
    if (
        not items
        or length not in (None, len(items))
        or any(np.ndim(item) or item not in choices for item in items)
    ):
        allowed = " or ".join(map(str, choices)) if len(choices) == 2 else f"from 0 to {choices[-1]}"
        raise InputError(f"{name} must be a list of {length or 'some'} numbers, each {allowed}")
    return np.array(items, np.int64)


class Tree(Levelled):
    """A tree in which each node has one right action. Success is the leaf with no wrong one above it."""

    def plant(self, depth: int, actions: int) -> None:
        self.horizon, self.num_actions = depth, actions
        self.start = np.zeros(PATH + depth, np.int64)
        self.raw_space = spaces.Box(0, actions, (depth,), np.int8)

    def right_actions(self, paths: Array) -> Array:
        """[B, H]: the right action at each node of the paths. Entries past a path's end mean nothing."""
        raise NotImplementedError

    def as_batch(self, observation: Observation) -> tuple[Array, bool]:
        paths, single = super().as_batch(observation)
        if ((paths[:, 1:] != 0) & (paths[:, :-1] == 0)).any():
            raise InputError("the observation has an action after a gap, which no path does")
        return paths, single

    def decode(self, observations: Array) -> Array:
        return self._states(observations, self.right_actions(observations))

    def wrong_after(self, paths: Array) -> tuple[Array, Array]:
        """The number of wrong actions after each next one [B, A], and which paths have a next one [B, 1]."""
        right = self.right_actions(paths)
        states = self._states(paths, right)
        next_right = np.take_along_axis(right, states[:, [LEVEL]] % self.horizon, axis=1)
        wrong = states[:, [WRONG]] + (np.arange(self.num_actions) != next_right)
        return wrong, ~self.is_terminal(states)[:, None]

    def _states(self, paths: Array, right: Array) -> Array:
        taken = paths != 0
        return np.column_stack([taken.sum(axis=1), (taken & (paths != right + 1)).sum(axis=1), paths])

    def count_states(self, level: int) -> int:
        return self.num_actions**level

    def list_states(self, level: int) -> Array:
        numbers = np.arange(self.count_states(level))
        paths = np.zeros((len(numbers), self.horizon), np.int8)
        for place in reversed(range(level)):
            numbers, actions = np.divmod(numbers, self.num_actions)
            paths[:, place] = actions + 1
        return paths

    def chance(self) -> float | None:
        return None if self.low_regret else float(self.num_actions) ** -self.horizon

    def render(self, state: Array) -> str:
        return "path " + " ".join(str(entry - 1) if entry else "." for entry in state[PATH:].tolist()) + "\n"
