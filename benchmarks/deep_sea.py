"""Deep Sea against gymnax and bsuite: NumPy actions in, and observations that the caller may keep out."""

import json
from collections.abc import Iterator
from itertools import product

import gymnasium
import numpy as np

import hardrl  # noqa: F401
from benchmarks.harness import Row, best_seconds
from benchmarks.peers import run_peer

SIZES, COUNTS = (10, 30), (1, 64, 4096)


def single_rate(size: int) -> float:
    env = gymnasium.make("hardrl/DeepSea-v0", size=size)
    episodes = [list(actions) for actions in np.random.default_rng(0).integers(2, size=(100, size))]

    def play() -> None:
        for actions in episodes:
            env.reset()
            for action in actions:
                env.step(action)

    return len(episodes) * size / best_seconds(play)[0]


def vector_rate(size: int, count: int) -> float:
    """An autoreset takes a call of its own, which is timed and not counted."""
    envs = gymnasium.make_vec("hardrl/DeepSea-v0", count, size=size)
    envs.reset(seed=0)
    episode = list(np.random.default_rng(0).integers(2, size=(size + 1, count)))

    def play() -> None:
        for actions in episode:
            envs.step(actions)

    return size * count / best_seconds(play)[0]


def disagreements(mapping: list[list[int]], steps: list[list]) -> int:
    """How many of bsuite's recorded steps turn out otherwise here."""
    env, ended, count = gymnasium.make("hardrl/DeepSea-v0", size=len(mapping), mapping=mapping), True, 0
    for action, *expected in steps:
        if ended:
            env.reset()
        observation, reward, ended, *_ = env.step(action)
        count += [np.argwhere(observation).tolist(), reward, ended] != expected
    return count


def measure() -> Iterator[Row]:
    cases = list(product(SIZES, COUNTS))
    bsuite = dict(zip(SIZES, run_peer("bsuite", ["bsuite==0.3.6"], json.dumps(SIZES)), strict=True))
    gymnax = run_peer("gymnax", ["gymnax==1.1.0"], json.dumps(cases))
    for (size, count), gymnax_rate in zip(cases, gymnax, strict=True):
        ours = single_rate(size) if count == 1 else vector_rate(size, count)
        theirs, peer = max((gymnax_rate, "gymnax"), (bsuite[size][0], "bsuite"))
        yield Row(f"deep-sea, size {size}, batch of {count}", ours, "steps/s", peer, theirs, at_least=2)
    for size, (_, mapping, steps) in bsuite.items():
        work = f"deep-sea, size {size}, replay of {len(steps):,} steps of bsuite"
        yield Row(work, disagreements(mapping, steps), "disagree", at_most=0)
