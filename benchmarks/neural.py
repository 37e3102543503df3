"""What counting and stepping add to PPO's time, and how fast the neural agents step."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from unittest.mock import patch

import hardrl
from benchmarks.harness import Row, best_seconds
from hardrl.tasks.counted_envs import CountedEnv, CountedVectorEnv

SIZE = 12


def measure() -> Iterator[Row]:
    from hardrl.agents.neural.vec_env import Sb3VecEnv

    ppo = hardrl.agents.ppo
    yield Row(
        "Counting and stepping, over the rest of `ppo`'s time",
        _overhead(ppo, CountedVectorEnv),
        "%",
        at_most=5,
    )
    yield Row("The same, with the VecEnv adapter's time included", _overhead(ppo, Sb3VecEnv), "%", at_most=5)
    yield Row(
        "Counting and stepping, over the rest of an unchanged PPO script's time",
        _overhead(_unchanged_ppo, CountedEnv, budget=180),
        "%",
        at_most=5,
    )
    for name, budget in (("ppo", 800), ("dqn", 200), ("her", 200)):
        ours, theirs = (
            _steps_a_second(agent, budget) for agent in (getattr(hardrl.agents, name), _library(name))
        )
        yield Row(
            f"`{name}`, K={SIZE}",
            ours,
            "steps/s",
            "Stable-Baselines3 at the same settings",
            theirs,
            at_least=1,
        )
    yield Row(f"`alphazero`, K={SIZE}", _steps_a_second(hardrl.agents.alphazero, 2000), "steps/s")
    yield _flat_adam()


def _flat_adam() -> Row:
    """Why `FlatAdam` exists. The library's quickest Adam gets the same shortcuts around the optimizer."""
    import torch

    class FusedAdam(torch.optim.Adam):
        def __init__(self, parameters: Iterator[torch.Tensor], lr: float, eps: float) -> None:
            super().__init__(parameters, lr, eps=eps, fused=True)

        def parameters(self) -> Iterator[torch.Tensor]:
            return iter(self.param_groups[0]["params"])

    def train() -> int:
        return _run(hardrl.agents.dqn, 100)[0]

    with_fused = patch("hardrl.agents.neural.recipes.FlatAdam", FusedAdam)(train)
    steps, (ours, theirs) = train(), best_seconds(train, with_fused)
    peer = "the same with `torch.optim.Adam(fused=True)`"
    return Row(
        f"`dqn` with `FlatAdam`, K={SIZE}", steps / ours, "steps/s", peer, steps / theirs, at_least=1.1
    )


def _run(agent: Callable, budget: int) -> tuple[int, float]:
    """The steps and CPU seconds of a run on `aggregate`."""
    task = hardrl.make_task("aggregate", SIZE, budget=budget)
    start = time.process_time()
    with suppress(hardrl.Stop):
        agent(task)
    return task.steps, time.process_time() - start


def _steps_a_second(agent: Callable, budget: int) -> float:
    _run(agent, 16)
    steps, seconds = _run(agent, budget)
    return steps / seconds


def _overhead(agent: Callable, env_class: type, budget: int = 800) -> float:
    """Percent, timed inside one run: the difference between two runs would drown in their noise."""
    step, inside = env_class.step, 0.0

    def timed_step(env: object, actions: object) -> object:
        nonlocal inside
        start = time.process_time()
        begun = time.process_time()
        result = step(env, actions)
        inside += (time.process_time() - begun) - (begun - start)  # less the cost of reading the clock
        return result

    _run(agent, 16)
    with patch.object(env_class, "step", timed_step):
        _, seconds = _run(agent, budget)
    return 100 * inside / (seconds - inside)


def _learn(model: object, task: hardrl.Task) -> None:
    from stable_baselines3.common.logger import Logger

    model.set_logger(Logger(None, []))
    model.learn(task.budget * task.horizon)


def _unchanged_ppo(task: hardrl.Task) -> None:
    from stable_baselines3 import PPO

    _learn(PPO("MlpPolicy", task.make_env(), seed=task.seed), task)


def _library(name: str) -> Callable[[hardrl.Task], None]:
    """The library's own classes and VecEnv, with as many updates of the same size as the built-in agent."""
    from stable_baselines3 import DQN, PPO, HerReplayBuffer
    from stable_baselines3.common.env_util import make_vec_env

    def agent(task: hardrl.Task) -> None:
        n = task.horizon
        q_settings = {
            "learning_starts": 4 * n, "buffer_size": task.budget * n, "batch_size": 64, "train_freq": 1,
            "target_update_interval": 100, "exploration_initial_eps": 0.1, "exploration_final_eps": 0.1,
        }  # fmt: skip
        if name == "ppo":
            model = PPO(
                "MlpPolicy", make_vec_env(task.make_env, 8), n_steps=2 * n, batch_size=4 * n, n_epochs=4
            )
        elif name == "dqn":
            model = DQN("MlpPolicy", make_vec_env(task.make_env, 4), **q_settings)
        else:
            envs = make_vec_env(task.make_env, 4, env_kwargs={"goal": "state"})
            q_settings |= {
                "learning_starts": n * min(4 * n, task.budget // 4),
                "batch_size": 128,
                "policy_kwargs": {"net_arch": [128]},
                "replay_buffer_class": HerReplayBuffer,
                "replay_buffer_kwargs": {"goal_selection_strategy": "final"},
            }
            model = DQN("MultiInputPolicy", envs, **q_settings)
        _learn(model, task)

    return agent
