import copy
import hashlib
import pickle
import struct
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from oracles.sat import formulas, satisfies

from hardrl import limits
from hardrl.errors import InputError
from hardrl.sat.cnf import Cnf


def test_clauses_stay_as_written():
    clauses = [[2, 2], [1, -1], [], [2, 2], [-3]]
    formula = Cnf(clauses, num_vars=5)
    assert (list(formula), formula.num_vars, formula.num_clauses, len(formula)) == (clauses, 5, 5, 5)
    assert formula.literals.tolist() == [2, 2, 1, -1, 2, 2, -3]
    assert formula.offsets.tolist() == [0, 2, 4, 4, 6, 7]
    assert (formula.literals.dtype, formula.offsets.dtype) == (np.int32, np.int64)


def test_iteration_crosses_its_batches():
    clauses = [[i] * (i % 3) for i in range(1, 10_000)]
    assert list(Cnf(clauses)) == clauses


def test_any_iterables_of_integers_make_a_formula():
    expected = Cnf([[1, -2], [2, 3]])
    assert Cnf(iter([(1, np.int8(-2)), range(2, 4)])) == expected
    assert Cnf(np.array([[1, -2], [2, 3]], np.int8)) == expected
    assert Cnf(Cnf(expected, num_vars=9)).num_vars == 9


def test_a_formula_cannot_change():
    source = np.array([1, -2], np.int32)
    formula = Cnf.from_arrays(source, [0, 2], 2)
    source[0] = 2
    next(iter(formula)).append(1)
    assert list(formula) == [[1, -2]]
    for array in (formula.literals, formula.offsets):
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.flags.writeable = True
    with pytest.raises(AttributeError):
        formula.num_vars = 3


def test_value_is_the_clauses_and_the_variable_count_but_not_the_name():
    formula, named = Cnf([[1, 2], [3]]), Cnf([[1, 2], [3]], name="a.cnf")
    assert (formula, hash(formula), formula.digest()) == (named, hash(named), named.digest())
    for other in (Cnf([[1], [2, 3]]), Cnf([[2, 1], [3]]), Cnf([[1, 2], [3]], 4), Cnf([[1, 2], [3], []])):
        assert formula != other
        assert formula.digest() != other.digest()
    assert repr(named) == "Cnf('a.cnf', 3 variables, 2 clauses)"


def test_the_digest_that_stored_runs_rely_on_keeps_its_layout():
    content = b"2 1\n" + struct.pack("<2q2i", 0, 2, 1, -2)
    assert Cnf([[1, -2]]).digest() == hashlib.sha256(content).hexdigest()


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_are_equal_named_and_read_only(clone):
    formula = Cnf([[1], []], 3, name="a.cnf")
    twin = clone(formula)
    assert (twin, twin.name, twin.literals.flags.writeable) == (formula, "a.cnf", False)


@given(formulas(max_vars=4))
def test_satisfied_by_agrees_with_the_definition(formula):
    for values in product((False, True), repeat=formula.num_vars):
        assert formula.satisfied_by(values) == satisfies(values, formula)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Cnf([[1], [], [2, 0]]), "clause 3 holds 0"),
        (lambda: Cnf([[1], [2.0]]), "clause 2 holds 2.0"),
        (lambda: Cnf([["1"]]), "no integer"),
        (lambda: Cnf([[True]]), "no integer"),
        (lambda: Cnf([[[1]]]), "no integer"),
        (lambda: Cnf(np.ones((2, 2))), "integers"),
        (lambda: Cnf([1, 2]), "clause 1 must be a list"),
        (lambda: Cnf("a.cnf"), "read_dimacs"),
        (lambda: Cnf(None), "lists of integers"),
        (lambda: Cnf([[-4]], num_vars=3), "variable 4, but num_vars is 3"),
        (lambda: Cnf([], num_vars=-1), "at least 0"),
        (lambda: Cnf([], num_vars=limits.VARIABLES + 1), "limit"),
        (lambda: Cnf([[2**32 + 1]]), "limit"),
        (lambda: Cnf([[-(2**63)]]), "limit"),
        (lambda: Cnf([[10**30]]), "limit"),
        (lambda: Cnf(np.broadcast_to(1, (limits.CLAUSES + 1, 1))), "limit"),
        (lambda: Cnf.from_arrays([1, 2], [0, 1], 2), "offsets"),
        (lambda: Cnf.from_arrays([1, 2], [0, 2, 1, 2], 2), "offsets"),
        (lambda: Cnf.from_arrays([], [], 2), "offsets"),
        (lambda: Cnf([[1, 2]]).satisfied_by([True]), "2 values"),
        (lambda: Cnf([[1, 2]]).satisfied_by([-1, 1]), "True or False"),
    ],
)
def test_bad_input_is_refused_with_its_cause(build, cause):
    with pytest.raises(InputError, match=cause):
        build()
