"""Python imports this as it starts, in every process of a command: its folder is on their PYTHONPATH."""

import contextlib
import importlib
import os
import sys

sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
_this = sys.modules.pop("sitecustomize")
with contextlib.suppress(ImportError):
    importlib.import_module("sitecustomize")  # The one that this file hides.
sys.modules.setdefault("sitecustomize", _this)

with contextlib.suppress(ImportError):  # A Python without hardrl cannot be the one that trains.
    importlib.import_module("hardrl.runners.program_reads").watch()
