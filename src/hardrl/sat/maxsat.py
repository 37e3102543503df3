"""The fewest clauses that an assignment must falsify."""

import numpy as np
from numpy.typing import NDArray
from pysat.examples.rc2 import RC2
from pysat.formula import WCNF

from hardrl.sat.cnf import Cnf


def fewest_falsified(formula: Cnf, prefix: NDArray[np.bool_]) -> int:
    """The fewest falsified clauses over all assignments that begin with the booleans `prefix`."""
    true = {variable if value else -variable for variable, value in enumerate(prefix.tolist(), start=1)}
    remaining, lost = WCNF(), 0
    for clause in formula:
        if true.isdisjoint(clause):
            if unset := sorted({literal for literal in clause if -literal not in true}):
                remaining.append(unset, weight=1)
            else:
                lost += 1
    with RC2(remaining) as solver:
        solver.compute()
        return lost + solver.cost
