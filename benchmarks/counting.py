"""The count of a long unsolved run on a stochastic family, whose cost must not grow with the window."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.harness import Row, best_seconds
from hardrl.envs.problem import LowRegret
from hardrl.tasks.counting.counter import Counter
from hardrl.tasks.counting.layout import EPISODE
from hardrl.tasks.counting.rules import count_lanes

COPIES, STEPS = 1024, 200


def count(window: int, ended: np.ndarray) -> int:
    """Count steps that end episodes where `ended` [STEPS, COPIES] says, and return the episodes."""
    counter, lanes = Counter(), np.zeros(COPIES, EPISODE)
    counter.start(ended.size, ended.size, np.zeros(0), LowRegret(0.06, window), True)
    actions, regrets, won = np.zeros(COPIES, np.int64), np.full(COPIES, 0.5), np.zeros(COPIES, bool)
    for ending in ended:
        assert not count_lanes(counter.arrays, lanes, actions, regrets, regrets, ending, won, True)
    return counter["finished"]


def measure() -> Iterator[Row]:
    for order, share in (("in order", 1), ("out of order", 0.5)):
        ended = np.random.default_rng(0).random((STEPS, COPIES)) < share
        seconds = best_seconds(partial(count, 2000, ended), partial(count, 200, ended))
        long, short = (1e9 * each / count(200, ended) for each in seconds)
        work = f"Counting episodes that end {order}, window of 2,000"
        yield Row(work, long, "ns an episode", "window of 200", short, at_most=1.5)
