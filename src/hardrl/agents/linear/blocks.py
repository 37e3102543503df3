"""Regression chaining in blocks: full search for b levels, then one regression.

Errors are amplified H/b times instead of H times, and a block has up to d·A^b edges. With b = √H both the
search and the amplification are exponential in √H only.
"""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from hardrl.agents.giving_up import giving_up_on
from hardrl.agents.linear.replay import Edge, Graph, Node, RandomTransitions
from hardrl.agents.linear.spanner import barycentric_spanner
from hardrl.agents.observations import as_key
from hardrl.envs.dynamics import Array
from hardrl.errors import Stop
from hardrl.tasks.capabilities import ActionFeatureTask
from hardrl.types import Policy

MOST_DRAWS = 10_000  # of a reward, when their number is fitted to the budget
SHARE_OF_BUDGET = 0.8  # the rest is left for playing the policy


@dataclass(frozen=True)
class Block:
    """`layers[0]` are the landmarks, and each further layer is every edge one level below the one before."""

    layers: list[list[Edge]]
    boundary: list[Node]  # the states that the last layer leads to
    coefficients: Array  # [boundary × actions, next block's landmarks]


def chain_blocks(task: ActionFeatureTask, length: int, draws: int | None) -> Policy:
    """Plan, follow the plan for one block, and plan again from the state reached.

    One plan would not do: below a pair that is no landmark, features may leave the later landmarks' span.
    """
    graph, decisions = Graph(task), dict[bytes, int]()
    reserve = (1 - SHARE_OF_BUDGET) * task.remaining
    node: Node | None = graph.start
    with suppress(Stop), giving_up_on(task, RandomTransitions):
        while node:
            blocks = _explore(task, graph, node, length)
            # Each plan has one block fewer than the one before, and so costs less.
            plans_left = math.ceil((task.horizon - node.level) / length)
            _sample(graph, blocks, draws, (task.remaining - reserve) * 2 / (plans_left + 1))
            q = _back_up(blocks)
            if node is graph.start:
                task.record(value_estimate=max(q[edge] for edge in node.edges))
            node = _follow(node, q, length, decisions)
    return lambda observation: decisions.get(as_key(task.observation_space, observation), 0)


def _explore(task: ActionFeatureTask, graph: Graph, root: Node, length: int) -> list[Block]:
    blocks, landmarks = [], graph.expand(root)
    while landmarks:
        layers = [landmarks]
        while len(layers) < length and (nodes := _targets(layers[-1])):
            layers.append([edge for node in nodes for edge in graph.expand(node)])
        boundary = _targets(layers[-1])
        features = [task.action_features(node.observation) for node in boundary]
        rows, coefficients = barycentric_spanner(np.concatenate(features) if features else np.zeros((0, 0)))
        blocks.append(Block(layers, boundary, coefficients))
        pairs = (divmod(row, len(root.edges)) for row in rows)
        landmarks = [graph.expand(boundary[state])[action] for state, action in pairs]
    return blocks


def _targets(edges: list[Edge]) -> list[Node]:
    return list(dict.fromkeys(edge.target for edge in edges if edge.target))


def _sample(graph: Graph, blocks: list[Block], draws: int | None, allowance: float) -> None:
    """Draw each reward `draws` times, or as often as `allowance` episodes are sure to pay for."""
    edges = [edge for block in blocks for layer in block.layers for edge in layer]
    draws = draws or min(MOST_DRAWS, int(allowance / len(edges)))
    for edge in reversed(edges):  # Deep replays pass through shallow edges, which then need none.
        graph.sample(edge, draws)


def _back_up(blocks: list[Block]) -> dict[Edge, float]:
    """Q = r̄ + max_a′ Q(s′, a′) inside a block, and Q = coefficients · Q(next landmarks) on its boundary."""
    q: dict[Edge, float] = {}
    labels: list[float] = []
    for block in reversed(blocks):
        interpolated = np.split(block.coefficients @ labels, len(block.boundary)) if block.boundary else []
        values = {node: float(row.max()) for node, row in zip(block.boundary, interpolated, strict=True)}
        for layer in reversed(block.layers):
            for edge in layer:
                q[edge] = edge.rewards / edge.draws + (values[edge.target] if edge.target else 0.0)
                values[edge.source] = max(values.get(edge.source, -math.inf), q[edge])
        labels = [q[edge] for edge in block.layers[0]]
    return q


def _follow(node: Node | None, q: dict[Edge, float], length: int, decisions: dict[bytes, int]) -> Node | None:
    """Note the best actions of one block in `decisions`, and return the state that they reach."""
    for _ in range(length):
        if node is None:
            break
        best = max(node.edges, key=q.__getitem__)
        decisions[node.key], node = best.action, best.target
    return node
