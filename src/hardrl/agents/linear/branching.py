"""Branch and bound over choices of the form "at this state, one of the actions must satisfy its row"."""

import heapq
from collections.abc import Callable, Hashable, Sequence
from itertools import count
from math import inf

from hardrl.agents.linear.program import Program, Undecided
from hardrl.envs.dynamics import Array

# Given a point: keys of rows that it breaks, and else the alternatives to branch on, likeliest first.
Inspection = Callable[[Array], tuple[Sequence[Hashable], Sequence[Hashable]]]


class Tree:
    """The open nodes, which cover every feasible point. They stay valid while constraints only accumulate."""

    def __init__(self) -> None:
        self.last_point: Array | None = None  # the latest solution of a node, accepted or not
        # A heap of (−bound, −age, commitments): the highest bound comes first, and the newest among equals.
        self._open: list[tuple[float, int, tuple[Hashable, ...]]] = []
        self._ages = count()
        self._undecided = -inf
        self._push((), inf)

    @property
    def bound(self) -> float:
        """No feasible point is worth more. It is −inf once none is left."""
        return max(self._undecided, -self._open[0][0] if self._open else -inf)

    def search(
        self, program: Program, inspect: Inspection, floor: float, solves: int, gain: float = inf
    ) -> Array | None:
        """A point above `floor` that passes `inspect`, or None if there is none or `solves` run out.

        Once it has one, it looks on for one that is better by `gain`.
        It dives from the node of the highest bound, and starts again from the top when a dive fails.
        """
        limit, best, self.last_point = program.solves + solves, None, None
        while self._open and -self._open[0][0] > floor and program.solves < limit:
            cost, _, commitments = heapq.heappop(self._open)
            point = self._dive(program, inspect, floor, commitments, -cost)
            if point is not None:
                best, floor = point, float(program.objective @ point) + gain
        return best

    def _dive(
        self,
        program: Program,
        inspect: Inspection,
        floor: float,
        commitments: tuple[Hashable, ...],
        bound: float,
    ) -> Array | None:
        program.commit(commitments)
        while True:
            try:
                point = program.solve()
            except Undecided:  # That proves nothing, so the node's bound stands for good.
                self._undecided = max(self._undecided, bound)
                return None
            if point is None:
                return None
            bound = min(bound, float(program.objective @ point))
            if bound <= floor:
                self._push(commitments, bound)
                return None
            self.last_point = point
            broken, alternatives = inspect(point)
            if program.include(broken):
                continue
            if not alternatives or not set(alternatives).isdisjoint(commitments):
                self._push(commitments, bound)
                return point
            for other in alternatives[:0:-1]:
                self._push((*commitments, other), bound)
            commitments = (*commitments, alternatives[0])
            program.commit(commitments)

    def _push(self, commitments: tuple[Hashable, ...], bound: float) -> None:
        heapq.heappush(self._open, (-bound, -next(self._ages), commitments))
