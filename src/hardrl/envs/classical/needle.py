"""The needle in a haystack: without structure, any agent needs about A^H episodes to find it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hardrl.envs.dynamics import FAILURE, ONGOING, SUCCESS, Array, register_dynamics
from hardrl.envs.levels import LEVEL, NEAR_OPTIMAL
from hardrl.envs.noise import instance_stream, uniform
from hardrl.envs.trees import WRONG, Tree, checked_choices, descend, observe_path
from hardrl.limits import whole_number
from hardrl.options import real_number


class NeedleModel(NamedTuple):
    secret: Array  # int64 [H]
    jitter: float


def _step(model: NeedleModel, state: Array, action: int, noise: Array) -> tuple[float, int, float]:
    wrong = action != model.secret[state[LEVEL]]
    regret = 1.0 if wrong and state[WRONG] == 0 else 0.0
    reward = 0.0
    if model.jitter > 0:
        reward = model.jitter if uniform(noise) < 0.5 else -model.jitter
    if not descend(state, action, wrong):
        return reward, ONGOING, regret
    return (reward + 1.0, SUCCESS, regret) if state[WRONG] == 0 else (reward, FAILURE, regret)


register_dynamics(NeedleModel, _step, observe_path)


class Needle(Tree):
    """A tree with one rewarding leaf, and no hint of where it is."""

    size_name = "depth"
    size_limits = (1, 1_000)

    def __init__(
        self,
        size: int = 8,
        instance: int = 0,
        actions: int = 2,
        noise: float = 0.0,
        secret: Sequence[int] | None = None,
    ) -> None:
        """Every agent needs about A^H episodes.

        Args:
            size: The depth H, from 1 to 1,000.
            instance: Picks the hidden parts, from 0.
            actions: The branches A of each node, from 2 to 100.
            noise: Each edge also pays plus or minus this, with equal odds. It is at most 1,000.
            secret: The H actions that lead to the needle. They are drawn by default.

        Observation:
            The path, int8 [H]. An entry is 0 until its step is taken, and then the action plus 1.

        Actions:
            The A branches.

        Reward:
            1 on reaching the needle, plus any noise.

        Success:
            Reaching the needle, or low regret with `noise`.

        A task offers:
            `states`.
        """
        depth, actions = self.checked_size(size), whole_number("actions", actions, 2, 100)
        jitter = real_number("noise", noise, 0, 1_000)
        self.plant(depth, actions)
        drawn = instance_stream("needle", depth, instance).integers(actions, size=depth)
        self.keys = drawn if secret is None else checked_choices("secret", secret, range(actions), depth)
        self.model = NeedleModel(self.keys, jitter)
        if jitter:
            self.low_regret, self.return_range = NEAR_OPTIMAL, (-jitter * depth, 1 + jitter * depth)

    def right_actions(self, paths: Array) -> Array:
        return np.broadcast_to(self.keys, paths.shape)

    def q_values(self, observations: Array) -> Array:
        wrong, ongoing = self.wrong_after(observations)
        return (ongoing & (wrong == 0)).astype(np.float64)
