"""How far the median cost at one size may be from that of its runs."""

import numpy as np
from scipy.special import bdtr, betainc

from hardrl.growth.runs import Flags, Floats

_TAIL = 0.025


def median_interval(costs: Floats, solved: Flags) -> tuple[float, float | None] | None:
    """A 95% interval that assumes no law. None under 6 runs, and its upper end None if it is unbounded.

    If every run was solved, its ends are the usual order statistics.
    """
    outside = int((bdtr(np.arange(len(costs)), len(costs), 0.5) <= _TAIL).sum())
    if not outside:
        return None
    # For the lower end, an unsolved run is taken to have been about to succeed.
    return float(np.sort(costs)[outside - 1]), _upper_end(costs, solved)


def _upper_end(costs: Floats, solved: Flags) -> float | None:
    """The first success by which surely half of all runs are solved.

    A success among n runs multiplies the share still going by a Beta(n, 1). The product is taken to be the
    beta with its first two moments, which it is if no run was cut off.
    """
    order = np.lexsort((~solved, costs))
    going = np.arange(len(costs), 0, -1)[solved[order]]
    mean, square = np.cumprod(going / (going + 1)), np.cumprod(going / (going + 2))
    weight = (mean - square) / (square - mean**2)
    sure = costs[order][solved[order]][1 - betainc(mean * weight, (1 - mean) * weight, 0.5) <= _TAIL]
    return float(sure[0]) if len(sure) else None
