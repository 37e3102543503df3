"""Sparse sampling (Kearns, Mansour and Ng, 2002): a look-ahead tree whose size ignores the number of states.

Shape letters: B states in a batch, A actions, C draws, H horizon.
"""

from bisect import bisect_left
from contextlib import suppress

import numpy as np

from hardrl import limits
from hardrl.agents.needs import needs
from hardrl.agents.observations import as_key, count_actions, require_arrays
from hardrl.envs.dynamics import Array
from hardrl.errors import Stop
from hardrl.tasks.capabilities import SimulatorTask
from hardrl.tasks.task import Task
from hardrl.types import Env, Observation, Policy

_BATCH = 4096
_STACK_BYTES = 2**26
_MOST_LEAVES = 10**6  # of a tree whose draws are fitted, however large the budget
_EPISODES_TO_AFFORD = 200


def _check(task: Task, *, draws: int | None, depth: int | None) -> None:
    require_arrays("sparse-sampling", task)
    for name, value in (("draws", draws), ("depth", depth)):
        if value is not None:
            limits.whole_number(name, value, most=10**9)


@needs("discrete actions", check=_check)
def sparse_sampling(task: SimulatorTask, *, draws: int | None = None, depth: int | None = None) -> Policy:
    """Plans each step with a sampled tree of (actions × draws)^horizon leaves, however many states there are.

    Each leaf that ends an episode counts as one. A state is decided once, and the decision is remembered.

    Args:
        task: It must have discrete actions and observations that are not `Dict` or `Tuple`, and offer
            `simulate`.
        draws: The samples of each action at each node, at most 10⁹. The default is the most with which half
            the budget decides the start and 200 episodes, within 10⁶ leaves a tree. One episode with a single
            draw then comes first, since that is exact where nothing is random.
        depth: The steps of look-ahead, by default the horizon.

    Returns:
        A policy that plans when it first meets a state, out of the task's budget. Once that is spent, it
        takes action 0 at new states.

    Records:
        draws: The number of draws that it used.
        value_estimate: Its estimate of the start's value.
    """
    depth = min(int(depth or task.horizon), task.horizon)
    env = task.make_env()
    planner = _Planner(task, int(draws or 1), depth)
    with suppress(Stop):
        if draws is None and fitted_draws(task, depth) > 1:
            # One draw is exact where nothing is random, and costs little beside the full tree.
            planner.play(env)
            if not task.solved:
                planner = _Planner(task, fitted_draws(task, depth), depth)
        task.record(draws=planner.draws)
        task.record(value_estimate=planner.q_values(env.reset()[0]).max())
    return planner.act


def fitted_draws(task: Task, depth: int) -> int:
    """The most draws at which half the budget plans the start once, and the other steps of many episodes."""

    def is_affordable(draws: int) -> bool:
        width = count_actions(task) * draws
        if width ** min(depth, 64) > _MOST_LEAVES:
            return False
        later = sum(width ** min(depth, left) for left in range(1, task.horizon))
        return width**depth + _EPISODES_TO_AFFORD * later <= task.remaining / 2

    return 1 + bisect_left(range(2, _MOST_LEAVES), True, key=lambda draws: not is_affordable(draws))


class _Planner:
    """Decides each state once, and remembers."""

    def __init__(self, task: SimulatorTask, draws: int, depth: int) -> None:
        self.task, self.draws, self.depth = task, draws, depth
        self._decided: dict[bytes, Array] = {}

    def q_values(self, observation: Observation) -> Array:
        key = as_key(self.task.observation_space, observation)
        if key not in self._decided:
            self._decided[key] = estimate_q(self.task, observation, self.draws, self.depth)
        return self._decided[key]

    def act(self, observation: Observation) -> int:
        """The best action, or action 0 in a new state once the budget is spent."""
        try:
            return int(self.q_values(observation).argmax())
        except Stop:
            return 0

    def play(self, env: Env) -> None:
        observation, _ = env.reset()
        for _ in range(self.task.horizon):
            observation, _, terminated, truncated, _ = env.step(self.act(observation))
            if terminated or truncated:
                return


class _Nodes:
    """Tree nodes of one depth, whose B·A·C draws are made a batch at a time."""

    def __init__(self, observations: Array, num_actions: int, draws: int) -> None:
        self.observations, self.draws, self.made = observations, draws, 0
        self.q = np.zeros((len(observations), num_actions))
        self.waiting = np.zeros(0, np.int64)  # the pairs whose latest draws lack V(s′)

    def is_done(self) -> bool:
        return self.made == self.q.size * self.draws

    def draw(self, task: SimulatorTask, most: int) -> Array:
        """Enter the rewards of the next draws, and return the successors that are not terminal."""
        pairs = np.arange(self.made, min(self.made + most, self.q.size * self.draws)) // self.draws
        rows, actions = np.divmod(pairs, self.q.shape[1])
        successors, rewards, ended = task.simulate(self.observations[rows], actions)
        self.made += len(pairs)
        self.add(pairs, rewards)
        self.waiting = pairs[~ended]
        return successors[~ended]

    def add(self, pairs: Array, terms: Array) -> None:
        np.add.at(self.q.reshape(-1), pairs, terms / self.draws)


def estimate_q(task: SimulatorTask, observation: Observation, draws: int, depth: int) -> Array:
    """Q(s, a) = the mean over C draws of r + max_a′ Q(s′, a′), down to `depth` steps ahead. Returns [A].

    The tree is walked depth first, so only one batch of nodes a level is ever in memory.
    """
    root, num_actions = np.array([observation]), count_actions(task)
    batch = min(_BATCH, _STACK_BYTES // (depth * (root.nbytes + 8 * num_actions)))
    path = [_Nodes(root, num_actions, draws)]
    while True:
        nodes = path[-1]
        if not nodes.is_done():
            successors = nodes.draw(task, max(1, min(batch, task.remaining)))
            if len(successors) and len(path) < depth:
                path.append(_Nodes(successors, num_actions, draws))
        elif len(path) > 1:
            path.pop()
            path[-1].add(path[-1].waiting, nodes.q.max(axis=1))
        else:
            return nodes.q[0]
