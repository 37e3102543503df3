"""`Counter`: one run's count of episodes and steps. All views of a task, and their copies, share it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from mmap import mmap
from typing import NoReturn, Self

import numpy as np

from hardrl.envs.dynamics import Array
from hardrl.envs.problem import LowRegret
from hardrl.errors import InputError, Stop
from hardrl.records.runs import Status
from hardrl.tasks.counting import layout
from hardrl.tasks.counting.layout import EARLY_EPISODES, LAYOUT, LOST, CounterArrays
from hardrl.tasks.counting.rules import admit_batch
from hardrl.types import Observation

_HALTS = {
    layout.SOLVED: (Status.SOLVED, "the problem is solved"),
    layout.OUT_OF_BUDGET: (Status.BUDGET, "the budget is spent"),
    layout.OUT_OF_TIME: (Status.TIMEOUT, "time is up"),
}


def _left_process() -> InputError:
    return InputError(
        "a task and its environments cannot be pickled or used in another process, where their episodes "
        "would go uncounted. Use task.make_vec(n), or a vector environment that stays in this process"
    )


class StaysInProcess:
    """It cannot be pickled, and a deep copy is the object itself, so that no step escapes the count."""

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise _left_process()


class Counter(StaysInProcess):
    def __init__(self, memory: mmap | None = None) -> None:
        """In shared `memory`, the count outlives a process that is killed."""
        whole = np.zeros(1, LAYOUT) if memory is None else np.frombuffer(memory, LAYOUT, count=1)
        self.arrays = CounterArrays(whole["totals"][0], whole["log"][0], whole["curve"][0], np.zeros(0, int))
        self.totals = self.arrays.totals[0]
        self.winning_observation: Observation = None

    def start(
        self, budget: int, cap: int, keys: Array, low_regret: LowRegret | None, stops_on_success: bool
    ) -> None:
        totals = self.totals
        totals["budget"], totals["cap"], totals["keys"] = budget, cap, len(keys)
        totals["stops_on_success"] = stops_on_success
        if low_regret:
            totals["tolerance"], totals["window"] = low_regret.tolerance, low_regret.window
        self.arrays = self.arrays._replace(keys=np.array(keys, np.int64))
        self.winning_observation, self._pid = None, os.getpid()

    def __getitem__(self, total: str) -> int:
        return int(self.totals[total])

    @property
    def status(self) -> Status | None:
        """How the run ends, once the count has decided that."""
        if halt := self["halt"]:
            return _HALTS[halt][0]
        return Status.TIMEOUT if self["expired"] else None

    def stop(self) -> NoReturn:
        raise Stop(_HALTS[self["halt"]][1])

    def check_process(self) -> None:
        if os.getpid() != self._pid:
            raise _left_process()

    @contextmanager
    def batch(self, episodes: int, steps_each: int) -> Iterator[None]:
        """Episodes that are played in turn, but admitted and paid for together, as a vector step's are."""
        self.check_process()
        if not admit_batch(self.arrays, episodes):
            self.stop()
        last, cap = self["episodes"] + episodes, self["cap"]
        self.totals["cap"] = max(cap, last)
        try:
            yield
        finally:
            self.totals["cap"] = cap
            if self.status is not Status.TIMEOUT:  # Those that were not played might have succeeded.
                self.totals["steps"] += (last - self["episodes"]) * steps_each
                self.totals["episodes"] = last

    def diagnostics(self) -> dict[str, float]:
        """What the latest finished episodes show, whether or not any succeeded."""
        log = self.arrays.log[: self["played"]]
        finished = log[log["over"] != 0]
        if not len(finished):
            return {}
        finished, late_from = finished[np.argsort(finished["number"])], 3 * len(finished) // 4
        first_seen, late = np.unique(finished["trace"], return_index=True)[1], finished[late_from:]
        found = {
            "new_attempts": len(first_seen) / len(finished),
            "late_new_attempts": int((first_seen >= late_from).sum()) / len(late),
        }
        if keys := self["keys"]:
            found["keys_right"] = float(late["hits"].mean()) / keys
            # The winning attempt has every key right, and would make any agent seem to improve.
            failures = late["hits"][(late["over"] == LOST) & (late["number"] >= EARLY_EPISODES)]
            if len(failures) and (early := self["early_failures"]):
                found["keys_gain"] = (float(failures.mean()) - self["early_hits"] / early) / keys
        return found

    def regret_curve(self) -> list[tuple[int, float]]:
        """(finished episodes, their total regret), up to the last episode."""
        points = [
            (int(count), regret) for count, regret in self.arrays.curve[: self["curve_points"]].tolist()
        ]
        if points and points[-1][0] < self["finished"]:
            points.append((self["finished"], float(self.totals["regret"])))
        return points
