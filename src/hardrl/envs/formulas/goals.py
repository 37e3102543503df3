"""Goal-conditioned observations of the assignment problem, as hindsight experience replay expects them."""

from dataclasses import dataclass

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from hardrl.envs.dynamics import Array
from hardrl.errors import InputError


def signs(width: int) -> spaces.Box:
    return spaces.Box(-1, 1, (width,), np.int8)


@dataclass(frozen=True)
class Goals:
    """Splits raw observations [..., n + m] into the three arrays of a goal environment."""

    num_vars: int
    num_clauses: int
    shown: int  # how many raw entries the agent sees

    def target(self) -> Array:
        raise NotImplementedError

    def achieved(self, raw: Array) -> Array:
        raise NotImplementedError

    def reached(self, achieved: Array, desired: Array) -> Array:
        raise NotImplementedError

    def space(self) -> spaces.Dict:
        width = len(self.target())
        return spaces.Dict(
            observation=signs(self.shown), achieved_goal=signs(width), desired_goal=signs(width)
        )

    def present(self, raw: Array) -> dict[str, Array]:
        achieved = self.achieved(raw)
        desired = np.empty_like(achieved)
        desired[...] = self.target()
        return {"observation": raw[..., : self.shown], "achieved_goal": achieved, "desired_goal": desired}

    def compute_reward(self, achieved_goal: ArrayLike, desired_goal: ArrayLike, info: object = None) -> Array:
        """1 where the goal is reached and 0 elsewhere, for one pair or a batch."""
        achieved, desired, width = np.asarray(achieved_goal), np.asarray(desired_goal), len(self.target())
        if not achieved.shape[-1:] == desired.shape[-1:] == (width,):
            raise InputError(f"a goal has {width} entries, unlike {achieved.shape} and {desired.shape}")
        return self.reached(achieved, desired).astype(np.float64)

    def _ended(self, raw: Array) -> Array:
        return raw[..., self.num_vars - 1 : self.num_vars] != 0


class StateGoals(Goals):
    """The paper's goals: a prefix, then +1 for True, −1 for False or 0 before the end.

    A goal with an outcome and no prefix is the state True or False itself, which any assignment may reach.
    """

    def target(self) -> Array:
        return np.eye(1, self.num_vars + 1, self.num_vars, np.int8)[0]

    def achieved(self, raw: Array) -> Array:
        outcome = raw[..., self.num_vars :].min(axis=-1, keepdims=True, initial=1) * self._ended(raw)
        return np.concatenate([raw[..., : self.num_vars], outcome], axis=-1)

    def reached(self, achieved: Array, desired: Array) -> Array:
        any_prefix = (desired[..., 0] == 0) & (desired[..., -1] != 0)
        return np.where(any_prefix, achieved[..., -1] == desired[..., -1], (achieved == desired).all(axis=-1))


class ClauseGoals(Goals):
    """How each clause ended: +1 satisfied or −1 falsified. Before the end, all are 0."""

    def target(self) -> Array:
        return np.ones(self.num_clauses, np.int8)

    def achieved(self, raw: Array) -> Array:
        return raw[..., self.num_vars :] * self._ended(raw)

    def reached(self, achieved: Array, desired: Array) -> Array:
        return ((achieved == desired) & (achieved != 0)).all(axis=-1)


GOALS = {"state": StateGoals, "clauses": ClauseGoals}
