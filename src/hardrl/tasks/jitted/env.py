"""`GymnaxEnv`: the counted environment that `task.make_gymnax` returns."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnax.environments import spaces as gymnax_spaces
from gymnax.environments.environment import Environment, EnvParams
from jax.typing import ArrayLike

from hardrl.errors import InputError
from hardrl.tasks.jitted import spaces
from hardrl.tasks.jitted.host import Host
from hardrl.tasks.jitted.layout import OBSERVATIONS, REWARD, TERMINATED, TRUNCATED, WON
from hardrl.types import Observation, Space

type Info = dict[str, object]


@struct.dataclass
class State:
    time: jax.Array
    sealed: jax.Array  # It tells an agent nothing.


class GymnaxEnv(Environment):
    """With `five_values`, `step` returns one `done` for its two flags, as before gymnax 1.0."""

    def __init__(
        self, host: Host, observations: Space, actions: Space, max_steps: int, five_values: bool
    ) -> None:
        self._host, self._max_steps, self._five_values = host, max_steps, five_values
        self._observations = spaces.observation_space(observations)
        self._actions = spaces.action_space(actions)

    @property
    def default_params(self) -> EnvParams:
        return EnvParams(max_steps_in_episode=self._max_steps)

    @property
    def num_actions(self) -> int:
        return getattr(self._actions, "n", math.prod(self._actions.shape))

    def action_space(self, params: EnvParams | None = None) -> gymnax_spaces.Space:
        return self._actions

    def observation_space(self, params: EnvParams | None = None) -> gymnax_spaces.Space:
        return self._observations

    def reset_env(self, key: jax.Array, params: EnvParams) -> tuple[Observation, State]:
        """An episode counts from its first step, so this is free."""
        stepper = self._host.stepper
        if stepper.start is None:
            sealed, observation = self._host.reset(_key_words(key))
        else:
            sealed, observation = jnp.zeros(stepper.state_width, jnp.uint32), jnp.asarray(stepper.start)
        return spaces.unflatten(self._observations, observation), State(jnp.int32(0), sealed)

    @partial(jax.jit, static_argnames="self")
    def step(
        self, key: jax.Array, state: State, action: ArrayLike, params: EnvParams | None = None
    ) -> tuple[object, ...]:
        """As in gymnax, an episode's last step returns the next one's first observation and state."""
        max_steps = self._max_steps if params is None else params.max_steps_in_episode
        observation, state, reward, info = self._step(key, state, action, state.time + 1 >= max_steps)
        flags = info["terminated"], info["truncated"]
        return observation, state, reward, *([state.time == 0] if self._five_values else flags), info

    def step_env(
        self, key: jax.Array, state: State, action: ArrayLike, params: EnvParams
    ) -> tuple[Observation, State, jax.Array, object, Info]:
        """Without the time limit. No state follows an episode's end, so a new episode's is returned."""
        _, state, reward, info = self._step(key, state, action, False)
        return info["final_observation"], state, reward, state.time == 0, {"is_success": info["is_success"]}

    def _step(
        self, key: jax.Array, state: State, action: ArrayLike, is_last: ArrayLike
    ) -> tuple[Observation, State, jax.Array, Info]:
        if jnp.shape(state.sealed) != (self._host.stepper.state_width,):
            raise InputError("step takes one state of this environment. For a batch, use jax.vmap(env.step)")
        # The key goes along even where nothing is random, or a vmap over keys alone would step only once.
        request = [_key_words(key), jnp.uint32(is_last)[None], self._action_words(action), state.sealed]
        sealed, result = self._host.step(jnp.concatenate(request))
        final, following = (
            spaces.unflatten(self._observations, one) for one in result[OBSERVATIONS:].reshape(2, -1)
        )
        terminated, truncated, won = (result[column] != 0 for column in (TERMINATED, TRUNCATED, WON))
        info = {
            "terminated": terminated,
            "truncated": truncated,
            "is_success": won,
            "final_observation": final,
        }
        time = jnp.where(terminated | truncated, 0, state.time + 1)
        return following, State(time, sealed), result[REWARD], info

    def _action_words(self, given: ArrayLike) -> jax.Array:
        action, space = jnp.asarray(given), self._actions
        if action.shape != space.shape:
            raise InputError(
                f"an action must have the shape {space.shape}, not {action.shape}. "
                "For a batch, use jax.vmap(env.step)"
            )
        if isinstance(space, gymnax_spaces.Discrete):
            if action.dtype.kind not in "biu":
                raise InputError(f"an action must be an integer from 0 to {space.n - 1}, not {action.dtype}")
            if action.dtype.itemsize > 4:  # Cut to 32 bits, a bad action could pass for a good one.
                action = jnp.clip(action.astype(np.int64), -(2**31), 2**31 - 1)
        return jax.lax.stop_gradient(action).astype(space.dtype).ravel().view(jnp.uint32)


def _key_words(key: jax.Array) -> jax.Array:
    words = jax.random.key_data(key)
    if words.ndim != 1:
        raise InputError("expected one key. For a batch, use jax.vmap")
    return jnp.resize(words, (2,))
