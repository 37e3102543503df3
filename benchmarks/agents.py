"""Every agent on a small and a large task of a family that suits it, until it succeeds or its budget ends."""

import time
from collections.abc import Iterator

import hardrl
from benchmarks.harness import Row
from hardrl.agents.registry import AGENTS, load_agent

# Agent -> family, two sizes, and the budget.
TASKS = {
    "random": ("aggregate", 12, 64, 100_000),
    "bellman": ("aggregate", 12, 64, 100_000),
    "bellman-hindsight": ("aggregate", 12, 64, 10_000),
    "resolution": ("aggregate,part=random", 8, 256, 10_000),
    "clause-values": ("aggregate,part=random", 8, 256, 10_000),
    "ppo": ("aggregate", 12, 64, 64),
    "dqn": ("aggregate", 12, 64, 32),
    "her": ("aggregate", 12, 64, 32),
    "alphazero": ("aggregate", 12, 64, 200),
    "ucbvi": ("deep-sea", 10, 48, 10_000),
    "go-explore": ("deep-sea", 10, 48, 10_000),
    "hill-climbing": ("aggregate,reward=clauses", 12, 64, 10_000),
    "sparse-sampling": ("block-mdp", 30, 30_000, 200_000),
    "lsvi-ucb": ("linear-mdp", 30, 30_000, 10_000),
    "chaining": ("linear-mdp", 30, 30_000, 200_000),
    "elimination": ("linear-tree,noisy=False", 8, 48, 1_000),
    "bilin-ucb": ("linear-tree", 8, 24, 200_000),
    "tensorplan": ("linear-tree", 4, 8, 2_000_000),
}


def run(name: str, family: str, size: int, budget: int) -> tuple[hardrl.Task, float]:
    task = hardrl.make_task(family, size, seed=11, budget=budget, stops_on_success=True)
    start = time.process_time()
    load_agent(name)(task)
    return task, time.process_time() - start


def measure() -> Iterator[Row]:
    for name in AGENTS:
        family, *sizes, budget = TASKS[name]
        run(name, family, sizes[0], budget)  # Compiles.
        for size in sizes:
            task, seconds = run(name, family, size, budget)
            yield Row(
                f"`{name}` on {family} at size {size}, {task.steps:,} steps",
                1e6 * seconds / task.steps,
                "µs a step",
            )
