"""Discrepancies: residuals of Equation (A) whose mean is 0 if g is the truth, whichever f played."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hardrl.agents.linear.bilin.episodes import Batch
from hardrl.agents.linear.bilin.parts import Hypothesis
from hardrl.envs.dynamics import Array


class Steps:
    """The n transitions (s, a, r, s′) of a batch, as your own discrepancy gets them.

    Attributes:
        states: The N states that the batch met, with their `observations`, `phi` and `psi`.
        at: The number of each s among `states`, [n].
        to: The same for each s′.
        actions: Each a, [n].
        rewards: Each r, [n].
        episodes: The episode of each transition, [n].
        levels: Its level, [n].
    """

    def __init__(self, batch: Batch) -> None:
        self.states, self.episodes, self.levels = batch.states, *np.nonzero(batch.alive)
        self.at, self.to = batch.at[batch.alive], batch.to[batch.alive]
        self.actions, self.rewards = batch.actions[batch.alive], batch.rewards[batch.alive]

    def now(self, table: Array) -> Array:
        """Look up each transition's state and action.

        Args:
            table: An array [N, A, ...], such as `g.q(steps.states)` or `steps.states.phi`.

        Returns:
            `table[s, a]` of each transition.
        """
        return table[self.at, self.actions]

    def next(self, values: Array) -> Array:
        """Look up each transition's next state.

        Args:
            values: An array [N, ...], such as `g.v(steps.states)`.

        Returns:
            `values[s′]` of each transition, and 0 where the episode ended.
        """
        return np.concatenate([values, np.zeros_like(values[:1])])[self.to]


Residuals = Callable[[Hypothesis, Hypothesis, Steps], Array]


@dataclass(frozen=True)
class Discrepancy:
    """Your own test of a hypothesis g on data from f, as the `discrepancy` of `bilin-ucb`.

    Args:
        residuals: A function `(g, f, steps)` that gives a residual for each of the `Steps`. Their mean must
            be 0 when g is the truth. A hypothesis has `q(states)` and `v(states)`, and its `parameters` are
            as you gave them.
        uniform: Whether f only leads to each step, whose action is then random.
    """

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
