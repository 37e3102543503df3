import copy
import pickle
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles.sat import all_prefixes, all_solutions, encode_prefixes, formulas, prefixes_of

from hardrl.envs.formulas.assign import Assign
from hardrl.errors import InputError
from hardrl.sat import prefix_search, solution_table
from hardrl.sat import prefixes as prefixes_module
from hardrl.sat.aggregation import aggregate
from hardrl.sat.cnf import Cnf
from hardrl.sat.generators import random_cnf
from hardrl.sat.parts import LOCK
from hardrl.sat.prefixes import PrefixOracle
from hardrl.sat.solver import solutions


def listed(formula):
    oracle = PrefixOracle(formula)
    assert oracle.list_solutions()
    return oracle


def solver_only(formula):
    oracle = PrefixOracle(formula)
    oracle._listing_ended = oracle.search.gave_up = True
    return oracle


def search_first(formula):
    oracle = PrefixOracle(formula)
    oracle._listing_ended = True
    return oracle


def assert_exact(oracle, solution_list, prefixes):
    good, rows = prefixes_of(solution_list), encode_prefixes(prefixes, oracle.formula.num_vars)
    assert oracle.extendable(rows).tolist() == [prefix in good for prefix in prefixes]
    children = [[(*prefix, value) in good for value in (False, True)] for prefix in prefixes]
    assert oracle.extendable_children(rows).tolist() == children


def assert_exact_everywhere(oracle):
    assert_exact(oracle, all_solutions(oracle.formula), all_prefixes(oracle.formula.num_vars))


@pytest.mark.parametrize("make", [listed, solver_only])
@given(formula=formulas(max_vars=6))
def test_both_paths_agree_with_brute_force(make, formula):
    assert_exact_everywhere(make(formula))


def assert_exact_in_any_order(oracle, rng):
    """What the search remembers depends on the order of the queries."""
    prefixes = all_prefixes(oracle.formula.num_vars)
    assert_exact(oracle, all_solutions(oracle.formula), [prefixes[i] for i in rng.permutation(len(prefixes))])


@given(formulas(max_vars=6), st.integers(0, 9))
def test_the_search_agrees_with_brute_force_on_short_and_repeated_literals(formula, seed):
    oracle = search_first(Cnf([clause[:3] for clause in formula if clause], formula.num_vars))
    assert_exact_in_any_order(oracle, np.random.default_rng(seed))
    assert oracle._solver is None


@pytest.mark.parametrize("ratio", [1, 3, 3.8, 4.3, 5])
def test_the_search_agrees_with_the_solver_where_it_must_branch_and_forget(ratio, monkeypatch):
    monkeypatch.setattr(prefix_search, "_MOST_LINKS", 2**13)
    rng = np.random.default_rng(0)
    formula = random_cnf(70, int(70 * ratio), rng)
    oracle, reference, rows = search_first(formula), solver_only(formula), np.zeros((40, 70), np.int8)
    for variable in range(70):
        children = reference.extendable_children(rows)
        assert np.array_equal(oracle.extendable_children(rows), children)
        rows[:, variable] = 2 * (children + 1.1 * rng.random((40, 2))).argmax(axis=1) - 1
    rows[np.arange(70) >= rng.integers(40, size=(40, 1))] = 0
    assert np.array_equal(search_first(formula).extendable(rows), reference.extendable(rows))
    assert oracle._solver is None


def test_the_solver_takes_over_where_the_search_is_lost():
    # Without learning, the hopeless last part is refuted again under each choice in the others.
    pairs = [[sign * a, sign * b] for a in range(1, 121, 3) for b in (a + 1, a + 2) for sign in (1, -1)]
    hopeless = [[121 * a, 122 * b, 123 * c] for a, b, c in product((1, -1), repeat=3)]
    oracle = search_first(Cnf(pairs + hopeless))
    assert not oracle.extendable_children(np.zeros((2, 123), np.int8)).any()
    assert oracle.search.gave_up


@pytest.mark.parametrize("view", [{}, {"observation": "assignment"}])
def test_one_observation_gets_the_answer_and_the_checks_of_a_batch(view):
    formula = random_cnf(8, 28, np.random.default_rng(1))
    problem, good, prefixes = Assign(formula), prefixes_of(all_solutions(formula)), all_prefixes(8)
    problem.optimal_value(np.zeros(36, np.int8))
    problem = problem.view(**view)
    rows = np.zeros((len(prefixes), *problem.observation_space.shape), np.int8, order="F")
    rows[:, :8] = encode_prefixes(prefixes, 8)
    expected = [[(*prefix, value) in good for value in (False, True)] for prefix in prefixes]
    assert np.any(expected) and np.array_equal([problem.optimal_q(row) for row in rows], expected)
    assert np.array_equal(problem.optimal_q(rows), expected)
    for place, entry, message in ((-1, 2, "outside"), (0, -128, "outside"), (7, 1, "after an unset")):
        row = np.zeros_like(rows[0])
        row[place] = entry
        with pytest.raises(InputError, match=message):
            problem.optimal_q(row)


