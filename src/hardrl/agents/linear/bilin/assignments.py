"""The optimistic step on `flip`, where a hypothesis is an assignment u and Equation (B) is the formula.

(B) holds at a state exactly if u satisfies the clause shown there. Enforcing it everywhere would be SAT, so
it is enforced on the clauses seen. The nearer u is to the start, the more it promises.
"""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from pysat.examples.rc2 import RC2
from pysat.formula import WCNF

from hardrl.agents.linear.bilin.episodes import Batch
from hardrl.agents.linear.bilin.parts import Hypothesis, Optimism, Proposal
from hardrl.agents.linear.states import States
from hardrl.envs.dynamics import Array
from hardrl.sat.solver import Solver
from hardrl.tasks.capabilities import FlipTask

MOST_ENUMERATED_VARIABLES = 26


class Nearest(Protocol):
    """Finds the assignment, bool [v], nearest to a start among those that satisfy some clauses."""

    work: int  # so far, in the method's own unit

    def add(self, clause: list[int]) -> None: ...
    def solve(self) -> Array | None: ...


class ByMaxSat:
    """One soft clause a variable. The solver keeps its cores as clauses arrive. Work is in conflicts."""

    def __init__(self, start: Array) -> None:
        wishes, self.work = WCNF(), 0
        for literal in _literals(start):
            wishes.append([literal], weight=1)
        self._solver = RC2(wishes)

    def add(self, clause: list[int]) -> None:
        self._solver.add_clause(clause)

    def solve(self) -> Array | None:
        # Unless it expects an interrupt, python-sat leaves Ctrl-C blocked.
        model = self._solver.compute(expect_interrupt=True)
        self.work = self._solver.oracle.accum_stats()["conflicts"]
        return None if model is None else np.array(model) > 0


class ByEnumeration:
    """All 2^v assignments as numbers. Ties go to the lexicographically first. Work is in those scored."""

    def __init__(self, start: Array) -> None:
        self.work = 0
        self._bits = 1 << np.arange(len(start), dtype=np.int32)[::-1]
        self._start, self._left = np.int32(self._bits @ start), np.arange(2 ** len(start), dtype=np.int32)

    def add(self, clause: list[int]) -> None:
        true, false = (sum({int(self._bits[abs(x) - 1]) for x in clause if sign * x > 0}) for sign in (1, -1))
        self._left = self._left[(self._left & true != 0) | (self._left & false != false)]

    def solve(self) -> Array | None:
        self.work += len(self._left)
        if not len(self._left):
            return None
        return self._left[np.bitwise_count(self._left ^ self._start).argmin()] & self._bits != 0


class Assignments(Optimism):
    """An episode that fails shows a clause that u breaks, so m clauses allow at most m + 1 episodes."""

    episodes_at_most = 1

    def __init__(self, task: FlipTask, start: States, method: Callable[[Array], Nearest]) -> None:
        self._task = task
        self._start, self._clauses, self._seen = start, list(task.formula), set[int]()
        self._method = method
        self._nearest: Nearest | None = None  # Built by the first step, whose time it belongs to.
        self._held: Array | None = None
        # A hypothesis is borne out or broken within v + 1 flips, however long the horizon.
        self.steps_at_most = (task.formula.num_vars + 1) * (task.horizon // task.flips)

    def propose(self, lower: float, z: float) -> Proposal:
        task = self._task
        if self._held is not None:
            value = self._value(self._held)
            return Proposal(value, lower=value if self._is_only_solution(self._held) else 0.0)
        self._nearest = self._nearest or self._method(task.start_assignment)
        u = self._nearest.solve()
        task.record(unsatisfiable=u is None, clauses_seen=len(self._seen), optimism_work=self._nearest.work)
        if u is None:
            return Proposal(0.0)  # Without a solution nothing pays.
        hypothesis = Hypothesis(lambda states: task.hypothesis_q(u, np.array(states.observations)), u)
        return Proposal(self._value(u), hypothesis, self._value(u))

    def constrain(self, batches: Sequence[Batch], played: Hypothesis) -> None:
        assert self._nearest is not None
        shown = self._task.current_clause(np.array(batches[0].states.observations))
        new = sorted(set(shown[shown >= 0].tolist()) - self._seen)
        self._seen.update(new)
        for index in new:
            self._nearest.add(self._clauses[index])
        true = set(_literals(played.parameters))
        if not any(true.isdisjoint(self._clauses[index]) for index in new):
            self._held = played.parameters

    def _value(self, u: Array) -> float:
        return float(self._task.hypothesis_value(u, self._start.observations[0]))

    def _is_only_solution(self, u: Array) -> bool:
        """Rewards may be graded against a rival solution, and then u's policy falls short of its promise."""
        solver = Solver(self._task.formula)
        solver.add_clause(_literals(~u))
        return solver.solve() is None


def _literals(assignment: Array) -> list[int]:
    return (np.arange(1, len(assignment) + 1) * np.where(assignment, 1, -1)).tolist()
