"""A few rows that express every row of a matrix with small coefficients: the talk's John's basis.

Shape letters: N rows, d columns, r the rank.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import blas, lapack, qr

from hardrl import limits
from hardrl.envs.dynamics import Array
from hardrl.errors import InputError
from hardrl.options import real_number

_RANK_TOLERANCE = 1e-9
_ROUNDING = 1e-15  # a column this far below the largest is taken for zero
_WATCHED = 500  # Swaps push other rows over the bound, so the nearest to it are kept up to date too.
_LEAST_GAIN = 1 + 1e-9  # a smaller gain in volume may be rounding, and swaps could then cycle


def barycentric_spanner(features: ArrayLike, tolerance: float = 1.05) -> tuple[Array, Array]:
    """Pick a few rows of a matrix, the landmarks, of which every row is a combination with small weights.

        features = coefficients @ features[landmarks],    |coefficients| ≤ tolerance

    Replacing landmark j by row i multiplies the landmarks' volume by `abs(coefficients[i, j])`, so swaps end
    once no coefficient exceeds the tolerance (Awerbuch and Kleinberg, 2004). The rank r is found with each
    column scaled to a largest entry of 1, and ignores directions below 10⁻⁹ of the largest.

    Args:
        features: A real matrix [N, d]. It needs memory for about three copies.
        tolerance: The bound on the coefficients, at least 1. A larger one takes fewer swaps.

    Returns:
        The row indices `landmarks` [r], and `coefficients` [N, r].
    """
    bound = max(real_number("tolerance", tolerance, least=1), _LEAST_GAIN)
    columns = _independent_columns(_checked_matrix(features))
    if columns.shape[1] == 0:
        return np.zeros(0, np.int64), columns
    landmarks, basis = _eliminate(columns)
    coefficients = np.empty(basis.shape)
    while True:
        np.matmul(basis, np.linalg.inv(basis[landmarks]), out=coefficients)
        largest = _largest(coefficients, axis=1)
        if largest.max() <= bound:
            coefficients[landmarks] = np.eye(len(landmarks))
            return landmarks, coefficients
        watched = np.argsort(-largest)[: max(_WATCHED, np.count_nonzero(largest > bound))]
        _swap_in(landmarks, watched, coefficients[watched], bound)


def _checked_matrix(features: ArrayLike) -> Array:
    try:
        matrix = np.asarray(features)
    except ValueError:
        raise InputError("features must be a matrix, but its rows differ in length") from None
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(f"features must be a real matrix [N, d], not {matrix.dtype} of shape {matrix.shape}")
    limits.check_bytes("the spanner's copy of the features", 8 * matrix.size)
    return matrix.astype(float, copy=False)


def _largest(matrix: Array, axis: int) -> Array:
    """The largest magnitudes along `axis`, without a copy of the matrix."""
    return np.maximum(matrix.max(axis, initial=0), -matrix.min(axis, initial=0))


def _independent_columns(matrix: Array) -> Array:
    """[N, r]: columns that span all the others, each scaled to a largest entry of 1."""
    scales = _largest(matrix, axis=0)
    if not np.isfinite(scales).all():
        raise InputError("features has an entry that is not finite")
    used = np.flatnonzero(scales > _ROUNDING * scales.max(initial=0))
    scaled = matrix.T[used].T  # in the column order that LAPACK works in
    if len(used) == 0:
        return scaled
    scaled /= scales[used]
    # Pivoting is slow on a tall matrix, and its triangular factor has the same dependencies.
    _, triangle = qr(scaled, mode="raw", check_finite=False)
    pivoted, order = qr(triangle, mode="r", pivoting=True, check_finite=False)
    lengths = np.abs(pivoted.diagonal())
    rank = np.count_nonzero(lengths > _RANK_TOLERANCE * lengths[0])
    return scaled if rank == len(used) else scaled.T[order[:rank]].T


def _eliminate(columns: Array) -> tuple[Array, Array]:
    """The pivot rows [r] of Gaussian elimination, and its factor L [N, r]: a tame basis of the columns."""
    lower, exchanges, _ = lapack.dgetrf(columns, overwrite_a=True)
    rank = len(exchanges)
    lower[:rank] = np.tril(lower[:rank], -1) + np.eye(rank)
    rows = np.arange(len(lower))
    for row, other in enumerate(exchanges):
        rows[[row, other]] = rows[[other, row]]
    moved = np.flatnonzero(rows != np.arange(len(rows)))
    lower[rows[moved]] = lower[moved]
    return rows[:rank].copy(), lower


def _swap_in(landmarks: Array, rows: Array, coefficients: Array, bound: float) -> None:
    """Swap `rows` into `landmarks` until their own `coefficients`, updated in place, are within `bound`."""
    while True:
        i, j = divmod(blas.idamax(coefficients.ravel()), len(landmarks))
        pivot = coefficients[i, j]
        if abs(pivot) <= bound:
            return
        landmarks[j] = rows[i]
        change = coefficients[i].copy()
        change[j] -= 1
        blas.dger(-1 / pivot, change, coefficients[:, j].copy(), a=coefficients.T, overwrite_a=True)
