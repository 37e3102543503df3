"""BiLin-UCB and TensorPlan on plain Python environments. Neither has a public peer to compare with."""

import runpy
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import hardrl
from benchmarks.harness import Row

INSTANCES = Path(__file__).parents[1] / "tests" / "oracles" / "linear_instances.py"
_SEEDS = 3


def _run(agent: Any, instance: Any, seed: int) -> tuple[float, float, hardrl.Task]:
    """CPU seconds, the policy's loss, and the task."""
    task = hardrl.Task.from_env(
        instance.make_env,
        horizon=instance.horizon,
        budget=10**6,
        state_features=instance.psi,
        action_features=instance.phi,
        simulate=instance.simulator(seed),
        seed=seed,
    )
    start = time.process_time()
    policy = agent(task)
    return time.process_time() - start, instance.loss(policy), task


def _rows(work: str, runs: list[tuple[float, float, hardrl.Task]], seconds: float | None) -> Iterator[Row]:
    yield Row(f"{work}: slowest of {len(runs)}", max(run[0] for run in runs), "s", at_most=seconds)
    yield Row(f"{work}: largest loss", max(0.0, *(run[1] for run in runs)), "", at_most=0.05)


def measure() -> Iterator[Row]:
    kinds, bilin, seeds = runpy.run_path(str(INSTANCES)), hardrl.agents.bilin_ucb, range(_SEEDS)
    runs = [_run(bilin, kinds["Bits"](12, seed), seed) for seed in seeds]
    yield from _rows("bilin-ucb, 48 parameters, horizon 12", runs, 60)
    iterations = {
        states: sum(
            _run(bilin, kinds["Lock"](states, seed=seed), seed)[2].records["iterations"] for seed in seeds
        )
        for states in (30, 30_000)
    }
    many, few = iterations[30_000] / _SEEDS, iterations[30] / _SEEDS
    yield Row("bilin-ucb, lock of 30,000 states", many, "iterations", "30 states", few, at_most=1.5)
    runs = [_run(hardrl.agents.tensorplan, kinds["Padded"](50, 5, 3, 8, seed), seed) for seed in seeds]
    yield from _rows("tensorplan, 8 features, 3 actions, horizon 5", runs, None)
