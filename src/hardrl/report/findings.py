"""What the experiments hand to the report of claims, and the rule by which a claim holds."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    """One figure that a claim predicts, beside its measurement. `holds` is None if that is inconclusive."""

    quantity: str
    predicted: str
    measured: str
    holds: bool | None

    @property
    def result(self) -> str:
        return "inconclusive" if self.holds is None else "holds" if self.holds else "fails"


@dataclass(frozen=True)
class Series:
    label: str
    x: Sequence[float]
    y: Sequence[float]


@dataclass(frozen=True)
class Plot:
    x_label: str
    y_label: str
    x: Sequence[float]
    y: Sequence[float]
    predicted: Sequence[Series] = ()
    log_x: bool = False
    log_y: bool = False
    lower_bounds: Sequence[float] = ()  # the x at which the true y is higher


@dataclass(frozen=True)
class Evidence:
    """What a check found on one case. A control must fail `main`; failing only `others` is not enough."""

    main: Check
    others: Sequence[Check] = ()
    plot: Plot | None = None

    @property
    def checks(self) -> list[Check]:
        return [self.main, *self.others]


@dataclass(frozen=True)
class Outcome:
    """One experiment's evidence, on its subject and on its control."""

    subject_name: str
    control_name: str
    breaks: str  # the assumption that the control breaks
    subject: Evidence
    control: Evidence

    @property
    def rejects_control(self) -> bool:
        return self.control.main.result == "fails"

    @property
    def holds(self) -> bool:
        return self.rejects_control and all(check.holds for check in self.subject.checks)

    @property
    def ruling(self) -> str:
        return "The control is rejected." if self.rejects_control else "The control is NOT rejected."

    @property
    def rows(self) -> list[tuple[Check, Check]]:
        """Each check on the subject, and on the control."""
        return list(zip(self.subject.checks, self.control.checks, strict=True))


@dataclass(frozen=True)
class Finding:
    title: str
    source: str
    statement: str
    outcomes: Sequence[Outcome]
    correction: str = ""
    caveat: str = ""
    errors: Sequence[str] = ()  # the tracebacks of the experiments that crashed

    @property
    def holds(self) -> bool:
        return bool(self.outcomes) and not self.errors and all(outcome.holds for outcome in self.outcomes)
