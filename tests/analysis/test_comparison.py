"""Comparing two agents: the mathematics against brute force, and the error rates on simulated pairs."""

import json
import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import stats

import hardrl
from benchmarks.comparison import Setting, tally
from benchmarks.simulation import BUDGET, PLANNED, drawn_run, settings_of
from hardrl import InputError
from hardrl.analysis.comparison import p_text, ratio_text
from hardrl.analysis.contrasts import contrast, holm
from hardrl.analysis.pairs import PairedRuns, outcomes
from hardrl.analysis.sign_flip import Pairs, RatioTest, log_rank_scores, sign_flip_p
from hardrl.analysis.summary import analyse
from hardrl.api import Result
from hardrl.records.runs import RunSpec, Status
from hardrl.records.store import Record

pytestmark = pytest.mark.filterwarnings("error")


def runs_of(agent, needed, sizes=(2, 4, 8), seeds=range(12), cap=None):
    specs = [RunSpec(agent, size, seed, cap) for size in sizes for seed in seeds]
    return [replace(drawn_run(spec, needed(spec.size)), budget=BUDGET) for spec in specs]


def compared(first, second, cost="episodes"):
    return PairedRuns("a", "b", {"a": outcomes(first, cost), "b": outcomes(second, cost)}, cost).compare()


def result_of(*agents, **settings):
    runs = [run for own in agents for run in own]
    settings = settings_of(PLANNED) | {"commands": [], "bellman_bound": False} | settings
    return Result(
        analyse(Record(settings, list(dict.fromkeys(r.spec.agent for r in runs)), runs), "episodes")
    )


def guesser(seed, factor=1):
    rng = np.random.default_rng(seed)
    return lambda size: rng.geometric(2.0**-size / factor)


def test_the_scores_are_those_of_the_literal_hazard():
    rng = np.random.default_rng(0)
    groups, times, solved = rng.integers(3, size=60), rng.integers(8, size=60), rng.random(60) < 0.7

    def hazard(group, time):
        own = groups == group
        return sum(1 / (own & (times >= t)).sum() for t in times[own & solved & (times <= time)])

    literal = np.array(list(map(hazard, groups, times, strict=True))) - solved
    assert log_rank_scores(groups * 1.0, times * 1.0, solved) == pytest.approx(literal)


@pytest.mark.parametrize("seed", range(5))
def test_the_p_value_counts_every_flip(seed):
    differences = np.r_[64.0, np.random.default_rng(seed).integers(-40, 64, 9), 0]
    sums = np.array(list(product((1, -1), repeat=len(differences)))) @ differences
    assert sign_flip_p(differences) == pytest.approx((abs(sums) >= abs(differences.sum())).mean())


def test_the_p_value_of_many_pairs_is_close_to_that_of_random_flips():
    rng = np.random.default_rng(0)
    differences = rng.normal(0.2, 1, 80)
    sums = rng.choice([-1, 1], (40_000, 80)) @ differences
    assert sign_flip_p(differences) == pytest.approx((abs(sums) >= abs(differences.sum())).mean(), abs=0.005)


def test_the_test_is_exact_whatever_the_caps():
    """Equal agents are as likely to draw each pair of costs either way round, under their own caps."""
    rng = np.random.default_rng(0)
    needed, caps = rng.geometric(0.05, (2, 8)), np.array([rng.integers(15, 40, 8), np.full(8, 60)], float)
    p_values = []
    for swapped in product((False, True), repeat=8):
        drawn = np.where(swapped, needed[::-1], needed)
        pairs = Pairs(np.tile([2.0, 4.0], 4), np.minimum(drawn, caps), drawn <= caps, caps)
        p_values.append(RatioTest(pairs).p_value)
    assert all(np.mean(np.array(p_values) <= alpha) <= alpha for alpha in (0.02, 0.05, 0.1, 0.3))
    assert min(p_values) < 0.05


