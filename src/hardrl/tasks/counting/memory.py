"""The memory of a count. It moves into a file once a fork or a pickle takes the count to another process."""

import json
import mmap
import os
import tempfile
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Self

import numpy as np

from hardrl.envs.dynamics import Array
from hardrl.errors import InputError
from hardrl.tasks.counting.layout import LAYOUT, CounterArrays
from hardrl.types import Options

RUN_IS_OVER = "this task belongs to a run that is over"
_MOST_A_FORK = 16  # Each shared count takes two file descriptors, and most forks need none of them.
_NOT_SHARED = (
    "this task cannot be used in another process: outside a sweep it must not have made a game(), and a fork "
    f"takes along only the {_MOST_A_FORK} newest tasks"
)


class CountMemory:
    arrays: CounterArrays
    totals: np.void

    def __init__(self, path: str = "") -> None:
        """In the file `path`, the count outlives a process that is killed."""
        self.needs_lock = False  # Whether a step must be taken inside `locked`.
        self.is_pinned = False  # Compiled code holds the arrays, so they cannot move.
        self.lineage: tuple[int, ...] = ()  # Which copy of which copy this is. Each draws its own noise.
        self.path, self._copies, self._run, self.first_process = path, 0, 0, os.getpid()
        self._thread_lock, self._began = threading.Lock(), time.monotonic()
        self._holder: int | None = None
        self._use(self._mapped() if path else np.zeros(1, LAYOUT), np.zeros(0, int))

    def begin_run(self, keys: Array) -> None:
        self.arrays = self.arrays._replace(keys=np.array(keys, np.int64))
        self.totals["run"] = self._run = int.from_bytes(os.urandom(7))
        self.first_process = os.getpid()
        _IN_USE.add(self)

    @property
    def shared_path(self) -> str:
        if not self.path:
            raise InputError(_NOT_SHARED)
        return self.path

    @property
    def holds_lock(self) -> bool:
        return self._holder == threading.get_ident()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from counting meanwhile, and other threads that ask for the lock."""
        if self.holds_lock:
            yield
            return
        with self._thread_lock, ExitStack() as held:
            if self.needs_lock and self.shared_path:
                fcntl.lockf(self._descriptor, fcntl.LOCK_EX)
                held.callback(fcntl.lockf, self._descriptor, fcntl.LOCK_UN)
                if self.totals["run"] != self._run:
                    raise InputError(RUN_IS_OVER)
            self._holder = threading.get_ident()
            try:
                yield
            finally:
                self._holder = None

    def join(self) -> None:
        """Several programs may load one pickle. Each draws the noise of its place in their order."""
        with self.locked():
            self.totals["programs"] += 1
            self.lineage = (*self.lineage, int(self.totals["programs"]))

    def leave_note(self, topic: str, values: Options) -> None:
        """Append to the file, which keeps what several processes report whole and in order."""
        with self.locked():
            os.write(self._descriptor, f"{json.dumps([topic, values])}\n".encode())

    def take_notes(self, start: int) -> list[tuple[str, Options]]:
        """Those from the byte `start` of the file, once every process that could add one has ended."""
        notes = os.pread(self._descriptor, os.fstat(self._descriptor).st_size, start)
        os.ftruncate(self._descriptor, start)
        return list(map(json.loads, notes.split(b"\n")[:-1]))

    def _use(self, whole: Array, keys: Array) -> None:
        self._whole = whole
        self.arrays = CounterArrays(whole["totals"][0], whole["log"][0], whole["curve"][0], keys)
        self.totals = self.arrays.totals[0]

    def _mapped(self) -> Array:
        self._descriptor = os.open(self.path, os.O_RDWR | os.O_APPEND)
        weakref.finalize(self, os.close, self._descriptor)
        return np.frombuffer(mmap.mmap(self._descriptor, LAYOUT.itemsize), LAYOUT)

    def share(self) -> tuple[int, ...]:
        """Prepare for one more copy, and return its lineage."""
        if not (self.path or self.is_pinned):
            with tempfile.NamedTemporaryFile(prefix="hardrl-", delete=False) as file:
                weakref.finalize(self, _remove, file.name, os.getpid())
                file.write(self._whole.tobytes())
            self.path = file.name
            self._use(self._mapped(), self.arrays.keys)
        self.totals["is_shared"] = self.needs_lock = bool(self.path)
        self._copies += 1
        return *self.lineage, self._copies

    def __getstate__(self) -> tuple[object, ...]:
        return self.share(), self.path, self.arrays.keys, self._run, self.first_process, LAYOUT

    def __setstate__(self, state: tuple[tuple[int, ...], str, Array, int, int, object]) -> None:
        lineage, path, keys, run, first_process, layout = state
        if layout != LAYOUT:
            raise InputError("this process has another release of hardrl than the one that made the task")
        try:
            type(self).__init__(self, path)
        except FileNotFoundError:
            raise InputError(f"{RUN_IS_OVER}, or to another machine") from None
        self.lineage, self._run, self.first_process, self.needs_lock = lineage, run, first_process, True
        self.arrays = self.arrays._replace(keys=keys)
        _IN_USE.add(self)

    def __deepcopy__(self, memo: object) -> Self:
        return self


_IN_USE = weakref.WeakSet[CountMemory]()


def _remove(path: str, creator: int) -> None:
    if os.getpid() == creator:
        os.unlink(path)


def _before_fork() -> None:
    newest = sorted(_IN_USE, key=lambda memory: -memory._began)
    for memory in newest[:_MOST_A_FORK] + [memory for memory in newest[_MOST_A_FORK:] if memory.path]:
        with suppress(OSError):  # The child is then refused, if it does use the task.
            memory.share()


def _in_forked_child() -> None:
    for memory in _IN_USE:
        memory.lineage, memory._copies, memory.needs_lock = (*memory.lineage, memory._copies), 0, True
        memory._thread_lock, memory._holder = threading.Lock(), None


if hasattr(os, "fork"):  # Elsewhere a task works in one process.
    import fcntl

    os.register_at_fork(before=_before_fork, after_in_child=_in_forked_child)
