"""What a worker is told once, before its first run."""

from collections.abc import Mapping
from dataclasses import dataclass

from hardrl.records.runs import REVISION
from hardrl.sweeps.code import Code


@dataclass(frozen=True)
class SweepConfig:
    """What every run of a sweep shares."""

    family: Code
    agents: Mapping[str, Code]
    budget: int
    timeout: float | None
    folder: str
    revision: int = REVISION
