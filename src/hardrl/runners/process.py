"""A process forked from the template. It does one job of user code, or any number of built-in ones.

It tells its supervisor everything as it happens, so that a kill loses nothing.
"""

import atexit
import ctypes
import gc
import io
import os
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TextIO

from hardrl import compiling
from hardrl.runners.config import Check, SweepConfig
from hardrl.runners.imports import ImportHook
from hardrl.runners.preload import Preload
from hardrl.runners.run import Performer
from hardrl.runners.state import WorkerState
from hardrl.runners.watcher import RunWatcher

_BUFFERED = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
_COMPRESSED = ("BZ2File", "GzipFile", "LZMAFile")  # These are whole only once they are closed.
_PRCTL, _SET_CHILD_SUBREAPER = ctypes.CDLL(None).prctl if sys.platform == "linux" else None, 36


def serve_jobs(
    channel: Connection, config: SweepConfig, state: WorkerState, imports: ImportHook, has_users_code: bool
) -> None:
    pid, lock, told = os.getpid(), threading.RLock(), set[str]()

    if _PRCTL:  # Orphans become our children, so that the supervisor finds and ends them.
        _PRCTL(_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))

    def send(topic: str, content: object) -> None:
        with lock, suppress(OSError):
            channel.send((topic, content))

    def send_libraries(*_: object) -> None:
        if len(told) < len(imports.libraries):
            told.update(imports.libraries)
            send("libraries", told)

    watcher = RunWatcher(config, lambda *read: send("reads", read)) if has_users_code else None
    imports.listeners += [send_libraries, watcher.on_import] if watcher else [send_libraries]
    imports.to_preload, known_kernels = [], len(compiling.loaded_kernels)
    performer = Performer(config, state, imports, watcher, send)
    send_libraries()
    send("pid", pid)
    with suppress(EOFError, ConnectionError):
        while True:
            job = channel.recv()
            if watcher:
                watcher.begin()
            result = performer.check(job) if isinstance(job, Check) else performer.run(job)
            if os.getpid() != pid:  # The agent forked, and its child has returned here too.
                return
            if watcher:
                watcher.finish()
                break
            _flush(sys.stdout)
            send("result", result)
        if imports.to_preload or len(compiling.loaded_kernels) > known_kernels:
            send("preload", Preload(imports.to_preload, compiling.loaded_kernels[known_kernels:]))
        _flush(sys.stdout)
        if has_children := _has_children():
            send("has_children", True)
        send("result", result)
        _finish()
        send("finished", True)
        if has_children:  # The supervisor finds them through this process, so wait to be killed.
            channel.recv()


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _finish() -> None:
    """What a script's own logs need of Python's shutdown, the whole of which takes longer than many runs."""
    vars(threading)["_shutdown"]()
    atexit._run_exitfuncs()
    files = [one for one in gc.get_objects() if type(one) in _BUFFERED or type(one).__name__ in _COMPRESSED]
    _flush(*files)
    for file in files:
        if type(file).__name__ in _COMPRESSED:
            with suppress(Exception):
                file.close()
    _flush(*files, sys.stdout, sys.stderr)


def _flush(*files: TextIO) -> None:
    for file in files:
        with suppress(Exception):
            file.flush()
