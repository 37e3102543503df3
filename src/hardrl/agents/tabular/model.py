"""UCBVI's empirical model, and backward induction on it.

A state is an observation at a level, numbered when it is first met. After an episode only the states whose
inputs changed are computed again, from the last level to the first, so that a large model costs little.

Shape letters: S states, A actions, E edges, H horizon.
"""

import math
from typing import NamedTuple

import numpy as np

from hardrl.agents.arrays import padded
from hardrl.compiling import inline, kernel
from hardrl.envs.dynamics import Array
from hardrl.envs.noise import scramble, uniform

NONE = 0  # Row 0 of the states and of the edges is never used, so that zeroed memory is an empty model.
SLICE_BACKUPS = 2**21  # Compiled loops return to Python after so many, to let Ctrl-C in.
_BACKUPS_AN_EDGE = 50  # between two packings, which so take little of the time
STATE = np.dtype(
    [
        ("key", "u8"),
        ("level", "i4"),
        ("first_edge", "i4"),  # of those that lead here
        ("is_stale", "i4"),
        ("next_stale", "i4"),
        ("visits", "f8"),
        ("confidence", "f8"),  # L = bonus · ln(1 + visits)
        ("least_tries", "f8"),  # ln(visits / 10A)
        ("ceiling", "f8"),  # the highest return, less the mean reward collected on the way here
        ("value", "f8"),
    ]
)
# The number of draws of r + V(s′), their sum and the sum of their squares, all under the current V.
PAIR = np.dtype([("count", "f8"), ("total", "f8"), ("squares", "f8")])
EDGE = np.dtype([("state", "i4"), ("action", "i4"), ("next", "i8"), ("count", "f8"), ("rewards", "f8")])
HEAD = np.dtype(
    [
        ("states", "i8"),
        ("edges", "i8"),
        ("deepest", "i8"),  # the last level with stale states
        ("backups", "i8"),
        ("packed_at", "i8"),  # the backups when the edges were last put in order
        ("bonus", "f8"),
        ("highest", "f8"),
        ("precision", "f8"),  # a value that moves by less than this is left as it is
    ]
)


class Model(NamedTuple):
    head: Array  # HEAD [1]
    states: Array  # STATE [S]
    pairs: Array  # PAIR [S, A]
    edges: Array  # EDGE [E]
    slots: Array  # int32 [2S]: the states, hashed by key and level
    stale: Array  # int32 [H]: the first of each level's list of stale states


def new_model(horizon: int, num_actions: int, bonus: float, return_range: tuple[float, float]) -> Model:
    low, high = return_range
    head = np.zeros(1, HEAD)
    head["bonus"], head["highest"], head["precision"] = bonus, high, 1e-6 * (high - low) / horizon
    states, pairs, edges = np.zeros(1, STATE), np.zeros((1, num_actions), PAIR), np.zeros(1, EDGE)
    return Model(head, states, pairs, edges, np.zeros(2, np.int32), np.zeros(horizon, np.int32))


def capacities(model: Model) -> tuple[int, int]:
    """How many states and edges, in powers of two, leave room for another episode."""
    head, horizon = model.head[0], len(model.stale)
    return 1 << int(head["states"] + horizon).bit_length(), 1 << int(head["edges"] + horizon).bit_length()


def bytes_needed(model: Model) -> int:
    states, edges = capacities(model)
    state_bytes = STATE.itemsize + model.pairs[0].nbytes + 2 * model.slots.itemsize
    return states * state_bytes + edges * EDGE.itemsize


def with_room(model: Model) -> Model:
    """The same model, in arrays that can take another episode."""
    states, edges = capacities(model)
    if edges > len(model.edges):
        model = model._replace(edges=padded(model.edges, edges))
    if states > len(model.states):
        slots = np.zeros(2 * states, np.int32)
        model = model._replace(
            states=padded(model.states, states), pairs=padded(model.pairs, states), slots=slots
        )
        _rehash(model)
    return model


