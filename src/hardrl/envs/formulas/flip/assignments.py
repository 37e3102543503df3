"""Assignments that users give: the start, the solution and hypotheses."""

import numpy as np
from numpy.typing import ArrayLike

from hardrl.envs.dynamics import Array
from hardrl.errors import InputError
from hardrl.sat.cnf import Cnf


def checked_assignment(name: str, values: ArrayLike, *lengths: int) -> Array:
    """A new bool array from booleans, from 0 and 1, or from −1 and +1."""
    array = np.asarray(values, object if isinstance(values, list | tuple) else None)
    if array.ndim == 1 and len(array) in lengths:
        if array.dtype == bool:
            return array.copy()
        true = array == 1
        if (true | (array == 0)).all() or (true | (array == -1)).all():
            return true
    raise InputError(f"{name} must hold {lengths[0]:,} values, each True or False, not {values!r:.60}")


def played_assignment(name: str, values: ArrayLike, original: Cnf, played: Cnf) -> Array:
    """Read-only bool [v] for `played`, which is `original` or its 3-CNF, from values for either."""
    assignment = checked_assignment(name, values, original.num_vars, played.num_vars)
    if len(assignment) < played.num_vars:
        assignment = np.concatenate([assignment, _defined_variables(original, assignment)])
    assignment.flags.writeable = False
    return assignment


def _defined_variables(formula: Cnf, assignment: Array) -> Array:
    """Those of `to_three_cnf`: in a clause of k literals, the disjunctions of its first 2 … k − 2."""
    widths = np.diff(formula.offsets)
    first, end = np.repeat(formula.offsets[:-1], widths), np.repeat(formula.offsets[1:], widths)  # [L]
    holds = assignment[np.abs(formula.literals) - 1] == (formula.literals > 0)
    place, true_so_far = np.arange(len(holds)), np.cumsum(holds)
    any_so_far = true_so_far > (true_so_far - holds)[first]
    return any_so_far[(first < place) & (place < end - 2)]
