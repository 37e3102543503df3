"""The compiled part of PUCT search, on a tree of N nodes for each of B games, with A actions."""

import math
from typing import NamedTuple

import numpy as np

from hardrl.compiling import inline, kernel
from hardrl.envs.dynamics import Array
from hardrl.envs.noise import uniform

UNTRIED, TERMINAL = -1, -2  # in place of a child
EDGE = np.dtype([("child", "i4"), ("visits", "i4"), ("prior", "f4"), ("reward", "f4"), ("total", "f8")])
NODE = np.dtype([("parent", "i4"), ("action", "i4"), ("value", "f8")])


class Forest(NamedTuple):
    edges: Array  # EDGE [B, N, A]
    nodes: Array  # NODE [B, N]
    roots: Array  # int64 [B]
    sizes: Array  # int64 [B], the nodes in use
    leaves: Array  # int64 [4, B]: the game, parent, action and next free node of each edge to simulate
    noise: Array
    c_puct: float
    least_spread: float  # smaller differences in value are not magnified


@inline
def _mean_return(edge: np.record, untried: float) -> float:
    return edge.total / edge.visits if edge.visits else untried


@inline
def _choose(forest: Forest, game: int, node: int) -> int:
    """argmax over a of Q(a)/D + c·P(a)·√(1 + ΣN) / (1 + N(a)), with ties broken at random.

    An untried action has the node's own value as its Q. D is the spread of these values, which frees c
    from the scale of the rewards.
    """
    edges, value = forest.edges[game, node], forest.nodes[game, node].value
    visits, low, high = 1, value, value
    for action in range(len(edges)):
        q = _mean_return(edges[action], value)
        visits, low, high = visits + edges[action].visits, min(low, q), max(high, q)
    spread, bonus = max(high - low, forest.least_spread), forest.c_puct * math.sqrt(visits)
    best, best_score, ties = 0, -math.inf, 0
    for action in range(len(edges)):
        edge = edges[action]
        score = _mean_return(edge, value) / spread + bonus * edge.prior / (1 + edge.visits)
        if score > best_score:
            best, best_score, ties = action, score, 1
        elif score == best_score:
            ties += 1
            if uniform(forest.noise) * ties < 1:
                best = action
    return best


@inline
def _back_up(forest: Forest, game: int, node: int, action: int, value: float) -> None:
    """Add a descent's return to each edge from (node, action) up to the root. The leaf is worth `value`."""
    while True:
        edge = forest.edges[game, node, action]
        value += edge.reward
        edge.visits += 1
        edge.total += value
        if node == forest.roots[game]:
            return
        link = forest.nodes[game, node]
        node, action = link.parent, link.action


@kernel
def descend(forest: Forest) -> int:
    """Walk down each tree, list the untried edges that the walks end on in `leaves`, and return how many.

    A walk onto an ending that is already known needs no simulation, and is backed up at once.
    """
    count, leaves = 0, forest.leaves
    for game in range(len(forest.roots)):
        node, action, child = 0, 0, forest.roots[game]
        while child >= 0:
            node = child
            action = _choose(forest, game, node)
            child = forest.edges[game, node, action].child
        if child == TERMINAL:
            _back_up(forest, game, node, action, 0.0)
        else:
            leaves[0, count], leaves[1, count], leaves[2, count] = game, node, action
            leaves[3, count] = forest.sizes[game]
            count += 1
    return count


@kernel
def expand(forest: Forest, rewards: Array, ended: Array, priors: Array, values: Array) -> None:
    """Enter what the simulator and the network said of the listed leaves."""
    leaves = forest.leaves
    for i in range(len(rewards)):
        game, parent, action, child = leaves[0, i], leaves[1, i], leaves[2, i], leaves[3, i]
        edge = forest.edges[game, parent, action]
        edge.reward, edge.child = rewards[i], TERMINAL if ended[i] else child
        if not ended[i]:
            link = forest.nodes[game, child]
            link.parent, link.action = parent, action
            _add_node(forest, game, priors[i], values[i])
        _back_up(forest, game, parent, action, 0.0 if ended[i] else values[i])


@kernel
def plant(forest: Forest, games: Array, priors: Array, values: Array) -> None:
    """Replace the trees of `games` by single nodes."""
    for i in range(len(games)):
        forest.roots[games[i]] = forest.sizes[games[i]] = 0
        _add_node(forest, games[i], priors[i], values[i])


@inline
def _add_node(forest: Forest, game: int, priors: Array, value: float) -> None:
    node = forest.sizes[game]
    forest.sizes[game] += 1
    forest.nodes[game, node].value = value
    for action in range(len(priors)):
        edge = forest.edges[game, node, action]
        edge.child, edge.visits, edge.prior, edge.total = UNTRIED, 0, priors[action], 0.0