def test_single_observations_stay_exact_while_the_trie_fills():
    rng = np.random.default_rng(0)
    formula = random_cnf(60, 120, rng)
    problem, reference = Assign(formula, "assignment"), solver_only(formula)
    rows = (rng.choice([-1, 1], (400, 60)) * (np.arange(60) < rng.integers(25, size=(400, 1)))).astype(
        np.int8
    )
    assert np.array_equal([problem.optimal_q(row) for row in rows], reference.extendable_children(rows))
    assert len(problem._oracle.search._state.links) > prefix_search._FIRST_LINKS


@given(formulas(max_vars=3, max_clauses=3), formulas(max_vars=2, max_clauses=3))
def test_interleaved_and_repeated_components(one, two):
    assert_exact_everywhere(listed(aggregate([one, two, one])))


@pytest.mark.parametrize("num_vars", [63, 64, 65, 128, 130])
def test_prefixes_across_word_boundaries(num_vars):
    # Each variable implies the next in a shuffled order, so the n + 1 solutions differ in every word.
    rng = np.random.default_rng(num_vars)
    chain = (rng.permutation(num_vars) + 1) * rng.choice([-1, 1], num_vars)
    formula = Cnf(np.stack([-chain[:-1], chain[1:]], axis=1))
    solution_list = [tuple(row) for row in solutions(formula, 1000).tolist()]
    assert len(set(solution_list)) == num_vars + 1
    good = sorted(prefixes_of(solution_list[::8]))
    spoiled = [(*prefix[:-1], not prefix[-1]) for prefix in good if prefix]
    assert_exact(listed(formula), solution_list, good + spoiled)


def test_listing_starts_only_when_queries_have_paid_and_may_end_in_mid_batch(monkeypatch):
    formula = random_cnf(9, 25, np.random.default_rng(0))
    ticks = iter(range(10**6))
    monkeypatch.setattr(prefixes_module, "perf_counter", lambda: 0.02 * next(ticks))
    oracle = PrefixOracle(formula)
    oracle.search.gave_up = True
    assert oracle._solver is None
    oracle.extendable(np.zeros((1, 9), np.int8))
    assert oracle._listing is None and oracle._table is None
    assert_exact_everywhere(oracle)
    assert oracle._table is not None


def test_too_many_solutions_leave_the_solver_in_charge(monkeypatch):
    formula = Cnf([[1, 2, 3, 4]])
    assert PrefixOracle(formula, limit=15).list_solutions()
    oracle = PrefixOracle(formula, limit=14)
    assert not oracle.list_solutions()
    assert_exact_everywhere(oracle)
    monkeypatch.setattr(solution_table, "TABLE_BYTES", 14 * 8)
    assert not PrefixOracle(formula).list_solutions()


def test_the_limit_is_for_each_component():
    oracle = listed(aggregate([LOCK.formula] * 64))  # 2^64 solutions
    rows = encode_prefixes([(True,) * 63, (True,) * 64, (True,) * 62 + (False,)], 128)
    assert oracle.extendable_children(rows).tolist() == [[False, True], [True, True], [False, False]]


def test_listing_restarts_after_ctrl_c(monkeypatch):
    def interrupt(batches):
        raise KeyboardInterrupt

    oracle = PrefixOracle(LOCK.formula)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(solution_table, "sorted_solutions", interrupt)
        oracle.list_solutions()
    assert oracle.list_solutions()
    assert_exact_everywhere(oracle)


@pytest.mark.parametrize("make", [listed, solver_only, search_first])
def test_any_layout_of_prefixes(make):
    oracle = make(LOCK.formula)
    observations = np.array([[1, 0, 9], [-1, 0, 9], [1, -1, 9]], np.int8)
    observations.flags.writeable = False
    for rows in (observations[:, :2], observations[:, :2].astype(np.float32), observations[:, :2].tolist()):
        assert oracle.extendable(rows).tolist() == [True, False, True]
    assert oracle.extendable([[0, -1], [3, 0], [-3, 0]]).tolist() == [True, True, False]
    assert oracle.extendable_children(observations[:0, :2]).shape == (0, 2)
    for rows in (observations, observations[0, :2], np.ones((1, 2), np.bool_)):
        with pytest.raises(InputError, match=r"\[B, 2\]"):
            oracle.extendable(rows)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_used_oracle_can_be_copied(clone):
    oracle = PrefixOracle(LOCK.formula)
    assert_exact_everywhere(oracle)
    oracle._list_one_slice()
    assert_exact_everywhere(clone(oracle))
