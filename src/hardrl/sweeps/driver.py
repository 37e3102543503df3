"""The loop that keeps the pool busy and the store current."""

import math
import os
import queue
import shlex
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from hardrl import limits
from hardrl.records.runs import REVISION, RunSpec
from hardrl.records.store import AgentEntry, Record, Store, open_store
from hardrl.sweeps.history import History
from hardrl.sweeps.pool import LocalPool, Pool
from hardrl.sweeps.progress import Progress, Tracker
from hardrl.sweeps.request import SweepRequest, planned_sizes
from hardrl.sweeps.sources import searching
from hardrl.sweeps.study import Study

_TICK_SECONDS = 0.05
_LAST_CALL_SECONDS = 1.2  # Runs that a cluster has not even started never come back.
_WORKERS_A_PLAN = 8  # Only a plan's shortest runs come in larger rounds.

ShowProgress = Callable[[Progress], None]


@dataclass(frozen=True)
class Outcome:
    record: Record
    cut_short: bool  # by the total time or a signal, with runs left to do


def execute(
    request: SweepRequest,
    folder: Path | None,
    *,
    commands: Mapping[str, str],
    jobs: int | None,
    scheduler: Any,
    deadline: float,
    interrupted: threading.Event,
    show: ShowProgress | None,
) -> Outcome:
    """`commands` holds, for each agent that has one, the command line that sweeps it alone."""
    with closing(_open_pool(request, jobs, scheduler)) as pool:
        with searching(request.family_code.folders):
            request.check_pairings()  # Meanwhile, the workers start.
        with open_store(folder) as store, _signals_set(interrupted):
            entries = {
                label: AgentEntry(agent.code.fingerprint, commands.get(label))
                for label, agent in request.agents.items()
            }
            store.adopt(_settings(request), entries)
            loop = _Loop(pool, store, Study(request.design, History(store, request.budget, request.timeout)))
            try:
                cut_short = loop.run(lambda: interrupted.is_set() or time.monotonic() > deadline, show)
            finally:
                store.commit(at_once=True)
            return Outcome(store.read(), cut_short)


class _Loop:
    def __init__(self, pool: Pool, store: Store, study: Study) -> None:
        self._pool, self._store, self._study, self._tracker = pool, store, study, Tracker(study)
        self._flying: dict[Any, RunSpec] = {}
        self._landed: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def run(self, must_stop: Callable[[], bool], show: ShowProgress | None) -> bool:
        """Whether the sweep was cut short."""
        shown = -math.inf
        while not must_stop():
            self._launch()
            self._store.commit()
            if not self._flying:
                return False
            if show and time.monotonic() > shown + 2 * _TICK_SECONDS:
                show(self._tracker.progress(self._pool.capacity()))
                shown = time.monotonic()
            self._land_one()
        self._pool.stop()
        last_call = time.monotonic() + _LAST_CALL_SECONDS
        while self._flying and time.monotonic() < last_call:
            self._land_one()
        return bool(self._flying) or self._study.ask() is not None

    def _launch(self) -> None:
        capacity = self._pool.capacity()
        while len(self._flying) < capacity and (spec := self._study.ask()):
            future = self._pool.submit(spec)
            self._flying[future] = spec
            future.add_done_callback(self._landed.put)

    def _land_one(self) -> None:
        try:
            future = self._landed.get(timeout=_TICK_SECONDS)
        except queue.Empty:
            return
        spec, run = self._flying.pop(future), future.result()
        self._study.tell(spec, run)
        if run:
            self._tracker.note(run)


def _open_pool(request: SweepRequest, jobs: int | None, scheduler: Any) -> Pool:
    if jobs is not None:
        jobs = limits.whole_number("jobs", jobs, most=limits.JOBS)
    if scheduler is not None:
        from hardrl.sweeps.cluster import DaskPool

        return DaskPool(request.config(), scheduler, jobs)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    design = request.design
    runs_an_agent = len(design.sizes) * design.seeds if design.seeds else _WORKERS_A_PLAN
    return LocalPool(request.config(), min(jobs or cores, len(design.agents) * runs_an_agent))


def _settings(request: SweepRequest) -> dict[str, Any]:
    traits = request.family.problem_class
    sizes = request.family.file_sizes  # Those of the user's files, if it was given any.
    versions = {name: metadata.version(name) for name in ("hardrl", "numpy", "numba", "scipy", "gymnasium")}
    return {
        "family": request.label,
        "family_fingerprint": request.family_code.fingerprint,
        "size_name": traits.size_name,
        "has_verdict": traits.has_verdict,
        "bellman_bound": request.family.bellman_bound,
        "budget": request.budget,
        "timeout": request.timeout,
        "cost": request.design.cost,
        "ladder": planned_sizes(request.family),
        "largest_size": max(sizes, default=traits.size_limits[1]),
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
