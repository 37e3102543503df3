"""The memory that a worker shares with its supervisor: the count, a stopwatch, and facts of the instance."""

import math
import mmap
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from hardrl.records.runs import Run, RunSpec, Status
from hardrl.tasks.counting.counter import Counter
from hardrl.tasks.counting.layout import LAYOUT

SHEET_BYTES = LAYOUT.itemsize

_FIELDS = "began built wall cpu wall_since cpu_since chance_episodes chance_steps tracks_regret"
_GAUGES = np.dtype([(name, "f8") for name in _FIELDS.split()])
_BLANK = np.array((0, 0, 0, 0, *[math.nan] * 4, 0), _GAUGES)
PANEL_BYTES = SHEET_BYTES + _GAUGES.itemsize


class Panel:
    def __init__(self, descriptor: int) -> None:
        memory = mmap.mmap(descriptor, PANEL_BYTES)
        self.sheet = Counter(memory)
        self._block = np.frombuffer(memory, _GAUGES, count=1, offset=SHEET_BYTES)
        self.gauges = self._block[0]

    def clear(self) -> None:
        self.sheet.arrays.totals[:] = 0
        self._block[:] = _BLANK

    def start(self) -> None:
        self.gauges["cpu_since"], self.gauges["wall_since"] = time.process_time(), time.monotonic()

    def pause(self) -> bool:
        """Stop the watch, and say whether it was running."""
        gauges = self.gauges
        wall_since, cpu_since = gauges["wall_since"], gauges["cpu_since"]
        if math.isnan(wall_since):
            return False
        # In this order, a supervisor that reads in between sees too little time, never too much.
        gauges["wall_since"] = gauges["cpu_since"] = math.nan
        gauges["wall"] += time.monotonic() - wall_since
        gauges["cpu"] += time.process_time() - cpu_since
        return True

    @contextmanager
    def running(self) -> Iterator[None]:
        self.start()
        try:
            yield
        finally:
            self.pause()

    def wall_seconds(self) -> float:
        return float(self.gauges["wall"]) + _or_zero(time.monotonic() - self.gauges["wall_since"])

    def halt_status(self) -> Status | None:
        """The status that the count alone decides."""
        return self.sheet.status if self.sheet["halt"] else None

    def as_run(
        self, spec: RunSpec, status: Status, process_cpu: float, records: Any = None, **details: Any
    ) -> Run:
        """The run as it stands, in a worker that has used `process_cpu` seconds in its life."""
        sheet, gauges = self.sheet, self.gauges
        diagnostics, curve = sheet.diagnostics(), sheet.regret_curve() if gauges["tracks_regret"] else []
        if curve:
            diagnostics["total_regret"] = curve[-1][1]
        chances: dict[str, Any] = {name: float(gauges[name]) for name in ("chance_episodes", "chance_steps")}
        return Run(
            spec,
            status,
            sheet["episodes"],
            sheet["steps"],
            seconds=float(gauges["cpu"]) + _or_zero(process_cpu - gauges["cpu_since"]),
            diagnostics=diagnostics | (records or {}),
            regret_curve=curve,
            read_budget=bool(sheet["read_budget"]),
            family_failed=bool(status is Status.CRASHED and gauges["began"] and not gauges["built"]),
            wall_seconds=self.wall_seconds(),
            **{name: chance for name, chance in chances.items() if not math.isnan(chance)},
            **details,
        )


def _or_zero(seconds: float) -> float:
    return float(seconds) if seconds > 0 else 0.0
