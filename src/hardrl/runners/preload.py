"""What one run had to load, so that the template loads it once for the runs that follow."""

import importlib
import sys
from contextlib import suppress
from typing import NamedTuple

from hardrl import compiling

# These work after a fork, and a script can still configure them after their import. Hugging Face's do not
# belong here: they read HF_HUB_OFFLINE and the switch of their telemetry only when they are imported.
FORK_SAFE = {
    "gymnasium", "hardrl", "highspy", "matplotlib", "numba", "numpy", "pandas", "pysat", "sb3_contrib",
    "scipy", "sklearn", "stable_baselines3", "torch", *sys.stdlib_module_names,
}  # fmt: skip
# Its modules import gymnax, which starts JAX's threads. A process forked after that hangs.
NOT_FORK_SAFE = "hardrl.tasks.jitted."


class Preload(NamedTuple):
    modules: list[str]
    kernels: list[compiling.Kernel]

    def load(self) -> None:
        for name in self.modules:
            with suppress(Exception):  # The run that needs it will report the error.
                importlib.import_module(name)
        for kernel in self.kernels:
            with suppress(Exception):
                compiling.load_kernel(kernel)
