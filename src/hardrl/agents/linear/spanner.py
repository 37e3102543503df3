"""A few rows that express every row of a matrix with small coefficients: the talk's John's basis.

Shape letters: N rows, d columns, r the rank.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import blas, lapack, qr

from hardrl import limits
from hardrl.compiling import kernel
from hardrl.envs.dynamics import Array
from hardrl.errors import InputError
from hardrl.options import real_number

_RANK_TOLERANCE = 1e-9
_ROUNDING = 1e-15  # a column this far below the largest is taken for zero
_WATCHED = 500  # Swaps push other rows over the bound, so the nearest to it are kept up to date too.
_SAFE_TO_UPDATE = 16  # An update of larger coefficients would lose digits to cancellation.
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
    columns = _scaled_columns(_checked_matrix(features))
    if columns.shape[1] == 0:
        return np.zeros(0, np.int64), columns
    landmarks, basis, inverse = _first_landmarks(columns)
    del columns
    coefficients = blas.dtrmm(1.0, inverse, basis, side=1, lower=1)
    while True:
        largest = _largest(coefficients, axis=1)
        if largest.max() <= bound:
            coefficients[landmarks] = np.eye(len(landmarks))
            return landmarks, coefficients
        watched = np.argsort(-largest)[: max(_WATCHED, np.count_nonzero(largest > bound))]
        before = landmarks.copy()
        _swap_in(landmarks, watched, np.ascontiguousarray(coefficients[watched]), bound)
        if largest.max() <= _SAFE_TO_UPDATE:
            coefficients = _updated(coefficients, landmarks, np.flatnonzero(landmarks != before))
        else:
            np.matmul(basis, np.linalg.inv(basis[landmarks]), out=coefficients)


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


def _scaled_columns(matrix: Array) -> Array:
    """The columns that are not zero, each scaled to a largest entry of 1, in LAPACK's column order."""
    columns = np.array(matrix, order="F")
    scales = _largest(columns, axis=0)
    if not np.isfinite(scales).all():
        raise InputError("features has an entry that is not finite")
    used = scales > _ROUNDING * scales.max(initial=0)
    if not used.all():
        columns = columns.T[used].T
    columns /= scales[used]
    return columns


def _first_landmarks(columns: Array) -> tuple[Array, Array, Array]:
    """The pivot rows [r] of Gaussian elimination, its factor L [N, r], and the inverse of L on those rows.

    L is a tame basis of the columns.
    """
    if len(columns) >= columns.shape[1]:
        landmarks, basis, inverse, upper = _eliminate(columns)
        upper_inverse, is_singular = lapack.dtrtri(upper)
        # This bounds the condition number, and so spares most matrices of full rank the search for it.
        norms = blas.dnrm2(inverse.ravel("K")) * blas.dnrm2(upper_inverse.ravel("K"))
        if not is_singular and len(columns) ** 0.5 * norms < 1 / _RANK_TOLERANCE:
            return landmarks, basis, inverse
    return _eliminate(_independent_columns(columns))[:3]


def _independent_columns(columns: Array) -> Array:
    """[N, r]: columns that span all the others."""
    # Pivoting is slow on a tall matrix, and its triangular factor has the same dependencies.
    _, triangle = qr(columns, mode="raw", check_finite=False)
    pivoted, order = qr(triangle, mode="r", pivoting=True, check_finite=False)
    lengths = np.abs(pivoted.diagonal())
    rank = np.count_nonzero(lengths > _RANK_TOLERANCE * lengths[0])
    return columns if rank == columns.shape[1] else columns.T[order[:rank]].T


def _eliminate(columns: Array) -> tuple[Array, Array, Array, Array]:
    """What `_first_landmarks` returns, and the factor U [r, r]."""
    lower, exchanges, _ = lapack.dgetrf(columns)
    rank = len(exchanges)
    upper = np.triu(lower[:rank])
    lower[:rank] -= upper
    np.fill_diagonal(lower, 1)
    inverse, _ = lapack.dtrtri(lower[:rank], lower=1)
    origins: dict[int, int] = {}  # of the rows that moved
    for row, other in enumerate(exchanges.tolist()):
        origins[row], origins[other] = origins.get(other, other), origins.get(row, row)
    lower[list(origins.values())] = lower[list(origins)]
    return np.array([origins[row] for row in range(rank)]), lower, inverse, upper


def _updated(coefficients: Array, landmarks: Array, changed: Array) -> Array:
    """The coefficients, overwritten, after the landmarks at the places `changed` were replaced."""
    entering = coefficients[landmarks[changed]]
    square = entering[:, changed]
    entering[np.arange(len(changed)), changed] -= 1
    change = np.linalg.solve(square, entering)
    return blas.dgemm(-1.0, coefficients.T[changed].T, change, 1.0, coefficients, overwrite_c=True)


def _swap_in(landmarks: Array, rows: Array, coefficients: Array, bound: float) -> None:
    """Swap `rows` into `landmarks` until their own `coefficients`, updated in place, are within `bound`."""
    i = blas.idamax(coefficients.ravel()) // len(landmarks)
    while abs(pivot := coefficients[i, j := blas.idamax(coefficients[i])]) > bound:
        landmarks[j] = rows[i]
        change = coefficients[i].copy()
        change[j] -= 1
        i = _subtract_outer(coefficients, j, change / pivot)


@kernel
def _subtract_outer(matrix: Array, column: int, change: Array) -> int:
    """Subtract `matrix[:, column]` ⊗ `change`, and return the first row with the largest magnitude."""
    best, best_row = np.int64(0), 0
    for row in range(len(matrix)):
        factor, largest = matrix[row, column], np.int64(0)
        for place in range(len(change)):
            matrix[row, place] = entry = matrix[row, place] - factor * change[place]
            # Magnitudes order as their bits do, and a maximum of integers can be vectorised.
            largest = np.maximum(largest, np.float64(abs(entry)).view(np.int64))
        if largest > best:
            best, best_row = largest, row
    return best_row
