"""`Counter`: one run's count of episodes and steps. All views of a task, and their copies, share it."""

import math
import multiprocessing
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import NoReturn

import numpy as np

from hardrl.envs.dynamics import Array
from hardrl.envs.problem import LowRegret
from hardrl.errors import Stop
from hardrl.records.criteria import Until
from hardrl.records.runs import Curve, Status
from hardrl.tasks.counting import layout
from hardrl.tasks.counting.layout import EARLY_EPISODES, LOST
from hardrl.tasks.counting.memory import CountMemory
from hardrl.tasks.counting.rules import admit_batch, count_unplayed
from hardrl.types import Observation

_HALTS = {
    layout.SOLVED: (Status.SOLVED, "the problem is solved"),
    layout.OUT_OF_BUDGET: (Status.BUDGET, "the budget is spent"),
    layout.OUT_OF_TIME: (Status.TIMEOUT, "time is up"),
}


class _StopChild(Stop, SystemExit):
    """It ends a child process without a traceback."""

    code = 0


class Counter(CountMemory):
    winning_observation: Observation = None

    def start(
        self,
        budget: int,
        cap: int,
        keys: Array,
        low_regret: LowRegret | None,
        stops_on_success: bool,
        until: Until | None = None,
    ) -> None:
        totals = self.totals
        totals["budget"], totals["cap"], totals["keys"] = budget, cap, len(keys)
        totals["stops_on_success"] = stops_on_success
        if low_regret:
            totals["tolerance"], totals["window"] = low_regret.tolerance, low_regret.window
        if until:
            totals["until_wins"], totals["until_span"] = until.wins, until.span
        self.winning_observation = None
        self.begin_run(keys)

    def __getitem__(self, total: str) -> int:
        return int(self.totals[total])

    @property
    def status(self) -> Status | None:
        """How the run ends, once the count has decided that."""
        if halt := self["halt"]:
            return _HALTS[halt][0]
        return Status.TIMEOUT if self["expired"] else None

    @property
    def is_nearly_spent(self) -> bool:
        """A library that trains in whole batches or rollouts stops a little short of its budget."""
        return self["episodes"] >= 0.9 * self["budget"]

    def stop(self) -> NoReturn:
        is_child = os.getpid() != self.first_process
        self.totals["stopped_child"] |= is_child and multiprocessing.parent_process() is not None
        raise (_StopChild if is_child else Stop)(_HALTS[self["halt"]][1])

    @contextmanager
    def batch(self, episodes: int, steps_each: int) -> Iterator[None]:
        """Episodes that are played in turn, but admitted and paid for together, as a vector step's are."""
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

    def count_failure(self, steps: int) -> None:
        """An episode of a `batch` that could not even be played."""
        count_unplayed(self.arrays)
        self.totals["steps"] += steps
        if self["halt"]:
            self.stop()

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

    def regret_curve(self) -> Curve:
        """(finished episodes, their total regret), up to the last episode."""
        return [(int(episodes), regret) for episodes, regret, *_ in self._points()]

    def learning_curves(self) -> dict[str, Curve]:
        """(finished episodes, the mean of those since the point before)."""
        curves: dict[str, Curve] = {}
        for before, after in pairwise([[0.0] * 4, *self._points()]):
            for name, column in (("success", 2), ("return", 3)):
                if math.isfinite(mean := (after[column] - before[column]) / (after[0] - before[0])):
                    curves.setdefault(name, []).append((int(after[0]), float(f"{mean:.5g}")))
        return curves

    def _points(self) -> list[list[float]]:
        points: list[list[float]] = self.arrays.curve[: self["curve_points"]].tolist()
        if points and points[-1][0] < self["finished"]:
            points.append([float(self.totals[name]) for name in ("finished", "regret", "wins", "reward")])
        return points
