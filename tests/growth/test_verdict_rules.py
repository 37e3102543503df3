"""One test for each rule of the verdict, on costs whose law is known."""

import numpy as np
import pytest

from hardrl.growth import fit_growth

pytestmark = pytest.mark.filterwarnings("error")

LADDER = (2, 3, 4, 6, 8, 10, 12, 14, 16, 20, 24, 32, 48, 64)
DOUBLING = {size: 2.0**size for size in LADDER}


def runs(median, sizes=LADDER, budget=np.inf, spread=0.0, seeds=20):
    """Sizes, costs and solved, with lognormal noise about `median`."""
    size = np.repeat(np.array(sizes, dtype=float), seeds)
    needed = median(size) * np.random.default_rng(0).lognormal(0, spread, len(size))
    return size, np.minimum(needed, budget), needed <= budget


def test_censored_runs_are_neither_dropped_nor_taken_at_face_value():
    sizes, costs, solved = runs(lambda k: 2**k, range(2, 19), budget=2000, spread=1.5)
    low, high = fit_growth(sizes, costs, solved).base_interval
    assert 1.7 < low < 2 < high < 2.3
    assert fit_growth(sizes[solved], costs[solved], solved[solved]).verdict != "exponential"
    assert fit_growth(sizes, costs, np.ones_like(solved)).verdict != "exponential"


def test_sizes_with_no_success_are_evidence():
    sizes, costs, solved = runs(lambda k: k, LADDER[:-2], spread=0.3)
    assert fit_growth(sizes, costs, solved).verdict == "polynomial"
    costs[sizes == 32], solved[sizes == 32] = 10_000, False
    assert fit_growth(sizes, costs, solved).verdict != "polynomial"


def test_a_jump_at_the_largest_size_withholds_polynomial():
    growth = fit_growth(*runs(lambda k: k**2 * np.where(k == 64, 5, 1)))
    assert growth.verdict == "inconclusive"
    assert "jumps at the largest size" in growth.reason


def test_crashed_runs_are_no_data():
    sizes, costs, solved = runs(lambda k: k**2, spread=0.5)
    crashed = np.arange(len(sizes)) % 5 == 0
    with_crashes = fit_growth(sizes, np.where(crashed, np.nan, costs), ~crashed, crashed=crashed)
    assert with_crashes == fit_growth(sizes[~crashed], costs[~crashed], solved[~crashed])
    assert with_crashes.verdict == "polynomial"


def test_nothing_but_crashes():
    growth = fit_growth([2, 4], [0, 0], [False, False], crashed=[True, True])
    assert (growth.verdict, growth.lower_bound) == ("inconclusive", None)
    assert "crashed" in growth.reason


def test_a_warm_up_is_not_growth():
    assert fit_growth(*runs(lambda k: 500 + k**2, spread=0.1)).degree == pytest.approx(2, abs=0.15)
    assert fit_growth(*runs(lambda k: 500 + 2**k, LADDER[:9], spread=0.1)).base == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("degree", [0.5, 1, 2, 3, 4])
def test_degrees_up_to_four_are_polynomial(degree):
    growth = fit_growth(*runs(lambda k: k**degree))
    assert growth.verdict == "polynomial"
    assert growth.degree == pytest.approx(degree, abs=0.05)
    assert growth.degree_interval[0] <= degree <= growth.degree_interval[1]


@pytest.mark.parametrize("degree", [5, 6, 8, 11])
@pytest.mark.parametrize("sizes", [LADDER, range(2, 13), (2, 3, 4)])
def test_higher_degrees_are_neither_verdict(degree, sizes):
    growth = fit_growth(*runs(lambda k: k**degree, sizes, spread=0.3))
    assert growth.verdict == "inconclusive"
    assert "higher degree" in growth.reason


@pytest.mark.parametrize("sizes", [(2, 3, 4, 6, 8, 10, 12), (2, 4, 8, 16), (20, 40, 60, 80)])
@pytest.mark.parametrize("base", [1.5, 2, 3])
def test_an_exact_exponential_gives_its_base(base, sizes):
    growth = fit_growth(*runs(lambda k: base**k, sizes))
    assert growth.verdict == "exponential"
    assert growth.base == pytest.approx(base, rel=0.03)
    assert growth.base_interval[0] <= base <= growth.base_interval[1]


def test_a_tie_says_what_to_run_next():
    narrow = fit_growth(*runs(lambda k: 2**k, range(8, 12), spread=1))
    assert narrow.verdict == "inconclusive"
    assert "Run larger sizes" in narrow.reason
    assert "larger budget" in fit_growth(*runs(lambda k: 2**k, range(8, 12), 2000, spread=1)).reason


@pytest.mark.parametrize(("cost", "spread"), [(1, 0), (4096, 0), (50, 0.02), (1e-4, 0.3)])
def test_a_flat_cost_is_polynomial_over_an_eightfold_span(cost, spread):
    growth = fit_growth(*runs(lambda k: cost, (2, 4, 8, 16), spread=spread))
    assert growth.verdict == "polynomial"
    assert growth.degree < 0.15
    assert fit_growth(*runs(lambda k: cost, (2, 4, 8), spread=spread)).verdict == "inconclusive"


def test_a_few_stuck_runs_leave_a_polynomial_standing_unless_they_grow_with_size():
    sizes, costs, _ = runs(lambda k: 5 * k, spread=0.3)
    luck = np.random.default_rng(0).random(len(sizes))
    evenly, by_size = (
        fit_growth(sizes, np.where(ok, costs, 1e4), ok) for ok in (luck < 0.85, luck < 0.97**sizes)
    )
    assert (evenly.verdict, by_size.verdict, by_size.base) == ("polynomial", "exponential", None)
    assert "ever fewer runs are solved" in by_size.reason


