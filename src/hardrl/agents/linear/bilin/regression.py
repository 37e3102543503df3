"""Equation (A) at single pairs (s, a), estimated by least squares from all batches together.

Under the true parameters the residual ℓ has mean 0 at every pair, so for any u, over all transitions,
|Σ (u·φ)ℓ| ≤ zσ·√(uᵀGu), where G = Σφφᵀ. With u = G⁻¹φ(s, a) the sum estimates the residual at that pair.
A batch's slabs alone mix its states and forget the other batches, which leaves the tree far more to rule out.
"""

from dataclasses import dataclass

import numpy as np

from hardrl.agents.linear.bilin.episodes import Batch, sums_by
from hardrl.agents.linear.whitening import extended_factor
from hardrl.envs.dynamics import Array

_RIDGE = 1e-3  # in transitions; any u gives a valid bound


@dataclass(frozen=True)
class Fit:
    """In whitened coordinates: |φ·(slopes·y − offsets)| ≤ zσ·‖φ·errors‖."""

    slopes: Array  # [r, D]
    offsets: Array  # [r]
    errors: Array  # [r, K]


class Regression:
    """The triangular factor of the rows (φ(s, a), ψ(s′), r), which holds all their inner products."""

    def __init__(self, width: int) -> None:
        self._factor = np.zeros((0, width + 1))

    def add(self, batch: Batch) -> None:
        phi, alive = batch.states.phi, batch.alive
        # Transitions from one pair count only through their mean.
        pairs, group, counts = np.unique(
            (batch.at * phi.shape[1] + batch.actions)[alive], return_inverse=True, return_counts=True
        )
        successors = sums_by(group, len(pairs), batch.to[alive], batch.states.psi)
        chosen = counts[:, None] * phi.reshape(-1, phi.shape[2])[pairs]
        sums = np.column_stack([chosen, successors, np.bincount(group, batch.rewards[alive])])
        self._factor = extended_factor(self._factor, sums / np.sqrt(counts)[:, None])

    def rows(self, phi_basis: Array, psi_basis: Array) -> tuple[Array, Array, Array]:
        """Whitened φ(s, a) and ψ(s′), and r: a few rows on which least squares is as on all transitions."""
        factor, split = self._factor, len(phi_basis)
        return factor[:, :split] @ phi_basis, factor[:, split:-1] @ psi_basis, factor[:, -1]

    def fit(self, phi_basis: Array, psi_basis: Array) -> Fit:
        phi, psi, rewards = self.rows(phi_basis, psi_basis)
        weights = np.linalg.solve(phi.T @ phi + _RIDGE * np.eye(phi.shape[1]), phi.T)
        return Fit(weights @ np.hstack([phi, -psi]), weights @ rewards, weights)
