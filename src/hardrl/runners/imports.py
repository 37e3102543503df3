"""A hook around every import that loads a module, in a template and in the processes forked from it."""

import importlib
import sys
from collections.abc import Callable
from types import ModuleType

from hardrl.runners.modules import file_of, is_library, is_users
from hardrl.runners.preload import FORK_SAFE, NOT_FORK_SAFE
from hardrl.runners.state import WorkerState


class ImportHook:
    """Keeps imports off the clock, and notes what they load."""

    def __init__(self, state: WorkerState) -> None:
        self.libraries: set[str] = set()  # beyond those that hardrl itself needs
        self.to_preload: list[str] = []
        self.listeners: list[Callable[[str, ModuleType], None]] = []
        self._state, self._hardrls = state, set(sys.modules)
        # Every import ends here, whether by statement, by importlib or from C. No public hook sees its end.
        machinery = vars(importlib)["_bootstrap"]
        self._find_and_load, machinery._find_and_load = machinery._find_and_load, self._load

    def _load(self, name: str, *arguments: object, **named: object) -> ModuleType:
        if name in sys.modules:
            return self._find_and_load(name, *arguments, **named)
        with self._state.paused():
            module = self._find_and_load(name, *arguments, **named)
            package, file = name.partition(".")[0], file_of(module)
            if is_library(file) and package not in self._hardrls:
                self.libraries.add(package)
            if package in FORK_SAFE and not is_users(file) and not name.startswith(NOT_FORK_SAFE):
                self.to_preload.append(name)
            for listener in self.listeners:
                listener(name, module)
        return module
