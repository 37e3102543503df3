"""What a worker is told, and what it answers to a check."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from hardrl import limits
from hardrl.records.criteria import Until
from hardrl.records.inputs import FAMILY, Inputs
from hardrl.records.runs import REVISION
from hardrl.runners.code import Code
from hardrl.runners.settings import ModuleSettings
from hardrl.tasks.families import Family


@dataclass(frozen=True)
class SweepConfig:
    """What every run of a sweep shares."""

    family: Code
    agents: Mapping[str, Code]
    budget: int | None  # None for the family's own
    timeout: float | None
    folder: str  # the working folder
    environment: Mapping[str, str] = field(default_factory=dict)  # variables that every worker gets
    settings: Mapping[str, ModuleSettings] = field(default_factory=dict)
    until: Until | None = None  # None for the first success
    revision: int = REVISION

    @cached_property
    def served_texts(self) -> dict[str, bytes]:
        """By path, the text that runs import in place of what is on the disk."""
        return dict(
            source for code in (self.family, *self.agents.values()) for source in code.sources.values()
        )

    def code_of(self, owner: str) -> Code:
        return self.family if owner == FAMILY else self.agents[owner]

    def has_users_code(self, agent: str) -> bool:
        return not (self.family.is_built_in and self.agents[agent].is_built_in)


class Check(NamedTuple):
    """Load an agent and the family, and let the agent refuse a task, before any run is made."""

    agent: str
    sizes: tuple[int, ...]  # those that are sure to run, if the user gave any


class FamilyFacts(NamedTuple):
    """What a planner and a report need of a family, without its code."""

    size_name: str
    has_verdict: bool
    bellman_bound: bool
    budget: int
    largest_size: int
    grid_sizes: tuple[int, ...]
    planned_sizes: tuple[int, ...]

    @classmethod
    def of(cls, family: Family) -> FamilyFacts:
        """As plain values that can be stored, whatever a user's class has stated."""
        problem = family.problem_class
        limits.whole_number("the number of sizes in the family's ladder", len(family.grid_sizes))
        return cls(
            str(problem.size_name),
            bool(problem.has_verdict),
            family.bellman_bound,
            limits.whole_number("the family's budget", family.budget, most=limits.BUDGET),
            int(max(family.file_sizes, default=min(problem.size_limits[1], limits.TABLE_SIZE))),
            _whole_sizes(family.grid_sizes),
            _whole_sizes(family.planned_sizes),
        )


def _whole_sizes(sizes: Iterable[object]) -> tuple[int, ...]:
    return tuple(limits.whole_number("a size in the family's ladder", size) for size in sizes)


class Checked(NamedTuple):
    facts: FamilyFacts
    family: Code  # Both now hold the source of the modules that they import.
    agent: Code
    inputs: Inputs
