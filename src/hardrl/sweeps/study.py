"""A sweep as questions and answers: ask for a run, and tell its result."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from hardrl.errors import InputWarning
from hardrl.records.plans import Stage
from hardrl.records.runs import COSTS, UNIFORM_AGENT, Run, RunSpec, Status
from hardrl.sweeps.adaptive import adaptive_planner
from hardrl.sweeps.chance import chance_rounds
from hardrl.sweeps.grid import GridPlanner
from hardrl.sweeps.history import History
from hardrl.sweeps.pairing import pairing_planner
from hardrl.sweeps.planner import Planner, Rounds, RoundsPlanner


@dataclass(frozen=True)
class Design:
    """Which runs a sweep is to make."""

    agents: Sequence[str]
    sizes: Sequence[int]
    climbs: bool  # The sizes are a ladder, and not all of them need to be run.
    seeds: int | None  # None if the sweep plans itself.
    cost: str
    has_verdict: bool = True


class Study:
    """Hands out the runs of one planner after another, and stores what comes back."""

    def __init__(self, design: Design, history: History) -> None:
        self.design, self.history = design, history
        self.running: list[RunSpec] = []
        self._returned: list[RunSpec] = []
        self._planners = self._stages()
        self._planner: Planner | None = next(self._planners)

    @property
    def waiting(self) -> int:
        """How many runs are known to be needed and have not been handed out."""
        return len(self._returned) + (self._planner.waiting if self._planner else 0)

    def ask(self) -> RunSpec | None:
        """The next run to make. None while results are awaited, and once nothing is `running`, for good."""
        spec = self._returned.pop() if self._returned else None
        while spec is None and self._planner:
            if (spec := self._planner.ask()) is None:
                if self.running:
                    return None
                self._planner = next(self._planners, None)
        if spec:
            self.running.append(spec)
        return spec

    def tell(self, spec: RunSpec, run: Run | None) -> None:
        """`run` is None if it never began. It will then be asked for again, as will an interrupted one."""
        self.running.remove(spec)
        if run and run.refused and self.design.climbs and self.design.seeds:
            ending = f"the ladder of {spec.agent} ends below size {spec.size:,}: {run.error}"
            warnings.warn(ending, InputWarning, stacklevel=1)
        elif run:
            self.history.add(run)
        if run is None or run.status is Status.INTERRUPTED:
            self._returned.append(spec)
        elif self._planner:
            self._planner.tell(run)

    def _stages(self) -> Iterator[Planner]:
        design, history = self.design, self.history
        if design.seeds is None:
            yield adaptive_planner(design.agents, design.sizes, design.cost, history)
            if len(design.agents) > 1:
                yield pairing_planner(design.agents, design.sizes, history)
        else:
            self._count_paired_runs()
            yield GridPlanner(
                design.agents,
                design.sizes,
                design.seeds,
                design.climbs,
                lambda spec: history.reuse(spec, history.get(spec)),
            )
            yield RoundsPlanner({agent: self._under_a_smaller_budget(agent) for agent in design.agents})
            self._drop_overtaken_plans()
        if design.has_verdict:
            runs = [run for agent in design.agents for run in history.planned_runs(agent)]
            unit = design.cost if design.cost in COSTS else "episodes"  # Random play records no other.
            yield RoundsPlanner({UNIFORM_AGENT: chance_rounds(runs, unit, history)})

    def _count_paired_runs(self) -> None:
        """A grid asks for the runs that were added for comparisons, so from now on verdicts read them."""
        for agent in self.design.agents:
            if (plan := self.history.plans.get(agent)) and plan.paired_runs:
                self.history.save_plan(agent, replace(plan, paired_runs=()))

    def _drop_overtaken_plans(self) -> None:
        """A plan that has not passed its check holds back the verdict, until a grid goes at least as far."""
        for agent in self.design.agents:
            plan, runs = self.history.plans.get(agent), self.history.runs(agent)
            goes_as_far = self.design.climbs or self.design.sizes[-1] >= runs[-1].spec.size
            if plan and plan.stage is not Stage.CHECKED and goes_as_far:
                self.history.save_plan(agent, None)

    def _under_a_smaller_budget(self, agent: str) -> Rounds:
        """Earlier runs outside this grid. Keeping only those that were solved would flatter the agent."""
        earlier = [run for run in self.history.runs(agent) if run.budget < self.history.budget]
        yield [run.spec for run in earlier if not self.history.reuse(run.spec, run)]
