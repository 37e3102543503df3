"""The messages between the driver and its workers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hardrl.sweeps.code import Code

# Raised whenever a built-in family or agent gives other runs than before, so that old and new never mix.
REVISION = 1


class Job(NamedTuple):
    agent: str
    size: int
    seed: int


@dataclass(frozen=True)
class Brief:
    """What every run of a sweep shares."""

    family: Code
    agents: Mapping[str, Code]
    budget: int
    timeout: float | None
    folder: str
    revision: int = REVISION


@dataclass(frozen=True)
class Run:
    job: Job
    status: str  # solved, budget, timeout, gave-up or crashed
    episodes: int = 0
    steps: int = 0
    seconds: float = 0.0
    time_limit: float | None = None  # the limit that a `timeout` ran into; 0 if the sweep itself was stopped
    chance_episodes: float | None = None  # the exact mean cost of uniform play on this instance
    chance_steps: float | None = None
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    regret_curve: list[tuple[int, float]] = field(default_factory=list)
    error: str = ""
