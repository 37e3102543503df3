"""What the problems whose states begin with their level have in common."""

from typing import NamedTuple

import numpy as np

from hardrl import limits
from hardrl.compiling import inline
from hardrl.envs.dynamics import Array
from hardrl.envs.problem import LinearProblem, LowRegret, Problem

LEVEL = 0  # the first word of every state
# A 0.05-optimal policy passes. Uniform play stays many standard errors above the tolerance.
NEAR_OPTIMAL = LowRegret(tolerance=0.06, window=200)


class FixedHorizon(Problem):
    """A problem whose level tells when it is over. Unless it says otherwise, its observation is its state."""

    def decode(self, observations: Array) -> Array:
        return observations

    def is_terminal(self, states: Array) -> Array:
        return states[:, LEVEL] == self.horizon


class Levelled(FixedHorizon):
    """A problem that lists its states."""

    exposed: tuple[str, ...] = (*Problem.exposed, "states")
    offered: tuple[str, ...] = ("states",)

    def count_states(self, level: int) -> int:
        raise NotImplementedError

    def list_states(self, level: int) -> Array:
        raise NotImplementedError

    def states(self, level: int) -> Array:
        """A batch of nonterminal observations that holds all that can follow `level` steps."""
        level, space = limits.whole_number("level", level, 0, self.horizon), self.raw_space
        if level == self.horizon:
            return np.empty((0, *space.shape), space.dtype)
        count = self.count_states(level)
        limits.whole_number(f"the number of states at level {level}", count, 0, limits.BATCH)
        observation_bytes = np.empty(space.shape, space.dtype).nbytes
        limits.check_bytes(f"the {count:,} states at level {level}", count * observation_bytes)
        return self.list_states(level)


class LevelledLinear(Levelled, LinearProblem):
    exposed = (*LinearProblem.exposed, "states")
    offered = (*LinearProblem.offered, "states")


def zero_features(*shape: int) -> Array:
    limits.check_bytes(f"features of shape {shape}", 8 * np.prod(shape, dtype=float))
    return np.zeros(shape)


def at_level(level: int, indices: Array) -> Array:
    """The observations (level, index) [B, 2]."""
    return np.column_stack([np.full(len(indices), level), indices])


def observe_state(model: NamedTuple, state: Array, observation: Array) -> None:
    for word in range(len(observation)):
        observation[word] = state[word]


@inline
def gap(q: Array, action: int) -> float:
    """V* − Q*, given Q* [A] of one state."""
    best = q[0]
    for other in range(1, len(q)):
        best = max(best, q[other])
    return best - q[action]
