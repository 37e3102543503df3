"""Both laws fitted to the same runs, and the questions that the verdict asks of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from hardrl.growth.laws import Profile, dispersion, fit_law, spare_sizes
from hardrl.growth.medians import Medians

MARGIN = 3.0  # The lead in log-likelihood that counts as clear.
LOW_DEGREE = 4
PLAIN_MARGIN = 5.0  # Asked against a·K^p, which has one parameter fewer than the exponential law.
MIDDLE_DEGREE, MIDDLE_MARGIN = 6, 1.0
FLAT_RISE = np.log(1.5)
LONG_SPAN = 8
FLAT_DEGREE = 0.5


@dataclass(frozen=True)
class Evidence:
    medians: Medians
    exponential: Profile
    polynomial: Profile

    @cached_property
    def plain(self) -> "Evidence":
        """The fits with no warm-up, c = 0."""
        return weigh(self.medians, warm_up=False)

    @property
    def best(self) -> Profile:
        return min(self.polynomial, self.exponential, key=Profile.deviance)

    @property
    def dispersion(self) -> float:
        return dispersion(self.best.deviance(), self.medians)

    def _lead(self, deviance: float, rival: float) -> float:
        """A lead in log-likelihood, discounted if even the better law fails a 1% test of its fit."""
        misfits = chdtrc(spare_sizes(self.medians), self.best.deviance()) < 0.01
        return (rival - deviance) / (2 * self.dispersion if misfits else 2)

    def exponential_lead(self, degree: float = np.inf) -> float:
        """The exponential law's lead over all polynomials up to `degree`."""
        return self._lead(self.exponential.deviance(), self.polynomial.deviance(degree))

    @property
    def needs_high_degree(self) -> bool:
        """Whether a degree above 4 clearly beats the lower ones."""
        return self._lead(self.polynomial.deviance(), self.polynomial.deviance(LOW_DEGREE)) >= MARGIN

    @property
    def survives_high_degrees(self) -> bool:
        """Whether the exponential law stands against the degrees above 4.

        Not losing clearly is too little, since it passes K⁶ whenever few sizes are solved. So it must also
        beat every plain power a·K^p by a wide margin. Against the degrees up to 6 with a warm-up it may
        trail a little if it needs no warm-up itself, being then the simpler law, and must lead otherwise.
        """
        own = self.exponential.deviance()
        needs_warm_up = self._lead(own, self.plain.exponential.deviance()) >= MARGIN
        return (
            self.exponential_lead() > -MARGIN
            and self._lead(own, self.plain.polynomial.deviance()) >= PLAIN_MARGIN
            and self.exponential_lead(MIDDLE_DEGREE) >= (MIDDLE_MARGIN if needs_warm_up else -MIDDLE_MARGIN)
        )

    @property
    def log_rise(self) -> float:
        """The log of the factor by which the better fit grows from the smallest size to the largest."""
        first, last = self.best.curve().log_median(self.medians.sizes[[0, -1]])
        return float(last - first)

    @property
    def is_flat(self) -> bool:
        """Whether the cost is constant or nearly so, and noise could hide no more than growth like √K."""
        degrees = self.plain.polynomial.interval(self.plain.dispersion)
        if degrees is None or degrees[1] >= FLAT_DEGREE:
            return False
        if self._lead(self.best.deviance(), self.polynomial.deviance(0)) < MARGIN:
            return True
        # A small rise that speeds up over a short range may be an exponential emerging from its warm-up.
        sizes = self.medians.sizes
        emerging = self.polynomial.curve().exponent > 1 and sizes[-1] < LONG_SPAN * sizes[0]
        return self.log_rise < FLAT_RISE and not emerging

    @property
    def outruns_polynomial(self) -> bool:
        """Whether the largest size costs clearly more than the polynomial, and at least twice as much."""
        medians = self.medians
        gap = medians.centre[-1] - self.polynomial.curve().log_median(medians.sizes)[-1]
        return bool(gap > max(3.5 * medians.below[-1], np.log(2)))


def weigh(medians: Medians, *, warm_up: bool = True) -> Evidence:
    exponential = fit_law("exponential", medians, warm_up=warm_up)
    return Evidence(medians, exponential, fit_law("polynomial", medians, warm_up=warm_up))
