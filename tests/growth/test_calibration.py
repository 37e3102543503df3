"""A short, seeded run of benchmarks/calibration.py."""

from dataclasses import replace
from statistics import fmean

import pytest

from benchmarks.calibration import tally
from benchmarks.laws import LAWS, about, polynomial
from benchmarks.simulation import GRID, PLANNED

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("design", [PLANNED, GRID], ids=["planned", "grid"])
@pytest.mark.slow
def test_plain_laws_are_decided_and_none_is_misjudged(design):
    tallies = [(law, tally(law, design, sweeps=3, seed=1)) for law in LAWS if law.truth != "steep"]
    assert fmean(each.wrong for _, each in tallies) <= 0.02
    assert fmean(each.right for law, each in tallies if law.plain) >= 0.93
    assert fmean(each.covered for _, each in tallies if each.covered is not None) >= 0.9


def test_guessing_is_cheap():
    assert tally(LAWS[0], PLANNED, sweeps=10, seed=1).episodes < 50_000


def test_a_sixth_power_on_a_grid_is_not_called_exponential():
    assert fmean(tally(law, GRID, sweeps=10, seed=1).wrong for law in LAWS if law.truth == "steep") <= 0.1


def test_the_tally_notices_a_wrong_verdict():
    assert tally(replace(LAWS[0], truth="polynomial"), PLANNED, sweeps=2).wrong == 1


def test_a_slow_rise_after_a_long_warm_up_keeps_its_degree():
    law = polynomial("2K after 300", about(lambda k: 2 * k, after=300), 1)
    assert tally(law, GRID, sweeps=5, seed=1).covered == 1
