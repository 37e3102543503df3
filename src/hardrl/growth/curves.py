"""The prior over the shape of the median cost.

With K₀ the smallest size and x = 2K/K₀, the median is a free factor times

    c + d·x + (x/2)^p · b^(K − K₀).

The space of (log c, log d, exponent) is cut into cells, and one curve drawn within each cell stands for it.
The exponent is p where b = 1, and log log b otherwise. The posterior splits the cells that matter.
"""

import functools
import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hardrl.growth.runs import Flags, Floats, Indices

LOW_DEGREE = 4
USUAL_TOP = 128  # Over a longer range of sizes, proportionally slower rates of growth can be seen.
GREATEST_BASE, GREATEST_DEGREE = 256.0, 12.0
# An exponential counts if it rises this much over the sizes run, or up to the top, or has at least this base.
_LEAST_RISE, _LEAST_RISE_TO_TOP, _LEAST_BASE = 24.0, 44.0, 1.04
_VISIBLE = 2.0  # At the top, a steep last term is at least this many times the others.

_ABSENT = -1000.0  # The log of a coefficient that is 0.
_LOG_D = (-5.0, 7.0)


class Kind(IntEnum):
    POLYNOMIAL = 0
    HIGH_DEGREE = 1
    EXPONENTIAL = 2


@dataclass(frozen=True)
class SizeRange:
    smallest: float
    top: float  # The largest size that was run, or that a plan may yet run.
    unit: float  # What counts as one unit of size.
    least_rate: float  # The log of the least base that counts as exponential.

    @classmethod
    def of(cls, sizes: Floats, top: float = 0) -> SizeRange:
        largest, top = float(sizes.max()), float(max(sizes.max(), top))
        # Sizes that are not whole have no natural unit, so the largest stands for the usual top.
        unit = 1.0 if (sizes % 1 == 0).all() else top / USUAL_TOP
        # A slower exponential could not be told from a line over the sizes that were run.
        least_rate = min(
            math.log(_LEAST_RISE) / largest, math.log(_LEAST_RISE_TO_TOP) / top, math.log(_LEAST_BASE) / unit
        )
        return cls(float(sizes.min()), top, unit, least_rate)

    @property
    def stuck_unit(self) -> float:
        """The stretch of sizes to which a chance of getting stuck applies."""
        return max(self.unit, self.top / USUAL_TOP)


@dataclass(frozen=True, eq=False)
class Curves:
    sizes: SizeRange
    kind: NDArray[np.int8]  # [C]
    power: Floats  # [C], the p of an exponential
    corner: Floats  # [C, 3]
    width: Floats  # [C, 3], 0 along a parameter that is fixed
    point: Floats  # [C, 3], the curve that stands for the cell
    log_prior: Floats  # [C]

    def __len__(self) -> int:
        return len(self.kind)

    def __getitem__(self, rows: Indices | Flags) -> Curves:
        return Curves(self.sizes, *(column[rows] for column in self._columns()))

    def __add__(self, other: Curves) -> Curves:
        return Curves(self.sizes, *map(np.concatenate, zip(self._columns(), other._columns(), strict=True)))

    def _columns(self) -> tuple[NDArray[Any], ...]:
        return self.kind, self.power, self.corner, self.width, self.point, self.log_prior

    @functools.cached_property
    def degree(self) -> Floats:
        """p [C]."""
        return np.where(self.kind == Kind.EXPONENTIAL, self.power, self.point[:, 2])

    @functools.cached_property
    def rate(self) -> Floats:
        """log b [C]."""
        return np.where(self.kind == Kind.EXPONENTIAL, np.exp(self.point[:, 2]), 0.0)

    def log_terms(self, size: float) -> tuple[Floats, Floats]:
        """The logs [C] of c + d·x, and of the last term."""
        log_ratio = math.log(size) - math.log(self.sizes.smallest)
        early = np.logaddexp(self.point[:, 0], self.point[:, 1] + math.log(2) + log_ratio)
        return early, self.degree * log_ratio + self.rate * (size - self.sizes.smallest)

    def log_shapes(self, sizes: Floats) -> Floats:
        """The log medians [C, K], up to each curve's free factor."""
        return np.stack([np.logaddexp(*self.log_terms(size)) for size in sizes.tolist()], axis=1)

    def split(self, rng: np.random.Generator) -> Curves:
        """Every cell halved along each of its free parameters, with a new curve in each part."""
        halves = np.array(list(product((0, 1), repeat=3)))
        rows, parts = np.nonzero(~((self.width[:, None] == 0) & (halves == 1)).any(axis=2))
        parents, width = self[rows], self.width[rows] / 2
        corner = parents.corner + halves[parts] * width
        log_prior = parents.log_prior - math.log(2) * np.count_nonzero(width, axis=1)
        point = corner + width * rng.random(width.shape)
        return Curves(self.sizes, parents.kind, parents.power, corner, width, point, log_prior)


Axis = tuple[float, float, int]  # from, to, and the number of cells


