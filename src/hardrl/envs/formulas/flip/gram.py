"""Inner products of features that are never built.

Split each set S into T, its part among the at most four variables that two states have on offer, and the
rest. The coefficients depend on the rest only by its size k, and its signs sum to a Krawtchouk polynomial:

    ⟨p(s), p(s′)⟩ = Σ_T w_T·w′_T Σ_k K_k(D)·coefficient(s, T, k)·coefficient(s′, T, k),

where D is the distance of w and w′ on the n other variables.
"""

import numpy as np

from hardrl import limits
from hardrl.compiling import inline, kernel
from hardrl.envs.dynamics import Array
from hardrl.envs.formulas.flip.dynamics import NONE
from hardrl.envs.formulas.flip.features import Expansion

_SLICE_WORK = 2**27


def gram(expansion: Expansion, signs: Array, points: Array, other_signs: Array, other_points: Array) -> Array:
    """[B, B′] for states with the `signs` [B, ≥ v] and `points` [B, 1, 4]."""
    limits.check_bytes("this matrix of inner products", 8 * len(points) * len(other_points))
    products, v = np.empty((len(points), len(other_points))), expansion.num_vars
    one = signs, points, expansion.coefficients(points)
    other = other_signs, other_points, expansion.coefficients(other_points)
    rows = 1 + _SLICE_WORK // ((v + 100) * (len(other_points) + 1))
    for first in range(0, len(points), rows):
        _fill(v, one, other, first, np.empty(4, np.int64), products[first : first + rows])
    return products


@inline
def _krawtchouk_sum(n: int, distance: int, smallest: int, one: Array, other: Array) -> float:
    """Σ_k K_k(D)·one[smallest + k]·other[smallest + k], where

    (k + 1)·K_{k+1} = (n − 2D)·K_k − (n − k + 1)·K_{k−1}.
    """
    total, below, current = 0.0, 0.0, 1.0
    for k in range(min(len(one) - smallest, n + 1)):
        total += current * one[smallest + k] * other[smallest + k]
        below, current = current, ((n - 2 * distance) * current - (n - k + 1) * below) / (k + 1)
    return total


@inline
def _gather_offered(point: Array, other_point: Array, offered: Array) -> int:
    """Write the distinct variables that two points have on offer, and return how many there are."""
    count = 0
    for variable in (point[2], point[3], other_point[2], other_point[3]):
        is_new = variable != NONE
        for earlier in range(count):
            is_new &= offered[earlier] != variable
        if is_new:
            offered[count] = variable
            count += 1
    return count


@inline
def _product(v: int, one: tuple[Array, ...], other: tuple[Array, ...], offered: Array) -> float:
    (w, point, table), (other_w, other_point, other_table) = one, other
    count, distance, total = _gather_offered(point, other_point, offered), 0, 0.0
    for variable in range(np.uint64(v)):  # Unsigned indices let the loop vectorise.
        distance += w[variable] != other_w[variable]
    for member in range(count):
        distance -= w[offered[member]] != other_w[offered[member]]
    for subset in range(1 << count):
        size, sign, held, other_held = 0, 1, 0, 0
        for member in range(count):
            if subset >> member & 1:
                x = offered[member]
                size, sign = size + 1, sign * w[x] * other_w[x]
                held += int(x == point[2]) + int(x == point[3])
                other_held += int(x == other_point[2]) + int(x == other_point[3])
        total += sign * _krawtchouk_sum(v - count, distance, size, table[:, held], other_table[:, other_held])
    return total


@kernel
def _fill(
    v: int, ones: tuple[Array, ...], others: tuple[Array, ...], first: int, offered: Array, products: Array
) -> None:
    for row in range(products.shape[0]):
        one = ones[0][first + row], ones[1][first + row, 0], ones[2][first + row, 0]
        for column in range(products.shape[1]):
            other = others[0][column], others[1][column, 0], others[2][column, 0]
            products[row, column] = _product(v, one, other, offered)
