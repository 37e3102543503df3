"""What hardrl puts around a user's own environment."""

import math
from collections.abc import Callable
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces

from hardrl.envs.rendering import checked_mode, draw_observation, new_metadata
from hardrl.errors import InputError
from hardrl.types import Env, Observation


class EpisodeLimit(gymnasium.Wrapper):
    """As Gymnasium's `TimeLimit`, but it reports each episode that it cuts."""

    def __init__(self, env: Env, limit: int, on_cut: Callable[[], None]) -> None:
        super().__init__(env)
        self._limit, self._on_cut, self._steps = limit, on_cut, 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, object] | None = None
    ) -> tuple[Observation, dict[str, object]]:
        self._steps = 0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: object) -> tuple[Observation, SupportsFloat, bool, bool, dict[str, object]]:
        observation, reward, terminated, truncated, info = result = self.env.step(action)
        self._steps += 1
        if self._steps < self._limit or terminated or truncated:
            return result
        self._on_cut()
        return observation, reward, False, True, info


class SuccessFromReturn(gymnasium.Wrapper):
    """An episode succeeds if its return reaches `threshold`, whatever the environment itself says."""

    def __init__(self, env: Env, threshold: float) -> None:
        super().__init__(env)
        self._threshold, self._return = threshold, 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, object] | None = None
    ) -> tuple[Observation, dict[str, object]]:
        self._return = 0.0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: object) -> tuple[Observation, SupportsFloat, bool, bool, dict[str, object]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._return += float(reward)
        if terminated or truncated:
            # Ten rewards of 0.1 do not quite sum to 1.
            won = self._return >= self._threshold or math.isclose(self._return, self._threshold, rel_tol=1e-6)
            info = {**info, "is_success": won}
        return observation, reward, terminated, truncated, info


class RenderObservation(gymnasium.ObservationWrapper):
    """Renders the last observation, for an environment that was not made to render in this mode."""

    def __init__(self, env: Env, render_mode: object) -> None:
        super().__init__(env)
        self._mode, self.metadata = checked_mode(render_mode), env.metadata | new_metadata()
        self._last: Any = None

    @property
    def render_mode(self) -> str | None:  # type: ignore[override]
        return self._mode

    def observation(self, observation: Observation) -> Observation:
        self._last = observation
        return observation

    def render(self) -> Any:
        if self._last is None:
            raise gymnasium.error.ResetNeeded("there is nothing to render before reset()")
        if self._mode == "ansi":
            return f"{self._last}\n"
        space, seen = self.observation_space, self._last
        if not isinstance(space, spaces.Box | spaces.MultiDiscrete):
            space, seen = spaces.flatten_space(space), np.asarray(spaces.flatten(space, seen))
        assert isinstance(space, spaces.Box | spaces.MultiDiscrete)
        return draw_observation(seen, space)


def as_env(built: object) -> Env:
    if not isinstance(built, gymnasium.Env):
        raise InputError(f"expected a function that returns a gymnasium.Env, not {type(built).__name__}")
    return built
