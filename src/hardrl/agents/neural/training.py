"""Checks, builds and trains a Stable-Baselines3 model on a task."""

from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from gymnasium import spaces
from gymnasium.wrappers import FlattenObservation
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from hardrl.agents.neural.recipes import SWITCHES, learner, library_options, make_recipe
from hardrl.agents.neural.runtime import isolated
from hardrl.agents.neural.settings import input_width
from hardrl.agents.neural.vec_env import Sb3VecEnv
from hardrl.errors import InputError, Stop
from hardrl.options import one_of
from hardrl.tasks.task import Task
from hardrl.types import Env, Observation, Options, Policy, Space

_GOAL_KEYS = {"observation", "achieved_goal", "desired_goal"}
_HER_NEEDS = (
    "her needs a task with the option goal, such as aggregate, or a goal environment: one with "
    "compute_reward and a Dict of observation, achieved_goal and desired_goal"
)


@dataclass(frozen=True)
class View:
    """The switches that an agent makes its environments with, and the observations that these give."""

    switches: Options
    space: Space

    @property
    def model_space(self) -> Space:
        """`space`, or its flat form if the library does not take it."""
        input_width(self.space)  # refuses observations of no fixed size
        parts = self.space.values() if isinstance(self.space, spaces.Dict) else [self.space]
        return self.space if all(map(_is_plain, parts)) else spaces.flatten_space(self.space)


def check(name: str, task: Task, defaults: Options, options: Options) -> None:
    """Refuse what `train` would fail on, and take no step."""
    for option, value in options.items():
        one_of(f"option of {name}", option, dict.fromkeys([*defaults, *library_options(name)]))
        if value is None and defaults.get(option) is not None:
            raise InputError(f"the option {option} of {name} needs a value")
    view = _choose_view(name, task, options)
    recipe = make_recipe(name, task, view.model_space, options)
    stand_in = DummyVecEnv([lambda: _Spaces(view.model_space, task.action_space)] * recipe.n_envs)
    try:
        # The first model also makes PyTorch's one-off imports, for which no run should be charged.
        with isolated(task.seed):
            recipe.try_out(stand_in)
    except (AssertionError, NotImplementedError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"Stable-Baselines3 refuses this use of {name}: {error}") from None


def train(name: str, task: Task, options: Options) -> Policy:
    view = _choose_view(name, task, options)
    recipe = make_recipe(name, task, view.model_space, options)
    with isolated(task.seed), closing(_make_envs(task, view, recipe.n_envs)) as envs:
        model = recipe.build(envs)
        with suppress(Stop):
            learn = learner(model)
            while task.remaining:  # a user's episodes may be longer than the horizon says
                learn(task.remaining * task.horizon)
    return _greedy_policy(model.policy, view, task.action_space)


def _choose_view(name: str, task: Task, options: Options) -> View:
    switches = {key: options[key] for key in SWITCHES if options[key] is not None}
    if name != "her" and not switches:
        return View({}, task.observation_space)
    if name == "her" and "goal" not in switches and not _has_goals(task.observation_space):
        try:
            task.make_env(goal="state").close()
        except InputError as error:
            raise InputError(f"{_HER_NEEDS} ({error})") from None
        switches["goal"] = "state"
    with closing(task.make_env(**switches)) as env:
        view, relabels = View(switches, env.observation_space), hasattr(env, "compute_reward")
    if name == "her" and not (_has_goals(view.model_space) and relabels):
        raise InputError(_HER_NEEDS)
    return view


def _has_goals(space: Space) -> bool:
    return isinstance(space, spaces.Dict) and _GOAL_KEYS.issubset(space.keys())


def _is_plain(space: Space) -> bool:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return len(space.shape or ()) <= 1 and not space.start.any()
    return isinstance(space, spaces.Box | spaces.MultiBinary) and space.shape != ()


def _make_envs(task: Task, view: View, n_envs: int) -> VecEnv:
    if view.model_space is view.space:
        return Sb3VecEnv(task.make_vec(n_envs, autoreset_mode="same_step", **view.switches))
    return DummyVecEnv([lambda: FlattenObservation(task.make_env(**view.switches))] * n_envs)


def _greedy_policy(network: BasePolicy, view: View, actions: Space) -> Policy:
    """It holds the network alone, so that the model's buffer is freed."""
    flattens, discrete = view.model_space is not view.space, isinstance(actions, spaces.Discrete)

    def policy(observation: Observation) -> object:
        seen: Any = spaces.flatten(view.space, observation) if flattens else observation
        action, _ = network.predict(seen, deterministic=True)
        return action.item() if discrete and action.ndim == 0 else action

    return policy


class _Spaces(Env):
    """Enough of an environment to build a model on."""

    def __init__(self, observation_space: Space, action_space: Space) -> None:
        self.observation_space, self.action_space = observation_space, action_space
