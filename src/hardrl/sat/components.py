"""Splitting a formula into pieces that share no variable."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from hardrl.sat.cnf import Cnf, offsets_of


def components(formula: Cnf) -> Iterator[tuple[NDArray[np.int64], Cnf]]:
    """Each connected piece: its rising variables, counted from 0, and its clauses with them renamed from 1.

    Unused variables belong to no piece. An empty clause is a piece with no variables.
    """
    n, widths = formula.num_vars, np.diff(formula.offsets)
    variables = np.abs(formula.literals) - 1  # [L]
    count, labels = _labels(formula, variables)
    variable_order, variable_bounds = _grouped(labels[:n], count)
    clause_order, clause_bounds = _grouped(labels[n:], count)
    literal_order, _ = _grouped(labels[variables], count)

    new_names = np.empty(n, np.int32)
    new_names[variable_order] = np.arange(1, n + 1) - variable_bounds[labels[variable_order]]
    literals = (np.sign(formula.literals) * new_names[variables])[literal_order]
    offsets = offsets_of(widths[clause_order])
    for label in np.flatnonzero(np.diff(clause_bounds)):
        members = variable_order[variable_bounds[label] : variable_bounds[label + 1]]
        bounds = offsets[clause_bounds[label] : clause_bounds[label + 1] + 1]
        yield members, Cnf.from_arrays(literals[bounds[0] : bounds[-1]], bounds - bounds[0], len(members))


def _labels(formula: Cnf, variables: NDArray[np.int32]) -> tuple[int, NDArray[np.int32]]:
    """The components of the graph that joins each clause to its variables; labels are [n + m]."""
    # SciPy's graphs take long to import, and most users of the package never get here.
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    rows = np.concatenate([np.zeros(formula.num_vars, np.int64), formula.offsets])
    nodes = formula.num_vars + formula.num_clauses
    graph = csr_array((np.ones(len(variables)), variables, rows), shape=(nodes, nodes))
    return connected_components(graph, directed=False)


def _grouped(labels: NDArray[np.int32], count: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The stable order that sorts `labels`, and where each label starts in it."""
    return np.argsort(labels, kind="stable"), offsets_of(np.bincount(labels, minlength=count))
