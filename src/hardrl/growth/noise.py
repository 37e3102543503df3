"""How the cost of one run scatters about the median, and how a run may be stuck for good.

A variant is one noise together with one way of being stuck. The posterior averages over all of them.
"""

import functools

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from hardrl.growth.runs import Floats, Indices

STEP = 0.05  # The spacing of every grid of log costs.
_REACH = 1000  # Steps on either side of the median, which are enough for any table.
_BLUR = 0.1
_STRAY = 0.2  # The share of runs that follow one of the other noises.

# The shapes are log-logistic of four scales, exponential, and Pareto. A noise multiplies the whole median, or
# only what is left of it after a warm-up that every run pays alike.
_SHAPE = np.array([0, 1, 2, 3, 4, 5, 2, 4])
_AFTER_WARM_UP = np.array([0, 0, 0, 0, 0, 0, 1, 1])
_NOISE_PRIOR = np.array([0.14, 0.15, 0.14, 0.14, 0.14, 0.15, 0.07, 0.07])
_MOST_WARM_UP = 0.95  # As a share of the cheapest success, and of the median.
# Never stuck; stuck in a fixed share of runs; and stuck with some chance for each unit of size.
_STUCK_PRIOR = np.array([0.67, 0.09, 0.09, 0.04, 0.04, 0.035, 0.035])
_STUCK_A_RUN = np.array([0, 0.04, 0.14, 0.38, 0, 0, 0])
_STUCK_A_UNIT = np.array([0, 0, 0, 0, 0.01, 0.02, 0.05])

NOISES = len(_NOISE_PRIOR)
NOISE_OF = np.repeat(np.arange(NOISES), len(_STUCK_PRIOR))  # [V]
STUCK_OF = np.tile(np.arange(len(_STUCK_PRIOR)), NOISES)  # [V]
VARIANT_PRIOR = _NOISE_PRIOR[NOISE_OF] * _STUCK_PRIOR[STUCK_OF]
STUCK_BY_SIZE = _STUCK_A_UNIT[STUCK_OF] > 0


@functools.cache
def _cumulative() -> Floats:
    """P(log(cost / median) ≤ z) [2·_REACH + 1, shapes], for z in steps."""
    z = STEP * np.arange(-_REACH, _REACH + 1)
    logistic = [expit(z / scale) for scale in (0.05, 0.25, 0.55, 1.0)]
    exponential, pareto = -np.expm1(-np.log(2) * np.exp(z)), np.maximum(1 - np.exp(-1.5 * z) / 2, 0)
    pure = gaussian_filter1d(np.stack([*logistic, exponential, pareto], 1), _BLUR / STEP, 0, mode="nearest")
    others = (pure.sum(axis=1, keepdims=True) - pure) / (pure.shape[1] - 1)
    return (1 - _STRAY) * pure + _STRAY * others


def finished_by(log_cost: Floats | float, log_median: Floats, log_cheapest: float, noise: Indices) -> Floats:
    """The probability that a run which is not stuck costs at most that much. The arguments broadcast."""
    warm_up = _AFTER_WARM_UP[noise] * _MOST_WARM_UP * np.exp(np.minimum(log_cheapest - log_median, 0))
    ratio = (np.exp(np.minimum(log_cost - log_median, 100)) - warm_up) / (1 - warm_up)
    place = np.clip(np.log(np.maximum(ratio, 1e-30)) / STEP + _REACH, 0, 2 * _REACH - 0.5)
    row, table, shape = place.astype(np.intp), _cumulative(), _SHAPE[noise]
    below = table[row, shape]
    return below + (place - row) * (table[row + 1, shape] - below)


def not_stuck(units_of_size: float) -> Floats:
    """The probability [V] that a run would finish, given time."""
    return ((1 - _STUCK_A_RUN) * (1 - _STUCK_A_UNIT) ** units_of_size)[STUCK_OF]
