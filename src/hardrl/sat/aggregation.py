"""Aggregation of formulas: Definition 3.4 of Pinon, Jungers and Delvenne (arXiv 2502.11968)."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hardrl import limits
from hardrl.errors import InputError
from hardrl.sat.cnf import Cnf, check_size, offsets_of


def aggregate(parts: Iterable[Cnf], index_lists: Iterable[ArrayLike] | None = None) -> Cnf:
    """Join formulas over disjoint variables into one, which holds if all of them do.

    Args:
        parts: One or more formulas. Their clauses keep their order.
        index_lists: New numbers for the variables: variable i of part k becomes `index_lists[k][i - 1]`. The
            lists must be disjoint and cover 1 to n. By default variable 1 of part k becomes k, and the others
            follow part by part.

    Returns:
        The joined `Cnf`.

    Raises:
        InputError: There is no part, or the lists do not fit the parts.
    """
    parts = list(parts)
    if not parts or not all(isinstance(part, Cnf) for part in parts):
        raise InputError("an aggregate needs one or more parts, each a Cnf")
    sizes = [part.num_vars for part in parts]
    clause_counts = [part.num_clauses for part in parts]
    literal_counts = [len(part.literals) for part in parts]
    limits.whole_number("the number of variables", sum(sizes), 0, limits.VARIABLES)
    check_size(sum(clause_counts), sum(literal_counts))

    # The new name of each variable, [n].
    names = _keys_first_names(sizes) if index_lists is None else _checked_names(list(index_lists), sizes)
    literals = np.concatenate([part.literals for part in parts])  # [L]
    first_name = np.repeat(offsets_of(sizes)[:-1].astype(np.int32), literal_counts)  # [L]
    renamed = np.sign(literals) * names[first_name + np.abs(literals) - 1]
    ends = np.concatenate([part.offsets[1:] for part in parts])  # [m]
    ends += np.repeat(offsets_of(literal_counts)[:-1], clause_counts)
    return Cnf.from_arrays(renamed, np.concatenate(([0], ends)), len(names))


def keys_first(sizes: Sequence[int]) -> list[NDArray[np.int32]]:
    """Index lists for parts with these numbers of variables.

    Variable 1 of part k becomes variable k, and the others follow part by part.
    A part with no variables takes no place.
    """
    names = _keys_first_names(sizes)
    return [names[start:end] for start, end in pairwise(offsets_of(sizes).tolist())]


def _keys_first_names(sizes: Sequence[int]) -> NDArray[np.int32]:
    bounds = offsets_of(sizes)
    keys = bounds[:-1][bounds[:-1] < bounds[1:]]
    is_key = np.zeros(bounds[-1], np.bool_)
    is_key[keys] = True
    names = np.cumsum(~is_key, dtype=np.int32) + len(keys)
    names[keys] = np.arange(1, len(keys) + 1)
    return names


def _checked_names(index_lists: list[ArrayLike], sizes: list[int]) -> NDArray[np.int32]:
    if len(index_lists) != len(sizes):
        raise InputError(f"{len(sizes)} parts need {len(sizes)} index lists, not {len(index_lists)}")
    lists = [np.asarray(indices) for indices in index_lists]
    for k, (indices, size) in enumerate(zip(lists, sizes, strict=True), 1):
        if indices.shape != (size,) or (size and indices.dtype.kind not in "iu"):
            raise InputError(f"index list {k} must hold {size:,} integers, one for each variable of its part")
    names = np.concatenate(lists, dtype=np.int64, casting="unsafe")
    # n names that leave out none of 1..n hold each exactly once.
    missing = np.flatnonzero(~np.isin(np.arange(1, len(names) + 1), names))
    if len(missing):
        raise InputError(
            f"index lists must be disjoint and cover 1 to {len(names):,}, but lack {missing[0] + 1}"
        )
    return names.astype(np.int32)
