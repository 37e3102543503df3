"""Gaussian elimination, for a linear Q* where nothing is random.

Shape letters: A actions, d features, k equations.
"""

from contextlib import suppress

import numpy as np

from hardrl import limits
from hardrl.agents.giving_up import OUT_OF_MEMORY, give_up
from hardrl.agents.needs import needs
from hardrl.envs.dynamics import Array
from hardrl.errors import Stop
from hardrl.tasks.capabilities import ActionFeatureTask
from hardrl.types import Env, Policy

# The share of φ that may lie outside the span of the equations. Rounding to float32 must not pass for news.
_KNOWN = 1e-5


class Equations:
    """φ·w = y in reduced row echelon form: row i is 1 at `pivots[i]` and 0 at the other pivots."""

    def __init__(self, dimension: int) -> None:
        self.rows, self.labels = np.zeros((0, dimension)), np.zeros(0)
        self.pivots = np.zeros(0, np.int64)
        # Each feature is measured against its largest value so far, so that its unit does not matter.
        self._scales = np.full(dimension, np.finfo(float).tiny)

    def q_values(self, features: Array) -> Array:
        """w·φ for the solution w that is 0 outside the pivots. All solutions agree on a known φ."""
        return features[..., self.pivots] @ self.labels

    def novelty(self, features: Array) -> Array:
        """[A]: the share of each φ that the equations leave undetermined."""
        magnitudes = np.abs(features)
        self._scales = np.maximum(self._scales, magnitudes.max(axis=0))
        sizes = (magnitudes / self._scales).max(axis=1)
        return (np.abs(self._residuals(features)) / self._scales).max(axis=1) / np.where(sizes, sizes, 1)

    def add(self, features: Array, label: float) -> None:
        residual = self._residuals(features[None])[0]
        pivot = int((np.abs(residual) / self._scales).argmax())
        row, label = residual / residual[pivot], (label - self.q_values(features)) / residual[pivot]
        affected = np.flatnonzero(self.rows[:, pivot])
        factors = self.rows[affected, pivot]
        self.rows[affected] -= np.outer(factors, row)
        self.labels[affected] -= factors * label
        self.rows, self.labels = np.vstack([self.rows, row]), np.append(self.labels, label)
        self.pivots = np.append(self.pivots, pivot)

    def _residuals(self, features: Array) -> Array:
        coefficients = features[:, self.pivots]
        used = coefficients.any(axis=0)  # Stacked features use the equations of one level only.
        return features - coefficients[:, used] @ self.rows[used]


@needs("discrete actions")
def elimination(task: ActionFeatureTask) -> Policy:
    """Solves for a linear Q* exactly in d + 1 episodes, if rewards and transitions are deterministic.

    It keeps equations φ·w = Q*, and calls a pair known if its φ lies in their span, to within 10⁻⁵ of its
    size. Each episode takes an unknown action wherever it can, and the last such pair gives a new equation.
    Under noise it still converges, but may settle on a poor policy.

    Args:
        task: It must have discrete actions and offer `action_features`. One weight vector must serve all
            levels, so stack the features where the weights differ by level.

    Returns:
        The greedy policy of its equations.

    Records:
        equations: How many equations it holds.
        converged: Whether an episode met no unknown pair, and so was optimal.
        value_estimate: Its estimate of the start's value.
    """
    env = task.make_env()
    start_features = task.action_features(env.reset()[0])
    equations, converged = Equations(start_features.shape[1]), False
    with suppress(Stop):
        while not converged:
            if 2 * equations.rows.nbytes > limits.ARRAY_BYTES:
                give_up(task, OUT_OF_MEMORY)
                break
            if lesson := _last_unknown(task, env, equations):
                equations.add(*lesson)
            converged = lesson is None
    value = equations.q_values(start_features).max()
    task.record(equations=len(equations.labels), converged=converged, value_estimate=value)
    return lambda observation: int(equations.q_values(task.action_features(observation)).argmax())


def _last_unknown(task: ActionFeatureTask, env: Env, equations: Equations) -> tuple[Array, float] | None:
    """Play an episode that takes an unknown action wherever there is one, and is greedy elsewhere.

    Return the last unknown φ and the reward from there on. Every later action was optimal, so that is Q*.
    """
    observation, _ = env.reset()
    unknown, reward_since = None, 0.0
    for _ in range(task.horizon):
        features = task.action_features(observation)
        novelty = equations.novelty(features)
        if novelty.max() > _KNOWN:
            action = int(novelty.argmax())
            unknown, reward_since = features[action], 0.0
        else:
            action = int(equations.q_values(features).argmax())
        observation, reward, terminated, truncated, _ = env.step(action)
        reward_since += float(reward)
        if terminated or truncated:
            break
    return None if unknown is None else (unknown, reward_since)
