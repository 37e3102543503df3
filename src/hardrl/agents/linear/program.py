"""A linear program that is solved many times under small changes, each time from the last basis."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

import highspy
import numpy as np

from hardrl.envs.dynamics import Array

# Callers scale their rows. Devex pricing (1) spares recomputing edge weights after each change.
_OPTIONS = {
    "output_flag": False,
    "presolve": "off",
    "simplex_scale_strategy": 0,
    "simplex_dual_edge_weight_strategy": 1,
}
MOST_COLUMNS = 2_000
_IDLE_ROWS_PER_COLUMN = 2
_ROWS_AT_ONCE = 16
_TOLERANCE = 1e-6


class Undecided(Exception):
    """The solver found neither a solution nor a proof that there is none."""


@dataclass(frozen=True)
class Row:
    """Bounds (low, high) on coefficients·y: `loose` always holds, and `tight` once committed to."""

    coefficients: Array
    loose: tuple[float, float] = (-np.inf, np.inf)
    tight: tuple[float, float] = (-np.inf, np.inf)


def worst(errors: Array, tolerance: float) -> list[int]:
    """The places of the few largest errors that exceed `tolerance`."""
    (broken,) = np.nonzero(errors > tolerance)
    return broken[np.argsort(-errors[broken])[:_ROWS_AT_ONCE]].tolist()


class Program:
    """Maximise objective·y over the box [−box, box]^D and low ≤ rows·y ≤ high.

    Further rows go by a key, a tuple that `row_of` turns into a Row. The rows are dense and few of them bind,
    so the solver holds a row only from when it is broken or asked for until it has fallen idle.
    """

    def __init__(
        self, objective: Array, box: float, rows: Array, low: Array, high: Array, row_of: Callable[..., Row]
    ) -> None:
        self.solves, self._row_of = 0, row_of
        self._rows, self._low, self._high = rows, low, high
        self._keyed: dict[Hashable, tuple[int, Row]] = {}
        self._committed: set[Hashable] = set()
        self._highs = highspy.Highs()
        for option, value in _OPTIONS.items():
            self._highs.setOptionValue(option, value)
        columns = max(len(objective), 1)  # HiGHS does not check the rows of a program without columns.
        self._highs.addVars(columns, np.full(columns, -box), np.full(columns, box))
        self.aim_at(objective)

    def aim_at(self, objective: Array) -> None:
        self.objective = objective
        self._highs.changeColsCost(len(objective), np.arange(len(objective)), -objective)

    def include(self, keys: Iterable[Hashable]) -> bool:
        """Add the rows of these keys, and say whether any was new."""
        new = {key: self._row(key) for key in keys if key not in self._keyed}
        for key, row in new.items():
            self._keyed[key] = len(self._keyed), row
        if new:
            low, high = np.array([row.loose for row in new.values()]).T
            self._add(np.array([row.coefficients for row in new.values()]), low, high)
        return bool(new)

    def renew(self, key: Hashable) -> None:
        """Take the loose bounds of an uncommitted row afresh."""
        self.include([key])
        self._keyed[key] = index, row = self._keyed[key][0], self._row(key)
        self._highs.changeRowBounds(index, *row.loose)

    def commit(self, keys: Iterable[Hashable]) -> None:
        """Hold exactly the rows of these keys to their tight bounds."""
        wanted = set(keys)
        if len(self._keyed) > len(wanted) + _IDLE_ROWS_PER_COLUMN * len(self.objective):
            self._drop_idle_rows()
        self.include(sorted(wanted - self._committed, key=hash))
        for key in wanted ^ self._committed:
            index, row = self._keyed[key]
            self._highs.changeRowBounds(index, *(row.tight if key in wanted else row.loose))
        self._committed = wanted

    def solve(self) -> Array | None:
        """The best point, or None if there is none."""
        self.solves += 1
        while (point := self._solve_held_rows()) is not None:
            values = self._rows @ point
            errors = np.maximum(self._low - values, values - self._high)
            if not self.include(worst(errors, _TOLERANCE)):
                break
        return point

    def _row(self, key: Hashable) -> Row:
        if isinstance(key, int):
            return Row(self._rows[key], (self._low[key], self._high[key]))
        return self._row_of(key)

    def _solve_held_rows(self) -> Array | None:
        for _ in range(2):
            self._highs.run()
            status = self._highs.getModelStatus()
            if status == highspy.HighsModelStatus.kOptimal:
                return np.array(self._highs.getSolution().col_value[: len(self.objective)])
            if status == highspy.HighsModelStatus.kInfeasible:
                return None
            self._highs.clearSolver()
        raise Undecided

    def _add(self, rows: Array, low: Array, high: Array) -> None:
        count, width = rows.shape
        starts, columns = np.arange(count) * width, np.tile(np.arange(width), count)
        self._highs.addRows(count, low, high, rows.size, starts, columns, rows.ravel())

    def _drop_idle_rows(self) -> None:
        """Rows that are basic do not hold the last point in place, so the basis survives their removal."""
        basis = self._highs.getBasis()
        if not basis.valid:
            return
        status, basic = basis.row_status, highspy.HighsBasisStatus.kBasic
        idle = [
            key for key, (at, _) in self._keyed.items() if status[at] == basic and key not in self._committed
        ]
        self._highs.deleteRows(len(idle), np.array([self._keyed.pop(key)[0] for key in idle], np.int32))
        self._keyed = {key: (at, row) for at, (key, (_, row)) in enumerate(self._keyed.items())}
