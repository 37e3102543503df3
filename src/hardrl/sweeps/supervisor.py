"""The parent's side of a worker process. Whatever the agent does, a job comes back as a run."""

import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from multiprocessing.connection import Pipe

import psutil

from hardrl.errors import InputError
from hardrl.records.runs import Run, RunSpec, Status
from hardrl.sweeps.config import SweepConfig
from hardrl.sweeps.panel import PANEL_BYTES, Panel

_POLL_SECONDS = 0.1
# How long an agent has to return by itself: once time is up, and once it is stopped for another reason.
_TIME_UP_GRACE, _HALT_GRACE = 0.25, 5.0
# Imports and compilation are off a run's clock, but under a time limit they may not take for ever either.
_SET_UP_ALLOWANCE = 300.0
_IMPORT_WORKER = "from hardrl.sweeps.worker import serve"
_THREAD_SETTINGS = ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR")


class Worker:
    def __init__(self, config: SweepConfig) -> None:
        self._config, self._configured, self._cpu = config, False, 0.0
        self._held = held = ExitStack()
        memory, self._faults = (held.enter_context(tempfile.TemporaryFile()) for _ in range(2))  # noqa: SIM115
        memory.write(bytes(PANEL_BYTES))  # A sparse file could end the worker with SIGBUS on a full disk.
        memory.flush()
        self._panel = Panel(memory.fileno())
        self._channel, their_channel = Pipe()
        their_lifeline, lifeline = os.pipe()
        held.callback(self._channel.close)
        held.callback(os.close, lifeline)
        descriptors = (their_channel.fileno(), their_lifeline, memory.fileno(), self._faults.fileno())
        # One thread each: no oversubscription, and sums that do not depend on the number of workers.
        defaults = {f"{name}_NUM_THREADS": "1" for name in _THREAD_SETTINGS} | {"PYTHONHASHSEED": "0"}
        search_path = [os.path.abspath(entry) for entry in sys.path]
        program = f"import sys; sys.path[:] = {search_path!a}; {_IMPORT_WORKER}; serve{descriptors}"
        self._process = subprocess.Popen(
            [sys.executable, "-c", program],
            stdin=subprocess.DEVNULL,
            env=defaults | dict(os.environ),
            pass_fds=descriptors,
            start_new_session=True,  # Ctrl-C reaches the driver alone.
        )
        their_channel.close()
        os.close(their_lifeline)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def run(self, spec: RunSpec, stopping: threading.Event) -> Run | None:
        """Run a job to its end, or until `stopping` is set. None if it was stopped before it began."""
        panel, limit = self._panel, self._config.timeout or math.inf
        panel.clear()
        with suppress(EOFError, ConnectionError):
            if not self._configured:
                self._channel.send(self._config)
                self._configured = True
            self._channel.send(spec)
            if self._wait(limit, stopping):
                return self._with_limit(self._channel.recv(), limit, stopping)
        if stopping.is_set() and not panel.gauges["began"]:
            return None
        return self._with_limit(self._post_mortem(spec), limit, stopping)

    def close(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._held.close()

    def _wait(self, limit: float, stopping: threading.Event) -> bool:
        """Whether the worker has answered. If not, it has died or must be killed."""
        sheet, sent, kill_at = self._panel.sheet, time.monotonic(), math.inf
        while not self._channel.poll(_POLL_SECONDS):
            now = time.monotonic()
            if (
                stopping.is_set()
                or self._panel.wall_seconds() > limit
                or now > sent + limit + _SET_UP_ALLOWANCE
            ):
                sheet.totals["expired"] = 1
                kill_at = min(kill_at, now + _TIME_UP_GRACE)
            elif sheet["halt"]:
                kill_at = min(kill_at, now + _HALT_GRACE)
            if now > kill_at or self._has_exited():
                return False
        return True

    def _has_exited(self) -> bool:
        """Also notes the CPU time, which can be read until the process is reaped."""
        try:
            process = psutil.Process(self._process.pid)
            self._cpu = sum(process.cpu_times()[:2])
            return bool(process.status() == psutil.STATUS_ZOMBIE)
        except psutil.Error:
            return True

    def _post_mortem(self, spec: RunSpec) -> Run:
        panel = self._panel
        self._has_exited()
        status = panel.halt_status() or (Status.TIMEOUT if panel.sheet["expired"] else Status.CRASHED)
        if status is Status.CRASHED:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1.0)  # Its channel closes a moment before its exit code is known.
        self._faults.seek(0)
        stack = self._faults.read(20_000).decode(errors="replace")
        self.close()
        error = f"{stack}{_how_it_died(self._process.returncode)}" if status is Status.CRASHED else ""
        return panel.as_run(spec, status, self._cpu, error=error)

    def _with_limit(self, run: Run, limit: float, stopping: threading.Event) -> Run:
        if run.status is not Status.TIMEOUT:
            return run
        if stopping.is_set() and self._panel.wall_seconds() <= limit:
            return replace(run, status=Status.INTERRUPTED)
        return replace(run, time_limit=limit)


def _how_it_died(code: int) -> str:
    if code >= 0:
        return f"The worker exited with code {code} in the middle of the run."
    hint = ", as happens when memory runs out" if code == -signal.SIGKILL else ""
    return f"The worker was ended by {signal.Signals(-code).name} ({signal.strsignal(-code)}){hint}."


def _start(config: SweepConfig) -> Worker:
    try:
        return Worker(config)
    except OSError as error:
        raise InputError(f"cannot start a worker, which needs 1 MB of temporary space: {error}") from error


class Crew:
    """The workers of one sweep on one machine. Any thread may hand it a job."""

    def __init__(self, config: SweepConfig, ready: int = 0) -> None:
        self.stopping = threading.Event()
        self._config, self._lock, self._closed = config, threading.Lock(), False
        self._idle = [_start(config) for _ in range(ready)]

    def run(self, spec: RunSpec) -> Run | None:
        if self.stopping.is_set():
            return None
        worker = self._take()
        try:
            return worker.run(spec, self.stopping)
        finally:
            with self._lock:
                self._idle.append(worker)
            if self._closed:
                self.close()

    def close(self) -> None:
        self._closed = True
        self.stopping.set()
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def _take(self) -> Worker:
        with self._lock:
            while self._idle:
                if (worker := self._idle.pop()).alive:
                    return worker
                worker.close()
        return _start(self._config)
