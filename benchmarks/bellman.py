"""Algorithm 1 at K = 24, and what an attempt costs the paper's other algorithms."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

import hardrl
from benchmarks.harness import Row, best_seconds, peak_megabytes
from hardrl.envs.formulas.assign import Assign
from hardrl.sat.generators import random_cnf

# At K = 24 this seed needs 14 million attempts, so a budget of 2^23 cuts it off at the mean.
LONG_SEED = 1


def measure() -> Iterator[Row]:
    attempts, microseconds = _timed("bellman", 24, LONG_SEED, budget=2**23)
    work = f"bellman, K = 24, {attempts:,} attempts"
    yield Row(work, microseconds, "µs an attempt", at_most=2)
    run = f"import hardrl; hardrl.agents.bellman(hardrl.make_task('aggregate', 24, {LONG_SEED}, 2**23))"
    yield Row(f"{work}, peak memory", peak_megabytes(run), "MB", at_most=1000)
    for agent, size in (("bellman", 64), ("bellman_hindsight", 24)):
        attempts, microseconds = _timed(agent, size, 0, budget=10**6)
        yield Row(
            f"{agent.replace('_', '-')}, K = {size}, {attempts:,} attempts", microseconds, "µs an attempt"
        )
    yield _against_listing(8)
    yield _resolution(100_000)


def _timed(agent: str, size: int, seed: int, budget: int) -> tuple[int, float]:
    learn = getattr(hardrl.agents, agent)
    learn(hardrl.make_task("aggregate", 2))  # compiles
    task, start = hardrl.make_task("aggregate", size, seed, budget), time.process_time()
    learn(task)
    return task.episodes, 1e6 * (time.process_time() - start) / task.episodes


def _against_listing(size: int) -> Row:
    def run(**options: Any) -> None:
        hardrl.agents.bellman(hardrl.make_task("aggregate", size, budget=20), **options)

    listed = hardrl.make_task("aggregate", size).prior("keys").listed()
    implicit, literal = best_seconds(run, lambda: run(prior=listed), rounds=1)
    return Row(
        f"bellman, K = {size}, 20 attempts",
        1 / implicit,
        "runs/s",
        "the listed prior",
        1 / literal,
        at_least=2,
    )


def _resolution(variables: int) -> Row:
    hardrl.agents.resolution(hardrl.make_task("aggregate", 2))  # compiles
    formula = random_cnf(variables, variables // 2, np.random.default_rng(0))
    task, start = hardrl.Task.from_problem(Assign(formula), budget=10**6), time.process_time()
    hardrl.agents.resolution(task)
    work = (
        f"resolution, 3-CNF of {variables:,} variables and half as many clauses, {task.episodes:,} attempts"
    )
    return Row(work, time.process_time() - start, "s")
