"""The runs that a planned sweep adds so that its agents can be compared."""

import random
from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks import laws
from benchmarks.simulation import BUDGET, GRID, PLANNED, drawn_run, settings_of
from hardrl.analysis.cases import without_paired
from hardrl.analysis.summary import analyse
from hardrl.records.plans import Plan
from hardrl.records.runs import Run, Status
from hardrl.records.store import AgentEntry, open_store
from hardrl.sweeps.history import History
from hardrl.sweeps.study import Study

DRAWS = {
    "guess": laws.guessing,
    "learn": laws.about(lambda size: 5 * size),
    "never": lambda size, rng: np.inf,
}
BOTH = ("guess", "learn")


def sweep(agents, folder=None, design=PLANNED, budget=BUDGET, workers=1, stop_after=None):
    """The record, and the runs that were made. Runs in flight finish in a random order."""
    design, rng, made = replace(design, agents=agents), random.Random(0), []
    with open_store(folder) as store:
        store.adopt(settings_of(design, budget), dict.fromkeys(agents, AgentEntry("")))
        study = Study(design, History(store, budget, None))
        while len(made) != stop_after:
            while len(study.running) < workers and study.ask():
                pass
            if not study.running:
                break
            made.append(spec := rng.choice(study.running))
            run = drawn_run(spec, DRAWS[spec.agent](spec.size, np.random.default_rng(spec[1:3])), budget)
            study.tell(spec, run)
        for spec in study.running[1:]:
            study.tell(spec, Run(spec, Status.INTERRUPTED, 1, 1))
        store.commit(at_once=True)
        return store.read(), made


@cache
def fresh(*agents):
    return sweep(agents)


def planned_runs(record, agent):
    return without_paired([run for run in record.runs if run.spec.agent == agent], record.plans[agent])


def test_agents_get_enough_pairs_for_few_steps_and_keep_their_verdicts():
    together = analyse(fresh(*BOTH)[0], "episodes")
    found = together.compare(*BOTH)
    assert found.pairs >= 36 and found.change.grows == "faster"
    for agent in together.agents:
        alone = analyse(fresh(agent.label)[0], "episodes").agents[0]
        assert planned_runs(together.record, agent.label) == alone.runs and alone.paired == 0
        assert (agent.growth, agent.diagnosis) == (alone.growth, alone.diagnosis)
        assert sum(run.steps for run in agent.runs) < 1.35 * sum(run.steps for run in alone.runs)
    assert sum(agent.paired for agent in together.agents) > 0


def test_neither_workers_nor_a_resume_change_the_runs(tmp_path):
    whole, made = fresh(*BOTH)
    pieces = sweep(BOTH, tmp_path, workers=5, stop_after=len(made) - 12)[1]
    pieces += sweep(BOTH, tmp_path, workers=3, stop_after=5)[1]
    resumed, rest = sweep(BOTH, tmp_path)
    assert (resumed.runs, resumed.plans) == (whole.runs, whole.plans)
    assert len(pieces + rest) == len(made) and sweep(BOTH, tmp_path)[1] == []


def test_an_agent_that_is_named_later_gets_the_same_runs_and_a_grid_counts_them_all(tmp_path):
    sweep(BOTH[:1], tmp_path)
    assert sweep(BOTH, tmp_path)[0].runs == fresh(*BOTH)[0].runs
    record = sweep(BOTH, tmp_path, replace(GRID, sizes=[2, 4, 8], climbs=False, seeds=12))[0]
    assert [plan.paired_runs for plan in record.plans.values()] == [(), ()]


def test_a_larger_budget_gives_the_runs_of_a_fresh_sweep(tmp_path):
    sweep(BOTH, tmp_path, budget=500)
    assert sweep(BOTH, tmp_path)[0].runs == fresh(*BOTH)[0].runs


def test_an_open_plan_takes_over_the_added_runs_that_it_asks_for(tmp_path):
    added = sweep(["guess"], tmp_path, replace(GRID, sizes=[2, 4, 8, 12], climbs=False, seeds=12))[0].runs
    with open_store(tmp_path) as store:
        marks = tuple(run.spec[1:3] for run in added)
        store.save_plan("guess", Plan("episodes", BUDGET, PLANNED.sizes[-1], paired_runs=marks))
        store.commit(at_once=True)
    (record, made), (alone, made_alone) = sweep(["guess"], tmp_path), fresh("guess")
    assert planned_runs(record, "guess") == alone.runs and len(made) < len(made_alone)


def test_nothing_is_added_against_an_agent_that_solves_nothing_and_it_still_compares():
    record = sweep(("learn", "never"))[0]
    assert [plan.paired_runs for plan in record.plans.values()] == [(), ()]
    assert analyse(record, "episodes").compare("never", "learn").interval[0] > 10
