"""Allowing for errors in a user's features: the errors η that a run tries in turn, and the bound on V*.

If some hypothesis meets Equations (A) and (B) within η at every state, it promises at least V* − 2Hη. But if
the errors exceed η, the class may hold only hypotheses that explain a poor policy, and no episode shows it.
So a bound counts only once classes with wider errors have found no policy that earns more than it promised.
"""

from typing import NamedTuple

# In multiples of the stated error: as far as every run goes, and as far as contradictions drive it.
_CHECKED, _WIDEST = 4, 16


class Bound(NamedTuple):
    """V* ≤ `upper`, if the features are off by at most `error`."""

    upper: float
    error: float


class Allowance:
    """`error` starts at 0, since exact features find their policy soonest so. All is in the task's units."""

    def __init__(self, stated: float, horizon: int) -> None:
        self.error, self.is_final = 0.0, False
        self._stated, self._horizon = stated, horizon
        self._promises: dict[float, float] = {}

    def conclude(self, promise: float, lower: float) -> None:
        """Move on from a class with nothing left to try, in which no hypothesis exceeds `promise`."""
        if self.error:
            self._promises[self.error] = promise
        self.is_final = self.error >= self._stated * (_WIDEST if promise < lower else _CHECKED)
        if not self.is_final:
            self.error = 2 * self.error or self._stated

    def bound(self, lower: float) -> Bound | None:
        """From the narrowest class that still promises what a policy is known to earn."""
        for error, promise in self._promises.items():
            if self.is_final and promise >= lower:
                return Bound(promise + 2 * self._horizon * error, error)
        return None
