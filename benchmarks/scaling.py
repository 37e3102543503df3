"""Ten times the formula, the batch or the cells should cost about ten times the time and memory, or less."""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import gymnasium
import numpy as np

import hardrl
from benchmarks.harness import Row, best_seconds
from hardrl.sat.generators import random_cnf

ABOUT_TENFOLD = 15  # The larger job also falls out of the processor's caches.
SIDES = (80, 253)


def play(num_envs: int, steps: int, name: str, **options: object) -> None:
    envs = gymnasium.make_vec(name, num_envs, **options)
    envs.reset(seed=0)
    for actions in np.random.default_rng(0).integers(2, size=(steps, num_envs)):
        envs.step(actions)


def value_of_start(**options: object) -> float:
    env = gymnasium.make("hardrl/Gridworld-v0", **options)
    return env.optimal_value(env.reset(seed=0)[0])


def first_step(**options: object) -> None:
    env = gymnasium.make("hardrl/Gridworld-v0", **options)
    env.reset(seed=0)
    env.step(0)


def peak_megabytes(call: Callable[[], object]) -> float:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def measure() -> Iterator[Row]:
    formulas = [random_cnf(n, 2 * n, np.random.default_rng(0)) for n in (10_000, 100_000)]
    jobs = {
        "Assign-v0, 100,000 variables": [
            partial(play, 16, 100, "hardrl/Assign-v0", formula=f) for f in formulas
        ],
        "Flip-v0, 100,000 variables": [partial(play, 16, 100, "hardrl/Flip-v0", formula=f) for f in formulas],
        "Aggregate-v0, 40,960 environments": [
            partial(play, n, 100, "hardrl/Aggregate-v0", size=20) for n in (4096, 40_960)
        ],
        "random, 1,000 episodes at K = 640": [
            lambda size=size: hardrl.agents.random(hardrl.make_task("aggregate", size, budget=1000))
            for size in (64, 640)
        ],
        **{
            f"Gridworld-v0, side 253, slip {slip}: build, and V* at the start": [
                partial(value_of_start, size=side, slip=slip) for side in SIDES
            ]
            for slip in (0, 0.1)
        },
    }
    for work, calls in jobs.items():
        yield from compare(work, calls, ABOUT_TENFOLD)
    # The regret of a step needs V* of every cell at every level, and the horizon grows with the side.
    calls = [partial(first_step, size=side, slip=0.1) for side in SIDES]
    yield from compare("Gridworld-v0, side 253, slip 0.1: build, and take the first step", calls, None)


def compare(work: str, calls: list[Callable[[], object]], at_most: float | None) -> Iterator[Row]:
    small, large = best_seconds(*calls, rounds=3)
    yield Row(work, 1e3 * large, "ms", "a tenth", 1e3 * small, at_most=at_most)
    small, large = map(peak_megabytes, calls)
    yield Row(work, large, "MB", "a tenth", small, at_most=at_most)
