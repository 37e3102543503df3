"""The order of runs: seed by seed, then size by size, then agent by agent, so that any prefix is balanced."""

import heapq
from collections.abc import Mapping, Sequence

from hardrl.sweeps.runs import Job


class Schedule:
    """When `climbs`, a size opens for an agent once one of its runs has solved the size below.

    Which runs happen therefore depends on their results alone, never on the order in which they finish.
    """

    def __init__(
        self, agents: Sequence[str], sizes: Sequence[int], seeds: int, climbs: bool, done: Mapping[Job, str]
    ) -> None:
        self._agents, self._sizes, self._seeds, self._done = list(agents), list(sizes), seeds, done
        self._rungs = {size: rung for rung, size in enumerate(sizes)}
        self._open: set[tuple[int, int]] = set()
        self._queue: list[
            tuple[int, int, int, bool]
        ] = []  # seed, rung, agent, and whether later seeds follow
        self.reused = 0
        for agent in range(len(agents)):
            for rung in range(1 if climbs else len(sizes)):
                self._open_rung(agent, rung)

    @property
    def total(self) -> int:
        """The runs known to be needed so far."""
        return len(self._open) * self._seeds

    def take(self) -> Job | None:
        while self._queue:
            seed, rung, agent, leads = heapq.heappop(self._queue)
            if leads and seed + 1 < self._seeds:
                heapq.heappush(self._queue, (seed + 1, rung, agent, True))
            job = Job(self._agents[agent], self._sizes[rung], seed)
            if job not in self._done:
                return job
            self.reused += 1
            self.report(job, self._done[job])
        return None

    def put_back(self, job: Job) -> None:
        heapq.heappush(self._queue, (job.seed, self._rungs[job.size], self._agents.index(job.agent), False))

    def report(self, job: Job, status: str) -> None:
        if status == "solved":
            self._open_rung(self._agents.index(job.agent), self._rungs[job.size] + 1)

    def _open_rung(self, agent: int, rung: int) -> None:
        if rung < len(self._sizes) and (agent, rung) not in self._open:
            self._open.add((agent, rung))
            heapq.heappush(self._queue, (0, rung, agent, True))
