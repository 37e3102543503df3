"""Formulas by brute force."""

from itertools import product

import numpy as np
from hypothesis import strategies as st

from hardrl.sat.cnf import Cnf


def satisfies(assignment, clauses):
    return all(any(assignment[abs(literal) - 1] == (literal > 0) for literal in clause) for clause in clauses)


def all_solutions(formula):
    """Tuples of bools, in lexicographic order."""
    clauses = list(formula)
    return [
        values for values in product((False, True), repeat=formula.num_vars) if satisfies(values, clauses)
    ]


def backbone_of(solutions):
    columns = enumerate(zip(*solutions, strict=True), 1)
    return [variable if values[0] else -variable for variable, values in columns if len(set(values)) == 1]


def all_prefixes(num_vars):
    """Tuples of bools, of every length."""
    return [prefix for length in range(num_vars + 1) for prefix in product((False, True), repeat=length)]


def prefixes_of(solutions):
    return {solution[:length] for solution in solutions for length in range(len(solution) + 1)}


def encode_prefixes(prefixes, num_vars):
    """int8 [B, n] of -1, +1 and then 0."""
    rows = [[1 if value else -1 for value in prefix] + [0] * (num_vars - len(prefix)) for prefix in prefixes]
    return np.array(rows, np.int8).reshape(len(prefixes), num_vars)


def pigeonhole(holes):
    """One pigeon too many: unsatisfiable, and exponentially hard for resolution (Haken, 1985)."""
    pigeons = [[pigeon * holes + hole + 1 for hole in range(holes)] for pigeon in range(holes + 1)]
    apart = [
        [-a, -b]
        for i, one in enumerate(pigeons)
        for two in pigeons[:i]
        for a, b in zip(one, two, strict=True)
    ]
    return Cnf(pigeons + apart)


@st.composite
def formulas(draw, max_vars=7, max_width=4, max_clauses=10):
    """Small formulas with unused variables, repeats, tautologies and, now and then, an empty clause."""
    num_vars = draw(st.integers(0, max_vars))
    literals = [sign * variable for variable in range(1, num_vars + 1) for sign in (1, -1)]
    clauses = []
    if literals:
        clause = st.lists(st.sampled_from(literals), min_size=1, max_size=max_width)
        clauses = draw(st.lists(clause, max_size=max_clauses))
    if draw(st.integers(0, 9)) == 5:
        clauses.insert(draw(st.integers(0, len(clauses))), [])
    return Cnf(clauses, num_vars)
