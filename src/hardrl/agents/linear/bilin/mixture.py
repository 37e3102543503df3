"""Hypotheses and the discrepancy of a linear mixture, P = Σ_k θ_k P_k."""

from functools import lru_cache

import numpy as np

from hardrl.agents.linear.bilin.discrepancies import Steps
from hardrl.agents.linear.bilin.parts import Hypothesis
from hardrl.agents.linear.states import States
from hardrl.envs.dynamics import Array
from hardrl.envs.linear.linear_mixture import Mixture

_PLANS_KEPT = 8


class MixturePlanner:
    """Plans in the known kernels of `model` under any weights. Observations are (level, state)."""

    def __init__(self, model: Mixture) -> None:
        self._model, self._plan = model, lru_cache(_PLANS_KEPT)(self._q_table)
        self.kernels = len(model.successors)

    def hypothesis(self, weights: Array) -> Hypothesis:
        def q(states: States) -> Array:
            levels, indices = np.array(states.observations).T
            return self._plan(tuple(weights))[levels, indices]

        return Hypothesis(q, weights)

    def residuals(self, g: Hypothesis, f: Hypothesis, steps: Steps) -> Array:
        """R(s, a) + Σ_k θ_{g,k}·(P_k V_f)(s, a) − r − V_f(s′). The values are those of f, which played."""
        model, values = self._model, self._plan(tuple(f.parameters)).max(axis=2)
        levels, indices = np.array(steps.states.observations).T
        level, state, action = levels[steps.at], indices[steps.at], steps.actions
        later = values[level[:, None] + 1, model.successors[:, state, action]]  # [d, n, C]
        expected = g.parameters @ (model.probabilities[:, state, action] * later).sum(axis=2)
        predicted = model.rewards[level, state, action] + expected
        return predicted - steps.rewards - steps.next(values[levels, indices])

    def _q_table(self, weights: tuple[float, ...]) -> Array:
        """Q [H + 1, S, A], by backward induction."""
        rewards = self._model.rewards
        q = np.zeros((len(rewards) + 1, *rewards.shape[1:]))
        for level in reversed(range(len(rewards))):
            q[level] = rewards[level] + np.tensordot(
                weights, self._model.expected(q[level + 1].max(axis=1)), 1
            )
        return q
