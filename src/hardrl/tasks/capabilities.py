"""What only some tasks offer, as protocols. A member's name is the name that `task.offers` holds.

mypy sees none of them on a plain `Task`. An agent annotates its task with a class that adds the protocols it
uses, such as `class PlanningTask(Task, HasSimulator): ...`, and `hardrl.agents.needs` reads the same class to
refuse other tasks. Such a class is never built.

Shape letters: B batch, A actions, d features, v variables.

Protocols:
    HasGame: `game`
    HasSimulator: `simulate`
    HasStateFeatures: `state_features`
    HasActionFeatures: `action_features`
    HasFeatures: Both kinds of features
    HasStates: `states`
    HasStationaryDynamics: `split_clock`
    HasFormula: `formula`
    HasScopes: `scopes`
    HasFlipHypotheses: `hypothesis_q` and `current_clause`
    HasMixtureModel: `mixture_model`
    HasParents: `parents`, `reward_parents` and `reward_levels`
    HasDynamicsFeatures: `dynamics_features`, `noise_scale` and `reward_function`
"""

import functools
from annotationlib import Format, get_annotations
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Protocol, TypeGuard, overload

from hardrl.envs.dynamics import Array
from hardrl.sat.cnf import Cnf
from hardrl.tasks.game import CompiledEnv
from hardrl.tasks.stationarity import ClockSplitter
from hardrl.tasks.task import Task
from hardrl.types import Observation

if TYPE_CHECKING:
    from hardrl.envs.linear.linear_mixture import Mixture


class HasGame(Protocol):
    game: Callable[[], CompiledEnv]


class HasSimulator(Protocol):
    @overload
    def simulate(self, observation: Observation, action: int) -> tuple[Observation, float, bool]: ...
    @overload
    def simulate(self, observation: Array, action: Array) -> tuple[Array, Array, Array]: ...


class HasStateFeatures(Protocol):
    state_features: Callable[[Observation], Array]  # [d], or [B, d] of a batch


class HasActionFeatures(Protocol):
    action_features: Callable[[Observation], Array]  # [A, d], or [B, A, d] of a batch


class HasFeatures(HasStateFeatures, HasActionFeatures, Protocol): ...


class HasStates(Protocol):
    states: Callable[[int], Array]  # every nonterminal observation after that many steps


class HasStationaryDynamics(Protocol):
    split_clock: ClockSplitter  # the level, or None if observations do not show it, and the rest


class HasFormula(Protocol):
    formula: Cnf


class HasScopes(Protocol):
    scopes: list[list[int]]  # the variables of each clause


class HasFlipHypotheses(Protocol):
    hypothesis_q: Callable[[Array, Observation], Array]  # Q [A], if this assignment [v] is the solution
    current_clause: Callable[[Observation], Array]


class HasMixtureModel(Protocol):
    mixture_model: Mixture


class HasParents(Protocol):
    parents: Sequence[Sequence[int]]  # of each factor
    reward_parents: Sequence[int]
    reward_levels: Sequence[int]


class HasDynamicsFeatures(Protocol):
    dynamics_features: Callable[[Observation], Array]  # φ [A, D] in s′ = Wφ + σε
    noise_scale: float
    reward_function: Callable[[Observation], Array]


class GameTask(Task, HasGame): ...


class SimulatorTask(Task, HasSimulator): ...


class ActionFeatureTask(Task, HasActionFeatures): ...


class StationaryTask(Task, HasStationaryDynamics): ...


class StationaryFeatureTask(StationaryTask, ActionFeatureTask): ...


class FlipTask(Task, HasFormula, HasFlipHypotheses):
    """Every task that has flip's hypotheses has these too, so a refusal need not name them."""

    flips: int
    start_assignment: Array
    hypothesis_value: Callable[[Array, Observation], float]


@functools.cache
def required_names(kind: Hashable) -> tuple[str, ...]:
    """The members of the protocols among the bases of `kind`, in order."""
    protocols = [base for base in getattr(kind, "__mro__", ()) if Protocol in base.__bases__]
    annotated = functools.partial(get_annotations, format=Format.FORWARDREF)
    members = (name for base in protocols for name in (*annotated(base), *vars(base)))
    return tuple(name for name in members if not name.startswith("_"))


def has[Capable](task: Task, kind: Callable[..., Capable]) -> TypeGuard[Capable]:
    """Whether `task` offers all that `kind` requires. mypy takes a protocol as a Callable, not a `type`."""
    return task.offers.issuperset(required_names(kind))
