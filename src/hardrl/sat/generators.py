"""Random formulas. Each is a function of its arguments and of the state of `rng` alone."""

import numpy as np
from numpy.typing import NDArray

from hardrl import limits
from hardrl.sat.cnf import Cnf, check_size

_PLANTED_CLAUSES_PER_VARIABLE = 4


def random_cnf(num_vars: int, num_clauses: int, rng: np.random.Generator, width: int = 3) -> Cnf:
    """Draw a formula of independent uniform clauses.

    Args:
        num_vars: The number of variables, at least `width`.
        num_clauses: The number of clauses.
        rng: The source of randomness.
        width: How many distinct variables each clause has.

    Returns:
        The formula.
    """
    width = limits.whole_number("width", width)
    num_vars = limits.whole_number(
        f"num_vars for clauses of width {width}", num_vars, width, limits.VARIABLES
    )
    num_clauses = limits.whole_number("num_clauses", num_clauses, 0)
    check_size(num_clauses, num_clauses * width)
    variables = _distinct_variables(num_vars, num_clauses, width, rng)
    return _cnf(variables, rng.integers(2, size=variables.shape, dtype=np.bool_), num_vars)


def unique_solution_cnf(num_vars: int, rng: np.random.Generator) -> tuple[Cnf, NDArray[np.bool_]]:
    """Draw a 3-CNF with exactly one solution. It calls a solver, so it suits a few hundred variables.

    It starts as 4n clauses that a planted solution satisfies. Each rival solution that a solver finds is then
    cut off by one more clause. Below three variables, clauses hold all n.

    Args:
        num_vars: The number of variables n.
        rng: The source of randomness.

    Returns:
        The formula, and its solution, bool [n].
    """
    from hardrl.sat.solver import Solver

    n = limits.whole_number("num_vars", num_vars, 1, limits.CLAUSES // _PLANTED_CLAUSES_PER_VARIABLE)
    width = min(n, 3)
    planted = rng.integers(2, size=n, dtype=np.bool_)
    variables = _distinct_variables(n, _PLANTED_CLAUSES_PER_VARIABLE * n, width, rng)
    # The bits of a number above 0 say which literals hold under the planted solution.
    holds = rng.integers(1, 2**width, size=(len(variables), 1)) >> np.arange(width) & 1
    formula = _cnf(variables, planted[variables] == holds, n)
    clauses, solver = list(formula), Solver(formula)
    solver.add_clause(_literals(np.arange(n), ~planted))
    while (rival := solver.solve()) is not None:
        clauses.append(_separating_clause(planted, rival, width, rng))
        solver.add_clause(clauses[-1])
    return Cnf(rng.permutation(np.array(clauses)), n), planted


def _separating_clause(
    planted: NDArray[np.bool_], rival: NDArray[np.bool_], width: int, rng: np.random.Generator
) -> list[int]:
    """A random clause that is true under `planted` and false under `rival`."""
    differing = rng.choice(np.flatnonzero(planted != rival))
    others = rng.choice(len(planted) - 1, width - 1, replace=False)
    variables = rng.permutation(np.append(others + (others >= differing), differing))
    return _literals(variables, ~rival[variables]).tolist()


def _distinct_variables(n: int, m: int, width: int, rng: np.random.Generator) -> NDArray[np.int32]:
    """[m, width] variables, counted from 0, by Floyd's sampling in every row at once."""
    columns = np.empty((width, m), np.int32)
    for filled, highest in enumerate(range(n - width, n)):
        drawn = rng.integers(highest + 1, size=m, dtype=np.int32)
        columns[filled] = np.where((columns[:filled] == drawn).any(axis=0), highest, drawn)
    return rng.permuted(columns.T, axis=1)


def _literals(variables: NDArray[np.integer], positive: NDArray[np.bool_]) -> NDArray[np.integer]:
    return np.where(positive, variables + 1, -variables - 1)


def _cnf(variables: NDArray[np.int32], positive: NDArray[np.bool_], num_vars: int) -> Cnf:
    return Cnf(_literals(variables, positive), num_vars)
