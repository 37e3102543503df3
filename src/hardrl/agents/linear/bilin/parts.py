"""What the loop asks of a hypothesis and of an optimistic step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

from hardrl.agents.linear.bilin.episodes import Batch
from hardrl.agents.linear.confidence import Estimate
from hardrl.agents.linear.states import States
from hardrl.envs.dynamics import Array


@dataclass(frozen=True)
class Hypothesis:
    """A guess at Q* [N, A], made from `parameters`. `stated_v` is its own V* [N], if it has one."""

    q: Callable[[States], Array]
    parameters: Any
    stated_v: Callable[[States], Array] | None = None

    def v(self, states: States) -> Array:
        return self.stated_v(states) if self.stated_v else self.q(states).max(axis=1)

    def greedy(self, states: States) -> Array:
        return self.q(states).argmax(axis=1)


def linear_hypothesis(w: Array, theta: Array) -> Hypothesis:
    return Hypothesis(lambda states: states.phi @ w, (w, theta), lambda states: states.psi @ theta)


@dataclass(frozen=True)
class Proposal:
    """An optimistic step's answer: lower ≤ V* ≤ upper if the class holds the truth, and what to play next.

    `upper` is −inf if nothing is feasible. Without a `hypothesis`, the step has nothing more to try.
    """

    upper: float
    hypothesis: Hypothesis | None = None
    value: float = -inf  # the hypothesis's own value of the start
    lower: float = -inf  # a bound on the last policy played that needs no returns


class Optimism:
    """An optimistic step: it keeps the constraints, and finds a feasible hypothesis of high value."""

    # About how many full batches a run takes. A budget short of them begins with narrower constraints.
    batches: float = 0.0
    episodes_at_most: float = inf  # in one batch
    steps_at_most: float = inf  # in one episode
    needs_exact_features: bool = False  # Its bounds are void under any error.
    allows_errors: bool = False  # whether it has `allow`
    fits_any_values: bool = False  # The class holds the truth, whatever the errors of the features.
    excusable: float = 0.0  # of a broken promise, for which a hypothesis stays in the class

    def allow(self, error: float) -> None:
        """From now on, let Equations (A) and (B) each be off by `error` at every state."""
        raise NotImplementedError

    def propose(self, lower: float, z: float) -> Proposal:
        """A hypothesis that is feasible at z standard errors and worth more than `lower` + ε."""
        raise NotImplementedError

    def constrain(self, batches: Sequence[Batch], played: Hypothesis) -> None:
        raise NotImplementedError

    def explore(self, batch: Batch, played: Hypothesis) -> list[Batch]:
        """The data to constrain with, which may take further episodes."""
        return [batch]

    def resolution(self, estimate: Estimate, value: float, z: float) -> float:
        """How far above its returns a hypothesis's value must lie for this batch to rule it out."""
        return estimate.radius(z)
