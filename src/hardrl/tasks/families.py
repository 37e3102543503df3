"""Families: from a size and a seed to a task."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import gymnasium

from hardrl.envs.noise import derive_seed
from hardrl.envs.problem import Problem
from hardrl.envs.registry import FAMILIES
from hardrl.envs.single import ProblemEnv
from hardrl.errors import InputError
from hardrl.options import check_options, load, one_of, parse_spec
from hardrl.tasks.task import Task
from hardrl.tasks.worlds import EnvWorld, ProblemWorld, World

_LENGTH_EPISODES, _PROBE_EPISODES, _PROBE_STEPS = 20, 200, 100_000


@dataclass(frozen=True)
class Family:
    """`build(size, instance, **options)` is a Problem class, or a user's function that returns an Env."""

    build: Callable[..., Any]
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_built_in(self) -> bool:
        return self.traits is not _UsersTraits

    @property
    def traits(self) -> type[Problem]:
        """The class that states the family's ladder, budget and limits."""
        return (
            self.build if isinstance(self.build, type) and issubclass(self.build, Problem) else _UsersTraits
        )

    def world(self, size: int, instance: int) -> World:
        build = partial(self.build, size, instance, **self.options)
        built = build()
        if isinstance(built, Problem | ProblemEnv):
            return ProblemWorld(built if isinstance(built, Problem) else built.problem)
        with _as_env(built) as env:
            stated = _stated_horizon(env)
            lengths = {stated} if stated else _probe(env, _LENGTH_EPISODES)[0]
        if len(lengths) == 1:
            return EnvWorld(build, max(lengths))
        # A good episode may well outlast every random one.
        return EnvWorld(build, max(size, *lengths), horizon_is_known=False)

    def check_reports_success(self, size: int) -> None:
        """Refuse a user's environment on which no run could ever succeed."""
        if not self.is_built_in:
            with _as_env(self.build(size, 0, **self.options)) as env:
                if not any(_probe(env, episodes)[1] for episodes in (1, _PROBE_EPISODES)):
                    raise InputError('the family must report info["is_success"] on each episode\'s last step')


class _UsersTraits(Problem):
    ladder = (2, 3, 4, 6, 8, 10, 12, 14, 16, 20, 24, 32, 48, 64)
    size_limits = (1, 10**12)


def built_in_family(name: str, options: Mapping[str, Any]) -> Family:
    problem_class = load(FAMILIES[one_of("family", name, FAMILIES)])
    check_options(name, problem_class, 2, options)
    return Family(problem_class, options)


def agent_seed(size: int, seed: int) -> int:
    """The agent's seed in the run (size, seed). The instance is drawn from another stream."""
    return derive_seed("agent", size, seed) % 2**31


def make_task(
    family: str | Callable[..., Any],
    size: int,
    seed: int = 0,
    budget: int | None = None,
    *,
    stops_on_success: bool = False,
    **options: Any,
) -> Task:
    """The task of one run of a sweep, for calling an agent directly."""
    if isinstance(family, str):
        name, typed = parse_spec(family)
        chosen = built_in_family(name, typed | options)
    else:
        chosen = Family(family, options)
    return Task(
        chosen.world(size, seed),
        budget=chosen.traits.budget if budget is None else budget,
        seed=agent_seed(size, seed),
        size=size,
        stops_on_success=stops_on_success,
    )


def _as_env(built: Any) -> gymnasium.Env[Any, Any]:
    if not isinstance(built, gymnasium.Env):
        raise InputError(f"a family must return a gymnasium.Env, not {type(built).__name__}")
    return built


def _stated_horizon(env: gymnasium.Env[Any, Any]) -> int | None:
    stated = (
        env.get_wrapper_attr(name) for name in ("_max_episode_steps", "horizon") if env.has_wrapper_attr(name)
    )
    return next((int(steps) for steps in stated if steps), None)


def _probe(env: gymnasium.Env[Any, Any], episodes: int) -> tuple[set[int], bool]:
    """The lengths of some uncounted random episodes, and whether any ended with `is_success` in its info."""
    env.action_space.seed(0)
    lengths, reports = set(), False
    for episode in range(episodes):
        env.reset(seed=episode)
        for length in range(1, _PROBE_STEPS + 1):
            _, _, terminated, truncated, info = env.step(env.action_space.sample())
            if terminated or truncated:
                lengths.add(length)
                reports = reports or "is_success" in info
                break
        else:
            raise InputError(
                f"a random episode of the family did not end within {_PROBE_STEPS:,} steps, so a budget of "
                "episodes would never stop an agent. Wrap the environment in gymnasium.wrappers.TimeLimit"
            )
    return lengths, reports
