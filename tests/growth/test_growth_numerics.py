"""The noises, the likelihood and the posterior, against simulation and brute force."""

import numpy as np
import pytest
from scipy.special import logsumexp

from hardrl.growth import likelihood, noise
from hardrl.growth.curves import Kind, SizeRange, every_law
from hardrl.growth.posterior import Evidence, infer
from hardrl.growth.runs import Runs


def draw_shapes(rng, count):
    """The logs [shapes, count] of the six plain noises."""
    logistic = [rng.logistic(0, scale, count) for scale in (0.05, 0.25, 0.55, 1)]
    return np.array(
        [*logistic, np.log(rng.exponential(1 / np.log(2), count)), np.log(2 * rng.random(count)) / -1.5]
    )


@pytest.mark.parametrize(
    ("index", "shape", "warm_up"), [*((i, i, 0) for i in range(6)), (6, 2, 38), (7, 4, 38)]
)
def test_each_noise_against_simulation(index, shape, warm_up):
    rng, count = np.random.default_rng(0), 200_000
    chosen = np.where(rng.random(count) < 0.2, (shape + rng.integers(1, 6, count)) % 6, shape)
    logs = draw_shapes(rng, count)[chosen, np.arange(count)] + rng.normal(0, 0.1, count)
    costs, limits = warm_up + (100 - warm_up) * np.exp(logs), np.array([20, 50, 90, 100, 130, 400, 5000])
    expected = (costs[:, None] <= limits).mean(axis=0)
    found = noise.finished_by(np.log(limits), np.log(100), np.log(40), np.array(index))
    np.testing.assert_allclose(found, expected, atol=0.005)


def test_the_misfit_is_a_convolution():
    table, rows = np.random.default_rng(0).normal(0, 30, (50, 3)), np.arange(50)
    distances = np.abs(rows[:, None] - rows)[:, :, None] * noise.STEP / likelihood._MISFIT
    np.testing.assert_allclose(likelihood._with_misfit(table), logsumexp(table - distances, axis=1))


@pytest.mark.parametrize(
    ("sizes", "costs", "step", "batch"),
    [
        ([2, 2, 4], [3, 8, 20], 1, 0),
        ([2, 2, 4], [64, 192, 640], 0, 64),
        ([2, 4, 8], [4, 16, 64], 1, 0),
        ([2, 2, 4], [0.2, 0.6, 0.8], 0.2, 0),
        ([2, 2, 4], [0.13, 0.4, 0.97], 0, 0),
    ],
)
def test_how_costs_were_rounded(sizes, costs, step, batch):
    solved = Runs(np.array(sizes, float), np.array(costs, float), np.ones(3, bool))
    assert tuple(likelihood.Rounding.of(solved)) == pytest.approx((step, batch))


def brute_force(evidence, curves):
    """The weights [C, V], with the free factor summed over a fixed fine grid."""
    shapes = curves.log_shapes(evidence.sizes)
    shapes -= shapes[:, [1]] - evidence.by_size[1].centre
    total = np.zeros((len(curves), len(noise.VARIANT_PRIOR)))
    for shift in np.arange(-1.5, 1.5, 0.1):
        logs = 0
        for size, column in zip(evidence.by_size, shapes.T, strict=True):
            rows = np.rint((column + shift - size.origin) / noise.STEP).clip(0, len(size.log_table) - 1)
            logs = logs + size.log_table[rows.astype(int)]
        total += np.exp(logs)
    return total * noise.VARIANT_PRIOR * np.exp(curves.log_prior)[:, None]


@pytest.mark.parametrize("median", [lambda k: 2**k, lambda k: 20 + k**2, lambda k: 5 * k * 1.1**k])
def test_the_posterior_against_brute_force_on_finer_cells(median):
    sizes, rng = np.repeat([2.0, 4, 8, 12, 20], 4), np.random.default_rng(0)
    needed = np.ceil(median(sizes) * rng.lognormal(0, 0.6, len(sizes)))
    evidence = Evidence(Runs(sizes, needed.clip(max=3000), needed <= 3000), SizeRange.of(sizes, 128))
    prior = every_law(evidence.size_range)
    finer = prior.split(rng)
    assert np.exp(finer.log_prior).sum() == pytest.approx(np.exp(prior.log_prior).sum())

    weights, posterior = brute_force(evidence, finer), infer(evidence, prior)
    polynomial = weights[finer.kind == Kind.POLYNOMIAL][:, ~noise.STUCK_BY_SIZE].sum()
    assert np.log(posterior.odds) == pytest.approx(np.log(weights.sum() / polynomial - 1), abs=0.4)
    high_degree = weights[finer.kind == Kind.HIGH_DEGREE].sum() / weights.sum()
    assert posterior.high_degree_share == pytest.approx(high_degree, abs=0.03)
