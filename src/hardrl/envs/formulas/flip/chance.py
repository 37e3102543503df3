"""How often uniformly random flips reach a solution, by backward induction over all assignments."""

import numpy as np

from hardrl.envs.dynamics import Array
from hardrl.envs.formulas.flip.dynamics import NONE
from hardrl.sat.cnf import Cnf

_MOST_WORK = 2**24
_CALL_COST = 2**11  # what one NumPy call costs, in array entries


def uniform_chance(formula: Cnf, start: Array, moves: str, flips: int, num_actions: int) -> float | None:
    """The probability for one episode, or None where counting would take more than a moment."""
    v = formula.num_vars
    if (2**v + _CALL_COST) * (flips + formula.num_clauses) * num_actions > _MOST_WORK:
        return None
    # On the two-action rung, the third variable is as likely as the first two together.
    positions = np.array([0, 1, 2, 2]) if moves == "binary" else np.arange(num_actions)
    codes = np.arange(2**v)
    clause = _first_falsified(formula, codes)
    if moves == "any":
        flipped = positions[:, None]
    else:
        last = formula.offsets[1:] - 1
        places = np.minimum(formula.offsets[:-1] + positions[:, None], last)  # [A, m]
        flipped = (np.abs(formula.literals[places]).astype(np.int64) - 1)[:, clause]
    successors = np.where(clause == NONE, codes, codes ^ 1 << flipped)  # [A, 2^v]
    chances = (clause == NONE).astype(np.float64)
    for _ in range(flips):
        chances = chances[successors].mean(axis=0)
    return float(chances[start @ (1 << np.arange(v))])


def _first_falsified(formula: Cnf, codes: Array) -> Array:
    """C(w) for assignments whose bit i is variable i."""
    first = np.full(len(codes), NONE)
    for index, clause in reversed(list(enumerate(formula))):
        positive = sum({1 << literal - 1 for literal in clause if literal > 0})
        negative = sum({1 << -literal - 1 for literal in clause if literal < 0})
        first[(codes & positive | ~codes & negative) == 0] = index
    return first
