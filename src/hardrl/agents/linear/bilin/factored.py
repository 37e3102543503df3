"""The optimistic step of a factored MDP. Its discrepancy is the total variation of each table's rows.

Planning goes backwards over only those factors that can still reach a reward. That is exact with one such
factor a level. With more, it averages them out one at a time, which still bounds every feasible model.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from gymnasium import spaces

from hardrl import limits
from hardrl.agents.linear.bilin.episodes import Player
from hardrl.agents.linear.bilin.model_based import ModelBased
from hardrl.agents.linear.confidence import radius
from hardrl.envs.dynamics import Array
from hardrl.errors import InputError

_MOST_ENTRIES = 2**24  # of one level's table of successors
_TIE = 1e-9  # So little of a value that only ties go to the less tried action.


@dataclass(frozen=True)
class Factoring:
    """The structure of a factored MDP, as the `structure` of `bilin-ucb`.

    The observation is MultiDiscrete: the level, then the factors. The discrepancy is the total variation of
    each row of a table. Planning is exponential in the factors that can still reach a reward.

    Factors count from 0, without the level. A missing parent can go unnoticed, and voids `upper` and the
    certificate, so list a parent if in doubt.

    Args:
        parents: For each factor, the factors by which it moves. Its table of those and of the action is the
            same at every level.
        reward_parents: The factors on which the mean reward depends, beside the level and the action.
        reward_levels: The levels that may pay. The default is all of them.
    """

    parents: Sequence[Sequence[int]]
    reward_parents: Sequence[int]
    reward_levels: Sequence[int] | None = None


class Factored(ModelBased):
    def __init__(self, player: Player, structure: Factoring, epsilon: float) -> None:
        super().__init__(player, epsilon)
        space = player.task.observation_space
        is_listed = isinstance(space, spaces.MultiDiscrete) and space.shape == (1 + len(structure.parents),)
        if not isinstance(space, spaces.MultiDiscrete) or not is_listed or space.start.any():
            raise InputError(
                f"{len(structure.parents)} factors need MultiDiscrete observations from 0, with an entry "
                f"for the level and one for each, not {space}"
            )
        self._sizes = sizes = space.nvec[1:].tolist()
        self._parents = [_indices("a parent", one, len(sizes)) for one in structure.parents]
        self._reward_parents = _indices("a parent", structure.reward_parents, len(sizes))
        levels = range(self._horizon) if structure.reward_levels is None else structure.reward_levels
        self._reward_levels = _indices("a level of rewards", levels, self._horizon)
        self._relevant: list[list[int]] = [[]]  # at each level, the factors that its values depend on
        for level in reversed(range(self._horizon)):
            later, own = self._relevant[0], self._reward_parents * (level in self._reward_levels)
            self._relevant.insert(0, sorted({*own, *(parent for i in later for parent in self._parents[i])}))
            entries = self._count(self._relevant[0]) * self._actions * self._count(later)
            limits.whole_number(
                f"the table that planning takes at level {level}", entries, most=_MOST_ENTRIES
            )
        self._moves = {
            i: np.zeros((self._count(self._parents[i]), self._actions, sizes[i]))
            for i in sorted({i for factors in self._relevant[1:] for i in factors})
        }
        # The visits, the sum of the rewards and that of their squares.
        shape = (3, self._count(self._reward_parents), self._actions)
        self._rewards = {level: np.zeros(shape) for level in self._reward_levels}

    def learn(self, observations: Array, actions: Array, rewards: Array) -> None:
        if np.delete(rewards, self._reward_levels, axis=1).any():
            raise InputError("the environment paid a reward at a level that is not among its reward_levels")
        factors = observations[..., 1:]
        for i, counts in self._moves.items():
            np.add.at(
                counts, (self._rows(factors[:, :-1], self._parents[i]), actions[:, :-1], factors[:, 1:, i]), 1
            )
        for level, sums in self._rewards.items():
            places = self._rows(factors[:, level], self._reward_parents), actions[:, level]
            for power in range(3):
                np.add.at(sums[power], places, rewards[:, level] ** power)

    def plan(self, z: float) -> Callable[[Array], Array]:
        bounds = {i: _probability_bounds(counts, z) for i, counts in self._moves.items()}
        tables, values = [], np.zeros(1)
        for level in reversed(range(self._horizon)):
            now, later = self._relevant[level : level + 2]
            states = np.zeros((self._count(now), len(self._sizes)), int)
            states[:, now] = np.indices([self._sizes[i] for i in now]).reshape(len(now), len(states)).T
            q, tries = np.broadcast_to(values, (len(states), self._actions, len(values))), 0
            for i in reversed(later):
                rows = self._rows(states, self._parents[i])
                low, high = (bound[rows, :, None] for bound in bounds[i])
                q = _best_mean(q.reshape(*q.shape[:2], -1, self._sizes[i]), low, high)
                tries = tries + self._moves[i][rows].sum(axis=2)
            q = q[..., 0]
            if level in self._rewards:
                sums = self._rewards[level][:, self._rows(states, self._reward_parents)]
                q, tries = q + self._best_reward(sums, z), tries + sums[0]
            values = q.max(axis=1)
            tables.append(q + _TIE / (1 + tries))
        return lambda observations: self._look_up(tables[::-1], observations.astype(int))

    def _best_reward(self, sums: Array, z: float) -> Array:
        visits, total, squares = sums
        spread, count = self._highest - self._lowest, np.maximum(visits, 1)
        mean, largest = total / count, max(self._highest, spread)
        bound = mean + radius(np.sqrt(np.maximum(squares / count - mean**2, 0)), count, z, spread)
        return np.where(visits > 0, np.minimum(bound, largest), largest)

    def _look_up(self, tables: Sequence[Array], observations: Array) -> Array:
        q = np.zeros((len(observations), self._actions))
        for level in np.unique(observations[:, 0] % self._horizon).tolist():
            here = observations[:, 0] == level
            q[here] = tables[level][self._rows(observations[here, 1:], self._relevant[level])]
        return q

    def _count(self, factors: Sequence[int]) -> int:
        return math.prod(self._sizes[i] for i in factors)

    def _rows(self, states: Array, factors: Sequence[int]) -> Array:
        """The number of each state's joint value of `factors`."""
        rows = np.zeros(states.shape[:-1], int)
        for i in factors:
            rows = rows * self._sizes[i] + states[..., i]
        return rows


def _probability_bounds(counts: Array, z: float) -> tuple[Array, Array]:
    visits = counts.sum(axis=-1, keepdims=True)
    shares = counts / np.maximum(visits, 1)
    widths = np.where(visits > 0, radius(np.sqrt(shares * (1 - shares)), np.maximum(visits, 1), z, 1.0), 1.0)
    return np.maximum(shares - widths, 0), np.minimum(shares + widths, 1)


def _best_mean(values: Array, low: Array, high: Array) -> Array:
    """The largest mean along the last axis: what the lower bounds leave goes to the best outcomes first."""
    order = np.argsort(-values, axis=-1)
    room = np.take_along_axis(np.broadcast_to(high - low, values.shape), order, axis=-1)
    given = np.clip(1 - low.sum(axis=-1, keepdims=True) - (room.cumsum(axis=-1) - room), 0, room)
    return (low * values).sum(axis=-1) + (given * np.take_along_axis(values, order, axis=-1)).sum(axis=-1)


def _indices(name: str, given: Sequence[int], count: int) -> list[int]:
    return sorted({limits.whole_number(name, one, 0, count - 1) for one in given})
