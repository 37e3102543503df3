"""What the agents share that pool their data over the levels, where a task's dynamics are stationary.

The last step of an episode may have ended it only because time was up. So it tells of the reward, and nothing
of what follows.

Shape letters: S states, A actions, H horizon.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from hardrl.agents.observations import as_vector
from hardrl.envs.dynamics import Array
from hardrl.errors import InputError
from hardrl.tasks.capabilities import StationaryTask
from hardrl.types import Observation

# Q [S, A] of a level, from V [S] of the next. None stands for the end of the episode.
Backup = Callable[[Array | None], Array]
_WHOLE_DISCOUNT = 1e-3
_CANDIDATES = 8


def discount(horizon: int) -> float:
    """Too slight to matter, but of two equal ways it prefers the quicker, and so rules out endless loops."""
    return 1 - _WHOLE_DISCOUNT / horizon


def split(
    task: StationaryTask, observation: Observation, steps: int | None = None
) -> tuple[int | None, Array]:
    """The level, if the observation shows it, and a new vector of the rest. `steps` is the true level."""
    space = task.observation_space
    level, state = task.split_clock(np.array(observation, space.dtype) if space.shape else observation)
    if level is None:
        return None, as_vector(space, observation)
    if steps is not None and level != steps:
        raise InputError(f"stationary_dynamics gave the level {level} to an observation after {steps} steps")
    return min(level, task.horizon - 1), state.flatten() if isinstance(state, np.ndarray) else _flattened(
        state
    )


def _flattened(state: object) -> Array:
    """As floats, so that equal states have equal bytes, whatever type they came in."""
    if isinstance(state, Mapping):
        state = [state[name] for name in sorted(state)]
    if isinstance(state, list | tuple):
        return np.concatenate([np.zeros(0), *map(_flattened, state)])
    array = np.asarray(state).ravel()
    if array.dtype.kind not in "biuf":
        raise InputError(f"stationary_dynamics must return a state made of numbers, not {state!r}")
    return array.astype(float)


@dataclass(frozen=True)
class Solution:
    """Optimal play in a learned model."""

    values: Array  # [H, S], discounted
    actions: Array  # [H, S]
    fixed_level: int  # Where observations hold no clock, the policy acts as at this level throughout.
    start_value: float


def solve(backup: Backup, horizon: int, starts: Array, has_clock: bool) -> Solution:
    """Backward induction. `starts` [S] counts the episodes that began in each state."""
    values, actions = np.empty((horizon, len(starts))), np.empty((horizon, len(starts)), np.int32)
    for level in reversed(range(horizon)):
        q = backup(values[level + 1] if level + 1 < horizon else None)
        values[level], actions[level] = discount(horizon) * q.max(axis=1), q.argmax(axis=1)
    if has_clock:
        return Solution(values, actions, 0, _start_value(backup, actions, starts))
    # The best action may depend on the time left, so try the actions of several levels, and keep the best.
    levels = np.unique(np.linspace(0, horizon - 1, _CANDIDATES).astype(int))
    worth = [_start_value(backup, np.broadcast_to(actions[level], actions.shape), starts) for level in levels]
    return Solution(values, actions, int(levels[np.argmax(worth)]), max(worth))


def _start_value(backup: Backup, actions: Array, starts: Array) -> float:
    states = np.arange(len(starts))
    values = backup(None)[states, actions[-1]]
    for chosen in actions[-2::-1]:
        values = backup(values)[states, chosen]
    return float(np.average(values, weights=starts))
