"""Finite-horizon backward induction against pymdptoolbox, on sparse processes with 100,000 states."""

import math
import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse

from benchmarks.harness import Row, best_seconds
from benchmarks.peers import run_peer
from hardrl.envs.planning import backward_induction

STATES, HORIZON = 100_000, 50


def random_process(actions: int, successors: int) -> tuple[sparse.csr_array, np.ndarray]:
    rng, pairs = np.random.default_rng(0), STATES * actions
    odds = rng.dirichlet(np.ones(successors), pairs).ravel()
    targets = rng.integers(STATES, size=len(odds), dtype=np.int32)
    offsets = successors * np.arange(pairs + 1, dtype=np.int32)
    return sparse.csr_array((odds, targets, offsets), (pairs, STATES)), rng.random((STATES, actions))


def measure() -> Iterator[Row]:
    for actions, successors in ((2, 2), (4, 3), (4, 10)):
        transitions, rewards = random_process(actions, successors)
        with tempfile.TemporaryDirectory() as folder:
            sparse.save_npz(f"{folder}/transitions.npz", transitions, compressed=False)
            np.save(f"{folder}/rewards.npy", rewards)
            theirs, mean_value = run_peer("mdptoolbox", ["pymdptoolbox==4.0b3"], folder, HORIZON)
        solve = partial(backward_induction, transitions, rewards, HORIZON)
        if not math.isclose(solve().values[0].mean(), mean_value):
            raise RuntimeError("pymdptoolbox found other values")
        work = f"backward induction, {STATES:,} states, {actions} actions, {successors} successors"
        yield Row(
            work, HORIZON / best_seconds(solve)[0], "levels/s", "pymdptoolbox", HORIZON / theirs, at_least=2
        )
