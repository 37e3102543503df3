"""Handing the current task to processes that no fork has given it: spawned children, and programs."""

import multiprocessing
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hardrl.errors import InputError
from hardrl.runners import program_reads
from hardrl.runners.modules import is_users, users_modules
from hardrl.runners.pickling import dumps
from hardrl.tasks import current
from hardrl.tasks.counting.layout import PICKLE_SUFFIX
from hardrl.tasks.task import Task


class _Inheritance:
    """It is pickled with each child that `multiprocessing` spawns, and so costs other runs nothing."""

    def __reduce__(self) -> tuple[object, ...]:
        return _inherit, (_pickled_current(),)


def hand_to_spawned_children() -> None:
    # This is what a `Process` copies from its parent. Nothing public is.
    vars(multiprocessing.current_process())["_config"]["hardrl"] = _Inheritance()


@contextmanager
def task_file(task: Task) -> Iterator[dict[str, str]]:
    """The variable that leads a program to the current task, which is `task`."""
    task._counter.share()
    path = Path(task._counter.shared_path + PICKLE_SUFFIX)
    path.unlink(missing_ok=True)  # A run that was killed leaves its own.
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(_pickled_current())
    try:
        yield {current.TASK_FILE: str(path)}
    finally:
        path.unlink()


def _inherit(pickled: bytes) -> _Inheritance:
    current.inherited[:] = [pickled]
    return _Inheritance()


def _pickled_current() -> bytes:
    """The user's modules go by value, with their settings. An error goes to whoever needs the task."""
    try:
        folders = [os.path.abspath(entry) for entry in sys.path if is_users(f"{entry}/")]
        handed = current.current()._replace(folders=folders, on_load=program_reads.watch)
        return dumps(handed, by_value=users_modules().values())
    except Exception as error:
        return pickle.dumps(InputError(f"the run's problem cannot be sent to another process: {error}"))
