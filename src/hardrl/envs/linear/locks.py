"""What the three families that grow in states share: each is a lock in disguise.

A live state has one right action, which leads to a live state. Any other mostly leads to a dead state, and
the dead stay dead. Only the last step pays. The action gaps therefore do not average out as states are added.
"""

import numpy as np

from hardrl import limits
from hardrl.envs.dynamics import Array
from hardrl.envs.levels import NEAR_OPTIMAL
from hardrl.envs.linear.tables import TableProblem

PRIZE, CONSOLATION = 0.8, 0.1  # mean last rewards
MERCY = 0.2  # the probability that a wrong action stays alive
_BYTES_PER_ENTRY = 40  # a table entry, with the copies made while building


class Lock(TableProblem):
    size_name = "states"
    size_limits = (2, 1_000_000)
    low_regret = NEAR_OPTIMAL

    def check_shape(self, size: int, horizon: int, actions: int) -> tuple[int, int, int]:
        return (
            self.checked_size(size),
            limits.whole_number("horizon", horizon, 2, 10_000),
            limits.whole_number("actions", actions, 2, 10_000),
        )


def check_entries(entries: int) -> None:
    limits.check_bytes("the tables of this problem", _BYTES_PER_ENTRY * entries)


def draw_kinds(rng: np.random.Generator, size: int, kinds: int) -> Array:
    """int64 [S]: equal shares of the kinds in random order, with the start state of kind 0."""
    return np.append(0, rng.permutation(np.arange(1, size) % kinds))


def draw_simplex(rng: np.random.Generator, shape: tuple[int, ...], support: Array | bool = True) -> Array:
    """Probability vectors along the last axis: positive integers on `support`, normalised."""
    weights = rng.integers(1, 10, shape) * support
    return weights / weights.sum(axis=-1, keepdims=True)


def draw_survival(rng: np.random.Generator, survival: Array, live: Array) -> Array:
    """Distributions [..., N] that give the entries marked `live` [N] a total of `survival` [...]."""
    shape, share = (*survival.shape, len(live)), survival[..., None]
    return share * draw_simplex(rng, shape, live) + (1 - share) * draw_simplex(rng, shape, ~live)


def last_rewards(horizon: int, right: Array) -> Array:
    """Mean rewards [H, ...] that pay the prize where the last step is `right` [...]."""
    rewards = np.zeros((horizon, *right.shape))
    rewards[-1] = np.where(right, PRIZE, CONSOLATION)
    return rewards
