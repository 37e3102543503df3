"""Coordinates in which the features seen so far are well scaled, whatever scale they came in."""

import numpy as np

from hardrl.envs.dynamics import Array

# Keeping a direction that is only rounding costs time. Dropping a real one could exclude the truth.
_NEGLIGIBLE = 1e-12


def extended_factor(factor: Array, rows: Array) -> Array:
    """R with RᵀR = factorᵀfactor + rowsᵀrows. A Gram matrix would round small directions away."""
    return np.asarray(np.linalg.qr(np.vstack([factor, rows]), mode="r"))


class Whitening:
    """A basis T [d, r] of the span of the N rows F seen, with (FT)ᵀ(FT) = N·I.

    For parameters x = Ty, ‖y‖² is the mean of (F_i·x)². So if every seen row has a value within ±M, then
    y lies in the box [−M, M]^r: the box follows from the range of values and assumes nothing of x.
    """

    def __init__(self, dimension: int) -> None:
        self._triangle, self._rows = np.zeros((0, dimension)), 0

    def add(self, rows: Array) -> None:
        self._triangle = extended_factor(self._triangle, rows)
        self._rows += len(rows)

    @property
    def rank(self) -> int:
        return self.basis().shape[1]

    def basis(self) -> Array:
        scales = np.linalg.norm(self._triangle, axis=0)
        scales[scales == 0] = np.inf
        _, singular, directions = np.linalg.svd(self._triangle / scales, full_matrices=False)
        kept = singular > _NEGLIGIBLE
        return directions[kept].T / singular[kept] / scales[:, None] * np.sqrt(self._rows)