def packed(model: Model) -> Model:
    """The same model. Now and then, the edges into each state are put side by side, for the cache."""
    head = model.head[0]
    if head["backups"] - head["packed_at"] < max(SLICE_BACKUPS, _BACKUPS_AN_EDGE * head["edges"]):
        return model
    head["packed_at"], edges = head["backups"], np.zeros(len(model.edges), EDGE)
    _pack(model, edges)
    return model._replace(edges=edges)


@kernel
def _pack(model: Model, edges: Array) -> None:
    place = 1
    for s in range(1, model.head[0].states + 1):
        state = model.states[s]
        e = int(state.first_edge)
        state.first_edge = NONE if e == NONE else place
        while e != NONE:
            old, new = model.edges[e], edges[place]
            e, place = old.next, place + 1
            new.state, new.action, new.count, new.rewards = old.state, old.action, old.count, old.rewards
            new.next = NONE if e == NONE else place


@inline
def has_room(model: Model) -> bool:
    head, horizon = model.head[0], len(model.stale)
    return head.states + horizon < len(model.states) and head.edges + horizon < len(model.edges)


@kernel
def fingerprint(observation_bytes: Array) -> np.uint64:
    """A 64-bit key, which stands in for the observation."""
    whole = len(observation_bytes) // 8 * 8
    key, words = np.uint64(0), observation_bytes[:whole].view(np.uint64)
    for i in range(whole, len(observation_bytes)):
        key = (key << np.uint64(8)) | np.uint64(observation_bytes[i])
    for i in range(len(words)):
        if words[i]:  # Large observations are mostly 0.
            key += scramble(words[i] ^ scramble(np.uint64(i + 1)))
    return key


@inline
def _slot(model: Model, key: np.uint64, level: int) -> int:
    """Where the state is hashed, or else where it belongs."""
    mask = len(model.slots) - 1
    slot = int(np.int64(scramble(key + np.uint64(level)))) & mask
    while model.slots[slot] != NONE:
        state = model.states[model.slots[slot]]
        if state.key == key and state.level == level:
            break
        slot = (slot + 1) & mask
    return slot


@kernel
def _rehash(model: Model) -> None:
    for s in range(1, model.head[0].states + 1):
        model.slots[_slot(model, model.states[s].key, model.states[s].level)] = s


@inline
def count_visit(model: Model, observation_bytes: Array, level: int) -> int:
    """The state's number."""
    head, key = model.head[0], fingerprint(observation_bytes)
    slot = _slot(model, key, level)
    if model.slots[slot] == NONE:
        head.states += 1
        model.slots[slot] = head.states
    s = int(model.slots[slot])
    state = model.states[s]
    state.key, state.level = key, level
    state.visits += 1
    state.confidence = head.bonus * math.log(1 + state.visits)
    state.least_tries = math.log(state.visits / (10 * model.pairs.shape[1]))
    return s


@kernel
def visit(model: Model, observation_bytes: Array, level: int, collected: float) -> int:
    """Count an arrival, with the reward `collected` so far, and return the state's number."""
    s = count_visit(model, observation_bytes, level)
    head, state = model.head[0], model.states[s]
    state.ceiling += (head.highest - collected - state.ceiling) / state.visits
    head.deepest = max(head.deepest, level)
    _mark_stale(model, s)
    return s


@kernel
def learn(model: Model, s: int, action: int, reward: float, successor: int) -> None:
    """Enter one transition. The successor is NONE if the episode ended."""
    add_draw(model.pairs[s, action], reward + model.states[successor].value)
    if successor != NONE:
        edge = model.edges[_edge(model, s, action, successor)]
        edge.count += 1
        edge.rewards += reward


@inline
def add_draw(pair: np.record, target: float) -> None:
    pair.count += 1
    pair.total += target
    pair.squares += target * target


