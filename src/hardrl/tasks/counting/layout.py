"""How a run's count lies in memory, where compiled code writes it and another process can read it."""

from typing import NamedTuple

import numpy as np

from hardrl.envs.dynamics import Array
from hardrl.records.runs import DIAGNOSED_EPISODES

# Why a run has stopped. Compiled code needs integers; `Counter.status` turns them into a `Status`.
RUNNING, SOLVED, OUT_OF_BUDGET, OUT_OF_TIME = 0, 1, 2, 3
LOG_LENGTH = DIAGNOSED_EPISODES  # A power of two.
EARLY_EPISODES = 8  # Few, as a quick learner has soon improved.
_CURVE_LENGTH = 192
PICKLE_SUFFIX = ".task"  # Beside the file of a count lies its task, where a program has to load that.


def _record(integers: str, reals: str) -> np.dtype[np.void]:
    return np.dtype([(name, "i8") for name in integers.split()] + [(name, "f8") for name in reals.split()])


# `played` and `finished` leave out simulated episodes. `expired` is the one field that a supervisor writes.
TOTALS = _record(
    "budget cap read_budget episodes steps played finished solved stops_on_success halt expired window "
    "curve_points keys early_failures early_hits run is_shared stopped_child cut_episodes wins "
    "until_wins until_span is_used programs evaluated_episodes",
    "tolerance regret reward",
)
# One episode. `number` is its place among those played, `trace` a hash of the choices that could affect its
# success, and `hits` its right keys. `over` is 0, LOST or WON. In the log, `streak` counts the finished
# episodes in a row that end with this one, up to a window, and `streak_regret` sums their rounded regrets.
LOST, WON = 1, 2
_NARROW = [("begun", "i2"), ("over", "i2"), ("streak", "i4")]  # So that an episode fills one cache line.
EPISODE = np.dtype(_NARROW + _record("number length trace hits streak_regret", "regret reward").descr)
LAYOUT = np.dtype([("totals", TOTALS, 1), ("log", EPISODE, LOG_LENGTH), ("curve", "f8", (_CURVE_LENGTH, 4))])


class CounterArrays(NamedTuple):
    """A `Counter` as compiled code takes it."""

    totals: Array  # TOTALS [1]
    log: Array  # EPISODE [LOG_LENGTH], the latest episodes by number
    curve: Array  # finished episodes and their total regret, wins and reward, at growing intervals
    keys: Array  # int64 [K], the right first actions
