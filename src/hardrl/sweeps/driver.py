"""The loop that keeps the pool busy and the store current."""

import math
import os
import queue
import shlex
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from hardrl import limits
from hardrl.sweeps.plan import Plan
from hardrl.sweeps.pool import LocalPool, Pool
from hardrl.sweeps.runs import REVISION, Job
from hardrl.sweeps.schedule import Schedule
from hardrl.sweeps.sources import searching
from hardrl.sweeps.store import Record, Store, open_store

_TICK_SECONDS = 0.05
_LAST_CALL_SECONDS = 1.2  # Jobs that a cluster has not even started never come back.

# Called with the runs done, the runs known so far, and the jobs in flight.
Progress = Callable[[int, int, list[Job]], None]


@dataclass(frozen=True)
class Outcome:
    record: Record
    executed: int
    cut_short: bool  # by the total time or a signal, with runs left to do


def execute(
    plan: Plan,
    folder: Path | None,
    *,
    cost: str,
    jobs: int | None,
    scheduler: Any,
    deadline: float,
    interrupted: threading.Event,
    progress: Progress,
) -> Outcome:
    with closing(_open_pool(plan, jobs, scheduler)) as pool:
        with searching(plan.family_code.folders):
            plan.check_pairings()  # Meanwhile, the workers start.
        with open_store(folder) as store, _signals_set(interrupted):
            store.adopt(
                _settings(plan, cost), {label: agent.code.fingerprint for label, agent in plan.agents.items()}
            )
            schedule = Schedule(
                list(plan.agents), plan.sizes, plan.seeds, plan.climbs, store.finished(plan.timeout)
            )
            loop = _Loop(pool, store, schedule)
            try:
                cut_short = loop.run(lambda: interrupted.is_set() or time.monotonic() > deadline, progress)
            finally:
                store.commit(at_once=True)
            return Outcome(store.read(), loop.executed, cut_short)


class _Loop:
    def __init__(self, pool: Pool, store: Store, schedule: Schedule) -> None:
        self._pool, self._store, self._schedule = pool, store, schedule
        self._flying: dict[Any, Job] = {}
        self._landed: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.executed = 0

    def run(self, must_stop: Callable[[], bool], progress: Progress) -> bool:
        """Whether the sweep was cut short."""
        shown = -math.inf
        while not must_stop():
            self._launch()
            self._store.commit()
            if not self._flying or time.monotonic() > shown + 2 * _TICK_SECONDS:
                shown = time.monotonic()
                progress(
                    self._schedule.reused + self.executed, self._schedule.total, list(self._flying.values())
                )
            if not self._flying:
                return False
            self._land_one()
        self._pool.stop()
        last_call = time.monotonic() + _LAST_CALL_SECONDS
        while self._flying and time.monotonic() < last_call:
            self._land_one()
        return bool(self._flying) or self._schedule.take() is not None

    def _launch(self) -> None:
        capacity = self._pool.capacity()
        while len(self._flying) < capacity and (job := self._schedule.take()):
            future = self._pool.submit(job)
            self._flying[future] = job
            future.add_done_callback(self._landed.put)

    def _land_one(self) -> None:
        try:
            future = self._landed.get(timeout=_TICK_SECONDS)
        except queue.Empty:
            return
        job, run = self._flying.pop(future), future.result()
        if run is not None:
            self._store.add(run)
        if run is None or run.time_limit == 0:
            self._schedule.put_back(job)
        else:
            self._schedule.report(job, run.status, run.seconds)
            self.executed += 1


def _open_pool(plan: Plan, jobs: int | None, scheduler: Any) -> Pool:
    if jobs is not None:
        jobs = limits.whole_number("jobs", jobs, most=limits.JOBS)
    if scheduler is not None:
        from hardrl.sweeps.cluster import DaskPool

        return DaskPool(plan.brief(), scheduler, jobs)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return LocalPool(plan.brief(), min(jobs or cores, len(plan.agents) * len(plan.sizes) * plan.seeds))


def _settings(plan: Plan, cost: str) -> dict[str, Any]:
    traits = plan.family.traits
    versions = {name: metadata.version(name) for name in ("hardrl", "numpy", "numba", "scipy", "gymnasium")}
    return {
        "family": plan.label,
        "family_fingerprint": plan.family_code.fingerprint,
        "size_name": traits.size_name,
        "has_verdict": traits.has_verdict,
        "bellman_bound": traits.bellman_bound,
        "budget": plan.budget,
        "cost": cost,
        "revision": REVISION,
        "command": shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]]),
        "versions": versions | {"python": sys.version.split()[0]},
    }


@contextmanager
def _signals_set(interrupted: threading.Event) -> Iterator[None]:
    """Turn Ctrl-C and SIGTERM into a flag, so that neither lands between a run and its storing."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = {
        number: signal.signal(number, lambda *_: interrupted.set())
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
