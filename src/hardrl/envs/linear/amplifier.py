"""The instance on which regression chaining multiplies its error by 0.9·d at every level.

The landmarks are e_1 … e_d, so the value of the last action, 0.9·(1, …, 1), is 0.9 times the sum of theirs.
"""

import numpy as np
from gymnasium import spaces

from hardrl import limits
from hardrl.envs.dynamics import Array
from hardrl.envs.levels import LEVEL
from hardrl.envs.linear.tables import LinearTableProblem


class Amplifier(LinearTableProblem):
    """Every policy is worth 0, but errors in fitted values grow exponentially with the horizon."""

    size_name = "horizon"
    size_limits = (1, 1_000)
    has_verdict = False

    def __init__(self, size: int = 9, instance: int = 0, dimension: int = 4) -> None:
        """It has one state a level, on which `chaining` multiplies its error by 0.9·d at every level.

        Args:
            size: The horizon H, from 1 to 1,000.
            instance: It changes nothing, as all instances are the same.
            dimension: The features d of each level, at most 1,000. They are stacked to H·d.

        Observation:
            `(level,)`. Level H is terminal.

        Actions:
            There are d + 1, with the features e₁ … e_d and 0.9·(1, …, 1).

        Reward:
            +1 or −1 with equal odds, at every step.

        Success:
            None. Every policy is optimal, so a sweep stores `value_error` and gives no verdict.

        A task offers:
            `state_features`, `action_features` and `states`.

        Ground truth:
            All values and weights are 0. ψ is the mean of φ over the actions.
        """
        horizon, width = self.checked_size(size), limits.whole_number("dimension", dimension, most=1_000)
        limits.whole_number("instance", instance, least=0)  # All instances are the same.
        self.set_features(np.vstack([np.eye(width), np.full(width, 0.9)])[None])
        rewards = np.zeros((horizon, 1, width + 1))
        self.tabulate(np.ones((width + 1, 1)), [np.ones((1, 1))] * horizon, rewards, lowest_reward=-1.0)
        self.raw_space = spaces.MultiDiscrete([horizon + 1])
        self.return_range = (-float(horizon), float(horizon))

    def decode(self, observations: Array) -> Array:
        return np.column_stack([observations, np.zeros_like(observations)])

    def list_states(self, level: int) -> Array:
        return np.array([[level]])

    def optimal_weights(self) -> tuple[Array, Array]:
        width = self.horizon * self.features.shape[-1]
        return np.zeros(width), np.zeros(width)

    def render(self, state: Array) -> str:
        return f"level {state[LEVEL]} of {self.horizon}\n"
