"""The adaptive planner behind `Study`, on runs that are drawn from a law instead of played."""

import random
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import laws
from benchmarks.simulation import BUDGET, GRID, PLANNED, drawn_run, settings_of
from hardrl.analysis.summary import analyse
from hardrl.records.runs import Run, Status
from hardrl.records.store import AgentEntry, open_store
from hardrl.sweeps.history import History
from hardrl.sweeps.study import Study

pytestmark = pytest.mark.filterwarnings("error")

LINEAR = laws.about(lambda size: 5 * size)


def following(draw, budget=BUDGET, **details):
    """A player whose result depends on the size and the seed alone, as a real run's does."""

    def play(spec):
        needed = draw(spec.size, np.random.default_rng(spec[1:3]))
        return replace(drawn_run(spec, needed, budget), **details)

    return play


def sweep(play, folder=None, design=PLANNED, budget=BUDGET, workers=1, stop_after=None, order=0):
    """The analysis, and the runs that were made. Runs in flight finish in a random order."""
    rng, made = random.Random(order), []
    with open_store(folder) as store:
        store.adopt(settings_of(design, budget), {"agent": AgentEntry("", "sweep")})
        study = Study(design, History(store, budget, None))
        while len(made) != stop_after:
            while len(study.running) < workers and study.ask():
                pass
            if not study.running:
                break
            made.append(play(spec := rng.choice(study.running)))
            study.tell(spec, made[-1])
        for spec in study.running[1:]:
            study.tell(spec, Run(spec, Status.INTERRUPTED, 1, 1))
        store.commit(at_once=True)
        return analyse(store.read(), design.cost), made


def verdict(analysis):
    return analysis.agents[0].growth.verdict


@pytest.mark.parametrize("draw", [laws.guessing, LINEAR, laws.mutating(lambda size: 0.06)])
def test_the_plan_is_the_same_for_any_workers_and_after_any_resume(tmp_path, draw):
    alone, made = sweep(following(draw))
    assert verdict(alone) != "inconclusive"
    assert sweep(following(draw), workers=7, order=1)[0].record.runs == alone.record.runs

    made_in_pieces = []
    while piece := sweep(following(draw), tmp_path, workers=3, stop_after=7, order=len(made_in_pieces))[1]:
        made_in_pieces += piece
    resumed = sweep(following(draw), tmp_path)[0]
    assert (resumed.record.runs, resumed.summary()["agents"]) == (
        alone.record.runs,
        alone.summary()["agents"],
    )
    assert len(made_in_pieces) == len(made)


def test_a_plan_that_is_cut_short_gives_no_verdict_before_its_check(tmp_path):
    play, findings = following(LINEAR), []
    while (piece := sweep(play, tmp_path, stop_after=1))[1]:
        assert verdict(piece[0]) == "inconclusive"
        findings.append(piece[0].agents[0].growth.reason)
    assert verdict(piece[0]) == "polynomial"
    assert "looks polynomial" in findings[-1] and "To finish the plan, in about" in findings[-1]


@pytest.mark.parametrize("reads_budget", [False, True])
@pytest.mark.parametrize("design", [PLANNED, replace(GRID, seeds=3)], ids=["planned", "grid"])
def test_a_larger_budget_gives_the_runs_of_a_fresh_sweep(tmp_path, design, reads_budget):
    small, large = (following(laws.guessing, budget, read_budget=reads_budget) for budget in (500, 4000))
    sweep(small, tmp_path, design, 500)
    (raised, made), (fresh, all_made) = (sweep(large, out, design, 4000) for out in (tmp_path, None))
    assert (raised.record.runs, raised.summary()["agents"]) == (fresh.record.runs, fresh.summary()["agents"])
    assert (len(made) == len(all_made)) == reads_budget


def test_a_larger_budget_redoes_the_unsolved_runs_outside_the_new_grid_too(tmp_path):
    first, second = (replace(GRID, sizes=sizes, climbs=False, seeds=6) for sizes in ([8], [3]))
    before = sweep(following(laws.guessing, 200), tmp_path, first, 200)[0].runs
    after, made = sweep(following(laws.guessing), tmp_path, second)
    assert 0 < (before["status"] == "budget").sum() == sum(run.spec.size == 8 for run in made) < 6
    assert set(after.runs["status"]) == {"solved"} and set(after.runs["cap"]) == {BUDGET}


def test_a_plan_starts_from_the_runs_of_an_earlier_grid(tmp_path):
    grid = sweep(following(LINEAR), tmp_path, replace(GRID, sizes=[2, 3, 4], climbs=False))[0]
    planned, made = sweep(following(LINEAR), tmp_path)
    assert (verdict(grid), verdict(planned)) == ("inconclusive", "polynomial")
    assert len(planned.runs) == len(grid.runs) + len(made) and min(run.spec.size for run in made) > 4


def test_a_grid_on_a_planned_folder_finishes_the_runs_that_were_capped(tmp_path):
    design, steep = replace(GRID, seeds=4), following(laws.about(lambda size: 3**size))
    assert any(run.cut_at_cap for run in sweep(steep, tmp_path)[1])
    extended, fresh = (sweep(steep, out, design)[0].record.runs for out in (tmp_path, None))
    assert all(run in extended for run in fresh)


def test_a_late_learner_is_found_by_the_check_at_full_budget():
    assert verdict(sweep(following(laws.or_by_luck(laws.about(lambda size: 3000))))[0]) == "polynomial"


def test_rounds_keep_two_workers_busy_on_the_long_runs():
    full = [run.spec.size for run in sweep(following(laws.guessing))[1] if run.episodes == BUDGET]
    assert len(full) == 2 and full[0] == full[1]


