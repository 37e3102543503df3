"""Whether some solution lies within a given distance, which is the ground truth of the 0/1 reward."""

from itertools import chain

import numpy as np
from pysat.card import CardEnc, EncType

from hardrl.envs.dynamics import Array
from hardrl.sat.cnf import Cnf
from hardrl.sat.solver import solutions, solve

_MOST_LISTED, _MOST_LISTED_VALUES = 2**14, 2**22


class NearbySolutions:
    """Answers from the solutions that it knows where they suffice, for the question is NP-hard."""

    def __init__(self, formula: Cnf, solution: Array, is_unique: bool) -> None:
        self._formula, self._known = formula, solution[None]  # bool [k, v]
        self._knows_all = self._has_listed = is_unique

    def within(self, assignment: Array, radius: int) -> bool:
        """Whether a solution differs from `assignment`, bool [v], in at most `radius` variables."""
        if np.count_nonzero(self._known != assignment, axis=1).min() <= radius:
            return True
        if not self._has_listed:
            self._list_solutions()
            return self.within(assignment, radius)
        return not self._knows_all and self._search(assignment, radius)

    def within_after_flip(self, assignment: Array, variables: Array, radius: int) -> Array:
        """`within` after each one of `variables` is flipped, in their shape."""
        if not self.within(assignment, radius + 1):
            return np.zeros(variables.shape, bool)
        differs = self._known != assignment  # [k, v]
        distances = np.count_nonzero(differs, axis=1)
        if distances.min() < radius:
            return np.ones(variables.shape, bool)
        # A solution that is at the radius or just past it needs the flip to go its way.
        near = differs[distances <= radius + 1].any(axis=0)
        if not self._knows_all:
            for variable in np.unique(variables[~near[variables]]):
                near[variable] = self.within(assignment ^ (np.arange(len(near)) == variable), radius)
        return near[variables]

    def _list_solutions(self) -> None:
        """Learn all solutions, if they are few."""
        listed = solutions(self._formula, min(_MOST_LISTED, _MOST_LISTED_VALUES // self._formula.num_vars))
        self._has_listed = True
        if listed is not None:
            self._known, self._knows_all = listed, True

    def _search(self, assignment: Array, radius: int) -> bool:
        v = self._formula.num_vars
        differs = np.where(assignment, -1, 1) * np.arange(1, v + 1)
        near = CardEnc.atmost(differs.tolist(), radius, top_id=v, encoding=EncType.kmtotalizer)
        solution = solve(Cnf(chain(self._formula, near.clauses), max(v, near.nv)))
        if solution is not None:
            self._known = np.vstack([self._known[-_MOST_LISTED:], solution[:v]])
        return solution is not None