def test_the_interval_holds_the_ratios_that_pass_the_test():
    rng = np.random.default_rng(1)
    needed = rng.lognormal([[1], [0]], 0.8, (2, 30))
    test = RatioTest(Pairs(np.repeat([2.0, 4.0], 15), needed.clip(max=5), needed <= 5, np.full((2, 30), 5.0)))
    passing = [at for at in np.arange(-1, 3, 0.01) if sign_flip_p(test.differences(at)) >= 0.05]
    assert test.interval(0.05) == pytest.approx((min(passing), max(passing)), abs=0.03)


def test_holm_rejects_what_the_stepwise_rule_does():
    p_values = np.random.default_rng(0).random(7) ** 4
    for alpha in (0.001, 0.01, 0.05, 0.3, 0.9):
        passes = np.logical_and.accumulate(np.sort(p_values) < alpha / np.arange(7, 0, -1))
        assert sorted(p_values[np.array(holm(p_values)) < alpha]) == list(np.sort(p_values)[passes])


@pytest.mark.parametrize(
    ("setting", "sweeps", "null_pairs"),
    [(Setting("geometric", False, True), 40, 40), (Setting("instance effects", False, False), 40, 40),
     (Setting("nearly constant", True, True), 3, 36)],
    ids=str,
)  # fmt: skip
def test_error_rates_on_simulated_pairs(setting, sweeps, null_pairs):
    """The benchmark has the sweeps to hold the targets. These are enough to catch a broken method."""
    found = tally(setting, sweeps, seed=3)
    assert found.false_alarms <= stats.binom.ppf(0.995, null_pairs, 0.05) / null_pairs
    assert found.found >= 0.9 and found.covered >= 0.83 and found.false_changes <= 0.15


@pytest.mark.parametrize(("others", "is_clear"), [(0, True), (6, False)])
def test_weak_evidence_is_no_finding_among_many_comparisons(others, is_clear):
    def findings(sizes, seeds):
        costs = {"base": lambda size: 10, "slow": lambda size: 10 * size}
        costs |= dict.fromkeys("abcdef"[:others], costs["base"])
        runs = {agent: runs_of(agent, needed, sizes, range(seeds)) for agent, needed in costs.items()}
        return contrast({agent: outcomes(own, "episodes") for agent, own in runs.items()}, "episodes").made[0]

    assert findings([4], 7).differs == is_clear and bool(findings([2, 8], 7).grows) == is_clear


def test_a_low_cap_does_not_flatter_an_agent():
    found = compared(
        runs_of("a", guesser(0), [6, 8], range(150), 40), runs_of("b", guesser(1), [6, 8], range(150))
    )
    assert found.unsolved[0] > 150 and 0.5 < found.interval[0] < 1 < found.interval[1] < 2


def test_the_two_directions_mirror_each_other():
    result = result_of(runs_of("a", guesser(0)), runs_of("b", lambda size: 2 * size))
    there, back = result.compare("a", "b"), result.compare("b", "a")
    assert there == result.compare("a", "b") and back == there.mirrored()
    assert (back.ratio, *back.interval) == (1 / there.ratio, 1 / there.interval[1], 1 / there.interval[0])
    assert there.p_value == back.p_value < 0.05
    assert (there.change.grows, back.change.grows) == ("faster", "more slowly")
    assert "a costs more than b" in str(there) and "The cost of b grows more slowly" in str(back)


def test_the_ratio_and_its_change_are_those_of_known_costs():
    found = compared(runs_of("a", lambda size: 30 * size, [2, 8]), runs_of("b", lambda size: 20, [2, 8]))
    assert (found.change.smaller.ratio, found.change.larger.ratio) == pytest.approx((3, 12), rel=0.01)
    assert found.change.factor == pytest.approx(4, rel=0.01) and 3 < found.ratio < 12


