"""`WorkerState`: the memory in which a supervisor watches a run's count and clock, also after a kill."""

import mmap
import os
import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from hardrl.records.runs import Run, RunSpec, Status
from hardrl.tasks.counting.counter import Counter
from hardrl.tasks.counting.layout import LAYOUT, PICKLE_SUFFIX

_STOPPED, _RUNNING, _PAUSED = 0, 1, 2
# `wall` and `cpu` are the seconds up to the clock's last change, and the `_since` fields are readings then.
_NAMES = (
    "began built clock wall cpu wall_since cpu_since steps_since tracks_regret chance_episodes chance_steps"
)
_FIELDS = np.dtype([(name, "f8") for name in _NAMES.split()])
STATE_BYTES = LAYOUT.itemsize + _FIELDS.itemsize


def cpu_seconds() -> float:
    """Of this process, and of the children that it has waited for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def remove_state(path: str) -> None:
    for file in (path, path + PICKLE_SUFFIX):
        with suppress(OSError):
            os.unlink(file)


class WorkerState:
    def __init__(self, path: str) -> None:
        with open(path, "r+b") as file:
            memory = mmap.mmap(file.fileno(), STATE_BYTES)
        self.counter, self._block = Counter(path), np.frombuffer(memory, _FIELDS, 1, LAYOUT.itemsize)
        self.fields = self._block[0]
        self._timed_process, self._pauses = 0, 0

    def clear(self) -> None:
        self.counter.arrays.totals[:], self._block[:] = 0, 0

    @contextmanager
    def running(self) -> Iterator[None]:
        self._timed_process = os.getpid()
        self._set_clock(_RUNNING)
        try:
            yield
        finally:
            self._set_clock(_STOPPED)
            self._timed_process = 0

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For imports and compilation. Once the agent takes steps in a pause, the rest counts after all."""
        self._pauses += 1
        self._set_clock(_PAUSED)
        try:
            yield
        finally:
            self._pauses -= 1
            self._set_clock(_PAUSED if self._pauses else _RUNNING)

    def _set_clock(self, clock: int) -> None:
        if os.getpid() != self._timed_process:  # An agent's forked child shares this memory.
            return
        fields, wall, cpu = self.fields, time.monotonic(), cpu_seconds()
        totals = self._total("wall", wall), self._total("cpu", cpu)
        if fields["clock"] != _PAUSED:
            fields["steps_since"] = self.counter["steps"]
        fields["clock"] = _STOPPED  # A supervisor that reads in between sees too little time, never too much.
        fields["wall"], fields["cpu"] = totals
        fields["wall_since"], fields["cpu_since"] = wall, cpu
        fields["clock"] = clock

    def _total(self, name: str, reading: float) -> float:
        fields = self.fields
        total, clock = float(fields[name]), fields["clock"]
        counts = clock == _RUNNING or (clock == _PAUSED and fields["steps_since"] != self.counter["steps"])
        return total + max(reading - float(fields[f"{name}_since"]), 0) if counts else total

    def wall_seconds(self) -> float:
        return self._total("wall", time.monotonic())

    def as_run(self, spec: RunSpec, status: Status, process_cpu: float, error: str = "") -> Run:
        """The run as it stands, in a process that has used `process_cpu` seconds in its life."""
        counter, fields = self.counter, self.fields
        diagnostics, curve = counter.diagnostics(), counter.regret_curve() if fields["tracks_regret"] else []
        if curve:
            diagnostics["total_regret"] = curve[-1][1]
        return Run(
            spec,
            status,
            counter["episodes"],
            counter["steps"],
            seconds=self._total("cpu", process_cpu),
            chance_episodes=float(fields["chance_episodes"]) or None,
            chance_steps=float(fields["chance_steps"]) or None,
            diagnostics=diagnostics,
            regret_curve=curve,
            curves=counter.learning_curves(),
            error=error,
            read_budget=bool(counter["read_budget"]),
            family_failed=bool(status is Status.CRASHED and fields["began"] and not fields["built"]),
            wall_seconds=self.wall_seconds(),
        )
