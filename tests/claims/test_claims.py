from dataclasses import replace

import numpy as np
import pytest

from hardrl import agents
from hardrl.claims import reproduce
from hardrl.claims.claim import Claim, Experiment
from hardrl.claims.costs import Costs, Ladder
from hardrl.claims.registry import CLAIMS, load_claim
from hardrl.report.findings import Check, Evidence

# Each of these takes from 10 seconds to two minutes, so only `hardrl reproduce` runs it at full size.
SLOW = {("bilin-ucb", 0), ("bilin-ucb", 1), ("bilin-ucb", 2), ("bilin-ucb", 4), ("growth-in-d", 1)}
SLOW |= {("feature-selection", 0), ("factored", 0)}
LEFT_OUT = {("bilin-ucb", 3), ("bilin-ucb", 5), ("tensorplan", 0), ("gap", 2), ("few-actions", 0)}
LEFT_OUT |= {("good-prior", 0), ("theorem-4.6", 1)}
SHARED = {("growth-in-d", 0): ("bilin-ucb", 1), ("growth-in-h", 0): ("bilin-ucb", 2)}
EXPERIMENTS = {(name, n): one for name in CLAIMS for n, one in enumerate(load_claim(name).experiments)}


def run(monkeypatch, experiment, seed=0):
    monkeypatch.setattr(reproduce, "load_claim", lambda name: Claim("", "", "", [experiment]))
    return dict(reproduce.run_claims(["one"], seed=seed))["one"]


@pytest.mark.parametrize(
    ("name", "index"), [key for key in EXPERIMENTS if key not in {*SLOW, *LEFT_OUT, *SHARED}]
)
def test_an_experiment_holds_and_rejects_its_control(monkeypatch, name, index):
    finding = run(monkeypatch, EXPERIMENTS[name, index])
    assert finding.holds, finding


@pytest.mark.parametrize(("name", "index"), sorted(SLOW))
def test_both_sides_of_a_slow_experiment_solve_its_smallest_size(name, index):
    experiment = EXPERIMENTS[name, index]
    ladder = getattr(experiment.check, "func", experiment.check).__self__
    smallest = replace(ladder, runs={min(ladder.runs): 2})
    for _, agent in (experiment.subject, experiment.control):
        assert smallest.measure(agent, range(2)).mostly_solved().holds


def stated(results, seeds):
    main, other = (Check("", "", str(seeds), holds) for holds in results)
    return Evidence(main, [other])


@pytest.mark.parametrize(
    ("subject", "control", "holds"),
    [
        ((True, True), (False, True), True),
        ((True, False), (False, False), False),
        ((None, True), (False, False), False),
        ((True, None), (False, False), False),
        ((True, True), (True, False), False),  # The control fails only a side check.
        ((True, True), (None, False), False),
        ((True, True), "a crash", False),
    ],
)
def test_a_claim_needs_its_checks_to_hold_and_its_control_to_fail(monkeypatch, subject, control, holds):
    finding = run(monkeypatch, Experiment(stated, ("", subject), ("", control), ""))
    assert finding.holds == holds and bool(finding.errors) == (control == "a crash")


def test_both_sides_get_the_same_seeds_and_another_seed_gives_others(monkeypatch):
    experiment = Experiment(stated, ("", (True, True)), ("", (False, False)), "")
    (first,), (second,) = (run(monkeypatch, experiment, seed).outcomes for seed in (0, 1))
    assert first.subject.main.measured == first.control.main.measured != second.subject.main.measured


def test_an_experiment_that_claims_share_runs_once_and_counts_for_each(monkeypatch):
    assert all(EXPERIMENTS[one] is EXPERIMENTS[other] for one, other in SHARED.items())
    calls = []

    def check(results, seeds):
        calls.append(results)
        return stated(results, seeds)

    good, bad = (Experiment(check, ("", (holds, True)), ("", (False, False)), "") for holds in (True, False))
    claims = {"a": [good], "b": [bad, good], "c": [good]}
    monkeypatch.setattr(reproduce, "load_claim", lambda name: Claim("", "", "", claims[name]))
    assert [finding.holds for _, finding in reproduce.run_claims(list(claims))] == [True, False, True]
    assert len(calls) == 4


@pytest.mark.parametrize(("within", "result"), [(None, "fails"), ((0, 8), "inconclusive")])
def test_a_high_degree_fails_only_the_degrees_that_its_interval_excludes(within, result):
    sizes, scatter = range(2, 9), np.linspace(0.9, 1.1, 10)
    costs = Costs(sizes, [np.ceil(size**6 * scatter) for size in sizes])
    assert costs.grows("polynomial", within).result == result


@pytest.mark.parametrize(("within", "result"), [((50, 60), "fails"), ((1.01, 60), "inconclusive")])
def test_a_short_ladder_fails_only_the_bases_that_its_interval_excludes(within, result):
    sizes, scatter = range(2, 6), np.linspace(0.8, 1.2, 10)
    costs = Costs(sizes, [np.ceil(100 * 1.5**size * scatter) for size in sizes])
    assert costs.grows("exponential", within).result == result


def test_no_claim_can_be_written_without_a_control():
    with pytest.raises(ValueError, match="control"):
        Claim("", "", "", [])
    with pytest.raises(TypeError, match="control"):
        Experiment(check=stated, subject=("", ()), breaks="")


def test_too_few_sizes_are_inconclusive_for_either_verdict():
    costs = Costs([2, 3], [np.arange(1, 9), np.arange(2, 10)])
    assert {costs.grows(verdict).result for verdict in ("polynomial", "exponential")} == {"inconclusive"}


@pytest.mark.parametrize(
    ("first", "last", "result"),
    [(10, 30, "holds"), (10, 31, "fails"), (10, 100, "fails"), (50, 100, "inconclusive")],
)
def test_a_spent_budget_never_passes_for_a_flat_cost(first, last, result):
    assert Costs([1, 2], [np.array([first]), np.array([last])], budget=100).stays_flat().result == result


def test_an_inconclusive_ladder_gets_more_runs_and_an_unsolved_one_ends():
    few = Ladder("aggregate", "K", {1: 2, 2: 2}, 1000).is_polynomial(agents.random, range(10))
    assert few.main.result == "inconclusive" and few.others[0].measured == "100% of 6 at size 1"
    unsolved = Ladder("aggregate", "K", {1: 2, 40: 2, 50: 2}, 100).measure(agents.random, range(2))
    assert unsolved.sizes == [1, 40]