def test_the_cost_may_be_in_steps():
    long_episodes = [replace(run, steps=5 * run.steps) for run in runs_of("a", guesser(0))]
    assert compared(long_episodes, runs_of("b", guesser(0)), "steps").ratio == pytest.approx(5, rel=0.01)
    assert compared(long_episodes, runs_of("b", guesser(0))).p_value == 1


def test_costs_in_batches_do_not_shrink_the_interval_to_a_point():
    draw = guesser(0)
    a, b = (runs_of(agent, lambda size: 32 * math.ceil(draw(size) / 32), [4, 5]) for agent in "ab")
    low, high = compared(a, b).interval
    assert low < 1 < high and high / low > 1.15


def test_an_agent_with_no_success_has_an_unbounded_ratio():
    result = result_of(runs_of("a", lambda size: math.inf), runs_of("b", lambda size: 50))
    found = result.compare("a", "b")
    assert (found.ratio, found.interval) == (math.inf, (pytest.approx(BUDGET / 50, rel=0.01), math.inf))
    assert "at least 200" in str(found) and "at most 0.005" in str(result.compare("b", "a"))
    result = result_of(runs_of("b", lambda size: 50), runs_of("a", lambda size: math.inf))
    stored = json.loads(json.dumps(result.summary(), allow_nan=False))["comparisons"][0]
    assert (stored["ratio"], stored["interval"]) == (None, [found.interval[0], None])


def test_runs_that_were_cut_before_the_other_agents_costs_show_nothing():
    found = compared(runs_of("a", lambda size: math.inf, cap=5), runs_of("b", lambda size: 50))
    assert found.p_value == 1 and "no clear difference" in str(found)


def test_only_runs_that_pair_and_did_not_crash_at_once_are_used():
    a = runs_of("a", guesser(0), seeds=range(8))
    a[-1] = replace(a[-1], status=Status.CRASHED, episodes=0)
    found = compared(a, runs_of("b", guesser(1), [4, 8, 16], range(2, 30)))
    assert (found.pairs, found.size_range) == (11, (4, 8))


def test_a_table_without_seeds_is_paired_at_random_although_its_rows_are_sorted(tmp_path):
    rng = np.random.default_rng(0)
    rows = [f"{agent},4,{cost},1" for agent in "ab" for cost in np.sort(rng.geometric(0.01, 40))]
    found = []
    for order in (1, -1):
        (tmp_path / "runs.csv").write_text("\n".join(["agent,size,episodes,solved", *rows[::order]]))
        found.append(hardrl.fit(tmp_path / "runs.csv").compare("a", "b"))
    low, high = found[0].interval
    assert found[0] == found[1] and found[0].pairs == 40
    assert 1.8 < high / low < 3.5  # For 40 geometric costs each, exp(2 · 1.96 · √(2/40)) = 2.4.


def test_what_cannot_be_compared_is_refused_with_the_cause():
    never, five = (lambda size: math.inf), (lambda size: 5)
    result = result_of(
        runs_of("mine", never), runs_of("yours", never), runs_of("elsewhere", five, seeds=range(100, 112))
    )
    for a, b, cause in [
        ("mine", "your", "Did you mean yours"),
        ("mine", "mine", "two different agents"),
        ("mine", "yours", "neither solved any"),
        ("mine", "elsewhere", "same size and seed, and they have 0"),
    ]:
        with pytest.raises(InputError, match=cause):
            result.compare(a, b)
    assert len(result.summary()["not_compared"]) == 3 and repr(result).count("they have 0") == 1
    with pytest.raises(InputError, match="no cost to compare"):
        result_of(runs_of("a", five), runs_of("b", five), has_verdict=False).compare("a", "b")


def test_rounding_never_hides_which_side_a_figure_is_on():
    assert (
        ratio_text(1.04, (1.002, 1.07)) == "1.04 (just over 1 to 1.1)"
        and ratio_text(2, (0.99, 4)) == "2 (0.99 to 4)"
    )
    assert (p_text(0.0497), p_text(0.03125), p_text(1e-9)) == ("0.0497", "0.031", "< 0.001")
