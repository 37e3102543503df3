"""Discrepancies: residuals of Equation (A) whose mean is 0 if g is the truth, whichever f played."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hardrl.agents.linear.bilin.episodes import Batch
from hardrl.agents.linear.bilin.parts import Hypothesis
from hardrl.envs.dynamics import Array


class Steps:
    """The n transitions (s, a, r, s′) of a batch. `at` and `to` number s and s′ among `states`."""

    def __init__(self, batch: Batch) -> None:
        self.states, self.episodes, self.levels = batch.states, *np.nonzero(batch.alive)
        self.at, self.to = batch.at[batch.alive], batch.to[batch.alive]
        self.actions, self.rewards = batch.actions[batch.alive], batch.rewards[batch.alive]

    def now(self, table: Array) -> Array:
        """table[s, a], of a `table` [N, A, ...] such as `g.q(states)` or `states.phi`."""
        return table[self.at, self.actions]

    def next(self, values: Array) -> Array:
        """values[s′], and 0 where the episode ended, of `values` [N, ...] such as `g.v(states)`."""
        return np.concatenate([values, np.zeros_like(values[:1])])[self.to]


Residuals = Callable[[Hypothesis, Hypothesis, Steps], Array]


@dataclass(frozen=True)
class Discrepancy:
    """`residuals(g, f, steps)` gives [n]. With `uniform`, f leads to each step, which is then random."""

    residuals: Residuals
    uniform: bool = False


def linear_qv(g: Hypothesis, f: Hypothesis, steps: Steps) -> Array:
    """w_g·φ(s, a) − r − θ_g·ψ(s′)."""
    return steps.now(g.q(steps.states)) - steps.rewards - steps.next(g.v(steps.states))


def bellman_complete(g: Hypothesis, f: Hypothesis, steps: Steps) -> Array:
    """w_g·φ(s, a) − r − max_a′ w_g·φ(s′, a′)."""
    q = g.q(steps.states)
    return steps.now(q) - steps.rewards - steps.next(q.max(axis=1))


def bellman_rank(g: Hypothesis, f: Hypothesis, steps: Steps) -> Array:
    """A·1[a = π_g(s)]·(V_g(s) − r − V_g(s′))."""
    q = g.q(steps.states)
    v, agrees = q.max(axis=1), q.argmax(axis=1)[steps.at] == steps.actions
    return q.shape[1] * agrees * (v[steps.at] - steps.rewards - steps.next(v))
