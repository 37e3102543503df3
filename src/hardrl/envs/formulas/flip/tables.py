"""From a formula to the tables and the start state of `hardrl.envs.formulas.flip.dynamics`."""

import numpy as np

from hardrl.envs.dynamics import Array
from hardrl.envs.formulas.flip.dynamics import CLAUSE, NONE, OPEN, FlipModel
from hardrl.sat.cnf import Cnf


def tabulate(formula: Cnf, start: Array, moves: int, flips: int) -> tuple[FlipModel, Array]:
    """The model that pays 1 at any solution and knows none, and the state of the assignment `start`."""
    m = formula.num_clauses
    variable, clause, positive = _occurrences(formula)
    planes = int(np.bincount(clause).max()).bit_length()
    counts = np.bincount(clause[start[variable] == positive], minlength=m + -m % 64)
    counts[m:] = 1  # The last group is filled with clauses that always hold.
    falsified = counts == 0

    open_groups, assignment = _packed(_packed(falsified) != 0), _packed(start)
    digits = np.column_stack([_packed(counts >> plane & 1) for plane in range(planes)])
    state = np.concatenate([np.zeros(OPEN, np.int64), open_groups, assignment, digits.ravel()])
    state[CLAUSE] = falsified.argmax() if falsified.any() else NONE

    first_effect, effects = _effects(variable, clause, positive, formula.num_vars)
    model = FlipModel(
        first_effect,
        effects,
        clauses=np.concatenate([formula.offsets + m + 1, np.abs(formula.literals) - 1], dtype=np.int32),
        target=start.copy(),
        assignment_at=OPEN + len(open_groups),
        counts_at=OPEN + len(open_groups) + len(assignment),
        planes=planes,
        moves=moves,
        flips=flips,
        degree=0,
        best_return=0.0,
    )
    return model, state


def _occurrences(formula: Cnf) -> tuple[Array, Array, Array]:
    """The variable, clause and sign of each distinct literal of a clause, ordered by variable and clause."""
    clause = np.repeat(np.arange(formula.num_clauses), np.diff(formula.offsets))
    keys = (np.abs(formula.literals).astype(np.int64) - 1) << 32 | clause << 1 | (formula.literals > 0)
    keys.sort()
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return keys >> 32, (keys & 0xFFFFFFFF) >> 1, keys & 1


def _effects(variable: Array, clause: Array, positive: Array, num_vars: int) -> tuple[Array, Array]:
    group, bit = clause >> 6, np.int64(1) << (clause & 63)
    firsts = np.flatnonzero(np.diff(variable << 32 | group, prepend=-1))
    # Where a clause holds both x and ¬x, the two cancel: flipping x leaves its count as it is.
    changed = np.bitwise_xor.reduceat(bit, firsts)
    effects = np.column_stack([group[firsts], changed, np.bitwise_or.reduceat(bit * positive, firsts)])
    return np.searchsorted(variable[firsts], np.arange(num_vars + 1)), effects


def _packed(bits: Array) -> Array:
    """int64 words, lowest bit first."""
    return np.packbits(np.pad(bits != 0, (0, -len(bits) % 64)), bitorder="little").view("<i8")
