"""Gymnasium environments that count every step, and show nothing of what they stand in front of."""

import copy
import os
import zlib
from collections.abc import Callable, Sequence
from typing import Any, Self, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import iterate
from numpy.typing import ArrayLike

from hardrl.compiling import entry_point
from hardrl.envs.dynamics import Array
from hardrl.envs.noise import derive_seed
from hardrl.envs.single import ProblemEnv
from hardrl.envs.vector import ProblemVectorEnv
from hardrl.tasks.counting.counter import Counter
from hardrl.tasks.counting.layout import EPISODE
from hardrl.tasks.counting.rules import admit_lanes, count_lanes, count_one
from hardrl.types import Env, Function, Observation, Options, Space, VectorEnv

type Seed = int | Sequence[Seed] | None  # A vector environment takes one for each copy.


class _Counted:
    """No wrapper: `unwrapped` ends here, so steps through it count and it leads to no ground truth."""

    def _hold(self, inner: Any, counter: Counter, noise_seed: int, lanes: int) -> None:
        self._inner, self._counter, self._noise_seed, self._seeded = inner, counter, noise_seed, False
        self._lanes = np.zeros(lanes, EPISODE)
        self._process = os.getpid()
        self._native = isinstance(inner, ProblemEnv | ProblemVectorEnv)
        self.observation_space = inner.observation_space
        self.action_space = inner.action_space
        self.action_space.seed(derive_seed("actions", noise_seed))
        self.metadata, self.render_mode = copy.deepcopy(inner.metadata), inner.render_mode
        self.np_random = np.random.default_rng(derive_seed("wrappers", noise_seed))
        self._bind()

    def _bind(self) -> None:
        """Set what cannot be pickled."""
        self._admit = entry_point(admit_lanes, self._counter.arrays, self._lanes)
        first = self._inner.envs[0] if isinstance(self._inner, SyncVectorEnv) else self._inner
        if reward_of := _compute_reward(first):
            self.compute_reward = lambda *goals, **named: reward_of(*goals, **named)

    def _with_lock[Result](self, step: Callable[[object], Result], action: object) -> Result:
        if self._process != os.getpid():  # As in a copy, an episode that a child continues is one more.
            self._process, self._lanes["begun"] = os.getpid(), 0
        with self._counter.locked():
            return step(action)

    def _salted(self, seed: Seed) -> Seed:
        """The seed for the inner environment. An agent's own seed must not replay the agent's own stream."""
        if seed is None and self._seeded:
            return None
        self._seeded = True
        if seed is None or isinstance(seed, int | np.integer):
            return derive_seed("episodes", self._noise_seed, -1 if seed is None else int(seed)) % 2**31
        return [self._salted(index if one is None else one) for index, one in enumerate(seed)]

    def render(self) -> Any:
        return self._inner.render()

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        """A copy that shares only the counter. An episode that it continues counts as one more."""
        memo[id(self)] = twin = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))  # A counter's copy is the counter itself.
        twin._lanes["begun"] = 0
        if hasattr(twin, "compute_reward"):  # It still leads to the original's inner environment.
            twin._bind()
        return twin

    def __copy__(self) -> Self:
        return self.__deepcopy__({})

    def __getstate__(self) -> dict[str, object]:
        return {
            name: value
            for name, value in vars(self).items()
            if name not in ("_admit", "_count", "compute_reward")
        }

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _process=0)
        self._lanes = self._lanes.copy()  # It may have come in a read-only buffer.
        self._bind()


class CountedEnv(_Counted, Env):
    def __init__(self, inner: Env, counter: Counter, noise_seed: int) -> None:
        self._hold(inner, counter, noise_seed, 1)
        self._ended = True

    def _bind(self) -> None:
        super()._bind()
        self._count = entry_point(count_one, self._counter.arrays, self._lanes, 0, 0.0, 0.0, False, False)

    def reset(
        self, *, seed: int | None = None, options: Options | None = None
    ) -> tuple[Observation, dict[str, object]]:
        if seed is not None:
            super().reset(seed=int(seed))
        result = self._inner.reset(seed=self._salted(seed), options=options)
        self._lanes[0] = _FRESH
        self._ended = False
        return result

    def step(self, action: Any) -> tuple[Observation, SupportsFloat, bool, bool, dict[str, object]]:
        counter = self._counter
        if counter.needs_lock and not counter.holds_lock:
            return self._with_lock(self.step, action)
        if not self._admit(counter.arrays, self._lanes):
            counter.stop()
        if self._ended:
            raise ResetNeeded("no episode is under way: call reset() before step()")
        observation, reward, terminated, truncated, info = result = self._inner.step(action)
        self._ended = ended = bool(terminated or truncated)
        if won := ended and bool(info.get("is_success")):
            counter.winning_observation = copy.deepcopy(observation)
        if self._native:
            code, regret = int(action), self._inner.regret
        else:
            code, reward, regret = _action_code(action), _as_number(reward), 0.0
        if self._count(counter.arrays, self._lanes, code, reward, regret, ended, won):
            counter.stop()
        return result

    def close(self) -> None:
        self._inner.close()


