"""The loop that keeps a runner busy and the store current."""

import math
import os
import queue
import shlex
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

from hardrl import limits
from hardrl.records.inputs import FAMILY, Input, InputKind
from hardrl.records.runs import COSTS, REVISION, Run, RunSpec
from hardrl.records.store import AgentEntry, Record, Store, open_store
from hardrl.runners.config import Check, Checked, FamilyFacts
from hardrl.runners.pool import Runner, WorkerPool
from hardrl.runners.settings import linked_values
from hardrl.sweeps.history import History
from hardrl.sweeps.progress import Progress, Tracker
from hardrl.sweeps.request import SweepRequest, planned_sizes
from hardrl.sweeps.resume import KnownInputs
from hardrl.sweeps.study import Study
from hardrl.tasks.families import USUAL_LADDER, Family
from hardrl.types import Options

_TICK_SECONDS = 0.05
_LAST_CALL_SECONDS = 3.0  # For runs in flight. Those that wait for a cluster's first worker never come back.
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
    scheduler: object,
    set_aside: bool,
    deadline: float,
    interrupted: threading.Event,
    show: ShowProgress | None,
) -> Outcome:
    """`commands` holds, for each agent that has one, the command line that sweeps it alone."""

    def must_stop() -> bool:
        return interrupted.is_set() or time.monotonic() > deadline

    with _signals_set(interrupted), ExitStack() as held:
        pool = held.enter_context(
            closing(WorkerPool(request.config, _local_workers(request, jobs, scheduler)))
        )
        checked = _check(request, pool, must_stop)
        facts = checked[0].facts if checked else FamilyFacts.of(request.family or Family(object))
        config, design, settings = pool.config, request.design(facts), _settings(request, facts)
        runner: Runner = pool
        if checked and scheduler is not None:
            from hardrl.runners.cluster import DaskRunner

            pool.close()
            runner = held.enter_context(closing(DaskRunner(config, scheduler, jobs)))
        store = held.enter_context(open_store(folder))
        if not checked and store.settings():
            return Outcome(store.read(), cut_short=True)
        for run in () if request.cost in COSTS else store.read().runs:
            run.check_has_cost(request.cost)
        known = _adopt(
            store, pool, settings, checked, {label: commands.get(label) for label in design.agents}, set_aside
        )
        loop = _Loop(runner, store, Study(design, History(store, settings["budget"], config.timeout)), known)
        try:
            cut_short = loop.run(must_stop, show)
        finally:
            known.finish()
            store.commit(at_once=True)
        return Outcome(store.read(), cut_short)


def _adopt(
    store: Store,
    pool: WorkerPool,
    settings: Options,
    checked: list[Checked],
    commands: Mapping[str, str | None],
    set_aside: bool,
) -> KnownInputs:
    """Have the store take on the sweep, unless something that its runs read has changed."""
    config, entries = pool.config, {}
    loaded = {read: digest for one in checked for read, digest in one.inputs.items()}
    for owner in (FAMILY, *commands):
        code = config.code_of(owner)
        store.rename_fingerprint(owner, code.format_2_fingerprint, code.fingerprint)
        if code.globals_used:
            loaded[Input(owner, InputKind.SETTINGS, "__main__")] = code.globals_used
        if owner != FAMILY:
            entries[owner] = AgentEntry(code.fingerprint, commands[owner], code.name)
    known = KnownInputs(store, config, commands, pool.versions)
    store.adopt(settings, entries, known.changes(loaded), set_aside)
    known.start(loaded)
    return known


def _check(request: SweepRequest, pool: WorkerPool, must_stop: Callable[[], bool]) -> list[Checked]:
    """Let a worker load each agent, and give the pool the code that they found. Empty if time ran out."""
    futures = {agent: pool.submit_check(Check(agent, request.sizes)) for agent in request.typed_agents}
    checked = {}
    for agent, future in futures.items():
        while wait([future], _TICK_SECONDS).not_done:
            if must_stop():
                return []
        if result := future.result():
            checked[agent] = result
    agents = dict(pool.config.agents)
    for agent, result in checked.items():
        linked = linked_values({**result.family.settings, **result.agent.settings})
        agents[agent] = replace(result.agent, linked=linked)
    pool.config = replace(pool.config, family=next(iter(checked.values())).family, agents=agents)
    return list(checked.values())


class _Loop:
    def __init__(self, runner: Runner, store: Store, study: Study, known: KnownInputs) -> None:
        self._known = known
        self._runner, self._store, self._study, self._tracker = runner, store, study, Tracker(study)
        self._in_flight: dict[Future[Run | None], RunSpec] = {}
        self._finished: queue.SimpleQueue[Future[Run | None]] = queue.SimpleQueue()

    def run(self, must_stop: Callable[[], bool], show: ShowProgress | None) -> bool:
        """Whether the sweep was cut short."""
        shown = -math.inf
        while not must_stop():
            self._launch()
            self._store.commit()
            if not self._in_flight:
                return False
            if show and time.monotonic() > shown + 2 * _TICK_SECONDS:
                show(self._tracker.progress(self._runner.capacity()))
                shown = time.monotonic()
            self._collect_one()
        self._runner.stop()
        last_call = time.monotonic() + _LAST_CALL_SECONDS
        while self._in_flight and time.monotonic() < last_call:
            self._collect_one()
        return bool(self._in_flight) or self._study.ask() is not None

    def _launch(self) -> None:
        capacity = self._runner.capacity()
        while len(self._in_flight) < capacity and (spec := self._study.ask()):
            future = self._runner.submit(spec)
            self._in_flight[future] = spec
            future.add_done_callback(self._finished.put)

    def _collect_one(self) -> None:
        try:
            future = self._finished.get(timeout=_TICK_SECONDS)
        except queue.Empty:
            return
        spec, run = self._in_flight.pop(future), future.result()
        self._study.tell(spec, self._known.admit(run) if run else None)
        if run:
            run.check_has_cost(self._study.design.cost)
            self._tracker.note(run)


def _local_workers(request: SweepRequest, jobs: int | None, scheduler: object) -> int:
    """On a cluster, they only check the agents."""
    cores = os.process_cpu_count() or 1
    wanted = cores if jobs is None else limits.whole_number("jobs", jobs, most=limits.JOBS)
    if scheduler is not None:
        return min(cores, len(request.typed_agents))
    runs_an_agent = request.seeds * len(request.sizes or USUAL_LADDER) if request.seeds else _WORKERS_A_PLAN
    return min(wanted, len(request.typed_agents) * runs_an_agent)


def _settings(request: SweepRequest, facts: FamilyFacts) -> Options:
    versions = {name: metadata.version(name) for name in ("hardrl", "numpy", "numba", "scipy", "gymnasium")}
    return {
        "family": request.label,
        "family_fingerprint": request.config.family.fingerprint,
        **{
            name: getattr(facts, name)
            for name in ("size_name", "has_verdict", "bellman_bound", "largest_size")
        },
        "budget": request.config.budget or facts.budget,
        "timeout": request.config.timeout,
        "cost": request.cost,
        "until": request.config.until and request.config.until.text,
        "ladder": planned_sizes(facts),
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
