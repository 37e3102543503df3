"""The base and the degree, each from a prior that holds only its own law."""

import math
from typing import NamedTuple

from hardrl.growth.curves import GREATEST_BASE, GREATEST_DEGREE, Curves, exponential_laws, power_laws
from hardrl.growth.posterior import Evidence, infer
from hardrl.growth.runs import LARGEST_LOG

Interval = tuple[float, float]

# A real cost follows neither law exactly, so it takes more than the middle 95% to cover the truth that often.
_QUANTILES = (0.01, 0.5, 0.99)
_NEAR_THE_END = 0.95  # An interval that reaches this far up the prior is not bounded by the runs.
_ALL_BUT_FLAT = 0.05
_CLEAR_OF_ZERO = 0.15  # The ratio of the low quantile to the median stays under 0.07 if nothing grows.
_SLIGHT_RISE = 0.2  # As a share of the warm-up.
_LEAST_PLAIN_SHARE = 0.1
_RESOLUTION = 100


class Estimate(NamedTuple):
    value: float
    interval: Interval


def estimate_degree(evidence: Evidence, is_flat: bool) -> Estimate | None:
    """The p of c + a·K^p. A cost that may not grow at all takes c = 0, since a = 0 would allow any degree."""

    def quantiles(prior: Curves) -> list[float]:
        posterior = infer(evidence, prior, _RESOLUTION)
        return posterior.quantiles(posterior.curves.degree, _QUANTILES)

    low, degree, high = quantiles(power_laws(evidence.size_range, warm_up=not is_flat))
    if is_flat and low > _CLEAR_OF_ZERO * degree:
        low, degree, high = quantiles(power_laws(evidence.size_range, warm_up=True, least_ratio=_SLIGHT_RISE))
    if high > _NEAR_THE_END * GREATEST_DEGREE:
        return None
    return Estimate(degree, (0.0 if low < _ALL_BUT_FLAT else low, high))


def estimate_base(evidence: Evidence, warm_up: bool) -> Estimate | None:
    """The b of c + a·b^K, or of c + a·K^p·b^K where the runs call for that factor."""
    prior = exponential_laws(evidence.size_range, warm_up)
    posterior = infer(evidence, prior[prior.degree == 0], _RESOLUTION)
    if warm_up:
        both = posterior + infer(evidence, prior[prior.degree > 0], _RESOLUTION)
        posterior = both if both.weights @ (both.curves.degree == 0) < _LEAST_PLAIN_SHARE else posterior
    low, rate, high = posterior.quantiles(posterior.curves.rate, _QUANTILES)
    if high > min(_NEAR_THE_END * math.log(GREATEST_BASE) / evidence.size_range.unit, LARGEST_LOG):
        return None
    return Estimate(math.exp(rate), (math.exp(low), math.exp(high)))
