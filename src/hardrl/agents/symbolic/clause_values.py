"""A Bellman learner that escapes the barrier, because its value function is a product of small tables.

    V(x) = Π_f V_f(x restricted to the scope of f)

There is one factor for each clause, 1 everywhere until an episode shows where it is 0. A prefix whose
children are both worth 0 is backed up into a new factor over the union of the two scopes that say so. Only
zeros are stored, as nogoods.

Every failure adds a zero that was not known, and no zero covers a solution, so the learner is complete. A
factor never spans two independent parts, so one episode teaches all parts of an aggregate at once.
"""

from itertools import chain

import numpy as np
from gymnasium import spaces

from hardrl.agents.giving_up import giving_up_on
from hardrl.agents.needs import needs
from hardrl.agents.symbolic.attempts import following, play_attempt
from hardrl.agents.symbolic.memory import DEFAULT_MEMORY, cell, check_memory, grown
from hardrl.agents.symbolic.nogoods import (
    FREE,
    LENGTH,
    NEXT,
    TERMS,
    Nogoods,
    add_all,
    choose,
    empty_nogoods,
    end_of,
    is_subset,
    keep,
    last_term,
    sift,
    write_resolvent,
)
from hardrl.compiling import inline, kernel
from hardrl.envs.dynamics import FAILURE, Array
from hardrl.errors import InputError
from hardrl.sat.cnf import offsets_of
from hardrl.tasks.capabilities import GameTask, HasScopes
from hardrl.tasks.game import look
from hardrl.types import Policy

_SWEPT, _REFUTED = -1, -2


class _ScopesTask(GameTask, HasScopes): ...


def _check(task: _ScopesTask, memory: int) -> None:
    check_memory(task, memory)
    if not set(range(1, task.horizon + 1)).issuperset(chain.from_iterable(task.scopes)):
        raise InputError("clause-values needs a task whose step i sets variable i of its scopes")
    space = task.observation_space
    shown = space["observation"] if isinstance(space, spaces.Dict) else space
    if shown.shape != (task.horizon + len(task.scopes),):
        raise InputError("clause-values needs to see each clause's status: use observation=clauses")


@needs(check=_check)
def clause_values(task: _ScopesTask, *, memory: int = DEFAULT_MEMORY) -> Policy:
    """Learns one value table for each clause from its observed status, and backs up dead ends.

    It sees which variables a clause mentions and never their signs. Given the budget and the memory, it
    solves every satisfiable formula and refutes any other.

    Args:
        task: It must offer `scopes`, set their variables in order, and keep the default
            `observation="clauses"`.
        memory: The size in MiB that a table of what it learned may reach, at most 4,096. A table briefly
            takes up to twice that while it grows. Past the limit, the agent gives up.

    Returns:
        A policy that replays its solution, if it found one.

    Records:
        unsatisfiable: Whether it proved that there is no solution.
    """
    game, n, scopes = task.game(), task.horizon, task.scopes
    bits = np.random.default_rng(task.seed).integers(2, size=n, dtype=np.int8)
    zeros, unseen = empty_nogoods(n, room=0), np.ones(len(scopes), np.bool_)
    task.record(unsatisfiable=False)
    with giving_up_on(task, MemoryError):
        while play_attempt(game, bits, n) == FAILURE:
            look(game)
            falsified = np.flatnonzero((game.observation[n:] < 0) & unseen)
            unseen[falsified] = False
            learned = _learn(zeros, [scopes[clause] for clause in falsified], bits, memory)
            if learned is None:
                task.record(unsatisfiable=True)
                break
            zeros = learned
            _act_greedily(zeros, bits)
    return following(bits)


def _learn(zeros: Nogoods, falsified: list[list[int]], bits: Array, memory: int) -> Nogoods | None:
    """The zeros after an episode that falsified these scopes' clauses, or None if the start is worth 0."""
    if not all(falsified):
        return None
    if falsified:
        variables = np.fromiter(chain.from_iterable(falsified), np.int64) - 1
        zeros = _with_room(zeros, len(variables) + TERMS * len(falsified), memory)
        add_all(zeros, 2 * variables + bits[variables], offsets_of([len(scope) for scope in falsified]))
    variable = len(bits) - 1
    while variable >= 0:
        zeros = _with_room(zeros, TERMS + len(bits), memory)
        variable = _back_up(zeros, bits, variable)
    return None if variable == _REFUTED else zeros


def _with_room(zeros: Nogoods, room: int, memory: int) -> Nogoods:
    return zeros._replace(cells=grown(zeros.cells, int(zeros.cells[FREE]) + room, memory))


@kernel
def _act_greedily(zeros: Nogoods, bits: Array) -> None:
    """Change a bit only where it is worth 0 and the other is not, so that a solved part stays solved."""
    for variable in range(len(bits)):
        term = 2 * variable + bits[variable]
        if sift(zeros, bits, term) and not sift(zeros, bits, term ^ 1):
            choose(zeros, bits, term ^ 1)


@kernel
def _back_up(zeros: Nogoods, bits: Array, last: int) -> int:
    """Apply V(x) = max_b V(x, b) along the episode, from variable `last` backwards.

    Returns _SWEPT, _REFUTED, or the variable to go on from once there is more room.
    """
    cells = zeros.cells
    for variable in range(last, -1, -1):
        if cells[FREE] + TERMS + len(bits) > len(cells):
            return variable
        taken = _earliest_veto(zeros, bits, 2 * variable + bits[variable])
        other = _earliest_veto(zeros, bits, 2 * variable + 1 - bits[variable]) if taken else 0
        if other:
            zero = write_resolvent(cells, taken, other)
            if not cells[zero + LENGTH]:
                return _REFUTED
            if not _is_known(zeros, zero):
                keep(zeros, zero)
    return _SWEPT


@kernel
def _earliest_veto(zeros: Nogoods, bits: Array, term: int) -> int:
    """Of the zeros that veto `term`, the one whose scope ends first, so that a backup goes furthest; or 0."""
    zero = best = sift(zeros, bits, term)
    while zero:
        if _ends_sooner(zeros.cells, zero, best):
            best = zero
        zero = cell(zeros.cells, zero + NEXT)
    return best


@inline
def _ends_sooner(cells: Array, zero: int, rival: int) -> bool:
    """Compare the terms from the last one backwards."""
    for back in range(1, min(cells[zero + LENGTH], cells[rival + LENGTH]) + 1):
        own, other = cells[end_of(cells, zero) - back], cells[end_of(cells, rival) - back]
        if own != other:
            return own < other
    return cells[zero + LENGTH] < cells[rival + LENGTH]


@inline
def _is_known(zeros: Nogoods, new: int) -> bool:
    zero = cell(zeros.heads, last_term(zeros.cells, new))
    while zero and not is_subset(zeros.cells, zero, new):
        zero = cell(zeros.cells, zero + NEXT)
    return zero != 0
