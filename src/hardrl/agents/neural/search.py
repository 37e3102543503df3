"""PUCT search for a batch of games, with one call of the simulator and the network for a leaf of each."""

from collections.abc import Callable

import numpy as np

from hardrl import limits
from hardrl.agents.neural.observations import Rows
from hardrl.agents.neural.puct import EDGE, NODE, Forest, descend, expand, plant
from hardrl.agents.neural.settings import stored_bytes
from hardrl.agents.observations import count_actions
from hardrl.compiling import entry_point
from hardrl.envs.dynamics import Array
from hardrl.envs.noise import new_noise
from hardrl.tasks.task import Task

Evaluate = Callable[[Array], tuple[Array, Array]]  # inputs to priors, float32 [B, A], and values [B]
_MOVES_KEPT = 16  # a tree has room for this many moves' searches, and then starts again
# The smallest difference in value, as a share of the return's range, that is magnified fully.
_RESOLUTION = 0.01


class Search:
    """The subtree under a move is kept for the next search, if the move led where the simulator said."""

    def __init__(
        self, task: Task, rows: Rows, evaluate: Evaluate, games: int, simulations: int, c_puct: float
    ) -> None:
        self._rows, self._evaluate, self._simulations = rows, evaluate, simulations
        self._games, num_actions = np.arange(games), count_actions(task)
        self._room = room = 1 + simulations * min(task.horizon, _MOVES_KEPT)
        node_bytes = num_actions * EDGE.itemsize + NODE.itemsize + stored_bytes(task.observation_space)
        limits.check_bytes(f"{games:,} search trees of {room:,} nodes", games * room * node_bytes)
        self._observations = rows.empty(games, room)
        low, high = task.return_range
        self.forest = forest = Forest(
            edges=np.zeros((games, room, num_actions), EDGE),
            nodes=np.zeros((games, room), NODE),
            roots=np.full(games, -1),
            sizes=np.zeros(games, np.int64),
            leaves=np.zeros((4, games), np.int64),
            noise=new_noise(task.seed),
            c_puct=c_puct,
            least_spread=_RESOLUTION * (high - low),
        )
        reals, priors = np.zeros(1), np.zeros((1, num_actions), np.float32)
        self._descend = entry_point(descend, forest)
        self._expand = entry_point(expand, forest, reals, np.zeros(1, bool), priors, reals)
        self._plant = entry_point(plant, forest, self._games, priors, reals)

    def run(self, observations: Array, noise: Array, noise_share: float) -> Array:
        """The visits [B, A] at the roots, after a search with `noise` [B, A] mixed into their priors."""
        forest = self.forest
        self._set_roots(observations)
        roots, priors = (self._games, forest.roots), forest.edges["prior"]
        priors[roots] += noise_share * (noise - priors[roots])
        for _ in range(self._simulations):
            if count := self._descend(forest):
                games, parents, actions, children = forest.leaves[:, :count]
                successors, rewards, ended = self._rows.simulate(self._observations[games, parents], actions)
                self._observations[games, children] = successors
                self._expand(forest, rewards, ended, *self._evaluate(self._rows.inputs(successors)))
        return forest.edges["visits"][roots]

    def advance(self, actions: Array, restarted: Array) -> None:
        """Move the roots along the actions that were played."""
        roots = self.forest.roots
        roots[:] = np.where(restarted, -1, self.forest.edges["child"][self._games, roots, actions])

    def _set_roots(self, observations: Array) -> None:
        forest = self.forest
        stale = (forest.roots < 0) | (forest.sizes + self._simulations > self._room)
        if len(kept := np.flatnonzero(~stale)):
            stale[kept] = self._rows.differ(self._observations[kept, forest.roots[kept]], observations[kept])
        if len(games := np.flatnonzero(stale)):
            self._observations[games, 0] = fresh = observations[games]
            self._plant(forest, games, *self._evaluate(self._rows.inputs(fresh)))
