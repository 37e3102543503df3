"""A finite class as users and priors write it."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from hardrl.agents.linear.bilin.mixture import MixturePlanner
from hardrl.agents.linear.bilin.parts import Hypothesis, linear_hypothesis
from hardrl.agents.linear.states import States
from hardrl.agents.needs import require
from hardrl.agents.observations import count_actions
from hardrl.envs.dynamics import Array
from hardrl.errors import InputError
from hardrl.tasks.capabilities import HasActionFeatures
from hardrl.tasks.task import Task
from hardrl.types import Observation


def as_list(given: object) -> list[object]:
    members = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
    if not members:
        raise InputError(
            f"hypotheses must be a list of Q functions, weights w or pairs (w, theta), not {given!r:.40}"
        )
    return members


def is_pair(member: object) -> TypeGuard[Sequence[object]]:
    return isinstance(member, tuple | list) and len(member) == 2 and np.ndim(member[0]) == 1


def as_hypothesis(member: object, task: Task, start: States, planner: MixturePlanner | None) -> Hypothesis:
    """A Q function, a pair (w, θ), or weights: those of the mixture if there is a `planner`, else w."""
    if planner:
        return planner.hypothesis(_vector("mixture weights", member, planner.kernels))
    if callable(member):
        return Hypothesis(lambda states: _q_values(member, states, count_actions(task)), member)
    require("a hypothesis of weights", task, HasActionFeatures, *["state_features"] * is_pair(member))
    if is_pair(member):
        w, theta = member
        return linear_hypothesis(
            _vector("w", w, start.phi.shape[2]), _vector("theta", theta, start.psi.shape[1])
        )
    w = _vector("w", member, start.phi.shape[2])
    return Hypothesis(lambda states: states.phi @ w, w)


def _vector(name: str, given: object, length: int) -> Array:
    try:
        vector = np.array(given, float)
    except TypeError, ValueError:
        vector = np.zeros(0)
    if vector.shape != (length,) or not np.isfinite(vector).all():
        raise InputError(f"a hypothesis's {name} must be {length} finite numbers, not {given!r:.40}")
    return vector


def _q_values(function: Callable[[Observation], ArrayLike], states: States, actions: int) -> Array:
    """A function whose attribute `batched` is true is given all observations at once."""
    if getattr(function, "batched", False):
        q = np.asarray(function(np.array(states.observations)), float)
    else:
        q = np.array([function(observation) for observation in states.observations], float)
    if q.shape != (len(states), actions) or not np.isfinite(q).all():
        raise InputError(
            f"a hypothesis must give {actions} finite values, one an action, not shape {q.shape[1:]}"
        )
    return q
