"""What an experiment hands to the report of claims."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    """One figure that a claim predicts, beside its measurement."""

    quantity: str
    predicted: str
    measured: str
    holds: bool


@dataclass(frozen=True)
class Series:
    label: str
    x: Sequence[float]
    y: Sequence[float]
    predicted: bool = False  # drawn as a dashed line, where measurements are markers


@dataclass(frozen=True)
class Plot:
    x_label: str
    y_label: str
    series: Sequence[Series]
    log_x: bool = False
    log_y: bool = False


@dataclass(frozen=True)
class Finding:
    title: str
    source: str  # such as "Pinon, Jungers and Delvenne, Theorem 3.6"
    statement: str  # the claim as tested, in a sentence or three
    checks: Sequence[Check]
    plots: Sequence[Plot]
    correction: str = ""  # where the statement departs from its source, and why
    caveat: str = ""  # what the experiment does not show

    @property
    def holds(self) -> bool:
        return bool(self.checks) and all(check.holds for check in self.checks)
