"""Noting the files and variables that a run of the user's code reads, as it reads them."""

import functools
import genericpath
import importlib.util
import os
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from types import FrameType

from hardrl.records.inputs import ABSENT, FRESH, SEARCHED, WRITTEN, Input, InputKind
from hardrl.runners.digests import text_digest
from hardrl.runners.modules import is_users
from hardrl.runners.variables import watch_variables
from hardrl.types import Function

_SYSTEM = ("/dev/", "/etc/", "/proc/", "/run/", "/sys/", "/usr/lib/", "/usr/share/", f"{sys.prefix}/share/")
_FILE_CLOCK = 5 if sys.platform == "linux" else time.CLOCK_REALTIME  # Linux stamps files by its coarse clock.
_PROGRAM_FOLDERS = ("/bin", "/usr/bin", "/usr/local/bin", os.path.dirname(sys.executable))
_BOOKKEEPERS = (__name__, "importlib.metadata", "linecache", "numba.core.caching")
_EVENTS = {"open", "os.remove", "os.rename", "os.listdir", "os.scandir", "subprocess.Popen"}


class ReadWatcher:
    """`report` gets an input with its digest, or a file with how it stands and its path."""

    def __init__(
        self, folders: Mapping[str, str], working_folder: str, report: Callable[[Input, str, str], None]
    ) -> None:
        """`folders` holds that of each owner's code. Reads are the first owner's until `owner` is set."""
        self.owner, self.notes_files, self.began = next(iter(folders)), True, 0.0
        self._folders, self.working_folder, self._report = folders, working_folder, report
        self._seen: dict[tuple[str, str], Input] = {}  # by owner, and path or name
        self._written: set[str] = set()
        self._missing: dict[str, Input] = {}
        sys.addaudithook(self._on_event)
        watch_variables(self._on_variable)
        for home, name in ((os.path, "exists"), (os.path, "isfile"), (Path, "exists"), (Path, "is_file")):
            setattr(home, name, self._noting_misses(getattr(home, name)))
        # A pickled `exists` is looked up in the module that defines it.
        vars(genericpath).update(exists=os.path.exists, isfile=os.path.isfile)

    def begin(self, time_of_run: float = 0.0) -> None:
        self.began = time_of_run or time.clock_gettime(_FILE_CLOCK)

    def finish(self) -> None:
        """What the run missed and is there now, it has written through compiled code or a child process."""
        for path, read in self._missing.items():
            if os.path.isfile(path) and path not in self._written:
                self._report(read, WRITTEN, path)

    def _on_event(self, event: str, arguments: tuple[object, ...]) -> None:
        if event == "cpython.run_file":  # The main script, which Python opens before there is any frame.
            self.note_read(str(arguments[0]))
        if event not in _EVENTS:
            return
        with suppress(OSError, TypeError, ValueError):  # A descriptor, or no valid path.
            caller, last = sys._getframe(1), arguments[-1]
            if event == "subprocess.Popen" and isinstance(words := arguments[1], list):
                for word in filter(_is_a_script, map(os.fsdecode, words)):
                    self.note_read(word)
            elif not isinstance(given := arguments[event == "os.rename"], str | bytes | os.PathLike):
                return
            elif event in ("os.listdir", "os.scandir"):
                if not caller.f_code.co_filename.startswith("<frozen importlib") and _is_for_the_user(caller):
                    self._note_search(os.fsdecode(given))
            elif event != "open":
                if last in (
                    -1,
                    None,
                ):  # Otherwise the path is relative to a folder that only the caller knows.
                    self._note_write(os.fsdecode(given))
            elif isinstance(last, int) and last & os.O_ACCMODE != os.O_RDONLY:
                self._note_write(os.fsdecode(given))
            elif _is_for_the_user(caller):
                path = os.fsdecode(given)
                self.note_read(importlib.util.source_from_cache(path) if path.endswith(".pyc") else path)

    def _noting_misses(self, exists: Function) -> Function:
        @functools.wraps(exists)
        def noting(path: str | Path, **options: object) -> bool:
            found = exists(path, **options)
            if not found and isinstance(path, str | Path) and is_users(sys._getframe(1).f_code.co_filename):
                self._note_search(str(path))
            return found

        return noting

    def note_read(self, given: str, is_served: bool = False) -> None:
        path, read = self._as_input(given)
        if not read or not self.notes_files or path in self._written or (self.owner, path) in self._seen:
            return
        self._seen[self.owner, path] = read
        if is_served:
            self._report(read, "", path)
        elif not os.access(path, os.F_OK):
            self._missing[path] = read
            self._report(read, ABSENT, path)
        elif os.path.isfile(path):
            # A file that changed during this run was probably written by compiled code or a child process.
            self._report(read, FRESH if self.began <= os.path.getmtime(path) <= time.time() else "", path)

    def _note_write(self, given: str) -> None:
        path, read = self._as_input(given)
        if read and path not in self._written:
            self._written.add(path)
            earlier = [self._seen.get((owner, path)) for owner in self._folders]
            for one in {read, *filter(None, earlier)}:
                self._report(one, WRITTEN, path)

    def _note_search(self, given: str) -> None:
        path, read = self._as_input(given)
        if read and path not in self._missing:
            self._missing[path] = read
            self._report(read.as_searched, SEARCHED, "")

    def _as_input(self, given: str) -> tuple[str, Input | None]:
        """The full path, and the input unless it is a file of the system or of a library."""
        path, folder = os.path.abspath(given), self._folders[self.owner]
        if not is_users(path) or path.startswith(_SYSTEM) or "/__pycache__/" in path:
            return path, None
        if os.path.isabs(given) and folder and (path.endswith(".py") or f"{path}/".startswith(f"{folder}/")):
            return path, Input(self.owner, InputKind.PROJECT_FILE, os.path.relpath(path, folder))
        is_near = not os.path.isabs(given) or f"{path}/".startswith(f"{self.working_folder}/")
        return path, Input(
            self.owner, InputKind.FILE, os.path.relpath(path, self.working_folder) if is_near else path
        )

    def _on_variable(self, name: str, first_value: str | None) -> None:
        if (self.owner, name) not in self._seen:
            self._seen[self.owner, name] = read = Input(self.owner, InputKind.VARIABLE, name)
            self._report(read, text_digest(first_value), "")


def _is_a_script(word: str) -> bool:
    """Whether a word of a command line names a script. No interpreter would tell us that it opened one."""
    if word.endswith((".py", ".sh")):
        return True
    if os.path.isfile(word) and os.path.dirname(os.path.abspath(word)) not in _PROGRAM_FOLDERS:
        with suppress(OSError), open(word, "rb") as file:
            return file.read(2) == b"#!"
    return False


def _is_for_the_user(frame: FrameType | None) -> bool:
    """False while a library sets itself up, and for Python's and Numba's own bookkeeping."""
    while frame and not is_users(frame.f_code.co_filename):
        module = frame.f_globals.get("__name__")
        if module == "__main__":  # A library's own command, run for the user.
            return True
        if frame.f_code.co_name == "<module>" or module in _BOOKKEEPERS:
            return False
        frame = frame.f_back
    return True
