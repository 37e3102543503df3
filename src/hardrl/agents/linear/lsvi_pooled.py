"""LSVI-UCB where the dynamics are stationary: all levels share one Λ, and each has its own weights.

Shape letters: S states, A actions, d features, H horizon.
"""

from collections.abc import Callable

import numpy as np

from hardrl.agents.linear.lsvi_level import Level
from hardrl.agents.observations import as_key
from hardrl.agents.pooling import discount, solve, split
from hardrl.envs.dynamics import Array
from hardrl.tasks.capabilities import StationaryFeatureTask
from hardrl.types import Env, Observation, Policy

_UNTRIED_WIDTH = 1e4  # A squared width near this or above means that a direction has no data.


class FeaturesHoldLevel(Exception):
    """One state had different features at two levels, so the levels cannot share a regression."""


class _SharedLevel(Level):
    """A regression whose data serve several levels."""

    def __init__(self, task: StationaryFeatureTask) -> None:
        super().__init__(task, regressions=2)
        self._highest = self._ceiling = max(task.return_range[1], 0)

    def allow_for(self, collected: float) -> None:
        """A cost paid so far may be earned back."""
        self._ceiling = max(self._ceiling, self._highest - collected)

    def q_of_row(self, row: int, weights: Array) -> Array:
        """Q [A]. Features that appeared after the weights were fitted have none."""
        return self._q(
            self._features[row, :, : len(weights)] @ weights, self._doubt(self._squared_widths[row])
        )

    def learn(self, row: int, action: int, reward: float) -> Array:
        """The pair's own width shrinks at once, or an episode could repeat one untried action to its end."""
        features = super().learn(row, action, reward)
        self._squared_widths[row, action] /= 1 + self._squared_widths[row, action]
        return features

    def refit(self, confidence: float | None, count: int) -> Callable[[Array], tuple[Array, Array]]:
        """Take in the new data. Returns the function from V of the next level to the weights and Q [S, A]."""
        self.fit(np.zeros(0), confidence)
        features = self._features[:count].reshape(count * self.q.shape[1], len(self.columns))
        doubt = self._doubt(self._squared_widths[:count])

        def regress(next_values: Array) -> tuple[Array, Array]:
            weights = self._regress(next_values)
            return weights, self._q((features @ weights).reshape(doubt.shape), doubt)

        return regress

    def action(self, features: Array, weights: Array) -> int:
        known = features[:, self.columns]
        return int(self._q(known @ weights, self._doubt(self._evaluate(known)[1])).argmax())

    def _q(self, means: Array, doubt: Array) -> Array:
        """Doubt moves Q towards the ceiling, or for the final policy towards the floor.

        An added bonus would pile up around loops until all values were clipped, and no way looked better.
        """
        means = self.clipped(means)
        return means + doubt * ((self._floor if self._confidence is None else self._ceiling) - means)

    def _doubt(self, squared_widths: Array) -> Array:
        """b / (1 + b), for b = √(L·u/H) + L·u. A return's variance is spread over its H steps."""
        if self._confidence is None:
            odds = (squared_widths / _UNTRIED_WIDTH) ** 2
        else:
            scaled = self._confidence * squared_widths
            odds = np.sqrt(scaled / self._task.horizon) + scaled
        return odds / (1 + odds)


class PooledLevels:
    """One regression for the levels before the last, and one of the rewards alone for the last."""

    def __init__(self, task: StationaryFeatureTask) -> None:
        self._task, self._inner, self._last = task, _SharedLevel(task), _SharedLevel(task)
        self._weights = [np.zeros(0)] * task.horizon
        self._rows: dict[bytes, int] = {}  # by whole observation
        self._digests: list[int] = []  # of each row's features
        self._starts: list[int] = []
        self._has_clock = False

    @property
    def news(self) -> float:
        return (self._inner.news + self._last.news) / (2 * self._task.horizon)

    def play(self, env: Env) -> None:
        row, horizon = self._row_of(env.reset()[0], 0), self._task.horizon
        self._starts[row] += 1
        collected = 0.0
        for level in range(horizon):
            action = int(self._regression(level).q_of_row(row, self._weights[level]).argmax())
            observation, reward, terminated, truncated, _ = env.step(action)
            self._last.learn(row, action, float(reward))
            if level + 1 == horizon:
                return
            successor = None if terminated else self._row_of(observation, level + 1)
            features = self._inner.learn(row, action, float(reward))
            if successor is not None:
                self._inner.lead_to(successor, features)
            if successor is None or truncated:
                return
            row, collected = successor, collected + float(reward)
            self._inner.allow_for(collected)
            self._last.allow_for(collected)

    def fit(self, confidence: float) -> None:
        if count := len(self._starts):
            regress, kept = self._inner.refit(confidence, count), discount(self._task.horizon)
            self._weights[-1], q = self._last.refit(confidence, count)(np.zeros(0))
            for level in reversed(range(self._task.horizon - 1)):
                self._weights[level], q = regress(kept * q.max(axis=1))

    def policy(self) -> Policy:
        """Greedy without a bonus. It records the estimate of its value."""
        task, horizon, count = self._task, self._task.horizon, len(self._starts)
        if not count:
            return lambda observation: 0
        regress, (last_weights, last_q) = (
            self._inner.refit(None, count),
            self._last.refit(None, count)(np.zeros(0)),
        )
        solution = solve(
            lambda later: last_q if later is None else regress(later)[1],
            horizon,
            np.array(self._starts),
            self._has_clock,
        )
        weights = [*(regress(later)[0] for later in solution.values[1:]), last_weights]
        task.record(value_estimate=solution.start_value, pooled=True)

        def act(observation: Observation) -> int:
            level = split(task, observation)[0]
            level = solution.fixed_level if level is None else level
            return self._regression(level).action(task.action_features(observation), weights[level])

        return act

    def _regression(self, level: int) -> _SharedLevel:
        return self._inner if level + 1 < self._task.horizon else self._last

    def _row_of(self, observation: Observation, level: int) -> int:
        key = as_key(self._task.observation_space, observation)
        if key not in self._rows:
            clock, state = split(self._task, observation, level)
            features, self._has_clock = self._task.action_features(observation), clock is not None
            if (state_key := state.tobytes()) not in self._inner.rows:
                self._add_state(state_key, features)
            if self._digests[row := self._inner.rows[state_key]] != hash(features.tobytes()):
                raise FeaturesHoldLevel
            self._rows[key] = row
        return self._rows[key]

    def _add_state(self, key: bytes, features: Array) -> None:
        self._last.add_row(key, features)
        self._inner.add_row(key, features)
        self._digests.append(hash(features.tobytes()))
        self._starts.append(0)
