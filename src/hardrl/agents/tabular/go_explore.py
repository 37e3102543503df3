"""Go-Explore's exploration phase (Ecoffet and others, "First return, then explore", 2021)."""

import heapq
import itertools
import math
import random
from contextlib import suppress
from dataclasses import dataclass

from hardrl import limits
from hardrl.agents.giving_up import OUT_OF_MEMORY, give_up
from hardrl.agents.needs import needs
from hardrl.agents.observations import count_actions
from hardrl.agents.tabular.routes import route_policy, short_key
from hardrl.errors import Stop
from hardrl.tasks.task import Task
from hardrl.types import Env, Policy

_CELL_BYTES = 450  # with its entries in the archive's table and queue


@dataclass(slots=True, eq=False)
class _Cell:
    """An observation at one level, and the last step of the best way to it."""

    key: int
    score: float = -math.inf
    parent: _Cell | None = None
    action: int = 0
    visits: int = 0

    def offer(self, score: float, parent: _Cell, action: int) -> None:
        if score > self.score:
            self.score, self.parent, self.action = score, parent, action

    def route(self) -> list[tuple[int, int]]:
        """The key and the action of each step from the start."""
        steps, cell = [], self
        while cell.parent:
            steps.append((cell.parent.key, cell.action))
            cell = cell.parent
        return steps[::-1]


class _Archive:
    def __init__(self, rng: random.Random) -> None:
        self.cells: dict[tuple[int, int], _Cell] = {}
        self.best_ending = _Cell(0)
        self._rng = rng
        self._queue: list[tuple[int, float, tuple[int, int]]] = []  # visits when queued, a lot, and the cell

    def cell(self, level: int, key: int) -> _Cell:
        if (cell := self.cells.get((level, key))) is None:
            cell = self.cells[level, key] = _Cell(key)
            heapq.heappush(self._queue, (0, self._rng.random(), (level, key)))
        return cell

    def least_visited(self) -> _Cell:
        """Visits only grow, so an entry of the queue need not be corrected until it comes first."""
        while True:
            visits, _, place = self._queue[0]
            if (cell := self.cells[place]).visits == visits:
                return cell
            heapq.heapreplace(self._queue, (cell.visits, self._rng.random(), place))


@needs("discrete actions")
def go_explore(task: Task) -> Policy:
    """Returns to the least visited state that it knows, and explores at random from there.

    This is the exploration phase of Go-Explore (Ecoffet and others, 2021). A cell is an observation at one
    level, and the archive keeps the best-paid way to each. The way back counts no visits, and rewards never
    decide which cell is next. Where steps or rewards are random, its best episode is only the luckiest.

    Args:
        task: It must have discrete actions.

    Returns:
        A policy that repeats its best episode, and takes action 0 off that route.

    Records:
        cells: How many cells the archive holds.
    """
    env, rng = task.make_env(), random.Random(task.seed)
    archive = _Archive(rng)
    with suppress(Stop):
        while not task.stopped:
            if len(archive.cells) * _CELL_BYTES > limits.ARRAY_BYTES:
                give_up(task, OUT_OF_MEMORY)
                break
            _play(env, archive, count_actions(task), rng)
    task.record(cells=len(archive.cells))
    return route_policy(env.observation_space, archive.best_ending.route())


def _play(env: Env, archive: _Archive, choices: int, rng: random.Random) -> None:
    """One episode: replay the actions that led to a cell, and then act at random."""
    space, observation = env.observation_space, env.reset()[0]
    archive.cell(0, short_key(space, observation))
    cell = archive.least_visited()
    cell.visits += 1
    route, score = cell.route(), 0.0
    # The way back counts no visits. If it did, the cells that lead to the frontier would look the most worn.
    for _, action in route:
        _, reward, terminated, truncated, _ = env.step(action)
        score += float(reward)
        if terminated or truncated:  # Chance led elsewhere.
            return
    for level in itertools.count(len(route) + 1):
        action = rng.randrange(choices)
        observation, reward, terminated, truncated, _ = env.step(action)
        score += float(reward)
        if terminated or truncated:
            archive.best_ending.offer(score, cell, action)
            return
        parent, cell = cell, archive.cell(level, short_key(space, observation))
        cell.visits += 1
        cell.offer(score, parent, action)
