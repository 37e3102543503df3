"""Hypotheses from least-squares value iteration, in which errors of the features average out.

The linear programs hold every state to its constraints, so on inexact features they are slow, and their
optimism exploits the errors. These hypotheses only suggest policies to play. No bound rests on them.
"""

import numpy as np

from hardrl.agents.linear.bilin.pool import Pool
from hardrl.agents.linear.bilin.regression import Regression
from hardrl.agents.linear.bilin.relaxation import Scale
from hardrl.envs.dynamics import Array

_IMAGINED = 30  # transitions a feature, which pay the most that is possible and so draw it to untried actions
_LEAST_NEWS = 0.02  # the share of the visits at which a policy must differ from each earlier one


class LeastSquares:
    """It makes at most `most` suggestions."""

    def __init__(self, pool: Pool, regression: Regression, most: int) -> None:
        self._pool, self._regression, self._most = pool, regression, most
        self._suggested: list[Array] = []

    def suggest(self, bases: tuple[Array, Array], scale: Scale, start: Array, floor: float) -> Array | None:
        """Parameters (w, θ) of a new policy whose product with `start` exceeds `floor`, or None."""
        if len(self._suggested) >= self._most:
            return None
        pool, visits = self._pool, np.bincount(self._pool.members, self._pool.visits)
        w, theta = self._fitted(bases, scale, np.sqrt(visits))
        policy = (pool.phi @ w).argmax(axis=1)
        news = (
            np.average((pool.phi @ one).argmax(axis=1) != policy, weights=visits) for one in self._suggested
        )
        if start @ np.append(w, theta) <= floor or min(news, default=1) < _LEAST_NEWS:
            return None
        self._suggested.append(w)
        return np.append(w, theta)

    def _fitted(self, bases: tuple[Array, Array], scale: Scale, weights: Array) -> tuple[Array, Array]:
        """In turn, w is fitted to Equation (A) on all transitions, and θ to (B) on the pool."""
        pool, (seen, successors, rewards) = self._pool, self._regression.rows(*bases)
        phi, psi = pool.phi @ bases[0], pool.psi @ bases[1]  # [N, A, r], [N, r′]
        low, high = scale.lowest - pool.paid[:, 1], scale.highest - pool.paid[:, 0]
        pairs = phi.reshape(phi.shape[0] * phi.shape[1], -1)
        root = np.sqrt(_IMAGINED * pairs.shape[1] / len(pairs))
        to_w = np.linalg.pinv(np.vstack([seen, root * pairs]))
        to_theta = np.linalg.pinv(weights[:, None] * psi) * weights
        theta = np.zeros(psi.shape[1])
        for _ in range(scale.horizon):
            w = to_w @ np.append(rewards + successors @ theta, root * high.repeat(phi.shape[1]))
            theta = to_theta @ np.clip((phi @ w).max(axis=1), low, high)
        return bases[0] @ w, bases[1] @ theta
