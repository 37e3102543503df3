import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from hardrl import InputError
from hardrl.envs.planning import backward_induction


@given(st.integers(1, 3), st.integers(1, 2), st.integers(1, 3), st.integers(0, 1000))
def test_the_plan_is_the_best_of_all_policies(count, actions, horizon, seed):
    rng, states = np.random.default_rng(seed), np.arange(count)
    odds = rng.dirichlet(np.ones(count), (count, actions)) * (rng.random((count, actions, count)) < 0.7)
    rewards = rng.normal(size=(count, actions))

    def value(policy):
        later = np.zeros(count)
        for chosen in np.reshape(policy, (horizon, count))[::-1]:
            later = rewards[states, chosen] + odds[states, chosen] @ later
        return later

    best = np.max(
        [value(policy) for policy in itertools.product(range(actions), repeat=count * horizon)], axis=0
    )
    plan = backward_induction(sparse.coo_array(odds.reshape(-1, count)), rewards, horizon)
    assert plan.values[0] == pytest.approx(best)
    assert value(plan.policy) == pytest.approx(best)
    assert plan.q_values().max(axis=2) == pytest.approx(plan.values[:-1])


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_rows_of_every_length_agree_with_dense_algebra(index):
    rng = np.random.default_rng(0)
    odds = rng.dirichlet(np.ones(12), 36) * (rng.random((36, 12)) < np.linspace(0, 1, 36)[:, None])
    matrix, rewards, later = sparse.csr_array(odds), rng.normal(size=(12, 3)), np.zeros(12)
    matrix.indices, matrix.indptr = matrix.indices.astype(index), matrix.indptr.astype(index)
    for values in backward_induction(matrix, rewards, 4).values[-2::-1]:
        later = (rewards + (odds @ later).reshape(12, 3)).max(axis=1)
        np.testing.assert_allclose(values, later, atol=1e-13)


def test_dense_input_and_ties():
    plan = backward_induction([[1], [1], [1]], [[0, 2, 2]], 2)
    assert (plan.values.tolist(), plan.policy.tolist()) == ([[4], [2], [0]], [[1], [1]])


@pytest.mark.parametrize(
    ("transitions", "rewards", "horizon", "cause"),
    [
        (np.eye(2), np.zeros((2, 2)), 1, "a row for each state and action"),
        (np.zeros((2, 2, 2)), np.zeros((2, 2)), 1, "one matrix"),
        (sparse.csr_array(([1.0], [7], [0, 1]), (1, 1)), [[0]], 1, "one matrix"),
        ([[2]], [[0]], 1, "probabilities"),
        ([[-1]], [[0]], 1, "probabilities"),
        ([[np.nan]], [[0]], 1, "probabilities"),
        ([[1]], [[np.inf]], 1, "finite"),
        ([[1]], [0], 1, "shape"),
        ([[1]], [[0]], 0, "horizon"),
        ([[1]], [[0]], 10**12, "GiB"),
    ],
)
def test_bad_input_is_refused(transitions, rewards, horizon, cause):
    with pytest.raises(InputError, match=cause):
        backward_induction(transitions, rewards, horizon)
