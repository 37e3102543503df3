"""Running `python script.py` in the run's own clean process, where its libraries are loaded already.

A new interpreter takes seconds to import them, which is longer than most runs train.
"""

import multiprocessing
import os
import re
import runpy
import shutil
import sys
import threading
import traceback
from collections.abc import Sequence
from importlib.machinery import PathFinder
from typing import NamedTuple

from hardrl.runners.modules import file_of, is_users


class Script(NamedTuple):
    target: str  # a file, or a module
    is_module: bool
    arguments: Sequence[str]

    @property
    def folder(self) -> str:
        """What Python puts first on the search path."""
        return os.getcwd() if self.is_module else os.path.dirname(os.path.realpath(self.target))

    def run(self) -> int:
        """Its exit code, as Python would give it. `Stop` passes through."""
        sys.argv, sys.path[:0] = [self.target, *self.arguments], [self.folder]
        os.dup2(1, 2)  # One stream keeps the order of its lines.
        pid, code = os.getpid(), self._run_main()
        if os.getpid() != pid:  # A child that it forked has ended.
            sys.stdout.flush()
            os._exit(code)
        if not code:  # Python waits for these, and they may still be training.
            vars(threading)["_shutdown"]()
            for child in multiprocessing.active_children():
                child.join(0 if child.daemon else None)
        return code

    def _run_main(self) -> int:
        try:
            if self.is_module:
                runpy.run_module(self.target, run_name="__main__", alter_sys=True)
            else:
                runpy.run_path(os.path.abspath(self.target), run_name="__main__")
        except SystemExit as ending:
            if not isinstance(ending.code, int | None):
                print(ending.code, file=sys.stderr)
            if ending.code not in (0, None):
                return ending.code % 256 if isinstance(ending.code, int) else 1
        except Exception as error:
            frames = error.__traceback__
            while frames and not is_users(frames.tb_frame.f_code.co_filename):
                frames = frames.tb_next
            traceback.print_exception(type(error), error, frames)
            return 1
        return 0


def as_script(words: Sequence[str]) -> Script | None:
    """None unless this process can stand in for the one that `words` would start."""
    program, *rest = words
    rest = rest[1:] if rest[:1] == ["-u"] else rest
    is_module = rest[:1] == ["-m"]
    target, *arguments = rest[is_module:] or [""]
    if not (is_this_python(shutil.which(program) or "") and (is_module or os.path.isfile(target))):
        return None
    script = Script(target, is_module, arguments)
    loaded = {name.partition(".")[0] for name in sys.modules} - {"__main__", "__mp_main__"}
    for spec in filter(None, (PathFinder.find_spec(name, [script.folder]) for name in loaded)):
        if spec.origin and spec.origin != file_of(sys.modules.get(spec.name)):
            return None  # Its own module of that name would be hidden by the one that is loaded.
    return script


def is_python(path: str) -> bool:
    return bool(re.fullmatch(r"python[\d.]*", os.path.basename(path)))


def is_this_python(path: str) -> bool:
    """Virtual environments share one executable, so its folder must be the same too."""
    return bool(path) and all(
        os.path.samefile(part(os.path.abspath(path)), part(sys.executable)) for part in (str, os.path.dirname)
    )
