"""The grid planner. Each agent and size gets a turn in every round, so that any prefix is balanced."""

import heapq
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from hardrl.records.runs import Run, RunSpec

# A longer run counts as several turns, or a few hopeless sizes would take most of a sweep's total time.
TURN_SECONDS = 10.0


@dataclass
class _Cell:
    """One agent at one size."""

    next_seed: int = 0
    extra_turns: int = 0
    flying: dict[int, float] = field(default_factory=dict)  # seed -> when it was handed out

    def next_round(self) -> int:
        now = time.monotonic()
        running = sum(int((now - since) / TURN_SECONDS) for since in self.flying.values())
        return self.next_seed + self.extra_turns + running


class GridPlanner:
    """When `climbs`, a size opens for an agent once one of its runs has solved the size below.

    Which runs happen therefore depends on their results alone, never on the order in which they finish.
    `stored` gives a run's result if it need not be made again.
    """

    def __init__(
        self,
        agents: Sequence[str],
        sizes: Sequence[int],
        seeds: int,
        climbs: bool,
        stored: Callable[[RunSpec], Run | None],
    ) -> None:
        self._agents, self._sizes, self._seeds, self._stored = list(agents), list(sizes), seeds, stored
        self._rungs = {size: rung for rung, size in enumerate(sizes)}
        self._cells: dict[tuple[int, int], _Cell] = {}
        self._queue: list[tuple[int, int, int]] = []  # round, rung, agent
        self.waiting = 0
        for agent in range(len(agents)):
            for rung in range(1 if climbs else len(sizes)):
                self._open(rung, agent)

    def ask(self) -> RunSpec | None:
        while self._queue:
            due, rung, agent = heapq.heappop(self._queue)
            cell = self._cells[rung, agent]
            spec = RunSpec(self._agents[agent], self._sizes[rung], cell.next_seed)
            is_due = cell.next_round() <= due
            cell.next_seed += is_due
            self.waiting -= is_due
            if cell.next_seed < self._seeds:
                heapq.heappush(self._queue, (cell.next_round(), rung, agent))
            if is_due and (run := self._stored(spec)):
                self._climb_if_solved(run)
            elif is_due:
                cell.flying[spec.seed] = time.monotonic()
                return spec
        return None

    def tell(self, run: Run) -> None:
        cell = self._cells[self._rungs[run.spec.size], self._agents.index(run.spec.agent)]
        cell.flying.pop(run.spec.seed, None)
        cell.extra_turns += int(run.seconds / TURN_SECONDS)
        self._climb_if_solved(run)

    def _climb_if_solved(self, run: Run) -> None:
        if run.solved:
            self._open(self._rungs[run.spec.size] + 1, self._agents.index(run.spec.agent))

    def _open(self, rung: int, agent: int) -> None:
        if rung < len(self._sizes) and (rung, agent) not in self._cells:
            self._cells[rung, agent] = _Cell()
            self.waiting += self._seeds
            heapq.heappush(self._queue, (0, rung, agent))