def test_noise_that_could_hide_growth_is_not_flat():
    assert fit_growth(*runs(lambda k: 30, (2, 4, 8), spread=2, seeds=3)).verdict == "inconclusive"


def test_an_exponential_that_is_only_emerging_gets_no_verdict():
    assert fit_growth(*runs(lambda k: 1000 + 2**k, range(2, 9))).verdict == "inconclusive"
    bending = fit_growth(*runs(lambda k: 1.2e6 + 2**k, (2, 6, 10, 14, 16, 17, 18, 19, 20)))
    assert bending.verdict == "inconclusive"


@pytest.mark.parametrize(
    ("chance", "bounds", "verdict"),
    [
        ({8: 256}, (), "inconclusive"),
        ({8: 4100}, (), "inconclusive"),
        ({8: 1e5}, (), "polynomial"),
        ({8: np.inf}, (), "polynomial"),
        (None, (), "inconclusive"),
        ({8: 1e5}, {8}, "polynomial"),
        ({8: 256}, {8}, "inconclusive"),
        ({4: 1e5}, (), "polynomial"),
        ({4: 256, 16: 1e5}, (), "inconclusive"),
    ],
)
def test_in_a_sweep_a_flat_cost_must_beat_chance(chance, bounds, verdict):
    batch = runs(lambda k: 4096, (1, 2, 4, 8))
    assert fit_growth(*batch, chance=chance, chance_is_lower_bound=bounds, in_sweep=True).verdict == verdict
    assert fit_growth(*batch, chance=chance, chance_is_lower_bound=bounds).verdict == "polynomial"


def test_a_batch_counted_in_steps_is_not_polynomial_unless_chance_is():
    steps = runs(lambda k: 2**40 * k, LADDER[:12])
    assert fit_growth(*steps, chance={k: k * 2**k for k in LADDER}, in_sweep=True).verdict == "inconclusive"
    assert fit_growth(*steps, chance={k: 2**40 * k for k in LADDER}, in_sweep=True).verdict == "polynomial"


@pytest.mark.parametrize("ending", ["gave_up", "crashed"])
def test_polynomial_is_withheld_if_early_endings_grow_with_size(ending):
    sizes, costs, _ = runs(lambda k: k**2, spread=0.3)
    everywhere = np.arange(len(sizes)) % 4 == 0
    assert fit_growth(sizes, costs, ~everywhere, **{ending: everywhere}).verdict == "polynomial"
    late = everywhere & (sizes >= 32)
    growth = fit_growth(sizes, costs, ~late, **{ending: late})
    assert growth.verdict == "inconclusive"
    assert "more frequent" in growth.reason


def test_giving_up_is_censoring_and_leaves_exponential_standing():
    sizes, costs, solved = runs(lambda k: 2**k, budget=10_000, spread=0.5)
    growth = fit_growth(sizes, costs, solved, gave_up=~solved)
    assert growth.verdict == "exponential"
    assert growth == fit_growth(sizes, costs, solved)


def test_solving_nothing_gives_a_lower_bound():
    growth = fit_growth([6, 6, 6, 8], [40, 2000, 2000, 2000], [False] * 4)
    assert (growth.verdict, growth.lower_bound, growth.base) == ("inconclusive", 2000, None)
    assert "at size 6 is more than 2,000 episodes" in growth.reason
    assert growth.predict([6]) is None


def test_a_shifted_cost_gives_the_same_base():
    sizes, costs, solved = runs(lambda k: 2**k, range(2, 15), spread=1)
    plain, shifted = (fit_growth(sizes, costs + shift, solved) for shift in (0, 100))
    assert shifted.base_interval[0] < plain.base < shifted.base_interval[1]


def test_a_reason_names_the_unit_and_the_sizes():
    growth = fit_growth(*runs(lambda k: k), unit="steps")
    assert "sizes 2 to 64" in growth.reason
    assert "in steps" in growth.reason
    assert (growth.unit, growth.size_range) == ("steps", (2, 64))


@pytest.mark.parametrize(
    ("factor", "words"),
    [
        (0.25, "4 times faster than chance"),
        (1, "no better than chance within this budget, and a longer warm-up is not excluded"),
        (3, "3 times slower than chance"),
    ],
)
def test_the_ratio_to_chance_and_its_wording(factor, words):
    growth = fit_growth(*runs(lambda k: factor * 2**k, budget=10_000), chance=DOUBLING)
    assert growth.chance_ratio == pytest.approx(factor)
    assert factor * 2**growth.chance_size <= 10_000 < factor * 2 ** (growth.chance_size + 2)
    assert words in growth.chance_note


def test_the_ratio_to_chance_allows_for_censoring():
    needed = np.random.default_rng(0).geometric(1 / 1024, 4000)
    growth = fit_growth([10] * 4000, needed.clip(max=900), needed <= 900, chance={10: 1024})
    assert growth.chance_ratio == pytest.approx(1, abs=0.06)


def test_a_bound_on_chance_gives_no_ratio():
    flat = runs(lambda k: 10, (2, 4, 8))
    beaten = fit_growth(*flat, chance={8: 1000}, chance_is_lower_bound={8})
    assert beaten.chance_ratio is None
    assert "at least 100 times faster" in beaten.chance_note
    assert fit_growth(*flat, chance={8: 5}, chance_is_lower_bound={8}).chance_note == ""
    assert fit_growth(*flat, chance={4: 20, 8: np.inf}).chance_size == 4


def test_two_runs_far_below_chance_beat_it():
    growth = fit_growth([48, 48], [30, 3000], [True, True], chance={48: 2.0**48})
    assert "faster than chance" in growth.chance_note
