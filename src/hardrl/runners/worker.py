"""`Worker`: supervises one job at a time. Whatever an agent does, its run comes back with its count."""

import math
import os
import select
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import send_handle

import psutil

from hardrl.errors import InputError
from hardrl.records.runs import Run, RunSpec, Status, last_line
from hardrl.runners.config import Check, Checked, SweepConfig
from hardrl.runners.digests import LibraryVersions
from hardrl.runners.failures import with_last_lines
from hardrl.runners.messages import Messages
from hardrl.runners.output import Output
from hardrl.runners.preload import Preload
from hardrl.runners.state import STATE_BYTES, WorkerState, remove_state
from hardrl.runners.template import kill_group

_POLL_SECONDS = 0.1
# How long an agent has to return by itself: once time is up, and once it is stopped for another reason.
_TIME_UP_GRACE, _HALT_GRACE = 0.25, 5.0
_CHILD_GRACE = 1.0  # It may be waiting for a child that was stopped.
_EXIT_GRACE = 2.0  # for the exit handlers of its libraries
# Imports and compilation are off a run's clock, but under a time limit they may not take for ever either.
_SET_UP_ALLOWANCE = 300.0


@dataclass
class _Process:
    channel: Connection
    pid: int = 0  # until it has reported
    libraries: set[str] = field(default_factory=set)


