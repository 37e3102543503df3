"""The figures behind the plots."""

import numpy as np
import pytest
from scipy import stats

from hardrl.analysis.learning import mean_curve, rates, share_solved, size_to_show, successes, varies
from hardrl.analysis.medians import median_interval
from hardrl.growth import fit_growth
from hardrl.records.criteria import parse_until
from hardrl.records.runs import Run, RunSpec, Status


@pytest.mark.parametrize("count", [6, 9, 20, 101, 5000])
def test_without_unsolved_runs_the_median_lies_between_the_usual_order_statistics(count):
    costs = np.random.default_rng(0).random(count)
    usual = stats.quantile_test(costs).confidence_interval(0.95)
    assert median_interval(costs, np.ones(count, bool)) == (usual.low, usual.high)
    assert median_interval(costs[:5], np.ones(5, bool)) is None


def test_the_interval_of_a_median_covers_under_caps_and_is_open_where_too_few_are_solved():
    rng, intervals = np.random.default_rng(0), []
    for _ in range(400):
        needed, caps = rng.exponential(1 / np.log(2), 20), rng.choice([0.3, 1.5, 10], 20)
        intervals.append(median_interval(np.minimum(needed, caps), needed <= caps))
    assert np.mean([low <= 1 <= (high or np.inf) for low, high in intervals]) >= 0.95
    assert np.mean([high is not None for _, high in intervals]) > 0.8
    assert median_interval(np.arange(1.0, 11), np.arange(10) < 6) == (2, None)


def test_the_band_holds_the_fit_and_mostly_the_truth_and_narrows_with_more_runs():
    rng, at = np.random.default_rng(0), np.arange(2, 21)

    def band(seeds):
        sizes = np.repeat(at[::2], seeds)
        growth = fit_growth(sizes, 50 * sizes**2 * rng.lognormal(0, 0.6, len(sizes)), sizes > 0)
        low, high = growth.band(at)
        assert (low < growth.predict(at)).all() and (growth.predict(at) < high).all()
        assert np.mean((low < 50 * at**2) & (50 * at**2 < high)) > 0.7
        return np.log(high / low).mean()

    assert band(3) > 1.5 * band(60)


def test_a_run_that_has_ended_stays_in_the_mean():
    quick, slow = [(1, 0.0), (4, 1.0)], [(1, 0.0), (2, 0.2), (10, 0.4)]
    curve = mean_curve([quick, slow, []], looks_back=True)
    assert (curve.episodes.tolist(), curve.all_going) == ([1, 2, 4, 10], 4)
    assert curve.values == pytest.approx([0, 0.6, 0.7, 0.7])


def test_a_logged_value_holds_until_the_next_and_the_mean_begins_once_all_have_one():
    curve = mean_curve([[(0, 4.0), (5, 2.0), (7, np.nan)], [(3, 6.0), (9, 0.0)]], looks_back=False)
    assert (curve.episodes.tolist(), curve.values.tolist()) == ([3, 5, 9], [5, 4, 1])
    assert mean_curve([[(1, np.inf)]], looks_back=False) is None


def test_a_long_curve_is_thinned_and_keeps_its_ends():
    curve = mean_curve([[(x, x) for x in range(1, 5001)]], looks_back=True)
    assert len(curve.episodes) <= 120 and curve.values[[0, -1]].tolist() == [1, 5000]


def test_the_share_solved_is_kaplan_and_meiers():
    rng = np.random.default_rng(0)
    lengths, solved = rng.integers(1, 30, 50), rng.random(50) < 0.6
    statuses = [Status.SOLVED if won else Status.BUDGET for won in solved]
    curve = share_solved([Run(RunSpec("a", 2, 0), *run) for run in zip(statuses, lengths, strict=True)])
    expected = stats.ecdf(stats.CensoredData.right_censored(lengths, ~solved)).cdf
    assert curve.values == pytest.approx(expected.evaluate(curve.episodes))


def test_only_a_solved_run_ends_on_the_share_of_its_criterion():
    curves, until = {"success": [(100, 0.0), (200, 0.3)]}, parse_until("90%/50")
    ends = [
        successes(Run(RunSpec("a", 2, 0), s, curves=curves), until)[-1][1] for s in ("budget", Status.SOLVED)
    ]
    assert ends == [0.3, 0.9]


def test_regret_that_only_counts_failures_does_not_vary():
    assert rates([(1, 1.0), (3, 2.0), (7, 2.0)]) == [(1, 1), (3, 0.5), (7, 0)]
    assert not varies([rates([(1, 1.0), (2, 1.99), (4, 3.98), (5, 3.98)])])
    assert varies([rates([(1, 1.0), (2, 1.5), (4, 1.8), (5, 1.8)])])


def test_curves_are_shown_at_the_largest_solved_size_where_all_have_enough_runs():
    cells = [("a", 4, 9), ("b", 4, 9), ("a", 8, 5), ("b", 8, 5), ("a", 12, 9), ("b", 12, 2), ("a", 16, 9)]
    runs = [Run(RunSpec(agent, size, seed), Status.SOLVED) for agent, size, n in cells for seed in range(n)]
    runs += [Run(RunSpec(agent, 32, seed), Status.BUDGET) for agent in "ab" for seed in range(9)]
    assert size_to_show(runs) == 8
