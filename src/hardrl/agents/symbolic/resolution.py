"""Algorithm 3 of Pinon, Jungers and Delvenne: assign in order, and resolve each conflict.

Two shortcuts change neither the attempts nor the answer. Subsumed clauses are dropped when they meet in a
conflict. The next attempt is worked out from the first variable at which it differs, though it is played
from the start.
"""

from typing import NamedTuple

import numpy as np

from hardrl.agents.giving_up import giving_up_on
from hardrl.agents.needs import needs
from hardrl.agents.symbolic.attempts import SLICE_WORK, AssignTask, check_assigns, following, play_attempt
from hardrl.agents.symbolic.memory import DEFAULT_MEMORY, cell, check_memory, grown
from hardrl.agents.symbolic.nogoods import (
    FREE,
    LENGTH,
    NEXT,
    TERMS,
    Nogoods,
    choose,
    end_of,
    file_nogood,
    is_subset,
    keep,
    last_term,
    nogoods_of,
    sift,
    write_resolvent,
)
from hardrl.compiling import inline, kernel
from hardrl.envs.dynamics import SUCCESS, Array
from hardrl.tasks.game import HALTED, CompiledEnv
from hardrl.types import Policy

_SEARCHING, _OVER, _REFUTED = 0, 1, 2
_CONFLICT_CLAUSES = 2**18
_CONFLICT_WORK = 2**11  # in steps, as the nogoods that an attempt wakes go uncounted

# A conflict's clauses are three runs of `members`, which stop at the `_end` fields: those that veto 0, those
# that veto 1, and their resolvents. `pairs_left` are still to be resolved, into cells from `first_cell` on.
_PROGRESS = np.dtype(
    [(name, "i8") for name in ("variable", "failures", "work", "pairs_left", "first_cell")]
    + [(name, "i8") for name in ("zeros_end", "ones_end", "resolvents_end")]
)
# Bit i of a signature is set if the nogood has a variable that equals i modulo 64.
_MEMBER = np.dtype([("nogood", "i8"), ("signature", "i8")])


class _Search(NamedTuple):
    bits: Array
    members: Array  # _MEMBER
    progress: Array  # _PROGRESS [1]


def _check(task: AssignTask, memory: int) -> None:
    check_memory(task, memory)
    check_assigns("resolution", task)


@needs(check=_check)
def resolution(task: AssignTask, *, memory: int = DEFAULT_MEMORY) -> Policy:
    """Algorithm 3: reads the formula, and learns clauses from each conflict by resolution.

    A clause forces its highest variable once its other literals are false, and an unforced variable gets 0.
    When a variable is forced both ways, it adds the resolvents of all conflicting pairs and starts again. It
    gives up if one conflict leaves more than about 260,000 resolvents, none of which subsumes another.

    Args:
        task: It must offer a `formula` and set its variables in order.
        memory: The size in MiB that a table of what it learned may reach, at most 4,096. A table briefly
            takes up to twice that while it grows. Past the limit, the agent gives up.

    Returns:
        A policy that replays the lexicographically first solution, if it found that.

    Records:
        failed_attempts: The attempts that ended in a conflict.
        unsatisfiable: Whether it proved that there is no solution.
    """
    formula, n = task.formula, task.horizon
    game, nogoods = task.game(), nogoods_of(formula)
    members = np.zeros(formula.num_clauses + _CONFLICT_CLAUSES, _MEMBER)
    search = _Search(np.zeros(n, np.int8), members, np.zeros(1, _PROGRESS))
    status = _SEARCHING if np.diff(formula.offsets).all() else _REFUTED
    try:
        with giving_up_on(task, MemoryError):
            while status == _SEARCHING and not task.stopped:
                cells = grown(nogoods.cells, int(nogoods.cells[FREE]) + TERMS + n, memory)
                nogoods = nogoods._replace(cells=cells)
                status = _search_slice(game, nogoods, search)
    finally:
        task.record(failed_attempts=search.progress["failures"][0], unsatisfiable=status == _REFUTED)
    return following(search.bits)


