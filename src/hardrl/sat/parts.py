"""The sub-problems of an aggregate. Each has a key: a variable with exactly one extendable value.

Attributes:
    LOCK: The `KeyedPart` (h ∨ y)(h ∨ ¬y), in which only the key h matters.
"""

import functools
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from hardrl.errors import InputError
from hardrl.sat.aggregation import aggregate
from hardrl.sat.cnf import Cnf
from hardrl.sat.generators import random_cnf

COUNT_LIMIT = 100_000
_TRUTH_TABLE_VARIABLES, _TRUTH_TABLE_LITERALS = 10, 1000
_RANDOM_VARIABLES, _RANDOM_CLAUSES = 6, 12
# A guess then solves a random part at least one time in eight.
_RANDOM_LEAST_SOLUTIONS = 8


@dataclass(frozen=True)
class KeyedPart:
    """A formula whose variable 1, the key, has the same value in every solution.

    Attributes:
        formula: The `Cnf`.
        solution: One of its solutions, bool [n].
    """

    formula: Cnf
    solution: NDArray[np.bool_] = field(compare=False)

    def __post_init__(self) -> None:
        if not self.formula.num_vars or not self.formula.satisfied_by(self.solution):
            raise InputError("a keyed part needs a variable, and a solution that satisfies its formula")
        solution = np.array(self.solution, np.bool_)
        solution.flags.writeable = False
        object.__setattr__(self, "solution", solution)

    def negated(self) -> KeyedPart:
        """Negate the key.

        Returns:
            The same part with the other value of the key.
        """
        return self._negation

    def count_solutions(self) -> int | None:
        """Count the part's solutions.

        Returns:
            Their number, or None if there are more than 100,000.
        """
        return _count_solutions((self if self.solution[0] else self.negated()).formula)

    @functools.cached_property
    def _negation(self) -> KeyedPart:
        literals, solution = self.formula.literals, self.solution.copy()
        solution[0] = not solution[0]
        return KeyedPart(
            _with_literals(self.formula, np.where(abs(literals) == 1, -literals, literals)), solution
        )

    def __reduce__(self) -> tuple[type, tuple[Cnf, NDArray[np.bool_]]]:
        return KeyedPart, (self.formula, self.solution)  # A copy's solution is read-only too.


LOCK = KeyedPart(Cnf([[1, 2], [1, -2]], name="lock"), np.array([True, False]))


def random_part(rng: np.random.Generator) -> KeyedPart:
    """Draw a 3-CNF of 6 variables and 12 clauses that has a backbone and at least 8 solutions.

    Args:
        rng: The source of randomness.

    Returns:
        A `KeyedPart` whose key is a backbone variable.
    """
    n, m, draws = _RANDOM_VARIABLES, _RANDOM_CLAUSES, 32
    assignments = _assignments(n)
    while True:
        clauses = random_cnf(n, draws * m, rng).literals.reshape(draws, m, 3)
        solves = np.all(np.any(_holds(clauses, n), axis=2), axis=1)  # [draws, 2^n]
        counts = solves.sum(axis=1, keepdims=True)
        times_true = solves @ assignments.astype(np.int64)  # [draws, n]
        is_key = ((times_true == 0) | (times_true == counts)) & (counts >= _RANDOM_LEAST_SOLUTIONS)
        if is_key.any():
            draw, variable = np.argwhere(is_key)[0]
            solution = rng.choice(assignments[solves[draw]])
            return _key_to_front(Cnf(clauses[draw], n), solution, int(variable) + 1)


@functools.lru_cache(maxsize=256)
def keyed(formula: Cnf) -> KeyedPart:
    """Give your own formula a key, so that it can be a part of `aggregate`.

    Args:
        formula: A satisfiable formula.

    Returns:
        A `KeyedPart` with the lowest backbone variable moved to the front, or with a lock in front if there
        is no backbone.

    Raises:
        InputError: The formula is unsatisfiable.
    """
    from hardrl.sat.solver import solution_and_backbone  # Locks and random parts need no solver.

    solution, backbone = solution_and_backbone(formula)
    if literal := next(backbone, None):
        return _key_to_front(formula, solution, abs(literal))
    locked = aggregate([LOCK.formula, formula], [[1, 2], np.arange(formula.num_vars) + 3])
    named = Cnf.from_arrays(locked.literals, locked.offsets, locked.num_vars, formula.name)
    return KeyedPart(named, np.concatenate([LOCK.solution, solution]))


def _key_to_front(formula: Cnf, solution: NDArray[np.bool_], key: int) -> KeyedPart:
    variables = np.abs(formula.literals)
    renamed = np.where(variables == key, 1, variables + (variables < key))
    reordered = np.concatenate([np.roll(solution[:key], 1), solution[key:]])
    return KeyedPart(_with_literals(formula, np.sign(formula.literals) * renamed), reordered)


def _with_literals(formula: Cnf, literals: NDArray[np.integer]) -> Cnf:
    return Cnf.from_arrays(literals, formula.offsets, formula.num_vars, formula.name)


@functools.lru_cache(maxsize=256)
def _count_solutions(formula: Cnf) -> int | None:
    if formula.num_vars <= _TRUTH_TABLE_VARIABLES and len(formula.literals) <= _TRUTH_TABLE_LITERALS:
        # A part is satisfiable, so no clause is empty, which reduceat would get wrong.
        satisfied = np.logical_or.reduceat(_holds(formula.literals, formula.num_vars), formula.offsets[:-1])
        return int(satisfied.all(axis=0).sum())
    from hardrl.sat.solver import count_solutions

    return count_solutions(formula, COUNT_LIMIT)


def _assignments(n: int) -> NDArray[np.bool_]:
    """All of them, [2^n, n]."""
    return (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(np.bool_)


def _holds(literals: NDArray[np.int32], n: int) -> NDArray[np.bool_]:
    """Whether each literal holds under each assignment, [..., 2^n]."""
    return _assignments(n).T[np.abs(literals) - 1] == (literals > 0)[..., None]
