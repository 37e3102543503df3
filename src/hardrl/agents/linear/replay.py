"""The states of a task with deterministic transitions, each reached again by replaying its actions."""

from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np

from hardrl.agents.observations import as_key, count_actions
from hardrl.compiling import kernel
from hardrl.envs.dynamics import ONGOING, Array
from hardrl.tasks.capabilities import GameTask, has
from hardrl.tasks.game import HALTED, CompiledEnv, play, restart
from hardrl.tasks.task import Task
from hardrl.types import Observation

_SLICE_STEPS = 2**20


class RandomTransitions(Exception):
    def __str__(self) -> str:
        return "blocks need deterministic transitions, but the same actions led to different states"


@dataclass(eq=False)
class Node:
    observation: Observation
    key: bytes
    level: int
    entry: Edge | None
    edges: list[Edge] = field(default_factory=list)  # empty until the node is expanded


@dataclass(eq=False)
class Edge:
    source: Node
    action: int
    target: Node | None = None  # None if the episode ends
    draws: int = 0
    rewards: float = 0.0

    def path(self) -> list[Edge]:
        """The edges from the start to this one."""
        path = [self]
        while entry := path[-1].source.entry:
            path.append(entry)
        return path[::-1]


class Graph:
    """The part of a task explored so far. Paths that meet in a state share its node."""

    def __init__(self, task: Task) -> None:
        self._task, self._env = task, task.make_env()
        self._game = task.game() if has(task, GameTask) else None
        self._nodes: dict[tuple[int, bytes], Node] = {}
        self.start = self._node(self._env.reset()[0], 0, None)

    def expand(self, node: Node) -> list[Edge]:
        """The node's edges. Each costs an episode the first time."""
        for action in range(len(node.edges), count_actions(self._task)):
            edge = Edge(node, action)
            observation, ended = self._walk(edge.path())
            if not ended and node.level + 1 < self._task.horizon:
                edge.target = self._node(observation, node.level + 1, edge)
            node.edges.append(edge)
        return node.edges

    def sample(self, edge: Edge, draws: int) -> None:
        """Replay until the edge has this many draws of its reward. The edges on the way gain as many."""
        path = edge.path()
        while edge.draws < draws:
            if self._game is None or self._task.stopped:  # Only an environment can raise the Stop.
                self._walk(path)
                continue
            totals = np.zeros(len(path))
            wanted = min(draws - edge.draws, 1 + _SLICE_STEPS // len(path))
            made = _replay(self._game, np.array([step.action for step in path]), wanted, totals)
            if made < wanted and not self._task.stopped:
                raise RandomTransitions
            for step, total in zip(path, totals, strict=True):
                step.draws += made
                step.rewards += total

    def _walk(self, path: list[Edge]) -> tuple[Observation, bool]:
        """Play one episode along `path`, and return the last observation and whether the episode ended."""
        (observation, _), ended = self._env.reset(), False
        for edge in path:
            if ended or as_key(self._task.observation_space, observation) != edge.source.key:
                raise RandomTransitions
            observation, reward, terminated, truncated, _ = self._env.step(edge.action)
            edge.draws += 1
            edge.rewards += float(reward)
            ended = terminated or truncated
        return observation, ended

    def _node(self, observation: Observation, level: int, entry: Edge | None) -> Node:
        key = as_key(self._task.observation_space, observation)
        return self._nodes.setdefault((level, key), Node(deepcopy(observation), key, level, entry))


@kernel
def _replay(game: CompiledEnv, actions: Array, repeats: int, totals: Array) -> int:
    """Add the rewards of each step to `totals`, and return how many replays were completed."""
    for made in range(repeats):
        restart(game)
        for i in range(len(actions)):
            reward, outcome = play(game, actions[i])
            if outcome == HALTED or (outcome != ONGOING and i < len(actions) - 1):
                return made
            totals[i] += reward
    return repeats
