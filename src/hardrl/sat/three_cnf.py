"""Conversion to clauses of at most three literals."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from hardrl import limits
from hardrl.sat.cnf import Cnf, check_size


def to_three_cnf(formula: Cnf) -> Cnf:
    """Rewrite a formula with at most three literals a clause.

    The original variables come first. A wider clause (a ∨ b ∨ rest) becomes (y ∨ rest) with a new variable y
    ↔ a ∨ b, again and again, so the original variables determine the new ones.

    Args:
        formula: The formula.

    Returns:
        A formula whose solutions match those of `formula` one to one.
    """
    added = int(np.maximum(np.diff(formula.offsets) - 3, 0).sum())
    if not added:
        return formula
    num_vars = limits.whole_number("the number of variables", formula.num_vars + added, 0, limits.VARIABLES)
    check_size(formula.num_clauses + 3 * added, len(formula.literals) + 6 * added)
    return Cnf(_narrow_clauses(formula), num_vars, formula.name)


def _narrow_clauses(formula: Cnf) -> Iterator[list[int]]:
    new_variables = count(formula.num_vars + 1)
    for clause in formula:
        if len(clause) <= 3:
            yield clause
            continue
        a = clause[0]
        for b in clause[1:-2]:
            y = next(new_variables)
            yield from ([-y, a, b], [y, -a], [y, -b])
            a = y
        yield [a, *clause[-2:]]
