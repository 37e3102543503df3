"""Satisfiability, backbones and lists of solutions, on python-sat."""

from collections.abc import Iterable, Iterator
from operator import index

import numpy as np
from numpy.typing import NDArray
from pysat.solvers import Minisat22

from hardrl import limits
from hardrl.errors import InputError
from hardrl.sat.cnf import Cnf

# About half a second. MiniSat forgets most learnt clauses at each new slice, so shorter ones cost dearly.
_SLICE_CONFLICTS = 100_000
_SLICE_PROPAGATIONS = 4_000_000


class Solver:
    """An incremental SAT solver, on MiniSat, that Ctrl-C can stop and that stays usable afterwards.

    Args:
        formula: The clauses to start with, and the number of variables.
    """

    def __init__(self, formula: Cnf) -> None:
        self._num_vars = formula.num_vars
        self._backend = Minisat22(bootstrap_with=formula)
        self._renew_budget()

    def solve(self, assumptions: Iterable[int] = ()) -> NDArray[np.bool_] | None:
        """Look for a solution.

        Args:
            assumptions: Literals that must hold, in this call only.

        Returns:
            A solution, bool [n], or None if there is none.
        """
        return self._solution() if self.satisfiable(self._checked(assumptions)) else None

    def add_clause(self, clause: Iterable[int]) -> None:
        """Add a clause for all later calls.

        Args:
            clause: Literals over the formula's variables.
        """
        self._backend.add_clause(self._checked(clause))

    def satisfiable(self, assumptions: list[int]) -> bool:
        """Decide as `solve` does, for tight loops: it builds no solution and does not check the literals.

        Args:
            assumptions: Literals that must hold, in this call only.

        Returns:
            Whether there is a solution.
        """
        while (answer := self._solve_slice(assumptions)) is None:
            pass
        return answer

    def _solve_slice(self, assumptions: list[int]) -> bool | None:
        # Unless it expects an interrupt, python-sat installs a SIGINT handler that leaves the signal blocked.
        answer: bool | None = self._backend.solve_limited(assumptions, expect_interrupt=True)
        if answer is None:
            self._renew_budget()
        return answer

    def _renew_budget(self) -> None:
        """A budget lasts across calls until it is spent."""
        self._backend.conf_budget(_SLICE_CONFLICTS)
        # A slice starts from no assignment, so it must afford to set every variable.
        self._backend.prop_budget(_SLICE_PROPAGATIONS + 4 * self._num_vars)

    def _solution(self) -> NDArray[np.bool_]:
        model = self._backend.get_model()  # It ends at the highest variable that the backend has met.
        solution = np.zeros(self._num_vars, np.bool_)
        solution[: len(model)] = np.array(model, np.int32) > 0
        return solution

    def _refuted_length(self, assumptions: list[int]) -> int:
        """How many of these assumptions, just refuted, the refutation reached."""
        core = set(self._backend.get_core())
        return max(length for length, literal in enumerate(assumptions, 1) if literal in core)

    def _prefer(self, literals: list[int]) -> None:
        self._backend.set_phases(literals)

    def _checked(self, literals: Iterable[int]) -> list[int]:
        try:
            numbers = list(map(index, literals))
        except TypeError:
            raise InputError(f"literals must be integers, not {literals!r:.60}") from None
        if 0 in numbers or max(map(abs, numbers), default=0) > self._num_vars:
            raise InputError(f"literals must name variables 1 to {self._num_vars:,}, unlike {numbers!r:.60}")
        return numbers


def solve(formula: Cnf) -> NDArray[np.bool_] | None:
    """Look for a solution of a formula.

    Args:
        formula: The formula.

    Returns:
        One solution, bool [n], or None if there is none.
    """
    return Solver(formula).solve()


