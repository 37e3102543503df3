"""The order of runs. Each agent and size gets a turn in every round, so that any prefix is balanced."""

import heapq
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hardrl.sweeps.runs import Job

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


class Schedule:
    """When `climbs`, a size opens for an agent once one of its runs has solved the size below.

    Which runs happen therefore depends on their results alone, never on the order in which they finish.
    """

    def __init__(
        self, agents: Sequence[str], sizes: Sequence[int], seeds: int, climbs: bool, done: Mapping[Job, str]
    ) -> None:
        self._agents, self._sizes, self._seeds, self._done = list(agents), list(sizes), seeds, done
        self._rungs = {size: rung for rung, size in enumerate(sizes)}
        self._cells: dict[tuple[int, int], _Cell] = {}
        self._queue: list[tuple[int, int, int]] = []  # round, rung, agent
        self._returned: list[Job] = []
        self.reused = 0
        for agent in range(len(agents)):
            for rung in range(1 if climbs else len(sizes)):
                self._open(rung, agent)

    @property
    def total(self) -> int:
        """The runs known to be needed so far."""
        return len(self._cells) * self._seeds

    def take(self) -> Job | None:
        if self._returned:
            return self._returned.pop()
        while self._queue:
            due, rung, agent = heapq.heappop(self._queue)
            cell = self._cells[rung, agent]
            job, is_due = (
                Job(self._agents[agent], self._sizes[rung], cell.next_seed),
                cell.next_round() <= due,
            )
            cell.next_seed += is_due
            if cell.next_seed < self._seeds:
                heapq.heappush(self._queue, (cell.next_round(), rung, agent))
            if is_due and job in self._done:
                self.reused += 1
                self.report(job, self._done[job])
            elif is_due:
                cell.flying[job.seed] = time.monotonic()
                return job
        return None

    def put_back(self, job: Job) -> None:
        self._returned.append(job)

    def report(self, job: Job, status: str, seconds: float = 0.0) -> None:
        rung, agent = self._rungs[job.size], self._agents.index(job.agent)
        cell = self._cells[rung, agent]
        cell.flying.pop(job.seed, None)
        cell.extra_turns += int(seconds / TURN_SECONDS)
        if status == "solved":
            self._open(rung + 1, agent)

    def _open(self, rung: int, agent: int) -> None:
        if rung < len(self._sizes) and (rung, agent) not in self._cells:
            self._cells[rung, agent] = _Cell()
            heapq.heappush(self._queue, (0, rung, agent))
