"""Which partial assignments extend to a solution: V* and Q* of assigning the variables in order."""

from collections.abc import Generator
from time import perf_counter

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hardrl import limits
from hardrl.errors import InputError
from hardrl.sat.cnf import Cnf
from hardrl.sat.prefix_search import PrefixSearch
from hardrl.sat.solution_table import SolutionTable, build_table, look_up
from hardrl.sat.solver import Solver

# About what loading the compiled listing costs. Fewer queries than this are cheapest without it.
_SECONDS_BEFORE_LISTING = 0.1
_LISTING_SHARE_OF_SEARCH = 0.25  # The search is nearly as quick as a look-up, so a table gains little.
QUERIES_AT_ONCE = 1024  # Ctrl-C works only between calls of the search.


class PrefixOracle:
    """Says exactly which prefixes extend to a solution: V* and Q* of setting the variables in order.

    A compiled search answers on a 3-CNF of up to 256 variables and 2,048 clauses. Loading it takes about
    30 ms, once a process. A solver answers on other formulas, and once that search meets too many conflicts.
    As their time adds up, some is spent on listing each independent component's solutions, and then a look-up
    answers instead. Only the speed depends on this, never an answer. A copy starts afresh.

    Args:
        formula: The formula.
        limit: The most solutions of one component to list. Past that, or past 64 MiB of lists, there is
            no look-up.

    Attributes:
        formula: The formula.
        search: The compiled search, which `assign` asks directly. It is not meant for users.
    """

    def __init__(self, formula: Cnf, limit: int = 100_000) -> None:
        self.formula = formula
        self._limit = limits.whole_number("limit", limit, 0)
        self.search = PrefixSearch(formula)
        self._solver: Solver | None = None
        self._table: SolutionTable | None = None
        self._listing: Generator[None, None, SolutionTable | None] | None = None
        self._listing_ended = False
        self._seconds_to_list = -_SECONDS_BEFORE_LISTING

    def extendable(self, prefixes: ArrayLike) -> NDArray[np.bool_]:
        """Ask which prefixes some solution extends.

        Args:
            prefixes: A batch, int8 [B, n], in which -1 is false, +1 is true, and the first 0 ends the prefix.

        Returns:
            An answer for each, bool [B].
        """
        answers = self._answer(self._checked(prefixes), children=False)
        return answers[:, 0] | answers[:, 1]

    def extendable_children(self, prefixes: ArrayLike) -> NDArray[np.bool_]:
        """Ask which values of the next variable some solution extends.

        Args:
            prefixes: A batch, as for `extendable`.

        Returns:
            The answers for false and for true, bool [B, 2]. A full assignment has no children.
        """
        rows = self._checked(prefixes)
        has_children = (rows[:, -1:] == 0).any(axis=1, keepdims=True)
        return self._answer(rows, children=True) & has_children

    def list_solutions(self) -> bool:
        """Do all the listing now.

        Returns:
            Whether the lists fitted, so that look-ups answer from here on.
        """
        while not self._listing_ended:
            self._list_one_slice()
        return self._table is not None

    def _answer(self, prefixes: NDArray[np.int8], children: bool) -> NDArray[np.bool_]:
        """[B, 2], as `look_up` gives. Without `children`, only the `or` of the two columns is meaningful."""
        answers = np.empty((len(prefixes), 2))
        done, batch = 0, 1
        while done < len(prefixes) and self._table is None:
            started = perf_counter()
            if self.search.gave_up:
                answers[done : done + batch] = self._ask_solver(prefixes[done : done + batch], children)
                seconds = perf_counter() - started
                done, batch = done + batch, 2 * batch if seconds < 0.01 else batch
            else:
                some = np.sign(prefixes[done : done + QUERIES_AT_ONCE], order="C")
                some *= np.logical_and.accumulate(some, axis=1)
                done += self.search.answer(some, children, answers[done:])
                seconds = _LISTING_SHARE_OF_SEARCH * (perf_counter() - started)
            self._list_for(seconds)
        if self._table is not None:
            answers[done:] = look_up(self._table, prefixes[done:])
        return answers > 0

    def _ask_solver(self, prefixes: NDArray[np.int8], children: bool) -> list[tuple[bool, bool]]:
        if self._solver is None:
            self._solver = Solver(self.formula)
        satisfiable, n = self._solver.satisfiable, self.formula.num_vars
        lengths = np.logical_and.accumulate(prefixes, axis=1).sum(axis=1)  # [B]
        literals = np.sign(prefixes) * np.arange(1, n + 1, dtype=np.int32)  # [B, n]
        answers = []
        for row, length in zip(literals, lengths.tolist(), strict=True):
            assumed = row[:length].tolist()
            if children and length < n:
                answers.append((satisfiable([*assumed, -length - 1]), satisfiable([*assumed, length + 1])))
            else:
                answers.append((satisfiable(assumed),) * 2)
        return answers

    def _list_for(self, seconds: float) -> None:
        self._seconds_to_list += seconds
        while self._seconds_to_list > 0 and not self._listing_ended:
            started = perf_counter()
            self._list_one_slice()
            self._seconds_to_list -= perf_counter() - started

    def _list_one_slice(self) -> None:
        # Ctrl-C ends a generator for good, so it is kept only once the slice is over.
        listing, self._listing = self._listing or build_table(self.formula, self._limit), None
        try:
            next(listing)
            self._listing = listing
        except StopIteration as end:
            self._table, self._listing_ended = end.value, True

    def _checked(self, prefixes: ArrayLike) -> NDArray[np.int8]:
        rows = np.asarray(prefixes)
        if rows.ndim != 2 or rows.shape[1] != self.formula.num_vars or rows.dtype.kind not in "if":
            expected = f"[B, {self.formula.num_vars}] of -1, 0 and 1"
            raise InputError(f"prefixes must be an array {expected}, not {rows.dtype} {list(rows.shape)}")
        return rows.astype(np.int8, copy=False)

    def __reduce__(self) -> tuple[type, tuple[Cnf, int]]:
        return PrefixOracle, (self.formula, self._limit)
