"""Observations and their features, which are computed once however often a state recurs."""

import pickle
from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np

from hardrl import limits
from hardrl.envs.dynamics import Array
from hardrl.tasks.task import Task
from hardrl.types import Function, Observation

_REMEMBERED_BYTES = 2**27
_BYTES_PER_ENTRY = 250  # a key, an array's header and a slot of the dictionary


def key_of(observation: Observation) -> Hashable:
    if isinstance(observation, np.ndarray):
        return observation.tobytes()
    return observation if isinstance(observation, int | np.integer) else pickle.dumps(observation)


class Features:
    """A task's feature functions with a bounded memory."""

    def __init__(self, task: Task, psi: Function | None, phi: Function | None = None) -> None:
        self._task, self._bytes, self._functions = task, 0, {"state_features": psi, "action_features": phi}
        self._known: dict[str, dict[Hashable, Array]] = {"state_features": {}, "action_features": {}}

    def states(self, observations: Sequence[Observation]) -> States:
        return States(self, observations, [key_of(observation) for observation in observations])

    def of(self, name: str, states: States) -> Array:
        if self._bytes > _REMEMBERED_BYTES:
            self._bytes, self._known = 0, {kind: {} for kind in self._known}
        known = self._known[name]
        new = {
            key: seen for key, seen in zip(states.keys, states.observations, strict=True) if key not in known
        }
        if new:
            function, observations = self._functions[name], list(new.values())
            assert function is not None  # The agent has refused a task without it.
            if self._task.observation_space.shape is None:  # Dict and Tuple observations have no batch form.
                found = np.array([function(observation) for observation in observations], float)
            else:
                found = np.array(function(np.array(observations)), float)
            known.update(zip(new, found, strict=True))
            self._bytes += found.nbytes + _BYTES_PER_ENTRY * len(new)
        limits.check_bytes(
            f"the {name} of {len(states):,} states", len(states) * known[states.keys[0]].nbytes
        )
        if len(new) == len(states):  # as is usual where states seldom recur
            return found
        return np.array([known[key] for key in states.keys])


class States:
    """Some nonterminal observations, with ψ [N, d] and φ [N, A, d] on demand."""

    def __init__(
        self, features: Features, observations: Sequence[Observation], keys: Sequence[Hashable]
    ) -> None:
        self.observations, self.keys, self._features = observations, keys, features

    def __len__(self) -> int:
        return len(self.observations)

    def take(self, numbers: Array) -> States:
        return States(
            self._features, [self.observations[i] for i in numbers], [self.keys[i] for i in numbers]
        )

    @cached_property
    def psi(self) -> Array:
        return self._features.of("state_features", self)

    @cached_property
    def phi(self) -> Array:
        return self._features.of("action_features", self)
