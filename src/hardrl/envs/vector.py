"""Any problem as a natively vectorised Gymnasium environment."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from hardrl import limits
from hardrl.compiling import entry_point
from hardrl.envs.batch import BAD_ACTION, advance, as_actions, bad_action, new_batch, restart
from hardrl.envs.dynamics import Array
from hardrl.envs.noise import derive_seed
from hardrl.envs.problem import Problem
from hardrl.envs.rendering import SIDE
from hardrl.envs.shell import Shell
from hardrl.errors import InputError
from hardrl.options import one_of
from hardrl.types import Env, Observation, Options, VectorEnv

Seeds = int | Sequence[int | None] | None  # for all copies, or one for each

_CACHE_LINE, _WORTH_ALIGNING = 64, 2**19  # bytes
_MODES = {spelling: mode for mode in AutoresetMode for spelling in (mode.value, mode.name.lower())}


def autoreset(mode: AutoresetMode | str) -> AutoresetMode:
    return mode if isinstance(mode, AutoresetMode) else _MODES[one_of("autoreset_mode", mode, _MODES)]


def stepped_in_turn(
    make_env: Callable[..., Env],
    num_envs: int,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    copy: bool = True,
    **options: object,
) -> SyncVectorEnv:
    """Gymnasium's own vector environment, for copies that each need a wrapper or are a user's."""
    makers = [partial(make_env, **options)] * limits.whole_number("num_envs", num_envs, most=limits.BATCH)
    return SyncVectorEnv(makers, copy=copy, autoreset_mode=autoreset(autoreset_mode))


def _empty(shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> Array:
    """`np.empty` on a cache line's boundary, so that no wide store straddles two lines."""
    memory = np.empty(math.prod(shape) * dtype.itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)


def _aligned_copy(array: Array) -> Array:
    twin = _empty(array.shape, array.dtype)
    twin[:] = array
    return twin


