"""`EnvSource`: what makes a task's environments, from a `Problem` or from a user's own function."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from functools import cached_property, partial
from numbers import Real
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium.wrappers import TransformObservation
from numpy.typing import ArrayLike

from hardrl import limits
from hardrl.envs.dynamics import Array
from hardrl.envs.problem import FeatureShapes, Problem
from hardrl.envs.registry import pop_shell_options
from hardrl.envs.simulator import simulate
from hardrl.envs.single import ProblemEnv
from hardrl.envs.vector import ProblemVectorEnv, stepped_in_turn
from hardrl.errors import InputError
from hardrl.options import check_options, keyword_options
from hardrl.tasks.flat import FLAT, Flattener, flat_view
from hardrl.tasks.stationarity import (
    SPLIT_CLOCK,
    Declaration,
    checked_declaration,
    clock_splitter,
    declared_by,
)
from hardrl.tasks.wrappers import EpisodeLimit, RenderObservation, SuccessFromReturn, as_env
from hardrl.types import Env, Function, Observation, Options, Space, VectorEnv

# Observations in a row. A user's Dict and Tuple observations are listed; a problem's are a dict of arrays.
Batch = Array | list[Observation] | dict[str, Array]
Transitions = tuple[Batch, Array, Array, Array]  # next observations, rewards, endings, successes
FEATURE_ERROR = 0.02  # allowed for in features that a user brings; see `Task.from_env`
_HORIZON_NAMES = ("_max_episode_steps", "horizon")
_LENGTH_EPISODES, _SUCCESS_EPISODES, _PROBE_STEPS = 20, 200, 100_000
_LONGEST_IN_HORIZONS, _LONGEST_AT_LEAST = 100, 10_000


class ProblemSource:
    def __init__(self, problem: Problem, priors: Mapping[str, Function]) -> None:
        self.problem, self.priors = problem, priors
        self.horizon, self.return_range = problem.horizon, problem.return_range
        self.observation_space = problem.observation_space
        self.offers = {"known horizon", "simulate", "game", *problem.offered}
        self.offers |= {f"prior:{name}" for name in priors}
        if checked_declaration(problem.stationary_dynamics):
            self.offers.add(SPLIT_CLOCK)
        self.as_batch = problem.as_batch
        is_built_in = type(problem).__module__.startswith("hardrl.")
        self.feature_error: float = getattr(problem, "feature_error", 0.0 if is_built_in else FEATURE_ERROR)

    @cached_property
    def action_space(self) -> Space:
        return gymnasium.spaces.Discrete(self.problem.num_actions)

    def offered(self, name: str) -> object:
        if name == SPLIT_CLOCK:
            return clock_splitter(self.problem.stationary_dynamics)
        value = getattr(self.problem, name)
        # A bound method would lead back to the problem, and so to the ground truth.
        return (lambda *arguments, **named: value(*arguments, **named)) if callable(value) else value

    def view(self, **options: object) -> Problem:
        is_flat, viewed = options.pop(FLAT, False), self.problem.view(**options)
        return flat_view(viewed) if is_flat else viewed

    def make_env(self, render_mode: str | None = None, **options: object) -> Env:
        return ProblemEnv(self.view(**options), render_mode)

    def make_vec(self, num_envs: int, **options: object) -> VectorEnv:
        shell = pop_shell_options(options)
        return ProblemVectorEnv(self.view(**options), num_envs, **shell)

    def simulate(self, observations: Array, actions: ArrayLike, rng: np.random.Generator) -> Transitions:
        return simulate(self.problem, observations, actions, rng)


class UserEnvSource:
    """`extras` holds the user's functions of one observation, by the names that a task offers them under."""

    problem = None

    def __init__(
        self,
        make_env: Callable[..., Env],
        horizon: int,
        return_range: tuple[float, float] = (0.0, 1.0),
        extras: Options | None = None,
        horizon_is_known: bool = True,
        size: int = 0,
        success_return: float | None = None,
        feature_error: float = FEATURE_ERROR,
        stationary_dynamics: Declaration | None = None,
    ) -> None:
        self._success_return, self._stationary_dynamics = success_return, stationary_dynamics
        self.feature_error = feature_error
        self.priors: Mapping[str, Function] = {}
        self.on_cut: Callable[[], None] = lambda: None
        # A budget of episodes would never stop an agent whose episode does not end.
        self.longest_episode = max(_LONGEST_IN_HORIZONS * max(horizon, size), _LONGEST_AT_LEAST)
        self._make_env, self.horizon, self.return_range = make_env, horizon, return_range
        self._extras = {name: extra for name, extra in (extras or {}).items() if extra is not None}
        self.offers = set(self._extras) | ({"known horizon"} if horizon_is_known else set())
        with self.make_env() as env:
            self.observation_space, self.action_space = env.observation_space, env.action_space
            if self._declaration(env):
                self.offers.add(SPLIT_CLOCK)
        is_discrete = isinstance(self.action_space, gymnasium.spaces.Discrete)
        self._feature_shapes = FeatureShapes(int(self.action_space.n) if is_discrete else None)

    @classmethod
    def probed(
        cls, make_env: Callable[..., Env], sample: object, size: int, success_return: float | None
    ) -> Self:
        """With the horizon that `sample` states, or a guess: a good episode may outlast every random one."""
        with as_env(sample) as env:
            if horizon := next(_stated_horizons(env), 0):
                return cls(make_env, int(horizon), size=size, success_return=success_return)
            lengths = {length for length, _ in _random_episodes(env, _LENGTH_EPISODES)}
        guess = max(lengths) if len(lengths) == 1 else max(size, *lengths)
        return cls(make_env, guess, horizon_is_known=False, size=size, success_return=success_return)

    def check_reports_success(self) -> None:
        """Refuse an environment on which no run could ever succeed."""
        with self.make_env() as env:
            if not any("is_success" in info for _, info in _random_episodes(env, _SUCCESS_EPISODES)):
                raise InputError(
                    'the family must report info["is_success"] on each episode\'s last step. Or say which '
                    "return is a success, with --success-return"
                )

    def offered(self, name: str) -> object:
        if name == SPLIT_CLOCK:
            with self.make_env() as env:
                return clock_splitter(self._declaration(env))
        return self._states if name == "states" else partial(self._features, name)

    def _declaration(self, env: Env) -> Declaration:
        """`env` is from `make_env`. A time limit before the horizon makes a step depend on its level."""
        limit = min((one for one in _stated_horizons(env) if isinstance(one, Real)), default=self.horizon)
        if self._stationary_dynamics is None:
            while isinstance(env, EpisodeLimit | SuccessFromReturn):
                env = env.env
            return limit >= self.horizon and declared_by(env)
        if checked_declaration(self._stationary_dynamics) and limit < self.horizon:
            raise InputError(
                f"the environment ends its episodes after {limit:,} steps, so with stationary_dynamics "
                f"the horizon cannot be {self.horizon:,}"
            )
        return self._stationary_dynamics

    def make_env(self, **options: object) -> Env:
        is_flat, render_mode = options.pop(FLAT, False), options.pop("render_mode", None)
        if render_mode and "render_mode" in keyword_options(self._make_env, 0):
            options["render_mode"] = render_mode
        if options:
            check_options("this environment", self._make_env, 0, options)
        env = as_env(self._make_env(**options))
        if render_mode and env.render_mode != render_mode:
            env = RenderObservation(env, render_mode)
        if self._success_return is not None:
            env = SuccessFromReturn(env, self._success_return)
        if is_flat and not env.has_wrapper_attr("compute_reward"):
            flatten = Flattener(env.observation_space)
            env = TransformObservation(env, flatten, flatten.flat_space)
        return EpisodeLimit(env, self.longest_episode, self.on_cut)

    def make_vec(self, num_envs: int, **options: Any) -> VectorEnv:
        envs = stepped_in_turn(self.make_env, num_envs, **options)
        if len({id(env.unwrapped) for env in envs.envs}) < num_envs:
            raise InputError("the function that makes the environment must return a new one on every call")
        return envs

    def as_batch(self, observation: Observation) -> tuple[Array, bool]:
        shape = self.observation_space.shape
        if shape is None:  # Dict and Tuple observations have no batch form that differs from one of them.
            return np.fromiter([observation], object), True
        array = np.asarray(observation)
        return (array[None], True) if array.ndim == len(shape) else (array, False)

    def simulate(
        self, observations: Array, actions: Iterable[object], rng: np.random.Generator
    ) -> Transitions:
        # Each result is copied as it arrives, here and below: a function may reuse one array for all.
        pairs = zip(observations, actions, strict=True)
        steps = [deepcopy(self._extras["simulate"](*pair)[:3]) for pair in pairs]
        successors, rewards, ended = ([step[field] for step in steps] for field in range(3))
        shape = self.observation_space.shape
        batch = successors if shape is None else _stacked("an observation", successors, shape)
        paid, over = _stacked("a reward", rewards, ()), _stacked("an ending", ended, ())
        return batch, paid.astype(float), over.astype(bool), np.zeros(len(steps), bool)

    def _states(self, level: int) -> Array:
        states = self._extras["states"]
        return np.array([np.array(one) for one in (states(level) if callable(states) else states[level])])

    def _features(self, name: str, observation: Observation) -> Array:
        observations, single = self.as_batch(observation)
        rows = [np.array(self._extras[name](one), float) for one in observations]
        for shape in {row.shape for row in rows} or {()}:
            self._feature_shapes.check(name, shape)
        features = np.array(rows)
        if not np.isfinite(features).all():
            raise InputError(f"{name} returned a value that is not finite")
        limits.whole_number(f"the dimension of {name}", features.shape[-1], most=limits.FEATURE_DIMENSION)
        return features[0] if single else features


