import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardrl.errors import InputError
from hardrl.growth import fit_growth, median_cost

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def doubling():
    sizes = np.repeat(np.arange(2, 17), 20)
    needed = np.random.default_rng(1).geometric(0.5**sizes)
    return sizes, needed.clip(max=10_000), needed <= 10_000


@pytest.mark.parametrize(
    ("arguments", "keywords", "cause"),
    [
        (([], [], []), {}, "no runs"),
        (([1, 2], [1], [1, 1]), {}, "costs has 1 entries for 2 runs"),
        (([1], [np.nan], [True]), {}, "costs must be finite"),
        (([1], [np.inf], [False]), {}, "costs must be finite"),
        (([1, 1], [1, -2], [1, 1]), {}, "entry 1 is -2"),
        (([0], [1], [True]), {}, "sizes must be finite and above 0"),
        (([[1]], [1], [True]), {}, "flat list"),
        (([1], [1], ["solved"]), {}, "solved must be a list of numbers"),
        (([1], [1], [2]), {}, "true or false"),
        (([1], [1], [None]), {}, "true or false"),
        (([1], [1], [True]), {"crashed": [True]}, "false for a run that gave up or crashed"),
        (([1], [1], [True]), {"chance": {1: np.nan}}, "chance must be"),
        (([1], [1], [True]), {"chance": [4]}, "chance must map"),
    ],
)
def test_bad_input_names_its_cause(arguments, keywords, cause):
    with pytest.raises(InputError, match=cause):
        fit_growth(*arguments, **keywords)


@pytest.mark.parametrize(
    ("sizes", "costs", "advice"),
    [
        ([4] * 3, [5, 6, 7], "Run more sizes"),
        ([4, 4, 32, 32], [5, 6, 70, 80], "Run more sizes"),
        ([2, 4, 8, 16], [4, 16, 256, 65536], "Run more seeds"),
        ([2, 4, 8] * 3, [0] * 9, "finer unit"),
    ],
)
def test_too_little_data_is_inconclusive(sizes, costs, advice):
    growth = fit_growth(sizes, costs, [True] * len(sizes))
    assert growth.verdict == "inconclusive"
    assert advice in growth.reason


@pytest.mark.parametrize("scale", [1e-200, 1e-4, 0.3, 1e200])
def test_the_unit_does_not_matter(doubling, scale):
    sizes, costs, solved = doubling
    original, scaled = fit_growth(*doubling), fit_growth(sizes, costs * scale, solved)
    assert scaled.verdict == original.verdict
    assert scaled.base_interval == pytest.approx(original.base_interval, rel=1e-2)
    assert scaled.predict([9]) / scale == pytest.approx(original.predict([9]), rel=3e-2)


def test_order_and_container_do_not_matter(doubling):
    frame = pd.DataFrame(dict(zip("abc", doubling, strict=True))).sample(frac=1, random_state=0)
    assert fit_growth(frame.a, frame.b, frame.c) == fit_growth(*(column.tolist() for column in doubling))


def test_runs_cut_off_at_zero_say_nothing(doubling):
    padded = (np.r_[column, [extra] * 30] for column, extra in zip(doubling, (16, 0, False), strict=True))
    assert fit_growth(*padded) == fit_growth(*doubling)


def test_uneven_seeds(doubling):
    keep = np.arange(len(doubling[0])) % 20 < 21 - doubling[0] * 5 // 4
    assert fit_growth(*(column[keep] for column in doubling)).verdict == "exponential"


def test_thousands_of_sizes():
    sizes = np.repeat(np.linspace(2, 200, 3000), 2)
    needed = np.random.default_rng(0).exponential(2**sizes)
    growth = fit_growth(sizes, needed.clip(max=1e4), needed <= 1e4)
    assert (growth.verdict, growth.base) == ("exponential", pytest.approx(2, abs=0.1))


def test_predict_gives_the_median(doubling):
    growth = fit_growth(*doubling)
    assert growth.predict([6, 12]) == pytest.approx(np.log(2) * 2.0 ** np.array([6, 12]), rel=0.25)
    assert growth.predict([40]) == growth.predict([40], "exponential") > growth.predict([40], "polynomial")
    assert np.isfinite(growth.predict([1e6])).all()
    with pytest.raises(InputError, match="law must be"):
        growth.predict([4], "cubic")


COSTS = st.sampled_from([0, 1e-300, 1e-4, 1, 2, 3, 4096, 1e300]) | st.floats(0, 1e6)
SIZES = st.sampled_from([1e-9, 1, 1 + 1e-12, 2, 3, 8, 64, 1e18])


@settings(max_examples=100)
@given(
    st.dictionaries(SIZES, st.lists(st.tuples(COSTS, st.booleans() | st.just(True)), min_size=2), min_size=3),
    st.dictionaries(SIZES, COSTS | st.just(np.inf)),
)
def test_any_valid_input_gives_strict_json_and_no_warning(table, chance):
    rows = [(size, cost, solved) for size, results in table.items() for cost, solved in results]
    growth = fit_growth(*zip(*rows, strict=True), chance=chance, in_sweep=True)
    assert json.loads(json.dumps(growth.to_dict(), allow_nan=False)) == growth.to_dict()
    for value, interval in ((growth.base, growth.base_interval), (growth.degree, growth.degree_interval)):
        assert value is interval is None or interval[0] <= value <= interval[1]
    medians = growth.predict(list(table))
    assert medians is None or np.isfinite(medians).all()


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans()), max_size=12))
def test_median_cost_is_the_product_limit_median(results):
    survival, expected = 1.0, None
    for time in sorted({cost for cost, solved in results if solved}):
        survival *= 1 - results.count((time, True)) / sum(cost >= time for cost, _ in results)
        if survival < 0.5 + 1e-9:
            expected = time
            break
    assert median_cost([cost for cost, _ in results], [solved for _, solved in results]) == expected