class CountedVectorEnv(_Counted, VectorEnv):
    def __init__(self, inner: VectorEnv, counter: Counter, noise_seed: int) -> None:
        self._hold(inner, counter, noise_seed, inner.num_envs)
        self.num_envs, self.autoreset_mode = inner.num_envs, inner.metadata["autoreset_mode"]
        self.single_observation_space = inner.single_observation_space
        self.single_action_space = seeded_copy(inner.single_action_space, "single actions", noise_seed)
        self._same_step = self.autoreset_mode is AutoresetMode.SAME_STEP
        self._no_regrets, self._none = np.zeros(self.num_envs), np.zeros(self.num_envs, bool)

    def _bind(self) -> None:
        super()._bind()
        example = np.zeros(1, np.int64), np.zeros(1), np.zeros(1), np.zeros(1, bool), np.zeros(1, bool), False
        self._count = entry_point(count_lanes, self._counter.arrays, self._lanes, *example)

    def reset(
        self, *, seed: Seed = None, options: Options | None = None
    ) -> tuple[Observation, dict[str, object]]:
        chosen = (options or {}).get("reset_mask", slice(None))
        result = self._inner.reset(seed=self._salted(seed), options=options and dict(options))
        self._lanes[chosen] = _FRESH
        return result

    def step(self, actions: object) -> tuple[Observation, Array, Array, Array, dict[str, object]]:
        counter, inner = self._counter, self._inner
        if counter.needs_lock and not counter.holds_lock:
            return self._with_lock(self.step, actions)
        if not self._admit(counter.arrays, self._lanes):
            counter.stop()
        observations, rewards, ended, truncated, info = result = inner.step(actions)
        won = (info.get("final_info", {}) if self._same_step else info).get("is_success", self._none)
        if self._native:
            codes, regrets = np.ascontiguousarray(actions, np.int64), inner.regrets
        else:
            codes = np.fromiter(map(_action_code, iterate(inner.action_space, actions)), np.int64, len(ended))
            regrets, ended = self._no_regrets, ended | truncated
            won = ended & won.astype(bool).reshape(ended.shape)
        halt = self._count(counter.arrays, self._lanes, codes, rewards, regrets, ended, won, self._same_step)
        if counter.winning_observation is None and np.count_nonzero(won):
            last = (
                info["final_obs"] if self._same_step else list(iterate(self.observation_space, observations))
            )
            counter.winning_observation = copy.deepcopy(last[won.argmax()])
        if halt:
            counter.stop()
        return result

    def close_extras(self, **options: object) -> None:
        self._inner.close()


_FRESH = np.zeros((), EPISODE)[()]


def seeded_copy(space: Space, role: str, seed: int) -> Space:
    """A space whose samples are the same in every repeat of a run."""
    twin = copy.deepcopy(space)
    twin.seed(derive_seed(role, seed))
    return twin


def _compute_reward(env: Env | VectorEnv) -> Function | None:
    """That of the outermost layer that has one, as a wrapper often adds the goals."""
    while isinstance(env, gymnasium.Wrapper) and not hasattr(env, "compute_reward"):
        env = env.env
    return getattr(env, "compute_reward", None)


def _as_number(reward: ArrayLike) -> float:
    """An environment may pay an array, or several objectives."""
    return reward if type(reward) is float else float(np.asarray(reward).sum())


def _action_code(action: object) -> int:
    """An integer that tells an action of any space from the others."""
    if isinstance(action, int | np.integer):
        return int(action)
    return zlib.crc32(action.tobytes() if isinstance(action, np.ndarray) else repr(action).encode())