def backbone(formula: Cnf) -> list[int]:
    """Find the literals that hold in every solution.

    Args:
        formula: A satisfiable formula.

    Returns:
        Those literals, by rising variable.

    Raises:
        InputError: The formula is unsatisfiable.
    """
    return list(solution_and_backbone(formula)[1])


def solution_and_backbone(formula: Cnf) -> tuple[NDArray[np.bool_], Iterator[int]]:
    """One solution, and the backbone as an iterator that proves each literal only when asked for it."""
    solver = Solver(formula)
    solution = solver.solve()
    if solution is None:
        raise InputError(f"{formula.name or 'the formula'} is unsatisfiable, so it has no backbone")
    used = np.flatnonzero(np.bincount(np.abs(formula.literals)))
    return solution, _forced(solver, np.where(solution[used - 1], used, -used))


def _forced(solver: Solver, candidates: NDArray[np.integer]) -> Iterator[int]:
    used, rng = np.abs(candidates), np.random.default_rng(0)
    while len(candidates):
        # A solution far from the last one refutes many candidates at once, and saves a call for each.
        solver._prefer((used * rng.choice([-1, 1], len(used))).tolist() + (-candidates).tolist())
        for place, literal in enumerate(map(int, candidates)):
            if (other := solver.solve([-literal])) is not None:
                rest = candidates[place:]
                candidates = rest[other[np.abs(rest) - 1] == (rest > 0)]
                break
            solver.add_clause([literal])
            yield literal
        else:
            return


def count_solutions(formula: Cnf, limit: int) -> int | None:
    """Count a formula's solutions. Unused variables are free.

    Args:
        formula: The formula.
        limit: The most solutions to count.

    Returns:
        Their number, or None if there are more than `limit`.
    """
    limit, count = limits.whole_number("limit", limit, 0), 0
    for batch in solution_batches(formula):
        count += len(batch)
        if count > limit:
            return None
    return count


def solutions(formula: Cnf, limit: int) -> NDArray[np.bool_] | None:
    """List a formula's solutions.

    Args:
        formula: The formula.
        limit: The most solutions to list.

    Returns:
        Every solution in lexicographic order, bool [k, n], or None if there are more than `limit`.
    """
    count = count_solutions(formula, limit)  # Counting first spends no memory on a list that is too long.
    if count is None:
        return None
    limits.check_bytes(f"{count:,} solutions", count * formula.num_vars)
    packed = sorted_solutions(list(solution_batches(formula))).astype(">u8")
    return np.unpackbits(packed.view(np.uint8), axis=1, count=formula.num_vars).view(np.bool_)


def sorted_solutions(batches: list[NDArray[np.uint64]]) -> NDArray[np.uint64]:
    """The packed solutions of these batches in lexicographic order, [k, W]."""
    rows = np.concatenate(batches).astype(">u8")
    rows.view(f"S{8 * rows.shape[1]}").sort(axis=0)  # Big-endian rows compare as their bytes do.
    return rows.astype(np.uint64)


def solution_batches(formula: Cnf) -> Iterator[NDArray[np.uint64]]:
    """Every solution once, packed as `Backtracker` does, [k, W]. Each batch takes one slice and may be empty.

    Backtracking lists neighbouring solutions far faster than a solver, but can be lost for ages where there
    are none. So after a slice that finds nothing, the solver says how much of the current path is hopeless.
    """
    from hardrl.sat.backtracking import Backtracker  # Plain solving should not wait for Numba to load.

    solver, nothing = Solver(formula), np.empty((0, formula.num_vars // 64 + 1), np.uint64)
    yield nothing
    while (satisfiable := solver._solve_slice([])) is None:
        yield nothing
    if not satisfiable:
        return
    search = Backtracker(formula, solver._solution())
    while not search.finished:
        yield (found := search.advance())
        if len(found):
            continue
        path = search.path()
        while not (extendable := solver._solve_slice(path)):
            if extendable is False:
                length = solver._refuted_length(path)
                search.abandon(length)
                path = path[: length - 1]
            yield nothing
