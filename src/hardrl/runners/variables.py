"""Noting the environment variables that a user's code looks up."""

import os
import re
import sys
from collections.abc import Callable, KeysView

from hardrl.runners.modules import is_users

# These say where and by whom a run is made, and not what it does.
_OF_THE_MACHINE = re.compile(
    r"(CUDA|DASK|LC|NVIDIA|PBS|PYTEST|SSH|WANDB|XDG)_.*|SLURM_(?!ARRAY_TASK_ID).*|HF_(HOME|TOKEN)"
    r"|.*_(API_KEY|API_TOKEN|ACCESS_KEY|PASSWORD|SECRET|THREADS)|(LOCAL_)?RANK|(LD_LIBRARY_|PYTHON)?PATH"
    r"|DISPLAY|HOME|HOSTNAME|LANG|PWD|SCRATCH|SHELL|TERM|TMPDIR|USER"
)
_LOOKUPS = ("get", "getenv", "__contains__")


def watch_variables(on_read: Callable[[str, str | None], None]) -> None:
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
            is_lookup = is_users(frame.f_code.co_filename) and (frame.f_code, frame.f_lasti) not in copiers
            if is_lookup and not _OF_THE_MACHINE.fullmatch(name):
                on_read(name, before.get(name))
            return super().__getitem__(name)

    os.environ.__class__ = Watched