@kernel
def _search_slice(game: CompiledEnv, nogoods: Nogoods, search: _Search) -> int:
    progress, cells, n = search.progress[0], nogoods.cells, len(search.bits)
    progress.work = 0
    while progress.work < SLICE_WORK and cells[FREE] + TERMS + n <= len(cells):
        if not progress.pairs_left:
            # An attempt includes the step into its conflict, so that even the shortest is an episode.
            progress.variable = _assign_until_conflict(nogoods, search.bits, progress.variable)
            steps = min(progress.variable + 1, n)
            outcome = play_attempt(game, search.bits, steps)
            if outcome in (SUCCESS, HALTED):
                return _OVER
            progress.failures += 1
            progress.work += steps + _CONFLICT_WORK
            _open_conflict(nogoods, search.members, progress)
        elif _resolve_next_pair(cells, search.members, progress) == 0:
            return _REFUTED
        elif not progress.pairs_left:
            _learn_resolvents(nogoods, search.members, progress)
    return _SEARCHING


@inline
def _assign_until_conflict(nogoods: Nogoods, bits: Array, first: int) -> int:
    """Return the variable that is forced both ways, or n."""
    for variable in range(first, len(bits)):
        forced_to_1 = nogoods.heads[2 * variable] != 0 and sift(nogoods, bits, 2 * variable) != 0
        if forced_to_1 and sift(nogoods, bits, 2 * variable + 1):
            return variable
        choose(nogoods, bits, 2 * variable + forced_to_1)
    return len(bits)


@inline
def _open_conflict(nogoods: Nogoods, members: Array, progress: np.record) -> None:
    progress.ones_end = 0
    for bit in range(2):
        progress.zeros_end = progress.ones_end
        progress.ones_end = _gather(nogoods, members, progress.zeros_end, 2 * progress.variable + bit)
    progress.pairs_left = progress.zeros_end * (progress.ones_end - progress.zeros_end)
    progress.resolvents_end, progress.first_cell = progress.ones_end, nogoods.cells[FREE]


@inline
def _gather(nogoods: Nogoods, members: Array, start: int, term: int) -> int:
    """Drop the subsumed among the vetoes of `term`, list the rest from `start` on, and return their end."""
    nogood, end = cell(nogoods.heads, term), start
    while nogood:
        end = _insert_minimal(nogoods.cells, members, start, end, nogood)
        nogood = cell(nogoods.cells, nogood + NEXT)
    nogoods.heads[term] = 0
    for member in range(start, end):
        file_nogood(nogoods, members[member].nogood)
    return end


@kernel
def _insert_minimal(cells: Array, members: Array, start: int, end: int, nogood: int) -> int:
    """Add `nogood` to `members[start:end]`, none of which contains another, and return their new end."""
    signature, kept = 0, start
    for place in range(nogood + TERMS, end_of(cells, nogood)):
        signature |= 1 << (cells[place] >> 1 & 63)
    for member in range(start, end):
        other = members[member]
        if not other.signature & ~signature and is_subset(cells, other.nogood, nogood):
            return end  # Nothing has moved: what contained `nogood` would have contained `other`.
        if signature & ~other.signature or not is_subset(cells, nogood, other.nogood):
            members[kept] = other
            kept += 1
    if kept == len(members):
        raise MemoryError("one conflict has more resolvents than can be compared")
    members[kept].nogood, members[kept].signature = nogood, signature
    return kept + 1


@inline
def _resolve_next_pair(cells: Array, members: Array, progress: np.record) -> int:
    """Return the length of the resolvent."""
    progress.pairs_left -= 1
    zero, one = progress.pairs_left % progress.zeros_end, progress.pairs_left // progress.zeros_end
    resolvent = write_resolvent(cells, members[zero].nogood, members[progress.zeros_end + one].nogood)
    end = _insert_minimal(cells, members, progress.ones_end, progress.resolvents_end, resolvent)
    if members[end - 1].nogood == resolvent:
        cells[FREE] = end_of(cells, resolvent)
    progress.resolvents_end = end
    progress.work += end + cells[resolvent + LENGTH]
    return cells[resolvent + LENGTH]


@inline
def _learn_resolvents(nogoods: Nogoods, members: Array, progress: np.record) -> None:
    """File the resolvents, closing the gaps that subsumed ones left, and go back to the earliest."""
    cells = nogoods.cells
    cells[FREE] = progress.first_cell
    for member in range(progress.ones_end, progress.resolvents_end):
        source, target = members[member].nogood, cell(cells, FREE)
        for offset in range(TERMS + cells[source + LENGTH]):
            cells[target + offset] = cells[source + offset]
        keep(nogoods, target)
        progress.variable = min(progress.variable, last_term(cells, target) >> 1)