class ProblemVectorEnv(Shell, VectorEnv):
    """Many copies of one instance. `regrets` [B] is V* − Q* of each copy's last step.

    With `copy=False`, each step overwrites the observations that the last one returned.
    `max_episode_steps` truncates each copy as Gymnasium's `TimeLimit` does.
    """

    _compiled = ("_advance", "_restart")

    def __init__(
        self,
        problem: Problem,
        num_envs: int,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        copy: bool = True,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
    ) -> None:
        self.num_envs = count = limits.whole_number("num_envs", num_envs, most=limits.BATCH)
        raw, dtype = problem.raw_space, np.dtype(problem.raw_space.dtype)
        limits.check_bytes(
            f"a batch of {count:,} observations", count * math.prod(raw.shape) * dtype.itemsize
        )
        self.autoreset_mode, self.copy = autoreset(autoreset_mode), copy
        is_limited = max_episode_steps not in (None, -1)  # Gymnasium takes −1 for no limit.
        self._step_limit = limits.whole_number("max_episode_steps", max_episode_steps) if is_limited else 0
        self._lengths = np.zeros(count, np.int64)  # of each episode so far, under a limit
        self.single_observation_space = problem.observation_space
        self.single_action_space = Discrete(problem.num_actions)
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(self.single_action_space, count)

        states = _aligned_copy(np.broadcast_to(problem.start.astype(np.int64), (count, len(problem.start))))
        self._batch = new_batch(states, np.zeros((count, 1), np.uint64), problem.start, problem.num_actions)
        self.regrets = self._batch.regrets
        self._observations = _empty((count, *raw.shape), dtype)
        self._allocate = _empty if self._observations.nbytes > _WORTH_ALIGNING else np.empty
        self._all, self._none = np.ones(count, bool), np.zeros(count, bool)
        self._seeded, self._ready = False, False
        self._next_step = self.autoreset_mode is AutoresetMode.NEXT_STEP
        self._hold(problem, render_mode)
        self.metadata["autoreset_mode"] = self.autoreset_mode

    def _bind(self) -> None:
        model, batch, observations, flags = self.problem.model, self._batch, self._observations, self._none
        actions = np.zeros(1, np.int64)
        self._advance = entry_point(advance, model, batch, actions, observations, batch.regrets, flags, flags)
        self._restart = entry_point(restart, model, batch, flags, observations)

    def _copy_arrays(self) -> None:
        names = ("states", "noises", "resting", "regrets")
        arrays = {name: _aligned_copy(getattr(self._batch, name)) for name in names}
        self._batch = self._batch._replace(start=self.problem.start, **arrays)  # type: ignore[arg-type]
        self.regrets, self._observations = self._batch.regrets, _aligned_copy(self._observations)
        self._lengths, self._all, self._none = self._lengths.copy(), self._all.copy(), self._none.copy()

    def reset(self, *, seed: Seeds = None, options: Options | None = None) -> tuple[Any, dict[str, Any]]:
        chosen = np.array((options or {}).get("reset_mask", self._all))
        if chosen.shape != self._all.shape or chosen.dtype != bool:
            raise InputError(f"reset_mask must hold {self.num_envs} booleans")
        self._seed(seed, chosen)
        observations = self._restarted(chosen)
        self._ready = self._next_step or not self._batch.resting.any()
        return observations, {"is_success": self._none.copy(), "_is_success": chosen}

    def step(self, actions: ArrayLike) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        if not self._ready:
            raise ResetNeeded("some copy has no episode under way: call reset() before step()")
        problem, none = self.problem, self._none
        actions = as_actions(actions, none.shape)
        observations = self._observations
        if self.copy:
            observations = self._allocate(observations.shape, observations.dtype)
        rewards, ended, won = np.empty(self.num_envs), none.copy(), none.copy()
        endings = self._advance(problem.model, self._batch, actions, observations, rewards, ended, won)
        if endings == BAD_ACTION:
            raise bad_action(actions, problem.num_actions)
        if self._step_limit:
            truncated = self._truncate()
            endings += int(np.count_nonzero(truncated))
        else:
            truncated = none.copy()
        if endings and not self._next_step:
            if self.autoreset_mode is AutoresetMode.SAME_STEP:
                over = self._batch.resting.copy()
                info = self._final_info(observations, over, won)
                return self._restarted(over), rewards, ended, truncated, info
            self._ready = False
        seen = problem.present(observations) if problem.present else observations
        return seen, rewards, ended, truncated, {"is_success": won, "_is_success": self._all.copy()}

    def render(self) -> Any:
        if self.render_mode != "rgb_array":
            return tuple(map(self.problem.render, self._batch.states)) if self.render_mode else None
        limits.check_bytes(f"pictures of {self.num_envs:,} copies", self.num_envs * 3 * SIDE**2)
        observations = np.empty_like(self._observations)
        self._restart(self.problem.model, self._batch, self._none, observations)
        return tuple(map(self._picture, observations))

    def _truncate(self) -> Array:
        """Count a step of each copy, and end the episodes that have reached the limit."""
        lengths, resting = self._lengths, self._batch.resting
        lengths += 1
        truncated = lengths >= self._step_limit
        resting |= truncated
        lengths[resting] = -1  # The call that only restarts a copy is no step.
        return truncated

    def _seed(self, seed: Seeds, chosen: Array) -> None:
        """Give copy i the stream of a single environment with the seed `seed + i`, or `seed[i]`."""
        noises = self._batch.noises
        if not self._seeded:
            noises[:] = self.np_random.integers(2**63, size=noises.shape)
            self._seeded = True
        if seed is None:
            return
        if isinstance(seed, int | Integral):
            super().reset(seed=int(seed))
            seed = range(int(seed), int(seed) + self.num_envs)
        if len(seed) != self.num_envs:
            raise InputError(f"expected one seed or {self.num_envs} of them, not {len(seed)}")
        seeded = {i: own for i in np.flatnonzero(chosen).tolist() if (own := seed[i]) is not None}
        noises[list(seeded), 0] = [derive_seed("noise", own) for own in seeded.values()]

    def _restarted(self, chosen: Array) -> Observation:
        observations = np.empty_like(self._observations) if self.copy else self._observations
        self._restart(self.problem.model, self._batch, chosen, observations)
        if self._step_limit:
            self._lengths[chosen] = 0
        return self.problem.present(observations) if self.problem.present else observations

    def _final_info(self, observations: Array, ended: Array, won: Array) -> dict[str, object]:
        """The info of a same-step autoreset, laid out as Gymnasium's own vector environments do."""
        present, final = self.problem.present, np.full(self.num_envs, None, object)
        for i, last in zip(np.flatnonzero(ended).tolist(), observations[ended], strict=True):
            final[i] = present(last) if present else last
        return {
            "final_obs": final,
            "_final_obs": ended.copy(),
            "final_info": {"is_success": won, "_is_success": ended.copy()},
            "_final_info": ended.copy(),
            "is_success": self._none.copy(),
            "_is_success": self._all.copy(),
        }
