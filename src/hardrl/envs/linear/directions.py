"""Linear values in which both the dimension and the horizon can grow, and a guess at the weights is no help.

Each step asks for a random coordinate i of a hidden u ∈ {±1}^n, and the action adds ±1 to z_i. The last step
pays 1 with probability ½ + u·z/2H. The observation is (h, i, z).
"""

from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from hardrl.envs.dynamics import FAILURE, ONGOING, Array, register_dynamics
from hardrl.envs.levels import LEVEL, NEAR_OPTIMAL, FixedHorizon, observe_state, zero_features
from hardrl.envs.noise import below, instance_stream, uniform
from hardrl.envs.problem import LinearProblem
from hardrl.errors import InputError
from hardrl.limits import whole_number
from hardrl.types import Observation

_ASKED, _SUMS = 1, 2
_LARGEST = 10_000


class DirectionsModel(NamedTuple):
    secret: Array  # int64 [n]
    horizon: int


def _step(model: DirectionsModel, state: Array, action: int, noise: Array) -> tuple[float, int, float]:
    move, count = 2 * action - 1, len(model.secret)
    regret = (move != model.secret[state[_ASKED]]) / model.horizon
    state[_SUMS + state[_ASKED]] += move
    state[LEVEL] += 1
    state[_ASKED] = below(noise, count)
    if state[LEVEL] < model.horizon:
        return 0.0, ONGOING, regret
    progress = 0
    for i in range(count):
        progress += model.secret[i] * state[_SUMS + i]
    return 1.0 if uniform(noise) < 0.5 + progress / (2 * model.horizon) else 0.0, FAILURE, regret


register_dynamics(DirectionsModel, _step, observe_state)


class Directions(FixedHorizon, LinearProblem):
    """Walk along random axes towards a hidden corner, with one noisy reward at the end."""

    size_limits = (1, _LARGEST)
    low_regret = NEAR_OPTIMAL
    num_actions = 2
    model: DirectionsModel

    def __init__(
        self, size: int = 4, instance: int = 0, directions: int | None = None, horizon: int | None = None
    ) -> None:
        """A vector u of n signs is hidden. Each step asks for a random coordinate i, the first step for 0.

        Args:
            size: Both n and the horizon H, from 1 to 10,000.
            instance: Picks the hidden parts, from 0.
            directions: Pins n, up to 10,000, so that the size sets only H.
            horizon: Pins H, up to 10,000, so that the size sets only n. Pin at most one of the two.

        Observation:
            `(level, i, z)` as int16, where z is the position so far.

        Actions:
            0 adds −1 to z_i, and 1 adds +1.

        Reward:
            The last step pays 1 with probability ½ + u·z/2H.

        Success:
            Low regret.

        A task offers:
            `state_features` and `action_features`.
        """
        size = self.checked_size(size)
        if directions is not None and horizon is not None:
            raise InputError("pin the directions or the horizon, not both: the size sets the other")
        count = whole_number("directions", size if directions is None else directions, most=_LARGEST)
        self.horizon = whole_number("horizon", size if horizon is None else horizon, most=_LARGEST)
        secret = 2 * instance_stream("directions", size, instance).integers(2, size=count) - 1
        self.model, self.start = DirectionsModel(secret, self.horizon), np.zeros(_SUMS + count, np.int64)
        high = np.array([self.horizon, max(count - 1, 1), *[self.horizon] * count], np.int16)
        self.raw_space = spaces.Box(np.where(np.arange(len(high)) < _SUMS, 0, -high), high, dtype=np.int16)

    def as_batch(self, observation: Observation) -> tuple[Array, bool]:
        observations, single = super().as_batch(observation)
        too_far = np.abs(observations[:, _SUMS:]).sum(axis=1) > observations[:, LEVEL]
        if (too_far | (observations[:, _ASKED] >= len(self.model.secret))).any():
            raise InputError("the observation has more moves than steps, or asks for no direction")
        return observations, single

    def q_values(self, observations: Array) -> Array:
        is_wrong = self.model.secret[observations[:, [_ASKED]]] != (-1, 1)
        values = self.psi(observations) @ self.optimal_weights()[1]
        return values[:, None] - is_wrong / self.horizon * ~self.is_terminal(observations)[:, None]

    def psi(self, observations: Array) -> Array:
        """ψ = (1 − h/2H, z/2H)."""
        psi = zero_features(len(observations), 1 + len(self.model.secret))
        psi[:, 0], psi[:, 1:] = 2 * self.horizon - observations[:, LEVEL], observations[:, _SUMS:]
        return psi * (~self.is_terminal(observations)[:, None] / (2 * self.horizon))

    def phi(self, observations: Array) -> Array:
        """That formula after the move."""
        phi, unit = zero_features(len(observations), 2, 1 + len(self.model.secret)), 0.5 / self.horizon
        rows = np.flatnonzero(~self.is_terminal(observations))
        phi[:] = self.psi(observations)[:, None]
        phi[rows, :, 0] -= unit
        phi[rows, :, 1 + observations[rows, _ASKED]] += (-unit, unit)
        return phi

    def optimal_weights(self) -> tuple[Array, Array]:
        return np.append(1.0, self.model.secret), np.append(1.0, self.model.secret)

    def render(self, state: Array) -> str:
        sums = " ".join(map(str, state[_SUMS:]))
        return f"level {state[LEVEL]} of {self.horizon}, direction {state[_ASKED]}, position {sums}\n"
