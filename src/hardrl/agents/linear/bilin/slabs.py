"""Equation (A) on one batch, as linear constraints on (w, θ).

The mean residual of level h is ℓ̄_h = mean[w·φ(s_h, a_h) − r_h − θ·ψ(s_{h+1})]. Under the true parameters the
residuals are the increments of a martingale, whose variance is bounded without knowing those parameters.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hardrl.agents.linear.bilin.episodes import ENDED, Batch, sums_by
from hardrl.agents.linear.confidence import Estimate, radius
from hardrl.envs.dynamics import Array


def total_deviation(estimate: Estimate, value: float, highest: float) -> float:
    """A bound on the deviation of Σ_h ℓ_h under the true parameters, if V* = `value`.

    X_h = (rewards so far) + V*(s_h) stays below `highest` and drifts down by the policy's action gaps,
    which sum to V* − μ. Expanding E(highest − X_H)² gives
    Σ_h Var ℓ_h ≤ Var(return) + (highest − μ)² − (highest − V*)².
    """
    drift = (highest - estimate.mean) ** 2 - (highest - min(value, highest)) ** 2
    return float(np.sqrt(estimate.deviation**2 + max(drift, 0.0)))


def consistency_features(batch: Batch) -> Array:
    """x_h = mean(φ(s_h, a_h), −ψ(s_{h+1})), [H, D], so that ℓ̄_h = x_h·(w, θ) − mean r_h."""
    phi, psi = batch.states.phi, batch.states.psi
    pairs = np.where(batch.alive, batch.at * phi.shape[1] + batch.actions, ENDED)
    return np.hstack([level_means(pairs, phi.reshape(-1, phi.shape[2])), -level_means(batch.to, psi)])


def level_means(numbers: Array, rows: Array) -> Array:
    """The mean over episodes of rows[numbers], [H, d], where ended episodes add 0."""
    return sums_by(np.indices(numbers.shape)[1], numbers.shape[1], numbers, rows) / len(numbers)


@dataclass(frozen=True)
class Slabs:
    """|ℓ̄_h| ≤ ρ_h on each level, and |Σ_h ℓ̄_h| ≤ ρ. Without the sum, errors of Hρ would go unseen."""

    features: Array  # [H, D]
    rewards: Array  # [H]
    reached: Array  # [H], the share of episodes that took a step there
    start: Array  # [D], whose product with (w, θ) is the value of the start
    estimate: Estimate
    value: float  # near which the bound on the sum is tightest

    @classmethod
    def of(cls, batch: Batch, estimate: Estimate, value: float) -> Self:
        start = np.append(np.zeros(batch.states.phi.shape[2]), level_means(batch.at[:, :1], batch.states.psi))
        rewards, reached = batch.rewards.mean(axis=0), batch.alive.mean(axis=0)
        return cls(consistency_features(batch), rewards, reached, start, estimate, value)

    def rows(self, z: float, lowest: float, highest: float, error: float) -> tuple[Array, Array, Array]:
        """(rows, low, high), for returns between `lowest` and `highest`, and residuals off by `error`."""
        episodes, spread, seen = self.estimate.episodes, highest - lowest, self.reached > 0
        ceiling = total_deviation(self.estimate, highest, highest)
        widths = radius(np.minimum(spread / 2 * np.sqrt(self.reached[seen]), ceiling), episodes, z, spread)
        widths += error * self.reached[seen]
        # The sum's deviation is concave in V* = start·(w, θ), so its tangent at `value` bounds it linearly.
        value = min(self.value, highest)
        deviation = total_deviation(self.estimate, value, highest)
        slope = z / np.sqrt(episodes) * (highest - value) / deviation if deviation else 0.0
        width = radius(deviation, episodes, z, spread) - slope * value + error * self.reached.sum()
        total, paid = self.features.sum(axis=0), self.estimate.mean
        return (
            np.vstack([self.features[seen], total - slope * self.start, total + slope * self.start]),
            np.append(self.rewards[seen] - widths, [-np.inf, paid - width]),
            np.append(self.rewards[seen] + widths, [paid + width, np.inf]),
        )
