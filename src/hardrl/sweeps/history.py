"""The stored runs and plans, as planners look them up and add to them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from hardrl.analysis.cases import without_paired
from hardrl.records.plans import Plan
from hardrl.records.runs import Run, RunSpec, Status
from hardrl.records.store import Store


class History:
    def __init__(self, store: Store, budget: int, timeout: float | None) -> None:
        self._store, self.budget, self.timeout = store, budget, timeout
        record = store.read()
        self.plans = dict(record.plans)
        self._runs: dict[tuple[str, bool], dict[tuple[int, int], Run]] = defaultdict(dict)
        for run in (*record.runs, *record.chance_runs):
            self._group(run.spec)[run.spec[1:3]] = run

    def _group(self, spec: RunSpec) -> dict[tuple[int, int], Run]:
        return self._runs[spec.agent, spec.measures_chance]

    def runs(self, agent: str) -> list[Run]:
        """By size and seed, so that nothing depends on the order in which they finished."""
        return [run for _, run in sorted(self._runs[agent, False].items())]

    def planned_runs(self, agent: str) -> list[Run]:
        """Without those that were added for comparisons."""
        return without_paired(self.runs(agent), self.plans.get(agent))

    def get(self, spec: RunSpec) -> Run | None:
        """The stored run of that agent, size and seed, whatever its cap."""
        return self._group(spec).get(spec[1:3])

    def add(self, run: Run) -> Run:
        """Store a run that was made under this sweep's budget."""
        earlier, run = self.get(run.spec), replace(run, budget=self.budget)
        # An earlier try that got further before it was cut short says more.
        if (
            earlier
            and run.status is Status.INTERRUPTED
            and earlier.status.is_data
            and earlier.steps > run.steps
        ):
            return run
        self._group(run.spec)[run.spec[1:3]] = run
        self._store.add(run)
        return run

    def reuse(self, spec: RunSpec, earlier: Run | None) -> Run | None:
        """Store `earlier` as the result of `spec`, if it foretells that result."""
        run = earlier and earlier.reused_for(spec, self.budget, self.timeout)
        return self.add(run) if run and run != self.get(spec) else run

    def reuse_any(self, spec: RunSpec, spare: Iterable[Run]) -> bool:
        return any(self.reuse(spec, run) for run in spare if run.spec[:3] == spec[:3])

    def remove(self, spec: RunSpec) -> None:
        del self._group(spec)[spec[1:3]]
        self._store.remove(spec)

    def make_spare(self, agent: str) -> None:
        self._runs[agent, False].clear()
        self._store.make_spare(agent)
        self.save_plan(agent, None)

    def spare_runs(self, agent: str) -> list[Run]:
        return self._store.spare_runs(agent)

    def save_plan(self, agent: str, plan: Plan | None) -> None:
        self.plans.pop(agent, None)
        if plan:
            self.plans[agent] = plan
        self._store.save_plan(agent, plan)
