"""From an agent's options to the arguments of its Stable-Baselines3 model."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from gymnasium import spaces
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import HumanOutputFormat, Logger
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecEnv

from hardrl import limits
from hardrl.agents.neural.dqn import DirectDqn
from hardrl.agents.neural.flat_adam import FlatAdam
from hardrl.agents.neural.ppo import DirectPpo
from hardrl.agents.neural.q_learning import BatchedDqn, HindsightDqn
from hardrl.agents.neural.settings import (
    BUFFER_BYTES,
    check_network,
    checked_value,
    input_width,
    stored_bytes,
)
from hardrl.errors import InputError
from hardrl.options import keyword_options, one_of
from hardrl.tasks.task import Task
from hardrl.types import Options, Space

SWITCHES = ("observation", "reward", "goal")
_ALGORITHMS: dict[str, type[BaseAlgorithm]] = {"ppo": PPO, "dqn": BatchedDqn, "her": HindsightDqn}
_SET_BY_HARDRL = ("env", "seed", "_init_setup_model")
_SCHEDULES = ("learning_rate", "clip_range", "clip_range_vf")
_NEED_THE_LIBRARYS_LOOP = (
    "replay_buffer_class",
    "rollout_buffer_class",
    "rollout_buffer_kwargs",
    "tensorboard_log",
    "use_sde",
    "verbose",
)
_TRANSITION_BYTES = 128  # beside the two observations: action, reward, flags and HER's bookkeeping


@dataclass(frozen=True)
class Recipe:
    algorithm: type[BaseAlgorithm]
    n_envs: int
    arguments: Options

    def build(self, envs: VecEnv, **changes: object) -> BaseAlgorithm:
        arguments: Options = {**self.arguments, **changes}
        model = self.algorithm(env=envs, **arguments)
        if not model.tensorboard_log:  # the default logger would make a temporary folder, even when silent
            model.set_logger(Logger(None, [HumanOutputFormat(sys.stdout)] if model.verbose else []))
        return model

    def try_out(self, envs: VecEnv) -> None:
        """Raise what `build` would, from a model without the parts that only take time to make."""
        small: dict[str, object] = {} if self.algorithm is PPO else {"buffer_size": 1}
        if (network := self.arguments["policy_kwargs"]).get("optimizer_class") is FlatAdam:
            small["policy_kwargs"] = network | {"net_arch": []}
        self.build(envs, verbose=0, seed=None, **small)


def learner(model: BaseAlgorithm) -> Callable[[int], object]:
    """A function that trains `model` for so many more steps."""
    if isinstance(model.policy.optimizer, FlatAdam):
        if isinstance(model, PPO):
            return DirectPpo(model).learn
        if isinstance(model, BatchedDqn):
            return DirectDqn(model).learn
    return partial(model.learn, reset_num_timesteps=False)


@cache
def library_options(name: str) -> list[str]:
    """The keywords of the library's constructor that an agent passes on."""
    return [key for key in keyword_options(PPO if name == "ppo" else DQN, 0) if key not in _SET_BY_HARDRL]


def make_recipe(name: str, task: Task, space: Space, options: Options) -> Recipe:
    """`space` holds the observations as the model will get them."""
    given = {
        key: value if key in _SCHEDULES and callable(value) else checked_value(key, value)
        for key, value in options.items()
        if key not in SWITCHES and value is not None
    }
    n_envs = max(1, min(given.pop("n_envs"), task.remaining))
    limits.whole_number("n_envs", n_envs, most=limits.BATCH)
    net_arch, policy_arguments = given.pop("net_arch"), given.pop("policy_kwargs", {})
    if not isinstance(policy_arguments, dict):
        raise InputError(f"policy_kwargs must be a dict, not {policy_arguments!r}")
    direct = not policy_arguments and _runs_directly(space, given)
    with_defaults = _ppo_arguments if name == "ppo" else _dqn_arguments
    arguments = with_defaults(task, space, n_envs, _with_hindsight(task, given) if name == "her" else given)
    check_network(input_width(space), net_arch, input_width(task.action_space), arguments["batch_size"])
    if direct:
        # 1e-5 is the library's own ε for PPO.
        policy_arguments = {
            "optimizer_class": FlatAdam,
            "optimizer_kwargs": {"eps": 1e-5 if name == "ppo" else 1e-8},
        }
    common = {
        "policy": "MultiInputPolicy" if isinstance(space, spaces.Dict) else "MlpPolicy",
        "policy_kwargs": {"net_arch": net_arch} | policy_arguments,
        "device": "cpu",
        "seed": task.seed,
    }
    return Recipe(_ALGORITHMS[name], n_envs, {**common, **arguments})


def _runs_directly(space: Space, given: Options) -> bool:
    """Whether the networks are the plain ones that `Mlp` runs, and no option needs the library's own loop."""
    parts = space.values() if isinstance(space, spaces.Dict) else [space]
    if "policy" in given or given.get("device", "cpu") != "cpu" or any(map(is_image_space, parts)):
        return False
    return not any(map(given.get, _NEED_THE_LIBRARYS_LOOP))


def _ppo_arguments(task: Task, space: Space, n_envs: int, given: Options) -> Options:
    """By default, two episodes of every copy in a rollout, which is split into four batches."""
    step_bytes = n_envs * (4 * input_width(space) + _TRANSITION_BYTES)
    n_steps = given.get("n_steps", 2 * max(1, min(task.horizon, BUFFER_BYTES // (2 * step_bytes))))
    limits.check_bytes(f"a rollout of {n_steps:,} steps", n_steps * step_bytes)
    rollout = n_steps * n_envs
    batches = next((count for count in (4, 2) if rollout % count == 0 and rollout >= 2 * count), 1)
    return {"n_steps": n_steps, "batch_size": rollout // batches, "gamma": _discount(task, 0.99), **given}


def _dqn_arguments(task: Task, space: Space, n_envs: int, given: Options) -> Options:
    """By default, four random episodes first, constant exploration, and room for the whole budget."""
    transition_bytes = 2 * stored_bytes(space) + _TRANSITION_BYTES
    # Hindsight relabels whole episodes, so the buffer must hold a finished one beside the current one.
    least = 2 * n_envs * task.horizon if "imitation" in given else n_envs
    fitting = max(least, min(task.remaining * task.horizon, BUFFER_BYTES // transition_bytes))
    size = limits.whole_number("buffer_size", given.get("buffer_size", fitting), least=least)
    limits.check_bytes(f"a replay buffer of {size:,} steps", size * transition_bytes)
    return {
        "buffer_size": size,
        "learning_starts": 4 * task.horizon,
        "exploration_initial_eps": given["exploration_final_eps"],
        "gamma": _discount(task, 0.98),
        **given,
    }


def _with_hindsight(task: Task, given: dict[str, object]) -> Options:
    """By default, 4H random episodes first: with fewer goals, the network just learns them by heart."""
    warm_up = task.horizon * min(4 * task.horizon, task.remaining // 4)
    relabelling = {key: given.pop(key) for key in ("goal_selection_strategy", "n_sampled_goal")}
    one_of("goal_selection_strategy", relabelling["goal_selection_strategy"], ("final", "future", "episode"))
    if not isinstance(more := given.pop("replay_buffer_kwargs", {}), dict):
        raise InputError(f"replay_buffer_kwargs must be a dict, not {more!r}")
    return {"learning_starts": warm_up, "replay_buffer_kwargs": relabelling | more} | given


def _discount(task: Task, least: float) -> float:
    """γ ≥ 1 − 1/H, so that the last step's reward is still felt at the first."""
    return max(least, 1 - 1 / task.horizon)
