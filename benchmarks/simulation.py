"""Sweeps whose runs are drawn from a cost law, through the real planners, store and analysis."""

import time
from dataclasses import dataclass

from benchmarks.laws import Draw, Rng
from hardrl.analysis.summary import Analysis, analyse
from hardrl.records.runs import Run, RunSpec, Status
from hardrl.records.store import AgentEntry, open_store
from hardrl.sweeps.history import History
from hardrl.sweeps.study import Design, Study
from hardrl.tasks.families import built_in_family

AGGREGATE = built_in_family("aggregate", {})
BUDGET = AGGREGATE.budget
PLANNED = Design(["agent"], AGGREGATE.planned_sizes, climbs=True, seeds=None, cost="episodes")
GRID = Design(["agent"], AGGREGATE.ladder, climbs=True, seeds=20, cost="episodes")


@dataclass(frozen=True)
class Simulated:
    analysis: Analysis
    planning_seconds: float

    @property
    def growth(self):
        return self.analysis.agents[0].growth

    @property
    def episodes(self) -> int:
        return int(self.analysis.runs["episodes"].sum())


def drawn_run(spec: RunSpec, needed: float, budget: int = BUDGET) -> Run:
    """A run on `aggregate` that would succeed in its episode number `needed`."""
    episodes = int(min(needed, spec.cap or budget))
    status, horizon = Status.SOLVED if needed <= episodes else Status.BUDGET, 2 * spec.size
    chance = 2.0**spec.size
    return Run(
        spec, status, episodes, horizon * episodes, chance_episodes=chance, chance_steps=horizon * chance
    )


def settings_of(design: Design, budget: int = BUDGET) -> dict:
    return {
        "family": "simulated", "family_fingerprint": "", "revision": 0, "command": "",
        "versions": {"hardrl": ""}, "bellman_bound": False,
        "size_name": "size", "has_verdict": True, "budget": budget, "cost": design.cost,
        "ladder": PLANNED.sizes,
    }  # fmt: skip


def simulate(draw: Draw, design: Design, rng: Rng) -> Simulated:
    with open_store(None) as store:
        store.adopt(settings_of(design), {"agent": AgentEntry("")})
        start, study = time.process_time(), Study(design, History(store, BUDGET, None))
        while spec := study.ask():
            study.tell(spec, drawn_run(spec, draw(spec.size, rng)))
        seconds = time.process_time() - start
        return Simulated(analyse(store.read(), design.cost), seconds)