EnvSource = ProblemSource | UserEnvSource


def _stacked(what: str, results: list[Any], shape: tuple[int, ...]) -> Array:
    """[B, *shape] of what a user's simulator returned. A number may come in an array of one entry."""
    for found in {np.shape(result) for result in results} - {shape}:
        if not math.prod(found) == math.prod(shape) == 1:
            raise InputError(f"simulate must return {what} of shape {shape}, not {found}")
    return np.array([np.reshape(result, shape) for result in results]).reshape(len(results), *shape)


def _stated_horizons(env: Env) -> Iterator[int]:
    return filter(None, (env.get_wrapper_attr(name) for name in _HORIZON_NAMES if env.has_wrapper_attr(name)))


def _random_episodes(env: Env, episodes: int) -> Iterator[tuple[int, Options]]:
    """The length and the last info of each. They are not counted."""
    env.action_space.seed(0)
    for episode in range(episodes):
        env.reset(seed=episode)
        for length in range(1, _PROBE_STEPS + 1):
            _, _, terminated, truncated, info = env.step(env.action_space.sample())
            if terminated or truncated:
                yield length, info
                break
        else:
            raise InputError(
                f"a random episode of the family did not end within {_PROBE_STEPS:,} steps, so a budget of "
                "episodes would never stop an agent. Wrap the environment in gymnasium.wrappers.TimeLimit"
            )
