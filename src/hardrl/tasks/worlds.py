"""The two things that can stand behind a task: a built-in problem, or a user's own environment."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import cached_property, partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from hardrl import limits
from hardrl.envs.dynamics import Array
from hardrl.envs.problem import Problem
from hardrl.envs.registry import pop_shell_options
from hardrl.envs.simulator import simulate
from hardrl.envs.single import ProblemEnv
from hardrl.envs.vector import ProblemVectorEnv, autoreset
from hardrl.errors import InputError
from hardrl.options import check_options

Transitions = tuple[Any, Array, Array, Array]  # next observations, rewards, endings, successes


class ProblemWorld:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.horizon, self.return_range = problem.horizon, problem.return_range
        self.observation_space = problem.observation_space
        self.offers = {"known horizon", "simulate", "game", *problem.offered}
        self.as_batch = problem.as_batch

    @cached_property
    def action_space(self) -> gymnasium.Space[Any]:
        return gymnasium.spaces.Discrete(self.problem.num_actions)

    def offered(self, name: str) -> Any:
        value = getattr(self.problem, name)
        # A bound method would lead back to the problem, and so to the ground truth.
        return (lambda *arguments, **named: value(*arguments, **named)) if callable(value) else value

    def make_env(self, render_mode: str | None = None, **options: Any) -> gymnasium.Env[Any, Any]:
        return ProblemEnv(self.problem.view(**options), render_mode)

    def make_vec(self, num_envs: int, **options: Any) -> VectorEnv[Any, Any, Any]:
        shell = pop_shell_options(options)
        return ProblemVectorEnv(self.problem.view(**options), num_envs, **shell)

    def simulate(self, observations: Array, actions: Any, rng: np.random.Generator) -> Transitions:
        return simulate(self.problem, observations, actions, rng)


class EnvWorld:
    """`extras` holds the user's functions of one observation, by the names that a task offers them under."""

    problem = None

    def __init__(
        self,
        make_env: Callable[..., gymnasium.Env[Any, Any]],
        horizon: int,
        return_range: tuple[float, float] = (0.0, 1.0),
        extras: Mapping[str, Any] | None = None,
        horizon_is_known: bool = True,
    ) -> None:
        self._make_env, self.horizon, self.return_range = make_env, horizon, return_range
        self._extras = {name: extra for name, extra in (extras or {}).items() if extra is not None}
        self.offers = set(self._extras) | ({"known horizon"} if horizon_is_known else set())
        with self.make_env() as env:
            self.observation_space, self.action_space = env.observation_space, env.action_space

    def offered(self, name: str) -> Any:
        return self._states if name == "states" else partial(self._features, name)

    def make_env(self, **options: Any) -> gymnasium.Env[Any, Any]:
        if options:
            check_options("this environment", self._make_env, 0, options)
        env = self._make_env(**options)
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"expected a function that returns a gymnasium.Env, but it returned {env!r}")
        return env

    def make_vec(
        self,
        num_envs: int,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        copy: bool = True,
        **options: Any,
    ) -> VectorEnv[Any, Any, Any]:
        makers = [partial(self.make_env, **options)] * limits.whole_number(
            "num_envs", num_envs, most=limits.BATCH
        )
        envs = SyncVectorEnv(makers, copy=copy, autoreset_mode=autoreset(autoreset_mode))
        if len({id(env.unwrapped) for env in envs.envs}) < num_envs:
            raise InputError("the function that makes the environment must return a new one on every call")
        return envs

    def as_batch(self, observation: Any) -> tuple[Any, bool]:
        shape = self.observation_space.shape
        if shape is None:  # Dict and Tuple observations have no batch form that differs from one of them.
            return [observation], True
        single = np.ndim(observation) == len(shape)
        return (np.asarray(observation)[None] if single else np.asarray(observation)), single

    def simulate(self, observations: Any, actions: Any, rng: np.random.Generator) -> Transitions:
        # Each result is copied as it arrives, here and below: a function may reuse one array for all.
        pairs = zip(observations, actions, strict=True)
        steps = [deepcopy(self._extras["simulate"](*pair)[:3]) for pair in pairs]
        successors, rewards, ended = ([step[field] for step in steps] for field in range(3))
        batch = successors if self.observation_space.shape is None else np.array(successors)
        return batch, np.array(rewards, float), np.array(ended, bool), np.zeros(len(steps), bool)

    def _states(self, level: int) -> Array:
        states = self._extras["states"]
        return np.array([np.array(one) for one in (states(level) if callable(states) else states[level])])

    def _features(self, name: str, observation: Any) -> Array:
        observations, single = self.as_batch(observation)
        features = np.array([np.array(self._extras[name](one), float) for one in observations])
        shape = "[d]" if name == "state_features" else "[actions, d]"
        if features.ndim != 2 + shape.count(","):
            raise InputError(f"{name} must return an array {shape}, not one of shape {features.shape[1:]}")
        if not np.isfinite(features).all():
            raise InputError(f"{name} returned a value that is not finite")
        limits.whole_number(f"the dimension of {name}", features.shape[-1], most=limits.FEATURE_DIMENSION)
        return features[0] if single else features


World = ProblemWorld | EnvWorld
