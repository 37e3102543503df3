"""How far a batch's mean may lie from its expectation, at z standard errors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hardrl.envs.dynamics import Array

LIKELY_Z = 1.5  # for choosing among policies, where nothing is promised


def radius(deviation: Array | float, episodes: Array | int, z: float, spread: float) -> Array | np.float64:
    """z·sd/√m + z²·spread/(2m). The second term covers outcomes too rare to have shown in the batch."""
    return z * deviation / np.sqrt(episodes) + z * z * spread / (2 * episodes)


def standard_errors(distance: Array, deviation: Array, episodes: int, spread: float) -> Array:
    """The z at which `radius` equals `distance`."""
    return np.sqrt(episodes) * (np.sqrt(deviation**2 + 2 * spread * distance) - deviation) / spread


@dataclass(frozen=True)
class Estimate:
    """A policy's value, from its returns. `spread` is the width of the range that they lie in."""

    mean: float
    deviation: float
    episodes: int
    spread: float

    @classmethod
    def of(cls, returns: Array, spread: float) -> Self:
        return cls(
            float(returns.mean()), float(returns.std()), len(returns), max(spread, float(np.ptp(returns)))
        )

    def radius(self, z: float) -> float:
        return float(radius(self.deviation, self.episodes, z, self.spread))

    def lower(self, z: float) -> float:
        return self.mean - self.radius(z)
