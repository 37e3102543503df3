"""What a `Study` needs of a planner, and a planner for runs that come in rounds."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from hardrl.records.runs import Run, RunSpec

Rounds = Iterator[Sequence[RunSpec]]


class Planner(Protocol):
    @property
    def waiting(self) -> int:
        """How many runs it is known to need that it has not handed out."""

    def ask(self) -> RunSpec | None:
        """The next run. None if it needs no more, or has to wait for results."""

    def tell(self, run: Run) -> None:
        """A run that it asked for has finished, and is stored."""


class RoundsPlanner:
    """Takes turns among agents. An agent's next round is drawn once all of its last one has finished."""

    def __init__(self, rounds: Mapping[str, Rounds]) -> None:
        self._rounds, self._turns = rounds, deque(rounds)
        self._queued: dict[str, deque[RunSpec]] = {agent: deque() for agent in rounds}
        self._unfinished = dict.fromkeys(rounds, 0)

    @property
    def waiting(self) -> int:
        return sum(map(len, self._queued.values()))

    def ask(self) -> RunSpec | None:
        for _ in range(len(self._turns)):
            agent = self._turns[0]
            self._turns.rotate(-1)
            if not self._unfinished[agent]:
                self._queued[agent].extend(next(filter(None, self._rounds[agent]), ()))
                self._unfinished[agent] = len(self._queued[agent])
            if self._queued[agent]:
                return self._queued[agent].popleft()
        return None

    def tell(self, run: Run) -> None:
        self._unfinished[run.spec.agent] -= 1
