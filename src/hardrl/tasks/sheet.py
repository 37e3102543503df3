"""The layout of a run's count in a block of memory, and the diagnostics read from it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hardrl.records.runs import DIAGNOSED_EPISODES

# Why a run has stopped.
RUNNING, SOLVED, OUT_OF_BUDGET, OUT_OF_TIME = 0, 1, 2, 3
LOG_LENGTH = DIAGNOSED_EPISODES  # A power of two.
EARLY_EPISODES = 8  # Few, as a quick learner has soon improved.
_CURVE_LENGTH = 192


def _record(integers: str, reals: str) -> np.dtype[Any]:
    return np.dtype([(name, "i8") for name in integers.split()] + [(name, "f8") for name in reals.split()])


# `played` and `finished` leave out simulated episodes. `expired` is the one field that the parent writes.
HEAD = _record(
    "budget cap read_budget episodes steps played finished solved stops_on_success halt expired window "
    "curve_points keys early_failures early_hits",
    "tolerance regret",
)
# One episode. `number` is its place among those played, `trace` a hash of the choices that could affect its
# success, and `hits` its right keys. `over` is 0, LOST or WON.
LOST, WON = 1, 2
EPISODE = _record("number begun over length trace hits", "regret")
_LAYOUT = np.dtype([("head", HEAD, 1), ("log", EPISODE, LOG_LENGTH), ("curve", "f8", (_CURVE_LENGTH, 2))])
SHEET_BYTES = _LAYOUT.itemsize


class Books(NamedTuple):
    """A sheet as compiled code takes it."""

    head: NDArray[Any]  # HEAD [1]
    log: NDArray[Any]  # EPISODE [LOG_LENGTH], the latest episodes by number
    curve: NDArray[Any]  # finished episodes and their total regret, at growing intervals
    keys: NDArray[Any]  # int64 [K], the right first actions


class Sheet:
    def __init__(self, memory: Any = None) -> None:
        whole = np.zeros(1, _LAYOUT) if memory is None else np.frombuffer(memory, _LAYOUT, count=1)
        self.head, self.log, self.curve = whole["head"][0], whole["log"][0], whole["curve"][0]

    def __getitem__(self, field: str) -> Any:
        return self.head[field].item()

    def diagnostics(self) -> dict[str, float]:
        """What the latest finished episodes show, whether or not any succeeded."""
        log = self.log[: self["played"]]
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
            if len(failures) and self["early_failures"]:
                found["keys_gain"] = (
                    float(failures.mean()) - self["early_hits"] / self["early_failures"]
                ) / keys
        return found

    def regret_curve(self) -> list[tuple[int, float]]:
        """(finished episodes, their total regret), up to the last episode."""
        points = [(int(episodes), regret) for episodes, regret in self.curve[: self["curve_points"]].tolist()]
        if points and points[-1][0] < self["finished"]:
            points.append((self["finished"], self["regret"]))
        return points
