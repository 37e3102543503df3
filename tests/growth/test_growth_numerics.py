"""The likelihood and the search, against SciPy's distributions and optimisers."""

import numpy as np
import pytest
from hardrl.growth.laws import fit_law
from hardrl.growth.medians import _burr, estimate_medians
from scipy import optimize, stats

from hardrl.growth.runs import Runs


@pytest.mark.parametrize("tail", [0.02, 1, 5])
@pytest.mark.parametrize("solved", [True, False])
def test_burr_likelihood_and_derivatives(tail, solved):
    noise, step = np.linspace(-6, 4, 11), 1e-6

    def literal(noise, tail):
        law = stats.burr12(1, 1 / tail)
        cost = law.median() * np.exp(noise)
        return law.logpdf(cost) + np.log(cost) if solved else law.logsf(cost)

    by_noise = (literal(noise + step, tail) - literal(noise - step, tail)) / (2 * step)
    by_tail = (literal(noise, tail * np.exp(step)) - literal(noise, tail * np.exp(-step))) / (2 * step)
    expected = [literal(noise, tail), by_noise, by_tail]
    np.testing.assert_allclose(_burr(noise, np.full(11, solved), tail), expected, atol=1e-5)


def noisy_medians(median, seeds, budget):
    sizes = np.repeat(np.arange(2.0, 13), seeds)
    needed = median(sizes) * np.random.default_rng(0).exponential(1 / np.log(2), len(sizes))
    return estimate_medians(Runs(sizes, needed.clip(max=budget), needed <= budget))


def test_medians_are_recovered_beyond_the_budget():
    medians = noisy_medians(lambda k: 2**k, 2000, budget=1000)
    np.testing.assert_allclose(
        medians.centre, medians.sizes * np.log(2), atol=0.2
    )  # The budget is 1.4 below.


@pytest.mark.parametrize("law", ["polynomial", "exponential"])
@pytest.mark.parametrize("median", [lambda k: 30 + 2**k, lambda k: k**2, lambda k: 3**k])
def test_the_search_finds_the_global_best(law, median):
    medians = noisy_medians(median, 20, budget=3000)
    axis = medians.sizes if law == "exponential" else np.log(medians.sizes)

    def deviance(point):
        log_c, log_a, exponent = point[:, :, None]
        return medians.deviance(np.logaddexp(log_c, log_a + exponent * axis))

    bounds = [(-15, 10), (-30, 10), (0, 12)]
    options = {"vectorized": True, "updating": "deferred", "polish": False, "tol": 1e-5, "seed": 0}
    best = optimize.differential_evolution(deviance, bounds, **options)
    profile = fit_law(law, medians)
    assert profile.deviance() == pytest.approx(best.fun, abs=0.05)
    assert medians.deviance(profile.curve().log_median(medians.sizes)) == pytest.approx(profile.deviance())
