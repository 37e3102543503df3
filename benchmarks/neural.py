"""What counting and stepping add to PPO's time, and the neural agents against Stable-Baselines3."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from unittest.mock import patch

import hardrl
from benchmarks.harness import Row
from hardrl.options import keyword_options, parse_spec
from hardrl.tasks.counted_envs import CountedEnv, CountedVectorEnv
from hardrl.tasks.families import built_in_family

SIZE = 12
PEER = "Stable-Baselines3 at the same settings"
# The family, size and budget of each run. A fourth number caps the run, as a planned sweep does.
RUNS = {
    "ppo": [
        ("aggregate", 4, 48), ("aggregate", 8, 10_000, 256), ("aggregate", 12, 320), ("aggregate", 64, 96),
        ("deep-sea", 8, 320), ("deep-sea", 32, 160), ("gridworld", 14, 160),
    ],
    "dqn": [
        ("aggregate", 4, 48), ("aggregate", 8, 10_000, 128), ("aggregate", 12, 80), ("aggregate", 64, 20),
        ("deep-sea", 8, 200), ("deep-sea", 32, 60), ("gridworld", 14, 32),
    ],
    "her": [
        ("aggregate,goal=state", 4, 48), ("aggregate,goal=state", 8, 10_000, 192),
        ("aggregate,goal=state", 12, 80), ("aggregate,goal=state", 64, 20),
        ("aggregate,goal=clauses", 8, 120), ("aggregate,goal=clauses", 32, 32),
    ],
}  # fmt: skip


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
    for name, runs in RUNS.items():
        yield from _against_the_library(name, runs)
    yield Row(
        f"`alphazero`, K={SIZE}", *_rates([hardrl.agents.alphazero], "aggregate", SIZE, 1000), "steps/s"
    )
    yield _flat_adam()


def _against_the_library(name: str, runs: list[tuple]) -> Iterator[Row]:
    """Whole calls, so the task, the checks and the making of the model count."""
    rows = []
    for family, size, *limits in runs:
        ours, theirs = _rates([getattr(hardrl.agents, name), _library(name)], family, size, *limits)
        episodes = " of ".join(f"{limit:,}" for limit in reversed(limits))
        work = f"`{name}` on `{family}`, size {size}, {episodes} episodes"
        rows.append(Row(work, ours, "steps/s", PEER, theirs, at_least=2))
    yield from rows
    ratios = [row.judged for row in rows]
    yield Row(f"`{name}` over the library, median of these", statistics.median(ratios), "×", at_least=2)
    yield Row(f"`{name}` over the library, worst of these", min(ratios), "×", at_least=2)


def _flat_adam() -> Row:
    """Why `FlatAdam` exists. The library's quickest Adam gets the same shortcuts around the optimizer."""
    import torch

    from hardrl.agents.neural.flat_adam import FlatAdam

    class FusedAdam(FlatAdam):
        def __init__(self, parameters: Iterator[torch.Tensor], lr: float, eps: float) -> None:
            self.adam = torch.optim.Adam(parameters, lr, eps=eps, fused=True)
            self.param_groups = self.adam.param_groups
            for part in self.param_groups[0]["params"]:
                part.grad = torch.zeros_like(part)  # `Mlp` shares this memory

        def descend(self, loss: torch.Tensor, max_norm: float) -> None:
            self.adam.zero_grad(set_to_none=False)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.param_groups[0]["params"], max_norm, foreach=True)
            self.adam.step()

    with_fused = patch("hardrl.agents.neural.recipes.FlatAdam", FusedAdam)(hardrl.agents.dqn)
    ours, theirs = _rates([hardrl.agents.dqn, with_fused], "aggregate", SIZE, 100)
    peer = "the same with `torch.optim.Adam(fused=True)`"
    return Row(f"`dqn` with `FlatAdam`, K={SIZE}", ours, "steps/s", peer, theirs, at_least=1.1)


def _run(agent: Callable, family: str, size: int, budget: int, cap: int | None = None) -> int:
    """The steps of one run."""
    task = hardrl.Task(
        built_in_family(*parse_spec(family)).source(size, 0), budget=budget, size=size, cap=cap
    )
    with suppress(hardrl.Stop):
        agent(task)
    return task.steps


def _rates(agents: list[Callable], *run: str | int) -> list[float]:
    """Each agent's steps a CPU second: the best of three turns, which leaves out one-off imports."""

    def rate(agent: Callable) -> float:
        start = time.process_time()
        return _run(agent, *run) / (time.process_time() - start)

    turns = [list(map(rate, agents)) for _ in range(3)]
    return [max(own) for own in zip(*turns, strict=True)]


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

    _run(agent, "aggregate", SIZE, 16)
    with patch.object(env_class, "step", timed_step):
        start = time.process_time()
        _run(agent, "aggregate", SIZE, budget)
        seconds = time.process_time() - start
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

    from hardrl.agents.neural.recipes import make_recipe
    from hardrl.agents.neural.runtime import isolated

    defaults = keyword_options(getattr(hardrl.agents, name), 1)

    def agent(task: hardrl.Task) -> None:
        recipe = make_recipe(name, task, task.observation_space, defaults)
        settings = recipe.arguments | {"policy_kwargs": {"net_arch": list(defaults["net_arch"])}}
        if name == "her":  # The library has no imitation term, so it does a little less work.
            del settings["imitation"]
            settings["replay_buffer_class"] = HerReplayBuffer
        with isolated(task.seed):  # One thread and no denormal numbers help the library too.
            envs = make_vec_env(task.make_env, recipe.n_envs)
            _learn((PPO if name == "ppo" else DQN)(env=envs, **settings), task)

    return agent
