"""Does your agent learn from failure, or does it only get lucky?

Importing hardrl registers its Gymnasium environments. Everything else loads on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from hardrl.envs.registry import register_with_gymnasium
from hardrl.errors import InputError, InputWarning, Stop

if TYPE_CHECKING:
    from hardrl import agents
    from hardrl.agents.linear.spanner import barycentric_spanner
    from hardrl.analysis.comparison import Comparison
    from hardrl.api import Result, load_result, sweep
    from hardrl.fitting import fit
    from hardrl.growth import Growth, fit_growth
    from hardrl.profiles.running import Profile, profile
    from hardrl.runners.command import command
    from hardrl.sat.aggregation import aggregate
    from hardrl.sat.cnf import Cnf
    from hardrl.sat.dimacs import read_dimacs, write_dimacs
    from hardrl.tasks.task import Task, make_task

__version__ = "0.1.0"
__all__ = [
    "Cnf", "Comparison", "Growth", "InputError", "InputWarning", "Profile", "Result", "Stop", "Task",
    "agents", "aggregate", "barycentric_spanner", "command", "fit", "fit_growth", "load_result", "make_task",
    "profile", "read_dimacs", "sweep", "write_dimacs",
]  # fmt: skip
_HOMES = {
    "agents.linear.spanner": ("barycentric_spanner",),
    "analysis.comparison": ("Comparison",),
    "api": ("Result", "load_result", "sweep"),
    "fitting": ("fit",),
    "growth": ("Growth", "fit_growth"),
    "profiles.running": ("Profile", "profile"),
    "runners.command": ("command",),
    "sat.aggregation": ("aggregate",),
    "sat.cnf": ("Cnf",),
    "sat.dimacs": ("read_dimacs", "write_dimacs"),
    "tasks.task": ("Task", "make_task"),
}


def __getattr__(name: str) -> Any:
    if name == "agents":
        return importlib.import_module("hardrl.agents")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"hardrl.{home}"), name)
    raise AttributeError(f"module 'hardrl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


register_with_gymnasium()
