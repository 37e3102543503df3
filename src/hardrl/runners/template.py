"""The template process: it imports libraries, never a user's code, and forks the processes of runs."""

import faulthandler
import gc
import io
import os
import signal
import sys
import traceback
import weakref
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import cast

from numba.core import event

from hardrl.runners.config import SweepConfig
from hardrl.runners.imports import ImportHook
from hardrl.runners.modules import compiled
from hardrl.runners.preload import Preload
from hardrl.runners.process import serve_jobs
from hardrl.runners.run import load_family
from hardrl.runners.state import WorkerState, remove_state
from hardrl.tasks.task import Task


class _PauseForCompiler(event.Listener):
    def __init__(self, state: WorkerState) -> None:
        self._state, self._pauses = state, list[ExitStack]()

    def on_start(self, _: object) -> None:
        self._pauses.append(ExitStack())
        self._pauses[-1].enter_context(self._state.paused())

    def on_end(self, _: object) -> None:
        self._pauses.pop().close()


class Template:
    """Each request from the supervisor names a method and its arguments."""

    def __init__(self, control: int, faults: int, state: str) -> None:
        faulthandler.enable(faults)
        cast(io.TextIOWrapper, sys.stdout).reconfigure(line_buffering=True)  # A killed run keeps its output.
        self._control, self._state, self._children = Connection(control), WorkerState(state), set[int]()
        self._dying: list[int] = []
        self._imports = ImportHook(self._state)
        event.register("numba:compiler_lock", _PauseForCompiler(self._state))

    def serve(self) -> None:
        """Until the supervisor is gone, however it ended. No run outlives that."""
        try:
            with suppress(EOFError, ConnectionError):
                while True:
                    method, *arguments = self._control.recv()
                    getattr(self, method)(*arguments)
        except Exception:
            traceback.print_exc()
        finally:
            for child in self._children:
                kill_group(child)
            remove_state(self._state.counter.path)
            os._exit(0)

    def configure(self, config: SweepConfig) -> None:
        self._config = config
        with suppress(OSError):  # A cluster's machines may lack the folder.
            os.chdir(config.folder)
        for code in (config.family, *config.agents.values()):
            for source in code.sources.values():
                with suppress(SyntaxError):  # The run that imports it reports this.
                    compiled(source)

    def preload(self, preload: Preload) -> None:
        preload.load()
        if self._config.family.is_built_in:
            with suppress(Exception):  # One instance fills the caches that all of them use.
                family = load_family(self._config.family)
                Task(family.source(family.grid_sizes[0], 0), budget=1).make_env().reset()
        for finalizer in vars(weakref.finalize)["_registry"].copy():
            finalizer.atexit = False  # PyTorch's take longer at each exit than a short run does.

    def fork(self, has_users_code: bool) -> None:
        channel = recv_handle(self._control)
        gc.freeze()  # Or the child's first collection would copy every page of memory.
        if not (child := os.fork()):
            try:
                os.setsid()
                gc.enable()
                self._control.close()
                serve_jobs(Connection(channel), self._config, self._state, self._imports, has_users_code)
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(0)
        self._children.add(child)
        os.close(channel)

    def end(self, child: int, wants_exit_code: bool) -> None:
        """The supervisor has killed it. Only now may it be reaped, and its number be given to another."""
        self._children.remove(child)
        if wants_exit_code:
            self._control.send(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        else:
            self._dying = [one for one in (*self._dying, child) if not os.waitpid(one, os.WNOHANG)[0]]


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