def ending(play, status, when):
    def play_or_end(spec):
        run = play(spec)
        limit = when(spec)
        return run if limit is None or run.episodes <= limit else replace(run, status=status, episodes=limit)

    return play_or_end


@pytest.mark.parametrize("status", [Status.CRASHED, Status.GAVE_UP])
@pytest.mark.parametrize(("draw", "truth"), [(laws.guessing, "exponential"), (LINEAR, "polynomial")])
def test_runs_that_end_early_now_and_then_change_no_verdict(status, draw, truth):
    def verdict_with(salt):
        play = ending(
            following(draw),
            status,
            lambda spec: 0 if random.Random(f"{salt}{spec[:3]}").random() < 0.2 else None,
        )
        return verdict(sweep(play)[0])

    verdicts = [verdict_with(salt) for salt in range(10)]
    assert verdicts.count(truth) >= 9 and set(verdicts) <= {truth, "inconclusive"}


@pytest.mark.parametrize("status", [Status.GAVE_UP, Status.TIMEOUT])
def test_a_guesser_that_always_ends_early_is_still_exponential(status):
    assert verdict(sweep(ending(following(laws.guessing), status, lambda spec: 500))[0]) == "exponential"


@pytest.mark.parametrize("status", [Status.CRASHED, Status.GAVE_UP])
def test_a_learner_that_ends_early_at_large_sizes_gets_no_verdict_and_few_runs(status):
    analysis, made = sweep(ending(following(LINEAR), status, lambda spec: 0 if spec.size > 40 else None))
    assert verdict(analysis) == "inconclusive" and len(made) < 150


def test_an_agent_that_solves_nothing_costs_few_budgets():
    analysis, made = sweep(following(lambda size, rng: np.inf))
    assert sum(run.episodes for run in made) < 5 * BUDGET
    assert analysis.agents[0].advice.command == "sweep --budget 100000"


def test_the_advice_decides_and_is_priced_about_right(tmp_path):
    costly = laws.about(lambda size: 4 * size**2)
    advice = sweep(following(costly, 200), tmp_path, budget=200)[0].agents[0].advice
    assert advice.command == "sweep --budget 10000"
    analysis, made = sweep(following(costly), tmp_path)
    assert verdict(analysis) == "polynomial"
    assert 1 / 5 < advice.episodes / sum(run.episodes for run in made) < 5


def test_a_size_that_only_crashes_is_left_out():
    analysis, made = sweep(
        ending(following(LINEAR), Status.CRASHED, lambda spec: -1 if spec.size == 2 else None)
    )
    assert verdict(analysis) == "polynomial" and sum(run.spec.size == 2 for run in made) < 20


def test_a_longer_time_limit_reopens_a_plan_that_time_outs_had_ended(tmp_path):
    def timing_out(spec):
        return replace(ending(following(laws.guessing), Status.TIMEOUT, lambda spec: 8)(spec), time_limit=1.0)

    first, made = sweep(timing_out, tmp_path)
    assert first.agents[0].advice.command.endswith("--timeout 10.0") and len(made) < 350
    assert verdict(sweep(following(laws.guessing), tmp_path)[0]) == "exponential"


def test_a_small_grid_does_not_stand_in_for_the_check_of_a_plan(tmp_path):
    while "looks polynomial" not in sweep(following(LINEAR), tmp_path, stop_after=1)[0].agents[0].finding:
        pass
    tiny = replace(GRID, sizes=[2], climbs=False, seeds=1)
    assert verdict(sweep(following(LINEAR), tmp_path, tiny)[0]) == "inconclusive"
    assert verdict(sweep(following(LINEAR), tmp_path, GRID)[0]) == "polynomial"


def test_a_plan_that_has_no_run_yet_takes_up_a_larger_budget(tmp_path):
    with open_store(tmp_path) as store:
        store.adopt(settings_of(PLANNED, 80), {"agent": AgentEntry("")})
        Study(PLANNED, History(store, 80, None)).ask()
        store.commit(at_once=True)
    assert sweep(following(LINEAR), tmp_path)[1] == sweep(following(LINEAR))[1]


@pytest.mark.parametrize(
    ("details", "advice"),
    [
        ({}, "--budget 100000"),
        ({"diagnostics": {"new_attempts": 1e-4, "late_new_attempts": 0.0}}, "stays stuck"),
    ],
)
def test_an_agent_that_is_stuck_is_not_told_to_raise_the_budget(details, advice):
    assert advice in sweep(following(lambda size, rng: np.inf, **details))[0].agents[0].growth.reason


def test_a_high_degree_is_not_promised_a_verdict():
    reason = sweep(following(lambda size, rng: 1 + (size / 8) ** 6 // 1))[0].agents[0].growth.reason
    assert "steeper than size^4" in reason and "To decide it" not in reason


def test_an_agent_near_chance_is_exponential_in_a_plan_even_if_a_power_fits_it():
    near_chance = following(lambda size, rng: 30 + size**6 // 200)
    growth = sweep(near_chance)[0].agents[0].growth
    assert growth.verdict == "exponential" and "rests on its never beating random play" in growth.reason
    assert verdict(sweep(near_chance, design=GRID)[0]) == "inconclusive"


def test_a_plan_ends_its_ladder_where_the_agent_refuses():
    def play(spec):
        refusal = Run(spec, Status.CRASHED, error="too many secrets", refused=True)
        return refusal if spec.size > 12 else following(LINEAR)(spec)

    analysis, made = sweep(play)
    assert any(run.refused for run in made) and not any(run.error for run in analysis.agents[0].runs)
    plan = analysis.record.plans["agent"]
    assert plan.top == 12 and "too many secrets" in plan.build_error
