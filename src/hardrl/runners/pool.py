"""Where runs are made. The driver sees this machine and a cluster through the same `Runner`."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Protocol

from hardrl.errors import InputError
from hardrl.records.runs import Run, RunSpec
from hardrl.runners.config import Check, Checked, SweepConfig
from hardrl.runners.digests import LibraryVersions
from hardrl.runners.preload import Preload
from hardrl.runners.worker import Worker

_THREAD_SETTINGS = (
    *(f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR")),
    "VECLIB_MAXIMUM_THREADS",
    "PJRT_NPROC",  # JAX's
)


def worker_environment() -> dict[str, str]:
    """One thread unless the user says otherwise, so that sums do not depend on the number of workers."""
    return {name: os.environ.get(name, "1") for name in _THREAD_SETTINGS} | {"PYTHONHASHSEED": "0"}


def _fill_closed_streams() -> None:
    """Or a worker's files would take the numbers of the standard streams, and be used as those."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


class Runner(Protocol):
    def capacity(self) -> int:
        """How many runs to keep in flight."""

    def submit(self, spec: RunSpec) -> Future[Run | None]:
        """Its result is None if the run never began."""

    def stop(self) -> None:
        """Make the runs in flight come back soon, with their count so far."""

    def close(self) -> None:
        """End every worker."""


class WorkerPool:
    """The workers of one sweep on one machine. `size` start at once, and more as threads call `run`."""

    def __init__(self, config: SweepConfig, size: int = 0) -> None:
        _fill_closed_streams()
        self.config, self.versions, self._size = config, LibraryVersions(), size
        self._stopping, self._lock, self._closed = threading.Event(), threading.Lock(), False
        self._preloads: list[Preload] = []
        self._threads = ThreadPoolExecutor(size or 1)
        self._idle = [self._start() for _ in range(size)]

    def capacity(self) -> int:
        return self._size

    def submit(self, spec: RunSpec) -> Future[Run | None]:
        return self._threads.submit(self.run, spec)

    def submit_check(self, job: Check) -> Future[Checked | None]:
        return self._threads.submit(self._check, job)

    def run(self, spec: RunSpec) -> Run | None:
        with self._worker() as worker:
            return worker.run(self.config, spec, self._stopping) if worker else None

    def stop(self) -> None:
        self._stopping.set()

    def close(self) -> None:
        self._closed = True
        self.stop()
        self._threads.shutdown()
        self._close_idle()

    def _check(self, job: Check) -> Checked | None:
        with self._worker() as worker:
            return worker.check(self.config, job, self._stopping) if worker else None

    @contextmanager
    def _worker(self) -> Iterator[Worker | None]:
        if self._stopping.is_set():
            yield None
            return
        with self._lock:
            worker = self._idle.pop() if self._idle else None
        if worker and not worker.alive:
            worker.close()
        worker = worker if worker and worker.alive else self._start()
        try:
            yield worker
        finally:
            with self._lock:
                self._idle.append(worker)
            if self._closed:
                self._close_idle()

    def _start(self) -> Worker:
        try:
            return Worker(self.config, self._preloads, self.versions)
        except OSError as error:
            raise InputError(
                f"cannot start a worker, which needs 1 MB of temporary space: {error}"
            ) from error

    def _close_idle(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()
