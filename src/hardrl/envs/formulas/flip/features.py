"""The features p(s), one coordinate for each small set S of variables.

They expand the value G(l + D(w, u)) as a polynomial in the unknown solution u. A coordinate is
w_S = ∏_{i ∈ S} w_i times a coefficient that depends only on the level, on |S| and, at an intermediate
state, on how many of its two variables S holds. Sets are ordered by size, then lexicographically.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hardrl import limits
from hardrl.compiling import inline, kernel
from hardrl.envs.dynamics import Array
from hardrl.envs.formulas.flip.dynamics import NONE
from hardrl.errors import InputError

# A set's code is the sum of its variables' marks, modulo 8: 1 for being i, 1 for being j, and this for −1.
_NEGATIVE = 4


@dataclass(frozen=True)
class Expansion:
    """The features of one problem. `signs` [B, ≥ v] begin with w, and `points` are those of `locate`."""

    num_vars: int
    flips: int
    degree: int
    largest_set: int

    @cached_property
    def dimension(self) -> int:
        return sum(math.comb(self.num_vars, size) for size in range(self.largest_set + 1))

    def features(self, signs: Array, points: Array) -> Array:
        """p [B, K, d] of `points` [B, K, 4]. Call `check_room` first."""
        return self._expanded(signs, points, self.coefficients(points))

    def weights(self, assignment: Array) -> Array:
        """θ(u) [d], with θ(u)_S = u_S."""
        self.check_room(1)
        signs = np.where(assignment, 1, -1).astype(np.int8)[None]
        ones = np.ones((1, 1, self.largest_set + 1, 3))
        return self._expanded(signs, np.full((1, 1, 4), NONE), ones)[0, 0]

    def coefficients(self, points: Array) -> Array:
        """[B, K, |S|, how many of i and j are in S], which are 0 where the level is NONE."""
        tables = np.zeros((*points.shape[:2], self.largest_set + 1, 3))
        scratch = np.empty((2, self.degree + 4))
        _tabulate(self.num_vars, self.flips, self.degree, points, scratch, tables)
        return tables

    def check_room(self, vectors: int) -> None:
        if self.dimension > limits.FEATURE_DIMENSION:
            raise InputError(
                f"a feature vector would have {self.dimension:,} entries, past the limit of "
                f"{limits.FEATURE_DIMENSION:,}. kernel(obs_a, obs_b) gives inner products without them"
            )
        limits.check_bytes(
            f"{vectors:,} feature vectors, which kernel(obs_a, obs_b) does not need,",
            8 * vectors * self.dimension,
        )

    def _expanded(self, signs: Array, points: Array, tables: Array) -> Array:
        features = np.empty((*points.shape[:2], self.dimension))
        marks, codes = np.empty(self.num_vars, np.uint8), np.empty(self.dimension, np.uint8)
        _expand(signs, points, tables, self._later_sets, marks, codes, np.zeros(8), features)
        return features

    @cached_property
    def _later_sets(self) -> Array:
        """[k, x]: binom(v − 1 − x, k), the number of sets of k variables that all come after x."""
        counts = np.ones((self.largest_set, self.num_vars), np.int64)
        for size in range(1, self.largest_set):
            counts[size] = counts[size - 1].sum() - counts[size - 1].cumsum()
        return counts


@kernel
def _alpha(v: int, flips: int, degree: int, level: int, alpha: Array) -> None:
    """α_k(l), by r products with 1 − (l + D)/N = (c + Σ_i w_i u_i)/2N, where c = 2H + v − 2l:

    α_k ← (c·α_k + k·α_{k−1} + (v − k)·α_{k+1}) / 2N.
    """
    c, scale = 2.0 * (flips - level) + v, 0.5 / (flips + v)
    for k in range(len(alpha)):
        alpha[k] = k == 0
    for _ in range(degree):
        below = 0.0
        for k in range(min(degree, v) + 1):
            below, alpha[k] = alpha[k], (c * alpha[k] + k * below + (v - k) * alpha[k + 1]) * scale


@inline
def _intermediate(alpha: Array, delta: Array, same: bool, table: Array) -> None:
    """α_|S| − (Δ_|S| + Δ_|S⊕i| + Δ_|S⊕j| + Δ_|S⊕i⊕j|)/4. Entries that no set has are arbitrary."""
    for k in range(len(table)):
        neither, both = (k, k) if same else (k + 2, k - 2)
        table[k, 0] = alpha[k] - (delta[k] + 2 * delta[k + 1] + delta[neither]) / 4
        table[k, 1] = alpha[k] - (2 * delta[k] + delta[k - 1] + delta[k + 1]) / 4
        table[k, 2] = alpha[k] - (delta[k] + 2 * delta[k - 1] + delta[both]) / 4


@kernel
def _tabulate(v: int, flips: int, degree: int, points: Array, scratch: Array, tables: Array) -> None:
    alpha, delta = scratch[0], scratch[1]
    for row in range(points.shape[0]):
        for column in range(points.shape[1]):
            point, table = points[row, column], tables[row, column]
            level, i, j = point[0], point[2], point[3]
            if level == NONE:
                continue
            _alpha(v, flips, degree, level, alpha)
            if i == NONE:
                for k in range(len(table)):
                    table[k, 0] = alpha[k]
                continue
            _alpha(v, flips, degree, level + 2, delta)
            for k in range(len(delta)):
                delta[k] = alpha[k] - delta[k]  # Δ_k = α_k(l) − α_k(l + 2)
            _intermediate(alpha, delta, i == j, table)


@inline
def _mark(signs: Array, point: Array, marks: Array) -> None:
    for variable in range(len(marks)):
        marks[variable] = _NEGATIVE * (signs[variable] < 0)
    if point[1] != NONE:
        marks[point[1]] ^= _NEGATIVE
    if point[2] != NONE:
        marks[point[2]] += 1
        marks[point[3]] += 1


@kernel
def _expand(
    signs: Array,
    points: Array,
    tables: Array,
    later_sets: Array,
    marks: Array,
    codes: Array,
    by_code: Array,
    features: Array,
) -> None:
    """The sets of size k that begin with x are x joined to the last `later_sets[k − 1, x]` of size k − 1."""
    for row in range(points.shape[0]):
        for column in range(points.shape[1]):
            table, vector = tables[row, column], features[row, column]
            _mark(signs[row], points[row, column], marks)
            codes[0], vector[0], filled = 0, table[0, 0], 1
            for size in range(1, len(table)):
                for held in range(3):
                    by_code[held], by_code[_NEGATIVE + held] = table[size, held], -table[size, held]
                smaller_end = filled
                for first in range(len(marks)):
                    mark = marks[first]
                    for rest in range(smaller_end - later_sets[size - 1, first], smaller_end):
                        code = codes[np.uint64(filled)] = (codes[np.uint64(rest)] + mark) & 7
                        vector[np.uint64(filled)] = by_code[np.uint64(code)]
                        filled += 1
