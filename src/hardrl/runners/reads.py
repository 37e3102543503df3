"""Noting the files, settings and variables that a run of the user's code reads, as it reads them."""

import importlib.util
import os
import re
import stat
import sys
import time
from collections.abc import Callable, KeysView
from contextlib import suppress
from types import FrameType, ModuleType

from hardrl.records.inputs import ABSENT, FAMILY, FRESH, WRITTEN, Input, InputKind
from hardrl.runners.config import SweepConfig
from hardrl.runners.digests import text_digest
from hardrl.runners.modules import file_of, is_users
from hardrl.runners.settings import apply_settings

_SYSTEM = ("/dev/", "/etc/", "/proc/", "/run/", "/sys/", "/usr/lib/", "/usr/share/", f"{sys.prefix}/share/")
_CLOCK_LAG = 0.02  # A file's time stamp comes from a coarse clock.
# These say where and by whom a run is made, and not what it does.
_MACHINE_VARIABLES = re.compile(
    r"(CUDA|DASK|HF|LC|NVIDIA|PBS|PYTEST|SLURM|SSH|WANDB|XDG)_.*|.*_(KEY|PASSWORD|RANK|SECRET|THREADS|TOKEN)"
    r"|(LD_LIBRARY_|PYTHON)?PATH|DISPLAY|HOME|HOSTNAME|LANG|PWD|RANK|SCRATCH|SHELL|TERM|TMPDIR|USER"
)
_BOOKKEEPERS = ("importlib.metadata", "linecache", "numba.core.caching")
_LOOKUPS = ("get", "getenv", "__contains__")


class ReadWatcher:
    """`report` gets an input with its digest, or a file with how it stands and its path."""

    def __init__(self, config: SweepConfig, report: Callable[[Input, str, str], None]) -> None:
        self.owner, self.notes_files = FAMILY, True
        self._config, self._report = config, report
        self._seen: dict[tuple[str, str], Input] = {}  # by owner, and path or name
        self._written: set[str] = set()
        self.began, self._folder = time.time(), os.getcwd()
        sys.addaudithook(self._on_event)
        _watch_variables(self._on_variable)

    def on_import(self, name: str, module: ModuleType) -> None:
        file, settings = file_of(module), self._config.settings.get(name)
        if is_users(file):
            self._note_file(file, is_served=True)
        if settings and settings.path == file:
            changed = apply_settings(module, settings, bool(self._config.code_of(self.owner).module))
            self._report(Input(self.owner, InputKind.SETTINGS, name), changed, "")
        elif is_users(file) and not name.startswith("hardrl_file_"):
            self._report(Input(self.owner, InputKind.SETTINGS, name), "", "")

    def _on_event(self, event: str, arguments: tuple[object, ...]) -> None:
        if event not in ("open", "os.rename", "os.remove"):
            return
        path = arguments[event == "os.rename"]
        if not isinstance(path, str | bytes | os.PathLike):
            return
        with suppress(OSError, ValueError):
            path, flags = os.fsdecode(path), arguments[-1]
            if event != "open" or (isinstance(flags, int) and flags & os.O_ACCMODE != os.O_RDONLY):
                if not path.endswith(".pyc"):
                    self._note_file(path, is_written=True)
            elif _is_on_the_users_behalf(sys._getframe(1)):
                self._note_file(importlib.util.source_from_cache(path) if path.endswith(".pyc") else path)

    def _note_file(self, given: str, is_written: bool = False, is_served: bool = False) -> None:
        path = os.path.abspath(given)
        if not is_users(path) or path.startswith(_SYSTEM) or "/__pycache__/" in path or path in self._written:
            return
        if is_written:
            self._written.add(path)
            # Whoever read it earlier in this run has read no input either.
            earlier = [self._seen.get((owner, path)) for owner in (FAMILY, *self._config.agents)]
            for read in {self._as_input(given, path), *filter(None, earlier)}:
                self._report(read, WRITTEN, path)
        elif self.notes_files and (self.owner, path) not in self._seen:
            self._seen[self.owner, path] = read = self._as_input(given, path)
            if (how := "" if is_served else self._how_it_stands(path)) is not None:
                self._report(read, how, path)

    def _how_it_stands(self, path: str) -> str | None:
        """A file that changed during this run was probably written by compiled code or a child process."""
        if not os.path.exists(path):
            return ABSENT
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return None
        return FRESH if self.began - _CLOCK_LAG <= status.st_mtime <= time.time() else ""

    def _as_input(self, given: str, path: str) -> Input:
        owner, folder = self.owner, self._config.code_of(self.owner).folder
        if os.path.isabs(given) and folder and (path.endswith(".py") or path.startswith(f"{folder}/")):
            return Input(owner, InputKind.PROJECT_FILE, os.path.relpath(path, folder))
        is_near = not os.path.isabs(given) or path.startswith(f"{self._folder}/")
        return Input(owner, InputKind.FILE, os.path.relpath(path, self._folder) if is_near else path)

    def _on_variable(self, name: str, first_value: str | None) -> None:
        if (self.owner, name) not in self._seen and not _MACHINE_VARIABLES.fullmatch(name):
            self._seen[self.owner, name] = read = Input(self.owner, InputKind.VARIABLE, name)
            self._report(read, text_digest(first_value), "")


def _is_on_the_users_behalf(frame: FrameType | None) -> bool:
    """False while a library sets itself up, and for Python's and Numba's own bookkeeping."""
    while frame and not is_users(frame.f_code.co_filename):
        if frame.f_code.co_name == "<module>" or frame.f_globals.get("__name__") in _BOOKKEEPERS:
            return False
        frame = frame.f_back
    return True


def _watch_variables(on_read: Callable[[str, str | None], None]) -> None:
    """Report each variable that the user's own code looks up by name, with its value before the run."""
    before, copiers = dict(os.environ), set()

    class Watched(os._Environ[str]):
        def keys(self) -> KeysView[str]:
            copiers.add((sys._getframe(1).f_code, sys._getframe(1).f_lasti))
            return super().keys()

        def __getitem__(self, name: str) -> str:
            frame = sys._getframe(1)
            while (
                frame.f_back and frame.f_code.co_name in _LOOKUPS and not is_users(frame.f_code.co_filename)
            ):
                frame = frame.f_back
            if is_users(frame.f_code.co_filename) and (frame.f_code, frame.f_lasti) not in copiers:
                on_read(name, before.get(name))
            return super().__getitem__(name)

    os.environ.__class__ = Watched
