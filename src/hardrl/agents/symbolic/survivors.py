"""Which of a prior's 2^K products remain, in memory that follows the number ruled out.

It is a binary trie over the keys. Each edge holds the share of the prior's weight beneath it that survives,

    share = w_0 · share_0 + w_1 · share_1,

which is 1 where nothing is ruled out. Shares are sums of positive numbers on their own scale, so they neither
cancel nor vanish as K grows. With equal weights they are exact counts over powers of two.
A product that is ruled out then takes about 35 + K/8 bytes.
"""

from typing import NamedTuple

import numpy as np

from hardrl.agents.symbolic.attempts import draw_bit
from hardrl.agents.symbolic.memory import grown
from hardrl.compiling import ZERO, inline
from hardrl.envs.dynamics import Array

# `below` is 0 if nothing beneath is ruled out, −t if only row t of `ruled_out` is, or else the first child.
_EDGE = np.dtype([("share", "f8"), ("below", "i4")])
_USED = np.dtype([("edges", "i8"), ("rows", "i8"), ("depth", "i8")])
_ROOT, _FIRST_ROWS = 0, 1024


class Survivors(NamedTuple):
    weights: Array  # [K, 2], each row summing to 1
    edges: Array  # _EDGE
    ruled_out: Array  # uint8 [·, ⌈K/8⌉], packed keys from row 1 on
    path: Array  # int64 [K + 1], the edges of the latest draw, down to `depth`
    used: Array  # _USED [1]


def all_products(weights: Array) -> Survivors:
    num_keys, edges = len(weights), np.zeros(2 * _FIRST_ROWS, _EDGE)
    edges["share"][_ROOT] = 1.0
    ruled_out = np.zeros((_FIRST_ROWS, -(-num_keys // 8)), np.uint8)
    return Survivors(
        weights, edges, ruled_out, np.zeros(num_keys + 1, np.int64), np.array([(1, 1, 0)], _USED)
    )


def with_room(survivors: Survivors, memory: int) -> Survivors:
    """The same set, with room for one more attempt."""
    edges, rows, _ = survivors.used.item()
    return survivors._replace(
        edges=grown(survivors.edges, edges + 2 * len(survivors.weights), memory),
        ruled_out=grown(survivors.ruled_out, rows + 1, memory),
    )


@inline
def has_room(survivors: Survivors) -> bool:
    used, num_keys = survivors.used[0], len(survivors.weights)
    return used.edges + 2 * num_keys <= len(survivors.edges) and used.rows < len(survivors.ruled_out)


@inline
def any_left(survivors: Survivors) -> bool:
    return survivors.edges[_ROOT].share > 0


@inline
def draw_keys(survivors: Survivors, noise: Array, bits: Array) -> None:
    """Draw each key in proportion to the surviving weight under its two values. Some must be left."""
    weights, edges = survivors.weights, survivors.edges
    edge = depth = ZERO
    while depth < len(weights) and edges[edge].below:
        if edges[edge].below < 0:
            _split(survivors, edge, depth)
        first = edges[edge].below
        bit = draw_bit(
            noise, weights[depth, 0] * edges[first].share, weights[depth, 1] * edges[first + 1].share
        )
        bits[depth], edge = bit, first + bit
        depth += 1
        survivors.path[depth] = edge
    survivors.used[0].depth = depth
    for key in range(depth, len(weights)):
        bits[key] = draw_bit(noise, weights[key, 0], weights[key, 1])


@inline
def rule_out(survivors: Survivors, bits: Array) -> None:
    """Remove the product whose keys were drawn last."""
    weights, edges, used = survivors.weights, survivors.edges, survivors.used[0]
    for key in range(used.depth, len(weights)):  # The path itself holds the earlier keys.
        survivors.ruled_out[used.rows, key >> 3] |= bits[key] << (key & 7)
    _hang(survivors, survivors.path[used.depth], used.depth, used.rows)
    used.rows += 1
    share = edges[survivors.path[used.depth]].share
    for depth in range(used.depth - 1, -1, -1):
        bit = bits[depth]
        sibling = survivors.path[depth + 1] + 1 - 2 * bit
        share = weights[depth, bit] * share + weights[depth, 1 - bit] * edges[sibling].share
        edges[survivors.path[depth]].share = share


@inline
def rule_out_all(survivors: Survivors) -> None:
    survivors.edges[_ROOT].share = 0.0


@inline
def _split(survivors: Survivors, edge: int, depth: int) -> None:
    """Give `edge` its two children, and move its one ruled-out product down to the one that it lies under."""
    edges, first = survivors.edges, survivors.used[0].edges
    row = -edges[edge].below
    survivors.used[0].edges += 2
    edges[edge].below = first
    edges[first].share = edges[first + 1].share = 1.0
    _hang(survivors, first + _key(survivors, row, depth), depth + 1, row)


@inline
def _hang(survivors: Survivors, edge: int, depth: int, row: int) -> None:
    """Make `row` the one ruled-out product under `edge`."""
    share = 0.0
    for key in range(len(survivors.weights) - 1, depth - 1, -1):
        bit = _key(survivors, row, key)
        share = survivors.weights[key, bit] * share + survivors.weights[key, 1 - bit]
    survivors.edges[edge].share, survivors.edges[edge].below = share, -row


@inline
def _key(survivors: Survivors, row: int, key: int) -> int:
    return survivors.ruled_out[row, key >> 3] >> (key & 7) & 1
