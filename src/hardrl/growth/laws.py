"""The two laws of growth, fitted to the medians by profile likelihood.

Both are median(K) = c + a·exp(e·x) with a, c ≥ 0. For c + a·b^K, x = K and e = log b. For c + a·K^p,
x = log K and e = p. A search on ever finer grids finds the global best and, on the way, the whole profile.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from hardrl.growth.medians import Medians
from hardrl.growth.runs import Floats

Law = Literal["polynomial", "exponential"]

HIGHEST_DEGREE = 12
CHI_SQUARED_95 = 3.841
NEGLIGIBLE = 8.0  # A term that is exp(−8) of the other one is as good as absent.
LARGEST_LOG = 700.0  # exp of it is still a finite float.


@dataclass(frozen=True)
class Curve:
    """median(K) = exp(log_warm_up) + exp(log_scale + exponent·x(K))."""

    law: Law
    exponent: float
    log_warm_up: float
    log_scale: float

    def log_median(self, sizes: Floats) -> Floats:
        return np.logaddexp(self.log_warm_up, self.log_scale + self.exponent * _axis(self.law, sizes))


@dataclass(frozen=True, eq=False)
class Profile:
    """The best fit of one law at each exponent, in rising order of exponent."""

    law: Law
    exponents: Floats  # [E]
    deviances: Floats  # [E]
    log_warm_ups: Floats  # [E]
    log_scales: Floats  # [E]

    def deviance(self, up_to: float = np.inf) -> float:
        return float(self.deviances[self.exponents <= up_to].min())

    def curve(self) -> Curve:
        best = np.argmin(self.deviances)
        parts = (self.exponents, self.log_warm_ups, self.log_scales)
        return Curve(self.law, *(float(part[best]) for part in parts))

    def interval(self, dispersion: float) -> tuple[float, float] | None:
        """The exponents that a likelihood-ratio test keeps at 95%; None if they have no upper end."""
        excess = np.sqrt((self.deviances - self.deviance()) / (CHI_SQUARED_95 * dispersion))
        first, last = np.flatnonzero(excess <= 1)[[0, -1]]
        if last == len(excess) - 1:
            return None
        low, high = (
            float(np.interp(1, excess[pair], self.exponents[pair]))
            for pair in ([first, max(first - 1, 0)], [last, last + 1])
        )
        return low, high


def fit_law(law: Law, medians: Medians, *, warm_up: bool = True) -> Profile:
    """Profile one law over its exponent. Without `warm_up`, c is 0."""
    table = _fit_exponents(law, medians, _first_exponents(law, medians.sizes), warm_up)
    for _ in range(4):
        finer = _finer_exponents(table[0], table[1], medians)
        table = np.hstack([table, _fit_exponents(law, medians, finer, warm_up)])
        table = table[:, np.argsort(table[0])]
    return Profile(law, *table)


def dispersion(deviance: float, medians: Medians) -> float:
    """How many times more a fit misses than noise explains. Evidence is divided by it."""
    return max(1.0, deviance / spare_sizes(medians))


def spare_sizes(medians: Medians) -> int:
    """The degrees of freedom that a law's three parameters leave for testing it."""
    return max(int(np.isfinite(medians.above).sum()) - 3, 1)


def _axis(law: Law, sizes: Floats) -> Floats:
    return sizes if law == "exponential" else np.log(sizes)


def _first_exponents(law: Law, sizes: Floats) -> Floats:
    if law == "polynomial":
        return np.linspace(0, HIGHEST_DEGREE, 2 * HIGHEST_DEGREE + 1)
    # From 2% over the whole range to a factor of exp(50) between the two smallest sizes.
    span = sizes[-1] - sizes[0]
    return np.r_[0, np.geomspace(0.02, 50 / max((sizes[1] - sizes[0]) / span, 1e-6), 32) / span]


def _finer_exponents(exponents: Floats, deviances: Floats, medians: Medians) -> Floats:
    """New exponents in the gaps on either side of the best one, and in those where its interval ends."""
    best = deviances.argmin()
    inside = deviances <= deviances[best] + CHI_SQUARED_95 * dispersion(deviances[best], medians)
    first, last = np.flatnonzero(inside)[[0, -1]]
    gaps = np.unique(np.clip([first - 1, best - 1, best, last], 0, len(exponents) - 2))
    return np.linspace(exponents[gaps], exponents[gaps + 1], 5)[1:-1].ravel()


def _fit_exponents(law: Law, medians: Medians, exponents: Floats, warm_up: bool) -> Floats:
    """Rows [4, E]: the exponent, and the deviance, log c and log a of its best fit."""
    axis = _axis(law, medians.sizes)
    growth = exponents[:, None] * (axis - axis[-1])  # [E, K]
    rows = np.arange(len(exponents))
    # The search is over log(c / the growing term at the largest size).
    low, high = growth[:, 0] - NEGLIGIBLE, np.full(len(exponents), NEGLIGIBLE)
    while True:
        ratios = np.linspace(low, high, 13, axis=1) if warm_up else np.full((len(rows), 1), -np.inf)  # [E, W]
        shapes = np.logaddexp(ratios[:, :, None], growth[:, None, :])  # [E, W, K]
        levels = _best_levels(shapes, medians)  # [E, W]
        deviances = medians.deviance(shapes + levels[:, :, None])
        best = rows, deviances.argmin(axis=1)
        step = (high - low) / 12
        if not warm_up or step.max() < 0.02:
            level = levels[best]
            return np.array([exponents, deviances[best], level + ratios[best], level - exponents * axis[-1]])
        low, high = ratios[best] - step, ratios[best] + step


def _best_levels(shapes: Floats, medians: Medians) -> Floats:
    """The constant to add to each log curve [..., K]. Newton's method, on a convex piecewise quadratic."""
    gaps = medians.centre - shapes
    weights = medians.above**-2
    levels = gaps @ weights / weights.sum()
    for _ in range(3):
        weights = medians.precision(shapes + levels[..., None])
        levels = np.einsum("...k,...k", weights, gaps) / np.einsum("...k->...", weights)
    return levels
