"""`EnvStepper`: steps Gymnasium environments for JAX, one for each episode under way."""

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from hardrl.envs.dynamics import Array
from hardrl.envs.noise import derive_seed
from hardrl.envs.single import checked_action
from hardrl.errors import InputError
from hardrl.tasks.counted_envs import CountedEnv
from hardrl.tasks.counting.counter import Counter
from hardrl.tasks.jitted.layout import ACTION, IS_LAST, KEY, OBSERVATIONS, REWARD, TERMINATED, TRUNCATED, WON
from hardrl.tasks.jitted.spaces import flat_floats
from hardrl.types import Env, Space

# Nothing says when an episode is abandoned, so past this many, the one that has waited longest is dropped.
MOST_WAITING = 2**14
_TICKET, _SEED, _AT_START = range(3)  # A state, as uint64.
_REUSED = (
    "this state was stepped before, or has waited while {most:,} other episodes began. This environment "
    "cannot branch: give each step the state that the last one returned. Under vmap, cond and while_loop "
    "also step the copies that they mask"
)


class _Slot(NamedTuple):
    inner: Env
    counted: CountedEnv


class EnvStepper:
    state_width = 6
    start: Array | None = None

    def __init__(
        self, make_env: Callable[[], Env], actions: Space, counter: Counter, noise_seed: int
    ) -> None:
        self._actions = actions
        self._make_env, self._counter, self._noise_seed = make_env, counter, noise_seed
        self._waiting: dict[int, _Slot] = {}  # by ticket, oldest first
        self._newest: Env | None = None
        # Each environment has tickets of its own, so that it refuses the states of another.
        self._tickets, self._most = count(noise_seed), MOST_WAITING

    def reset(self, keys: Array, states: Array, observations: Array) -> None:
        self._most = max(self._most, 2 * len(keys))
        for key, state, observation in zip(keys.view(np.uint64), states, observations, strict=True):
            self._begin(self._free_slot(), int(key[0]), state, observation)

    def step(self, requests: Array, states: Array, results: Array) -> None:
        self._most = max(self._most, 2 * len(requests))
        # All are checked first, so that a bad action changes nothing.
        actions = [_action(self._actions, words) for words in requests[:, ACTION : -self.state_width]]
        for row, action in enumerate(actions):
            self._step_copy(requests[row], action, states[row], results[row])

    def _step_copy(self, request: Array, action: object, state: Array, result: Array) -> None:
        key = int(request[KEY : KEY + 2].view(np.uint64)[0])
        slot = self._claim(request[-self.state_width :].view(np.uint64).tolist(), key)
        env, (final, following) = slot.counted, result[OBSERVATIONS:].reshape(2, -1)
        seen, reward, terminated, truncated, info = env.step(action)
        result[REWARD], result[TERMINATED] = reward, terminated
        result[TRUNCATED] = truncated or (request[IS_LAST] and not terminated)
        result[WON] = (terminated or truncated) and bool(info.get("is_success"))
        final[:] = following[:] = flat_floats(env.observation_space, seen)
        if result[TERMINATED] or result[TRUNCATED]:
            self._begin(slot, key, state, following)
        else:
            state.view(np.uint64)[:] = np.array([self._park(slot), 0, False], np.uint64)

    def _claim(self, state: list[int], key: int) -> _Slot:
        slot = self._waiting.pop(state[_TICKET], None)
        if slot is None:
            if not state[_AT_START]:
                raise InputError(_REUSED.format(most=self._most))
            slot = self._free_slot()
            slot.counted.reset(seed=state[_SEED])  # The same start again, for one more episode.
        if state[_AT_START]:  # Episodes from one start must not share their noise.
            slot.inner.np_random = np.random.default_rng(derive_seed("steps", self._noise_seed, key))
        return slot

    def _begin(self, slot: _Slot, seed: int, state: Array, observation: Array) -> None:
        observation[:] = flat_floats(slot.counted.observation_space, slot.counted.reset(seed=seed)[0])
        state.view(np.uint64)[:] = np.array([self._park(slot), seed, True], np.uint64)

    def _park(self, slot: _Slot) -> int:
        self._waiting[ticket := next(self._tickets)] = slot
        return ticket

    def _free_slot(self) -> _Slot:
        if len(self._waiting) >= self._most:
            return self._waiting.pop(next(iter(self._waiting)))
        inner = self._make_env()
        if inner.unwrapped is self._newest:
            raise InputError("the function that makes the environment must return a new one on every call")
        self._newest = inner.unwrapped
        return _Slot(inner, CountedEnv(inner, self._counter, self._noise_seed))


def _action(space: Space, words: Array) -> object:
    if isinstance(space, spaces.Discrete):
        return checked_action(int(words.view(np.int32)[0]), int(space.n))
    action = words.view(np.float32).reshape(space.shape or ()).astype(space.dtype)
    if not np.isfinite(action).all():
        raise InputError(f"an action must be finite, not {action}")
    return action