@dataclass(frozen=True)
class _Law:
    """One kind of last term, and its share of a prior."""

    kind: Kind
    weight: float
    exponent: Axis
    power: int = 0
    log_c: tuple[float, float] = (-2.0, 14.0)
    chance_of_c: float = 0.65
    chance_of_d: float = 0.3

    def curves(self, sizes: SizeRange) -> Curves:
        """With and without c, and with and without d. Fewer free parameters leave room for finer cells."""
        absent: Axis = (_ABSENT, _ABSENT, 1)
        c, d, (low, high, cells) = self.chance_of_c, self.chance_of_d, self.exponent
        choices: list[tuple[float, list[Axis]]] = [
            ((1 - c) * (1 - d), [absent, absent, (low, high, cells * (8 if high > low else 1))]),
            (c * (1 - d), [(*self.log_c, 24), absent, self.exponent]),
            ((1 - c) * d, [absent, (*_LOG_D, 12), self.exponent]),
            (c * d, [(*self.log_c, 6), (*_LOG_D, 4), self.exponent]),
        ]
        return _joined(self._cells(sizes, self.weight * share, axes) for share, axes in choices if share)

    def _cells(self, sizes: SizeRange, weight: float, axes: list[Axis]) -> Curves:
        starts = [np.linspace(low, high, cells, endpoint=False) for low, high, cells in axes]
        corner = np.stack(np.meshgrid(*starts, indexing="ij"), axis=-1).reshape(-1, 3)
        count = len(corner)
        width = np.tile([(high - low) / cells for low, high, cells in axes], (count, 1))
        point = corner + width * np.random.default_rng([self.kind, self.power, count]).random(width.shape)
        kind, power = np.full(count, self.kind, np.int8), np.full(count, float(self.power))
        return Curves(sizes, kind, power, corner, width, point, np.full(count, math.log(weight / count)))


def _joined(parts: Iterable[Curves]) -> Curves:
    return functools.reduce(operator.add, parts)


def _exponentials(sizes: SizeRange, weight: float, least_rate: float) -> list[_Law]:
    rates: Axis = (math.log(least_rate), math.log(math.log(GREATEST_BASE) / sizes.unit), 28)
    return [_Law(Kind.EXPONENTIAL, weight * share, rates, p) for p, share in enumerate((0.5, 0.25, 0.25))]


@functools.lru_cache(maxsize=4)
def every_law(sizes: SizeRange, chance_rate: float | None = None) -> Curves:
    """The prior behind a verdict. `chance_rate` is the log of the base of random play, where it is known.

    It has no degree between 4 and 5, or K⁴ could never be told from a degree just above it. A steep term
    that stays hidden over the whole range is left out too, since no run could refute it.
    """
    degrees: list[tuple[float, Axis]] = [(0.15, (0, 2.5, 12)), (0.05, (2.5, LOW_DEGREE, 8))]
    degrees += [(weight, (p, p, 1)) for p, weight in enumerate((0.03, 0.07, 0.06, 0.03, 0.01))]
    polynomials = [_Law(Kind.POLYNOMIAL, weight, axis, chance_of_d=0.08) for weight, axis in degrees]
    steep = [
        _Law(Kind.HIGH_DEGREE, 0.09, (LOW_DEGREE + 1, 7, 8), log_c=(-2, 5.5), chance_of_c=0.4),
        _Law(Kind.HIGH_DEGREE, 0.01, (7, GREATEST_DEGREE, 10), log_c=(-2, 5.5), chance_of_c=0.4),
        _Law(Kind.HIGH_DEGREE, 0.007, (LOW_DEGREE + 1, 7, 8), log_c=(5.5, 12), chance_of_c=1),
        *_exponentials(sizes, 0.5, sizes.least_rate),
    ]
    if chance_rate is not None and chance_rate >= sizes.least_rate:  # Many agents cost a multiple of chance.
        steep.append(_Law(Kind.EXPONENTIAL, 0.15, (math.log(chance_rate), math.log(chance_rate), 1)))
    return _joined(law.curves(sizes) for law in polynomials) + _showing(_VISIBLE, sizes, steep)


def power_laws(sizes: SizeRange, warm_up: bool, least_ratio: float = 1) -> Curves:
    """c + a·K^p with any degree alike, for estimating the degree. At the top, a·K^p ≥ `least_ratio`·c."""
    law = _Law(Kind.POLYNOMIAL, 1, (0, GREATEST_DEGREE, 96), chance_of_c=0.65 * warm_up, chance_of_d=0)
    return _showing(least_ratio, sizes, [law])


def exponential_laws(sizes: SizeRange, warm_up: bool) -> Curves:
    """Exponentials down to one that is all but flat, for estimating the base."""
    laws = _exponentials(sizes, 1, 0.02 / sizes.top)
    return _showing(1, sizes, laws if warm_up else [replace(laws[0], chance_of_c=0, chance_of_d=0)])


def _showing(ratio: float, sizes: SizeRange, laws: list[_Law]) -> Curves:
    """The curves whose last term is at least `ratio` times the others at the top of the range."""
    curves = _joined(law.curves(sizes) for law in laws)
    early, last = curves.log_terms(sizes.top)
    return curves[last >= early + math.log(ratio)]
