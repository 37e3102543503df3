"""Does a cost grow polynomially or exponentially? A posterior over growth laws that knows only arrays.

Shape letters: N runs, K sizes, C curves, S draws, J grid points of the log median, V variants of the noise.
"""

from hardrl.growth.fit import Growth, fit_growth
from hardrl.growth.runs import median_cost

__all__ = ["Growth", "fit_growth", "median_cost"]
