"""A claim is a list of experiments, and an experiment cannot be written without a control."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from hardrl.report.findings import Evidence


@dataclass(frozen=True, eq=False)
class Experiment[Case]:
    """One check, which runs on two cases and is not told which is the control.

    Attributes:
        check: Measures a case. Its second argument holds more seeds than it needs.
        subject: The name and the case that meet the theorem's assumptions.
        control: The name and the case, an agent, prior or instance, that the check must reject.
        breaks: A sentence on the assumption that the control breaks.
    """

    check: Callable[[Case, range], Evidence]
    subject: tuple[str, Case]
    control: tuple[str, Case]
    breaks: str


@dataclass(frozen=True)
class Claim:
    title: str
    source: str  # such as "Pinon, Jungers and Delvenne, Theorem 3.6"
    statement: str  # the claim as tested, in a sentence or three
    experiments: Sequence[Experiment[Any]]
    correction: str = ""  # where the statement departs from its source, and why
    caveat: str = ""  # what the experiments do not show

    def __post_init__(self) -> None:
        if not self.experiments:
            raise ValueError(f"the claim {self.title!r} needs an experiment, and with it a control")
