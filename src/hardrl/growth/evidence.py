"""Both laws fitted to the same runs, and the questions that the verdict asks of them."""

from dataclasses import dataclass

import numpy as np

from hardrl.growth.laws import HIGHEST_DEGREE, Profile, dispersion, fit_law
from hardrl.growth.medians import Medians, estimate_medians
from hardrl.growth.runs import Runs

MARGIN = 3.0  # The lead in log-likelihood that counts as clear.
LOW_DEGREE = 4
FLAT_RISE = np.log(1.5)


@dataclass(frozen=True)
class Evidence:
    medians: Medians
    exponential: Profile
    polynomial: Profile

    @property
    def best(self) -> Profile:
        return min(self.polynomial, self.exponential, key=Profile.deviance)

    @property
    def dispersion(self) -> float:
        return dispersion(self.best.deviance(), self.medians)

    def _lead(self, deviance: float, rival: float) -> float:
        return (rival - deviance) / (2 * self.dispersion)

    def exponential_lead(self, degree: float = LOW_DEGREE) -> float:
        """The exponential law's lead in log-likelihood over all polynomials up to `degree`."""
        return self._lead(self.exponential.deviance(), self.polynomial.deviance(degree))

    @property
    def needs_high_degree(self) -> bool:
        """Whether a degree above 4 clearly beats the lower ones."""
        return self._lead(self.polynomial.deviance(), self.polynomial.deviance(LOW_DEGREE)) >= MARGIN

    @property
    def survives_high_degrees(self) -> bool:
        """Whether the exponential law keeps the lead asked of it, from +3 at degree 4 to −3 at degree 12.

        Asking only that it not clearly lose would pass K⁶ whenever the sizes cannot tell the two apart.
        """
        degrees = np.linspace(LOW_DEGREE, HIGHEST_DEGREE, 17)
        asked = np.linspace(MARGIN, -MARGIN, 17)
        return all(self.exponential_lead(degree) >= lead for degree, lead in zip(degrees, asked, strict=True))

    @property
    def log_rise(self) -> float:
        """The log of the factor by which the better fit grows from the smallest size to the largest."""
        first, last = self.best.curve().log_median(self.medians.sizes[[0, -1]])
        return float(last - first)

    @property
    def barely_rises(self) -> bool:
        """Whether the rise is small, or no clear improvement on a constant."""
        gain = self._lead(self.best.deviance(), self.polynomial.deviance(0))
        return self.log_rise < FLAT_RISE or gain < MARGIN

    @property
    def outruns_polynomial(self) -> bool:
        """Whether the largest size costs clearly more than the polynomial, and at least twice as much."""
        medians = self.medians
        gap = medians.centre[-1] - self.polynomial.curve().log_median(medians.sizes)[-1]
        return bool(gap > max(3.5 * medians.below[-1], np.log(2)))

    def without_warm_up(self) -> "Evidence":
        """The fits with c = 0. Under a flat cost a warm-up would leave the exponent free."""
        return _fit_laws(self.medians, warm_up=False)


def weigh(runs: Runs) -> Evidence:
    return _fit_laws(estimate_medians(runs), warm_up=True)


def _fit_laws(medians: Medians, warm_up: bool) -> Evidence:
    exponential = fit_law("exponential", medians, warm_up=warm_up)
    return Evidence(medians, exponential, fit_law("polynomial", medians, warm_up=warm_up))
