"""Where the adaptive planner stands with one agent. With the runs, it is all that a resume needs."""

from dataclasses import dataclass
from enum import StrEnum


class Stage(StrEnum):
    OPEN = "open"
    CHECKED = "checked"  # The odds are decisive, and the runs that could have refuted them are in.
    EXHAUSTED = "exhausted"  # The plan has used its allowance.
    BLOCKED = "blocked"  # No further run could decide.


@dataclass(frozen=True)
class Plan:
    cost: str  # The unit whose growth is being decided.
    budget: int
    top: int  # The largest size that may be run.
    stage: Stage = Stage.OPEN
    # What the finished rounds have used.
    rounds: int = 0
    runs: int = 0
    episodes: int = 0
    # The size, seed and cap of the runs of the present round, or of the one that an exhausted plan left out.
    next_runs: tuple[tuple[int, int, int | None], ...] = ()
    check_size: int = 0  # Where full-budget runs are testing an exponential verdict.
    refuted_checks: int = 0  # How often such runs have succeeded.
    odds: float | None = None
    # A guess at what the plan will still spend, the present round included.
    episodes_left: float = 0.0
    steps_left: float = 0.0
    build_error: str = ""  # Why no run could start above `top`.
    # The size and seed of the runs that were added for comparisons. Neither plan nor verdict reads them.
    paired_runs: tuple[tuple[int, int], ...] = ()
