"""The optimistic ridge regression of one level of LSVI-UCB.

Shape letters: S states seen at the level, A actions, d the features that were ever nonzero there.
"""

import math
from collections import Counter

import numpy as np
from scipy.linalg import lapack

from hardrl import limits
from hardrl.agents.arrays import padded
from hardrl.agents.giving_up import OUT_OF_MEMORY
from hardrl.agents.linear.levels import LevelFit
from hardrl.agents.observations import as_key, count_actions
from hardrl.envs.dynamics import Array
from hardrl.tasks.capabilities import ActionFeatureTask
from hardrl.types import Observation

# The ridge is this share of each feature's largest square. It is too slight to bias the fit, so that a
# direction without data gets a huge width, and no choice of units matters.
_RIDGE = 1e-6
_UNTRIED_PENALTY = 1e-3  # per squared width, which tells only where there is no data


class TooLarge(Exception):
    """The data of a level would pass the limit on memory."""


class Level:
    """The regression of one level. Equal observations share a row, so a fit costs S, not the episodes."""

    def __init__(self, task: ActionFeatureTask, regressions: int | None = None) -> None:
        """`regressions` share the limit on memory. By default, each level has one."""
        self._task, num_actions = task, count_actions(task)
        # Each has up to four large arrays.
        self._most_bytes = limits.ARRAY_BYTES / (4 * (regressions or task.horizon))
        low, high = task.return_range
        self._span = high - low
        # What is still to come, when the rewards so far may lie anywhere between 0 and the return's bounds.
        self._floor, self._ceiling = low - max(high, 0), high - min(low, 0)
        self._confidence: float | None = 0.0
        self.rows: dict[bytes, int] = {}
        self.news = 0.0  # Σ ‖φ‖² in the norm of Λ⁻¹, over the steps since the last fit
        self.columns, self._scales = np.zeros(0, np.int64), np.zeros(0)
        self._features = np.zeros((0, num_actions, 0))  # [S, A, d]
        self.q = np.zeros((0, num_actions))
        self._squared_widths = np.zeros((0, num_actions))
        self._gram, self._rewards = np.zeros((0, 0)), np.zeros(0)  # Σ φφᵀ and Σ φr
        self._new_steps: Counter[tuple[int, int]] = Counter()  # of each row and action, not yet in the sum
        self._arrivals = np.zeros((0, 0))  # [S′, d]: Σ φ over the steps that led to each next state
        self._whitening, self._weights = np.zeros((0, 0)), np.zeros(0)

    def row_of(self, observation: Observation) -> int:
        key = as_key(self._task.observation_space, observation)
        if key not in self.rows:
            self.add_row(key, self._task.action_features(observation))
        return self.rows[key]

    def add_row(self, key: bytes, features: Array) -> None:
        self._enter(len(self.rows), features)
        self.rows[key] = len(self.rows)

    def learn(self, row: int, action: int, reward: float) -> Array:
        features = self._features[row, action]
        self._new_steps[row, action] += 1
        self._rewards += reward * features
        self.news += self._squared_widths[row, action]
        return features

    def lead_to(self, next_row: int, features: Array) -> None:
        if next_row >= len(self._arrivals):
            self._arrivals = self._grown(self._arrivals, 2 * next_row + 1, len(self.columns))
        self._arrivals[next_row] += features

    def fit(self, next_values: Array, confidence: float | None) -> Array:
        """w = Λ⁻¹ Σ φ·(r + V(s′)), with Λ = ridge + Σ φφᵀ. Returns V = max_a Q [S], clipped."""
        self._confidence, self.news, count = confidence, 0.0, len(self.rows)
        self._whiten()
        self._weights = self._regress(next_values)
        self.q[:count], self._squared_widths[:count] = self._evaluate(self._features[:count])
        return self.clipped(self.q[:count].max(axis=1))

    def clipped(self, values: Array) -> Array:
        return np.minimum(np.maximum(values, self._floor), self._ceiling)

    def as_fit(self) -> LevelFit:
        return LevelFit(list(self.rows), self.columns, lambda features: self._evaluate(features)[0])

    def _regress(self, next_values: Array) -> Array:
        reached = min(len(next_values), len(self._arrivals))
        targets = self._rewards + next_values[:reached] @ self._arrivals[:reached]
        return self._whitening @ (targets @ self._whitening)

    def _whiten(self) -> None:
        """Find W with W·Wᵀ = Λ⁻¹. The ridge outgrows the rounding error of the sums."""
        if self._new_steps:
            rows, actions = zip(*self._new_steps, strict=True)
            features = self._features[list(rows), list(actions)]
            self._gram += features.T * list(self._new_steps.values()) @ features
            self._new_steps.clear()
        if len(self.columns):
            ridge = _RIDGE * (self._scales**2 + 1e-4 * self._gram.diagonal())
            factor, _ = lapack.dpotrf(self._gram + np.diag(ridge))
            self._whitening, _ = lapack.dtrtri(factor)

    def _evaluate(self, features: Array) -> tuple[Array, Array]:
        """Q, and u = φᵀΛ⁻¹φ."""
        shape = features.shape[:-1]
        flat = features.reshape(math.prod(shape), features.shape[-1])
        whitened = flat @ self._whitening
        squared_widths = np.einsum("nd,nd->n", whitened, whitened)
        return (flat @ self._weights + self._bonus(squared_widths)).reshape(shape), squared_widths.reshape(
            shape
        )

    def _bonus(self, squared_widths: Array) -> Array:
        """span·(√(L·u) + L·u) for the confidence L. Without one, a penalty where there is no data."""
        if self._confidence is None:
            return self._span * (-_UNTRIED_PENALTY * squared_widths)
        scaled = self._confidence * squared_widths
        return self._span * (np.sqrt(scaled) + scaled)

    def _enter(self, row: int, features: Array) -> None:
        largest = np.abs(features).max(axis=0)
        known = largest[self.columns]
        largest[self.columns] = 0
        if largest.any():
            self._widen(np.flatnonzero(largest), largest[largest > 0])
        np.maximum(self._scales[: len(known)], known, out=self._scales[: len(known)])
        if row == len(self.q):
            shape = 2 * row + 1, len(features)
            self._features = self._grown(self._features, *shape, len(self.columns))
            self.q = self._grown(self.q, *shape)
            self._squared_widths = self._grown(self._squared_widths, *shape)
        self._features[row] = features[:, self.columns]
        self.q[row], self._squared_widths[row] = self._evaluate(self._features[row])

    def _widen(self, columns: Array, scales: Array) -> None:
        """Take in features that were 0 so far, of which the current fit knows nothing but the ridge."""
        old, d = len(self.columns), len(self.columns) + len(columns)
        self._gram, self._whitening, self._features, self._arrivals = (
            self._grown(self._gram, d, d),
            self._grown(self._whitening, d, d),
            self._grown(self._features, *self.q.shape, d),
            self._grown(self._arrivals, len(self._arrivals), d),
        )
        self._rewards, self._weights = self._grown(self._rewards, d), self._grown(self._weights, d)
        self._whitening[range(old, d), range(old, d)] = 1 / (math.sqrt(_RIDGE) * scales)
        self.columns, self._scales = np.append(self.columns, columns), np.append(self._scales, scales)

    def _grown(self, array: Array, *shape: int) -> Array:
        if 8 * math.prod(shape) > self._most_bytes:
            raise TooLarge(OUT_OF_MEMORY)
        return padded(array, *shape)
