"""A short, seeded run of the cases in benchmarks/calibration.py."""

from statistics import fmean

import pytest

from benchmarks.calibration import AGENT_LIKE, NARROW, STEEP, WIDE, tally

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("scenario", AGENT_LIKE, ids=lambda scenario: scenario.name)
def test_costs_like_real_agents_come_out_right(scenario):
    result = tally(scenario, 20, seed=1)
    assert result.wrong == 0
    assert result.right >= 0.95


def test_wide_ranges_are_decided_and_the_base_is_covered():
    results = {law: [tally(case, 8, seed=1) for case in cases] for law, cases in WIDE.items()}
    everything = [result for group in results.values() for result in group]
    assert fmean(result.wrong for result in everything) <= 0.02
    assert fmean(result.right for result in everything) >= 0.9
    for law in ("1.3^K", "2^K", "3^K"):
        assert fmean(result.covered for result in results[law]) >= 0.9


@pytest.mark.parametrize("cases", [NARROW, STEEP], ids=["narrow", "sixth power"])
def test_hard_cases_are_rarely_wrong(cases):
    assert fmean(tally(case, 15, seed=1).wrong for case in cases) <= 0.02