class Worker:
    def __init__(self, config: SweepConfig, preloads: list[Preload], versions: LibraryVersions) -> None:
        """The workers of a pool share `preloads`, so that each gains from the first runs of the others."""
        self._preloads, self._preloaded, self._versions = preloads, 0, versions
        self._config: SweepConfig | None = None
        self._shared: _Process | None = None  # It does all the jobs that have no user code.
        self._spare: _Process | None = None  # Forked ahead for the next job of user code.
        self._held = held = ExitStack()
        self._faults = held.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
        with tempfile.NamedTemporaryFile(prefix="hardrl-", delete=False) as memory:
            held.callback(remove_state, memory.name)
            memory.write(bytes(STATE_BYTES))  # A sparse file could end the worker with SIGBUS on a full disk.
        self._state = WorkerState(memory.name)
        self._output = held.enter_context(closing(Output()))
        self._control, theirs = Pipe()
        held.callback(self._control.close)
        descriptors = (theirs.fileno(), self._faults.fileno())
        search_path = [os.path.abspath(entry) for entry in sys.path]
        # The template only imports, which is a fifth quicker without the garbage collector.
        program = f"import gc, sys; gc.disable(); sys.path[:] = {search_path!a}; "
        program += "from hardrl.runners.template import Template"
        # Dask's workers cannot start `multiprocessing` children, and a fork would carry the user's state.
        with theirs:
            self._template = subprocess.Popen(
                [sys.executable, "-c", f"{program}; Template(*{descriptors}, {memory.name!a}).serve()"],
                stdin=subprocess.DEVNULL,
                stdout=self._output.write_ends[0],
                stderr=self._output.write_ends[1],
                env={**os.environ, **config.environment},
                pass_fds=descriptors,
                start_new_session=True,  # Ctrl-C reaches the driver alone.
            )

    @property
    def alive(self) -> bool:
        return self._template.poll() is None

    def run(self, config: SweepConfig, spec: RunSpec, stopping: threading.Event) -> Run | None:
        """Make a run to its end, or until `stopping` is set. None if it was stopped before it began."""
        state, limit, told = self._state, config.timeout or math.inf, self._supervise(config, spec, stopping)
        is_command = config.agents[spec.agent].is_command
        if not isinstance(run := told.result, Run):
            if stopping.is_set() and not state.fields["began"]:
                return None
            # A script may end its process by itself, as with `os._exit(0)`.
            has_ended = is_command and told.exit_code == 0 and state.counter["is_used"]
            ending = Status.BUDGET if state.counter.is_nearly_spent else Status.GAVE_UP
            status = state.counter.status or (ending if has_ended else Status.CRASHED)
            death = told.death("command" if is_command else "worker") if status is Status.CRASHED else ""
            run = state.as_run(spec, status, told.cpu_seconds, death)
        if run.error and is_command and not run.family_failed:
            run = replace(run, error=with_last_lines(run.error, told.output))
        is_interrupted = stopping.is_set() and run.wall_seconds <= limit
        return replace(
            run,
            status=Status.INTERRUPTED if run.status is Status.TIMEOUT and is_interrupted else run.status,
            time_limit=limit if run.status is Status.TIMEOUT and not is_interrupted else None,
            seconds=run.seconds + told.childrens_seconds,
            diagnostics={**run.diagnostics, **told.records},
            options=told.options,
            curves={**run.curves, **told.curves},
            output=told.output,
            inputs=told.inputs,
        )

    def check(self, config: SweepConfig, job: Check, stopping: threading.Event) -> Checked | None:
        """None if it was stopped."""
        told = self._supervise(config, job, stopping)
        if isinstance(told.result, Checked):
            return told.result._replace(inputs=told.inputs)
        if isinstance(told.result, InputError):
            raise told.result
        if stopping.is_set():
            return None
        cause = "It took too long." if self._state.counter["expired"] else last_line(told.death("worker"))
        raise InputError(f"{job.agent} and {config.family.name} could not be loaded. {cause}")

    def close(self) -> None:
        for idle in filter(None, (self._shared, self._spare)):
            idle.channel.close()  # It exits on finding that.
        if self.alive:
            kill_group(self._template.pid)
        self._template.wait()
        self._held.close()

    def _supervise(self, config: SweepConfig, job: RunSpec | Check, stopping: threading.Event) -> Messages:
        self._state.clear()
        has_users_code, told = config.has_users_code(job.agent), Messages(config)
        self._output.is_shown = not config.agents[job.agent].is_command
        process = self._process(config, has_users_code)
        with suppress(EOFError, ConnectionError):
            self._watch(process, job, told, config.timeout or math.inf, stopping)
        if told.result is None or has_users_code:
            self._end(process, told, stopping)
        for note in self._state.counter.take_notes(STATE_BYTES) if self._state.counter["is_shared"] else ():
            told.take(*note)
        process.libraries |= told.libraries
        if not has_users_code:
            self._shared = process if told.result else None
        self._preloads += told.preloads
        told.output += self._output.take()
        told.add_libraries(job.agent, {name: self._versions[name] for name in process.libraries})
        return told

    def _process(self, config: SweepConfig, has_users_code: bool) -> _Process:
        if self._shared and not has_users_code:
            return self._shared
        preloads = self._preloads[self._preloaded :]
        news: list[tuple[str, object]] = [] if config is self._config else [("configure", config)]
        news += [("preload", preload) for preload in preloads]
        self._config, self._preloaded = config, self._preloaded + len(preloads)
        with suppress(ConnectionError):
            for request in news:
                self._control.send(request)
        if news and self._spare:
            self._spare.channel.close()
            self._spare = None
        if not has_users_code:
            return self._fork(False)
        process, self._spare = self._spare or self._fork(True), self._fork(True)
        return process

    def _fork(self, has_users_code: bool) -> _Process:
        channel, theirs = Pipe()
        with theirs, suppress(ConnectionError):  # Then the channel is closed too, which tells the same.
            self._control.send(("fork", has_users_code))
            send_handle(self._control, theirs.fileno(), self._template.pid)
        return _Process(channel)

    def _watch(
        self, process: _Process, job: RunSpec | Check, told: Messages, limit: float, stopping: threading.Event
    ) -> None:
        """Until the process has answered, has died or must be killed."""
        counter, channel, kill_at = self._state.counter, process.channel, math.inf
        began = looked = time.monotonic()
        if process.pid:
            channel.send(job)
        while told.result is None:
            if self._has_message(channel, _POLL_SECONDS):
                told.take(*channel.recv())
                if told.pid and not process.pid:  # Only now could it be killed.
                    process.pid = told.pid
                    channel.send(job)
            if (now := time.monotonic()) < looked + _POLL_SECONDS:
                continue
            looked = now
            if (
                stopping.is_set()
                or self._state.wall_seconds() > limit
                or now > began + limit + _SET_UP_ALLOWANCE
            ):
                counter.totals["expired"] = 1
                kill_at = min(kill_at, now + _TIME_UP_GRACE)
            elif counter["halt"]:
                kill_at = min(kill_at, now + (_CHILD_GRACE if counter["stopped_child"] else _HALT_GRACE))
            if now > kill_at or (process.pid and not channel.poll() and _has_exited(process.pid)):
                return

    def _has_message(self, channel: Connection, seconds: float) -> bool:
        """Wait for a message or for output, which must be read for the process to go on."""
        waiting = select.poll()
        for descriptor in (channel.fileno(), *self._output.streams):
            waiting.register(descriptor, select.POLLIN)
        ready = dict(waiting.poll(1000 * seconds))
        if ready.keys() & self._output.streams.keys():
            self._output.read()
        return channel.fileno() in ready

    def _end(self, process: _Process, told: Messages, stopping: threading.Event) -> None:
        """Kill the process and all that it started, once their CPU time is read."""
        channel, children, code = process.channel, [], None
        if process.pid and (told.has_children or told.result is None):
            with suppress(psutil.Error):
                told.cpu_seconds = _cpu_seconds(main := psutil.Process(process.pid))
                children = main.children(recursive=True)
                told.childrens_seconds = sum(map(_cpu_seconds, children))
        with suppress(EOFError, OSError):
            if told.result is not None and not stopping.is_set():
                deadline = time.monotonic() + _EXIT_GRACE
                while not told.finished and (left := deadline - time.monotonic()) > 0:
                    if self._has_message(channel, left):
                        told.take(*channel.recv())
        for child in children:
            with suppress(psutil.Error):
                child.kill()
        with suppress(EOFError, OSError):
            if process.pid:
                kill_group(process.pid)
                self._control.send(("end", process.pid, told.result is None))
                code = self._control.recv() if told.result is None else None
            while told.result is None and channel.poll():
                told.take(*channel.recv())
        channel.close()
        if told.result is None:
            self._faults.seek(0)
            told.stack = self._faults.read(20_000).decode(errors="replace")
            self._faults.truncate(self._faults.seek(0))
            if code is None:  # It is the template that has died, or that is still busy.
                told.output = self._output.take()
                self.close()
            told.exit_code = self._template.returncode if code is None else code


def _has_exited(pid: int) -> bool:
    with suppress(psutil.Error):
        return bool(psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)
    return True


def _cpu_seconds(process: psutil.Process) -> float:
    """With that of the children that it has waited for. It can be read until the process is reaped."""
    with suppress(psutil.Error):
        return float(sum(process.cpu_times()[:4]))
    return 0.0
