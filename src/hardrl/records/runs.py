"""What a sweep asks for, and what comes back."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from hardrl.errors import InputError
from hardrl.options import one_of
from hardrl.records.inputs import Inputs
from hardrl.types import Options

# Raised whenever built-in families or the count give other runs than before, so that old and new never mix.
REVISION = 1
UNIFORM_AGENT = "random"
COSTS = ("episodes", "steps", "seconds")  # Any number that an agent records can serve as a cost too.
RUN_COLUMNS = ("agent", "size", "seed", "status", *COSTS)
# What a verdict needs beside the runs. They end each row of runs.csv, so that `hardrl fit` has them too.
CHANCE_COLUMNS, PLAN_TOP = ("chance_episodes", "chance_steps"), "plan_top"
UNTIL = "until"  # So does the criterion, unless it is the first success.
DIAGNOSTICS = ("new_attempts", "late_new_attempts", "keys_right", "keys_gain", "total_regret")
CUT_EPISODES = "cut_episodes"  # A record of the episodes that did not end by themselves.
CARRIED_FILE = "carried_file"  # A record of a file in which the run found what other runs had left.
EVALUATED_EPISODES = "evaluated_episodes"  # A record of those that `task.evaluate` played, off the count.
_LARGEST_COST = 1e300
DIAGNOSED_EPISODES = 2**14  # The diagnostics cover this many of a run's latest episodes.
Curve = list[tuple[int, float]]  # a value by the number of episodes


class Status(StrEnum):
    """How a run ended.

    Return a new status from `Performer._play`, or from `Worker.run` if only the supervisor can tell. One that
    halts a run midway also needs a code in tasks/counting/layout.py and counter.py. For a sentence or advice
    of its own, see report/overview.py and analysis/advice.py.
    """

    SOLVED = "solved"
    BUDGET = "budget"  # It reached the budget, or the planner's cap.
    TIMEOUT = "timeout"
    GAVE_UP = "gave-up"
    CRASHED = "crashed"
    INTERRUPTED = "interrupted"  # The sweep itself was stopped.

    @property
    def shown(self) -> str:
        """The word in every output, where an interruption is one more kind of `timeout`."""
        return Status.TIMEOUT.value if self is Status.INTERRUPTED else self.value

    @property
    def is_data(self) -> bool:
        """Whether the run says anything about its agent's cost."""
        return self is not Status.CRASHED

    @property
    def is_censored(self) -> bool:
        """Whether the run's cost is a lower bound on what it needed."""
        return self.is_data and self is not Status.SOLVED

    @property
    def ended_early(self) -> bool:
        """Whether the agent ended the run, and neither a success nor a limit."""
        return self in (Status.GAVE_UP, Status.CRASHED)

    @property
    def runs_again(self) -> bool:
        """Whether a resumed sweep always repeats the run."""
        return self in (Status.CRASHED, Status.INTERRUPTED)


class RunSpec(NamedTuple):
    agent: str
    size: int
    seed: int
    cap: int | None = None  # No episode begins after this many. The agent is not told.
    measures_chance: bool = False  # Random play that the sweep adds by itself.


@dataclass(frozen=True)
class Run:
    spec: RunSpec
    status: Status
    episodes: int = 0
    steps: int = 0
    seconds: float = 0.0
    time_limit: float | None = None  # the limit that a `timeout` ran into
    chance_episodes: float | None = None  # the exact mean cost of uniform play on this instance
    chance_steps: float | None = None
    diagnostics: Options = field(default_factory=dict)
    options: Options = field(default_factory=dict)
    regret_curve: Curve = field(default_factory=list)
    error: str = ""
    budget: int = 0
    read_budget: bool = False  # The agent looked at its budget, and so may act otherwise under another.
    # "success" and "return", each a mean since the point before, and what the agent logged.
    curves: dict[str, Curve] = field(default_factory=dict)
    output: str = ""  # what it printed
    # These serve the sweep that made the run, and are not stored with it.
    inputs: Inputs = field(default_factory=dict)
    family_failed: bool = False  # It crashed while the problem was being built.
    refused: bool = False  # It crashed before it began, as its agent declined a task of this size.
    wall_seconds: float = 0.0

    @property
    def solved(self) -> bool:
        return self.status is Status.SOLVED

    @property
    def recorded_costs(self) -> dict[str, float]:
        return {
            name: value if value < 2**53 else float(value)  # NumPy cannot compute with a huge int.
            for name, value in self.diagnostics.items()
            if type(value) in (int, float) and 0 <= value < _LARGEST_COST
        }

    def cost(self, unit: str) -> float:
        """0 if it recorded none, which is still a lower bound."""
        return getattr(self, unit) if unit in COSTS else self.recorded_costs.get(unit, 0)

    def check_has_cost(self, unit: str) -> None:
        if self.solved and unit not in COSTS:
            try:
                one_of("cost", unit, [*COSTS, *self.recorded_costs])
            except InputError as error:
                raise InputError(
                    f"{error}. That is what a solved run of {self.spec.agent} recorded. The winning step "
                    "ends a run at once, so record the cost before each step or check"
                ) from None

    @property
    def cut_at_cap(self) -> bool:
        return self.status is Status.BUDGET and self.spec.cap is not None and self.episodes >= self.spec.cap

    def stands_under(self, budget: int, timeout: float | None) -> bool:
        """Whether it would end the same way with this budget, which is no smaller, and this time limit."""
        if self.status.runs_again:
            return False
        if self.status is Status.TIMEOUT and (timeout is None or timeout > (self.time_limit or 0)):
            return False
        reached_budget = not self.cut_at_cap and (
            self.status is Status.BUDGET or (not self.solved and self.episodes >= self.budget)
        )
        return budget == self.budget or not (self.read_budget or reached_budget)

    def reused_for(self, spec: RunSpec, budget: int, timeout: float | None) -> Run | None:
        """The result of `spec`, if this run of the same size and seed foretells it."""
        if self.cut_at_cap:
            same_end = spec.cap == self.spec.cap
        else:
            same_end = spec.cap is None or self.episodes + (not self.solved) <= spec.cap
        return (
            replace(self, spec=spec, budget=budget)
            if same_end and self.stands_under(budget, timeout)
            else None
        )


NO_DATA = [status.shown for status in Status if not status.is_data]


def last_line(error: str) -> str:
    return error.strip().rpartition("\n")[2]
