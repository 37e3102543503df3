"""A Gymnasium vector environment as the VecEnv that Stable-Baselines3 takes."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvObs

from hardrl.envs.dynamics import Array
from hardrl.envs.vector import ProblemVectorEnv
from hardrl.errors import InputError
from hardrl.tasks.counted_envs import CountedVectorEnv
from hardrl.types import VectorEnv

Info = dict[str, Any]
_TAKE_RESET_MASKS = (CountedVectorEnv, ProblemVectorEnv, SyncVectorEnv, AsyncVectorEnv)


class Sb3VecEnv(VecEnv):
    """A vector environment for Stable-Baselines3: `PPO("MlpPolicy", Sb3VecEnv(task.make_vec(8)))`.

    Stable-Baselines3 expects a copy to restart in the step that ends its episode. Under the autoreset modes
    that do not, the adapter restarts it with a `reset_mask`, so all three give the same transitions.
    `get_attr` and `env_method` reach the vector environment, and `set_attr` is refused. Wrap it in
    `VecMonitor` for episode statistics.

    Args:
        envs: A Gymnasium vector environment, such as `task.make_vec(8)`.

    Raises:
        InputError: `envs` has next-step autoreset, and is not known to be able to restart a single copy.
    """

    def __init__(self, envs: VectorEnv) -> None:
        if not isinstance(envs, gymnasium.vector.VectorEnv):
            raise InputError(f"Sb3VecEnv takes a vector environment, such as task.make_vec(8), not {envs!r}")
        mode = envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        if mode is AutoresetMode.NEXT_STEP and not isinstance(envs, _TAKE_RESET_MASKS):
            raise InputError(
                f"{type(envs).__name__} may not be able to restart single copies, "
                "so Sb3VecEnv needs it made with same-step autoreset"
            )
        self.gymnasium_envs, self._restarts_itself = envs, mode is AutoresetMode.SAME_STEP
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> VecEnvObs:
        options = self._options[0]
        if any(other != options for other in self._options):
            raise InputError("the copies of a vector environment must all be reset with the same options")
        # `seed` gives copy i the first seed plus i, as Gymnasium does.
        observations, info = self.gymnasium_envs.reset(seed=self._seeds[0], options=options or None)
        self.reset_infos = _split(info, self.num_envs)
        self._reset_seeds()
        self._reset_options()
        return _copied(observations)

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[VecEnvObs, Array, Array, list[Info]]:
        observations, rewards, terminated, truncated, info = self.gymnasium_envs.step(self._actions)
        rewards, dones = rewards.astype(np.float32), terminated | truncated
        if not np.count_nonzero(dones):
            return _copied(observations), rewards, dones, _split(info, self.num_envs)
        timed_out = (truncated & ~terminated).tolist()
        observations, infos, reset_infos = self._restart(observations, info, dones)
        for i in np.flatnonzero(dones).tolist():
            infos[i]["TimeLimit.truncated"] = timed_out[i]
            self.reset_infos[i] = reset_infos[i]
        return _copied(observations), rewards, dones, infos

    def _restart(
        self, observations: VecEnvObs, info: Info, dones: Array
    ) -> tuple[VecEnvObs, list[Info], list[Info]]:
        """The observations after the restart, the infos of the step, and those of the restart."""
        count, ended = self.num_envs, np.flatnonzero(dones).tolist()
        if self._restarts_itself:
            last, final_infos = info.pop("final_obs"), _split(info.pop("final_info", {}), count)
            reset_infos = _split(info, count)
            infos = reset_infos.copy()
            for i in ended:
                infos[i] = final_infos[i] | {"terminal_observation": last[i]}
            return observations, infos, reset_infos
        infos = _split(info, count)
        for i in ended:
            infos[i]["terminal_observation"] = _copied(observations, i)
        observations, info = self.gymnasium_envs.reset(options={"reset_mask": dones.copy()})
        return observations, infos, _split(info, count)

    def close(self) -> None:
        self.gymnasium_envs.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[object]:
        spaces = ("observation_space", "action_space")
        value = getattr(self.gymnasium_envs, f"single_{attr_name}" if attr_name in spaces else attr_name)
        return [value for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        raise InputError(f"{attr_name} cannot be set through Sb3VecEnv; choose it in task.make_vec(n, ...)")

    def env_method(
        self, method_name: str, *arguments: object, indices: VecEnvIndices = None, **named: object
    ) -> list[object]:
        """Call a method of the vector environment, such as `compute_reward`, once for all of `indices`."""
        result = getattr(self.gymnasium_envs, method_name)(*arguments, **named)
        return [result for _ in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[Any]:
        return self.gymnasium_envs.render() or [None] * self.num_envs


def _copied(batch: VecEnvObs, rows: int | slice = slice(None)) -> Any:
    """Stable-Baselines3 keeps observations across a step, which `copy=False` would overwrite."""
    if isinstance(batch, np.ndarray):
        return batch[rows].copy()
    if isinstance(batch, dict):
        return {name: _copied(part, rows) for name, part in batch.items()}
    return tuple(_copied(part, rows) for part in batch)


def _split(info: Info, count: int) -> list[Info]:
    """One info a copy, from Gymnasium's arrays, where `info["_key"]` tells which copies have `key`."""
    infos: list[Info] = [{} for _ in range(count)]
    for key, values in info.items():
        present = info.get(f"_{key}")
        if present is None:
            continue
        if isinstance(values, dict):
            values = _split(values, count)
        elif values.ndim == 1:
            values = values.tolist()
        for i, has in enumerate(present.tolist()):
            if has:
                infos[i][key] = values[i]
    return infos
