"""Noting what the Python processes of a command read. They import this as they start, so it stays light."""

import atexit
import functools
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import NamedTuple

from hardrl.records.inputs import ABSENT, WRITTEN, Input, InputKind
from hardrl.runners.digests import SETTINGS_SUFFIXES, file_digest
from hardrl.runners.modules import file_of, is_library
from hardrl.runners.reads import ReadWatcher

_VARIABLE = "HARDRL_RUN"


class WatchedRun(NamedTuple):
    agent: str
    code_folder: str
    working_folder: str
    began: float
    notes: str  # the file of the run's count
    prefix: str  # of the sweep's own Python


watched_run: WatchedRun | None = None  # Set in a process that makes a run of a sweep.


def variables() -> dict[str, str]:
    """Those that make a program's Python processes call `watch`."""
    if watched_run is None:
        return {}
    search_path = [str(Path(__file__).with_name("startup")), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {_VARIABLE: json.dumps(watched_run), "PYTHONPATH": os.pathsep.join(search_path)}


@functools.cache
def watch() -> None:
    """From the start, or else from the first use of the task, if a wrapper has replaced PYTHONPATH."""
    if _VARIABLE not in os.environ:
        return
    run, packages = WatchedRun(*json.loads(os.environ[_VARIABLE])), {"hardrl"}

    def tell(topic: str, content: object) -> None:
        with (
            suppress(OSError),
            open(os.open(run.notes, os.O_WRONLY | os.O_APPEND), "wb", buffering=0) as file,
        ):
            file.write(f"{json.dumps([topic, content])}\n".encode())

    def tell_read(read: Input, how: str, path: str) -> None:
        """The digest is taken now, as the supervisor reads these notes only after the run."""
        tell(
            "program_reads",
            [*read, how + file_digest(path) if path and how not in (ABSENT, WRITTEN) else how],
        )

    def on_event(event: str, arguments: tuple[object, ...]) -> None:
        if event == "exec" and isinstance(code := arguments[0], CodeType):
            note_library(code.co_filename)

    def note_library(module_file: str) -> None:
        site, _, inside = module_file.rpartition("-packages/")
        if not is_library(module_file) or (package := inside.split("/")[0].removesuffix(".py")) in packages:
            return
        packages.add(package)
        if sys.prefix == run.prefix:
            tell("libraries", [package])
            return
        # The sweep cannot ask another Python for its versions, but it can read their files.
        for file in map(str, Path(f"{site}-packages").glob(f"{package}-*.dist-info/METADATA")):
            tell_read(Input(run.agent, InputKind.FILE, file), "", file)

    watcher = ReadWatcher({run.agent: run.code_folder}, run.working_folder, tell_read)
    watcher.begin(run.began)
    atexit.register(watcher.finish)
    sys.addaudithook(on_event)
    if file_of(sys.modules["__main__"]):  # It is under way, and has probably read these.
        for file in map(file_of, sys.modules.copy().values()):
            note_library(file)
            watcher.note_read(file)
        for word in sys.argv:
            if (file := word.rpartition("=")[2]).endswith(SETTINGS_SUFFIXES):
                watcher.note_read(file)