@inline
def _edge(model: Model, s: int, action: int, successor: int) -> int:
    head, end = model.head[0], model.states[successor]
    e = int(end.first_edge)
    while e != NONE and not (model.edges[e].state == s and model.edges[e].action == action):
        e = model.edges[e].next
    if e == NONE:
        head.edges += 1
        e, edge = head.edges, model.edges[head.edges]
        edge.state, edge.action, edge.next, end.first_edge = s, action, end.first_edge, e
    return e


@inline
def q_value(state: np.record, pair: np.record) -> float:
    return optimistic_q(state, pair.count, pair.total, pair.squares)


@inline
def optimistic_q(state: np.record, n: float, total: float, squares: float) -> float:
    """With m and σ² the mean and variance of the n draws of r + V(s′), and U the state's ceiling:

        Q = m + min(U − m, √(2σ²L/n) + (U − m)·L/(n + L)),

    a Bernstein bonus. An action tried fewer than ln(visits / 10A) times is worth U, so that a few unlucky
    draws never bury it. Once the bonus is switched off, Q = m, and untried actions are ruled out.
    """
    confidence = state.confidence
    if confidence == 0:
        return total / n if n else -np.inf
    if n == 0 or n < state.least_tries:
        return state.ceiling
    mean = total / n
    variance, headroom = max(squares / n - mean * mean, 0.0), max(state.ceiling - mean, 0.0)
    bonus = math.sqrt(2 * variance * confidence / n) + headroom * confidence / (n + confidence)
    return mean + min(headroom, bonus)


@kernel
def choose(model: Model, s: int, noise: Array) -> int:
    """The action with the highest Q. Ties go to the least tried, and then to chance."""
    state, precision = model.states[s], model.head[0].precision
    good_enough, action, least = _best_q(model, s) - precision, 0, np.inf
    for a in range(model.pairs.shape[1]):
        if q_value(state, model.pairs[s, a]) >= good_enough:
            rank = model.pairs[s, a].count + uniform(noise)
            if rank < least:
                action, least = a, rank
    return action


@inline
def _best_q(model: Model, s: int) -> float:
    best = -np.inf
    for a in range(model.pairs.shape[1]):
        best = max(best, q_value(model.states[s], model.pairs[s, a]))
    return best


@inline
def _mark_stale(model: Model, s: int) -> None:
    state = model.states[s]
    if not state.is_stale:
        state.is_stale, state.next_stale = 1, model.stale[state.level]
        model.stale[state.level] = s


@kernel
def induct(model: Model) -> None:
    """Restore V(s) = max_a Q(s, a) everywhere."""
    head = model.head[0]
    for level in range(head.deepest, -1, -1):
        while model.stale[level] != NONE:
            s = model.stale[level]
            state = model.states[s]
            state.is_stale, model.stale[level] = 0, state.next_stale
            value = _best_q(model, s)
            head.backups += 1
            if value > -np.inf and abs(value - state.value) > head.precision:
                _set_value(model, state, value)
    head.deepest = 0


@inline
def _set_value(model: Model, state: np.record, value: float) -> None:
    """Change V(s′), and with it the sums of every pair that has led to s′."""
    change, change_of_square = value - state.value, value * value - state.value * state.value
    state.value = value
    e = int(state.first_edge)
    while e != NONE:
        edge = model.edges[e]
        pair = model.pairs[edge.state, edge.action]
        pair.total += edge.count * change
        pair.squares += edge.count * change_of_square + 2 * edge.rewards * change
        _mark_stale(model, edge.state)
        model.head[0].backups += 1
        e = edge.next


@kernel
def drop_bonus(model: Model, noise: Array, actions: Array) -> None:
    """Solve the empirical model itself, and write each state's best action."""
    head = model.head[0]
    for s in range(1, head.states + 1):
        model.states[s].confidence = 0.0
        _mark_stale(model, s)
    head.deepest = len(model.stale) - 1
    induct(model)
    for s in range(1, head.states + 1):
        actions[s] = choose(model, s, noise)
