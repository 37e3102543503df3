"""Does a cost grow polynomially or exponentially? Censored fits that know only arrays.

Shape letters: N runs, K sizes, E candidate exponents, W candidate warm-ups.
"""

from hardrl.growth.fit import Growth, fit_growth
from hardrl.growth.runs import median_cost

__all__ = ["Growth", "fit_growth", "median_cost"]
