"""UCBVI's empirical model where the dynamics are stationary: one set of counts, and a value at each level.

Shape letters: S states, A actions, E edges, H horizon.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from hardrl.agents.arrays import padded
from hardrl.agents.pooling import Backup, discount
from hardrl.agents.tabular import model as levelled
from hardrl.agents.tabular.model import NONE, PAIR, Model, add_draw, count_visit, optimistic_q
from hardrl.compiling import ZERO, inline, kernel
from hardrl.envs.dynamics import Array
from hardrl.envs.noise import uniform

# A full induction waits until it costs each step since the last no more than this many values of Q,
# and until those steps are this share of all.
_BACKUPS_A_STEP, _LEAST_NEWS = 200, 1 / 200
PROGRESS = np.dtype([("steps", "i8"), ("planned_at", "i8")])


class PooledModel(NamedTuple):
    # Every state is at level 0. The pairs sum the rewards of the steps before the last level.
    table: Model
    successors: Array  # int32 [E], where each edge leads
    first_edges: Array  # int32 [S, A], of those that start here
    rewards: Array  # PAIR [S, A], of all steps
    starts: Array  # [S], the episodes that began here
    values: Array  # [H, S]
    progress: Array  # PROGRESS [1]
    discount: float


def new_model(horizon: int, num_actions: int, bonus: float, return_range: tuple[float, float]) -> PooledModel:
    table = levelled.new_model(horizon, num_actions, bonus, return_range)
    first_edges, rewards = np.zeros((1, num_actions), np.int32), np.zeros((1, num_actions), PAIR)
    values, progress = np.zeros((horizon, 1)), np.zeros(1, PROGRESS)
    return PooledModel(
        table, np.zeros(1, np.int32), first_edges, rewards, np.zeros(1), values, progress, discount(horizon)
    )


def bytes_needed(model: PooledModel) -> int:
    state_bytes = model.first_edges[0].nbytes + model.rewards[0].nbytes + 8 * (1 + len(model.values))
    states, edges = levelled.capacities(model.table)
    return levelled.bytes_needed(model.table) + states * state_bytes + edges * model.successors.itemsize


def with_room(model: PooledModel) -> PooledModel:
    """The same model, in arrays that can take another episode."""
    model = model._replace(table=levelled.with_room(model.table))
    if (edges := len(model.table.edges)) > len(model.successors):
        model = model._replace(successors=padded(model.successors, edges))
    if (states := len(model.table.states)) == len(model.starts):
        return model
    return model._replace(
        first_edges=padded(model.first_edges, states),
        rewards=padded(model.rewards, states),
        starts=padded(model.starts, states),
        values=padded(model.values, len(model.values), states),
    )


@kernel
def visit(model: PooledModel, state_bytes: Array, level: int, collected: float) -> int:
    """Count an arrival, with the reward `collected` so far, and return the state's number."""
    s = count_visit(model.table, state_bytes, ZERO)
    # Rewards on the way here do not lower the ceiling, since another level may come without them.
    state, ceiling = model.table.states[s], max(model.table.head[0].highest, 0.0) - min(collected, 0.0)
    if state.visits == 1:
        state.ceiling = ceiling
        for h in range(len(model.values)):
            model.values[h, s] = ceiling
    state.ceiling = min(state.ceiling, ceiling)
    model.starts[s] += level == 0
    return s


@kernel
def learn(model: PooledModel, level: int, s: int, action: int, reward: float, successor: int) -> None:
    """Enter one transition. The successor is NONE if the episode terminated."""
    table = model.table
    model.progress[0].steps += 1
    add_draw(model.rewards[s, action], reward)
    if level + 1 == len(model.values):
        return
    add_draw(table.pairs[s, action], reward)
    if successor != NONE:
        e = int(model.first_edges[s, action])
        while e != NONE and model.successors[e] != successor:
            e = table.edges[e].next
        if e == NONE:
            table.head[0].edges += 1
            e, edge = table.head[0].edges, table.edges[table.head[0].edges]
            edge.state, edge.action, edge.next = s, action, model.first_edges[s, action]
            model.first_edges[s, action], model.successors[e] = e, successor
        table.edges[e].count += 1
        table.edges[e].rewards += reward


@inline
def _q_value(model: PooledModel, level: int, s: int, action: int) -> float:
    state = model.table.states[s]
    if level + 1 == len(model.values):
        pair = model.rewards[s, action]
        return optimistic_q(state, pair.count, pair.total, pair.squares)
    pair, e = model.table.pairs[s, action], int(model.first_edges[s, action])
    total, squares = pair.total, pair.squares
    while e != NONE:
        edge = model.table.edges[e]
        later = model.discount * model.values[level + 1, model.successors[e]]
        total += edge.count * later
        squares += (edge.count * later + 2 * edge.rewards) * later
        e = edge.next
    return optimistic_q(state, pair.count, total, squares)


@kernel
def _back_up(model: PooledModel, level: int, s: int) -> None:
    best = -np.inf
    for action in range(model.rewards.shape[1]):
        best = max(best, _q_value(model, level, s, action))
    model.values[level, s] = best
    model.table.head[0].backups += 1


@kernel
def choose(model: PooledModel, level: int, s: int, noise: Array) -> int:
    """The action with the highest Q. Ties go to the least tried, and then to chance."""
    _back_up(model, level, s)
    good_enough, action, least = model.values[level, s] - model.table.head[0].precision, 0, np.inf
    for a in range(model.rewards.shape[1]):
        if _q_value(model, level, s, a) >= good_enough:
            rank = model.rewards[s, a].count + uniform(noise)
            if rank < least:
                action, least = a, rank
    return action


@kernel
def induct(model: PooledModel) -> None:
    """Restore V = max_a Q at every state and level."""
    for level in range(len(model.values) - 1, -1, -1):
        for s in range(1, model.table.head[0].states + 1):
            _back_up(model, level, s)
    model.progress[0].planned_at = model.progress[0].steps


@inline
def is_due(model: PooledModel) -> bool:
    """Whether to induct. Each count touches every level, so doing so after every episode would be slow."""
    progress, pairs = model.progress[0], model.table.head[0].states * model.rewards.shape[1]
    news = progress.steps - progress.planned_at
    return bool(news >= max(len(model.values) * pairs / _BACKUPS_A_STEP, _LEAST_NEWS * progress.steps))


def empirical_backup(model: PooledModel, floor: float) -> Backup:
    """Q without a bonus. Whatever was never seen is taken to be worth `floor`."""
    head, num_actions = model.table.head[0], model.rewards.shape[1]
    count, edges = head["states"] + 1, model.table.edges[1 : head["edges"] + 1]
    last, pairs = model.rewards[:count], model.table.pairs[:count]
    last_q = np.where(last["count"] > 0, last["total"] / last["count"].clip(1), floor)
    rewards = np.where(pairs["count"] > 0, pairs["total"] / pairs["count"].clip(1), last_q + floor)
    rows, successors = (
        edges["state"].astype(int) * num_actions + edges["action"],
        model.successors[1 : len(edges) + 1],
    )
    odds = edges["count"] / pairs["count"].ravel()[rows]
    transitions = sparse.csr_array((odds, (rows, successors)), shape=(pairs.size, count))
    return lambda later: last_q if later is None else rewards + (transitions @ later).reshape(rewards.shape)
