"""The optimistic step of a regulator, s′ = Wφ(s, a) + σε. Its discrepancy leads to ridge regression.

Where φ and the reward depend only on the signs of s, the 2^d orthants are the states. Averaging out one
coordinate at a time, at the better end of its interval, bounds the value of every feasible W.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from hardrl import limits
from hardrl.agents.linear.bilin.episodes import Player
from hardrl.agents.linear.bilin.model_based import ModelBased
from hardrl.envs.dynamics import Array
from hardrl.errors import InputError
from hardrl.options import real_number
from hardrl.types import Function

MOST_DIMENSIONS = 12  # Planning takes 4^d.
_RIDGE, _CHECKED_STATES = 0.01, 32


@dataclass(frozen=True)
class Regulation:
    """The structure of a regulator s′ = Wφ + σε, as the `structure` of `bilin-ucb`.

    The observation is a Box: the level, then the d entries of s. The discrepancy is the squared error, by
    ridge regression. Planning takes time 4ᵈ, so d is at most 12.

    Args:
        features: A function from an observation to φ [A, D]. It depends only on the level and on which
            entries of s are positive.
        reward: A function of the same kind that gives the mean reward, of all actions or [A].
        noise_scale: The σ above.
        weight_bound: No row of W is longer than this.
        batched: Whether both functions also take a batch of observations.
    """

    features: Function
    reward: Function
    noise_scale: float
    weight_bound: float = 1.5
    batched: bool = False


class Regulator(ModelBased):
    needs_exact_features = True

    def __init__(self, player: Player, structure: Regulation, epsilon: float) -> None:
        super().__init__(player, epsilon)
        if self._first.ndim != 2:
            raise InputError("a regulator's observation must be a vector: the level, then the point")
        count = limits.whole_number(
            "the dimension to plan in", self._first.shape[1] - 1, most=MOST_DIMENSIONS
        )
        self._structure, self._noise = structure, real_number("noise_scale", structure.noise_scale, 1e-9)
        self._bias = np.sqrt(_RIDGE) * real_number("weight_bound", structure.weight_bound, 0)
        self._place_values = 2 ** np.arange(count)[::-1]
        corners = np.where(np.arange(2**count)[:, None] & self._place_values, 1, -1)
        levels = [np.column_stack([np.full(len(corners), level), corners]) for level in range(self._horizon)]
        # [H, 2^d, A, D] and [H, 2^d, A]
        self._features, self._rewards = map(np.array, zip(*map(self._evaluate, levels), strict=True))
        self._gram = _RIDGE * np.eye(self._features.shape[-1])
        self._products = np.zeros((len(self._gram), count))

    def learn(self, observations: Array, actions: Array, rewards: Array) -> None:
        sample = observations[:_CHECKED_STATES].reshape(-1, observations.shape[2])
        for table, true in zip((self._features, self._rewards), self._evaluate(sample), strict=True):
            if not np.allclose(table[self._places(sample)], true):
                raise InputError(
                    "a regulator's features and reward may depend only on the level and the signs"
                )
        levels, orthants = self._places(observations[:, :-1])
        features = self._features[levels, orthants, actions[:, :-1]].reshape(-1, len(self._gram))
        self._gram += features.T @ features
        self._products += features.T @ observations[:, 1:, 1:].reshape(len(features), len(self._place_values))

    def plan(self, z: float) -> Callable[[Array], Array]:
        inverse, q = np.linalg.inv(self._gram), self._rewards.copy()
        for level in reversed(range(self._horizon - 1)):
            features = self._features[level]
            means = features @ (inverse @ self._products)
            uncertainty = np.sqrt(((features @ inverse) * features).sum(axis=2, keepdims=True))
            # The chance that each coordinate becomes positive, [2^d, A, d].
            low, high = (
                ndtr((means + side * (z * self._noise + self._bias) * uncertainty) / self._noise)
                for side in (-1, 1)
            )
            values = q[level + 1].max(axis=1)[None, None]
            for i in range(len(self._place_values)):
                negative, positive = np.split(values, 2, axis=2)
                gain = positive - negative
                values = negative + gain * np.where(gain > 0, high[..., [i]], low[..., [i]])
            q[level] += values[..., 0] + 1e-9 * uncertainty[..., 0]  # Ties go to the less tried action.
        return lambda observations: q[self._places(observations)]

    def _places(self, observations: Array) -> tuple[Array, Array]:
        """The level and the orthant of each."""
        return observations[..., 0].astype(int) % self._horizon, (
            observations[..., 1:] > 0
        ) @ self._place_values

    def _evaluate(self, observations: Array) -> tuple[Array, Array]:
        structure, observations = self._structure, observations.astype(self._first.dtype)
        features, rewards = (
            np.array(
                function(observations) if structure.batched else list(map(function, observations)), float
            )
            for function in (structure.features, structure.reward)
        )
        shape = len(observations), self._actions
        if features.ndim != 3 or features.shape[:2] != shape or rewards.shape not in (shape, shape[:1]):
            raise InputError(
                f"a regulator's features must be [{self._actions}, D], and its reward a number or [A]"
            )
        return features, np.broadcast_to(rewards.reshape(len(observations), -1), shape)
