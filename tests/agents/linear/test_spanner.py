import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardrl import InputError, barycentric_spanner


@given(st.integers(0, 2**32), st.integers(1, 60), st.integers(1, 9), st.integers(0, 9), st.floats(1, 2))
def test_landmarks_span_every_row_with_bounded_coefficients(seed, rows, columns, inner, tolerance):
    rng = np.random.default_rng(seed)
    features = (rng.integers(-3, 4, (rows, inner)) @ rng.integers(-3, 4, (inner, columns))).astype(float)
    features[rng.random(rows) < 0.2] = 0
    features = features[rng.integers(rows, size=rows)]
    units = 10.0 ** rng.uniform(-5, 5, columns)
    given_features = features * units
    landmarks, coefficients = barycentric_spanner(given_features, tolerance)
    assert len(set(landmarks)) == len(landmarks) == np.linalg.matrix_rank(features)
    assert np.abs(coefficients).max(initial=0) <= tolerance + 1e-8
    np.testing.assert_allclose(coefficients @ features[landmarks], features, atol=1e-9)
    np.testing.assert_array_equal(given_features, features * units)


@pytest.mark.parametrize("seed", range(5))
def test_no_single_swap_gains_volume(seed):
    features = np.random.default_rng(seed).normal(size=(40, 5))
    landmarks, _ = barycentric_spanner(features, tolerance=1)
    volume = abs(np.linalg.det(features[landmarks]))
    for place, row in itertools.product(range(5), range(40)):
        swapped = np.where(np.arange(5) == place, row, landmarks)
        assert abs(np.linalg.det(features[swapped])) <= volume * (1 + 1e-8)


def test_rows_that_are_not_watched_end_within_the_bound():
    features = np.random.default_rng(0).normal(size=(5000, 30))
    landmarks, coefficients = barycentric_spanner(features, tolerance=1)
    np.testing.assert_allclose(coefficients, features @ np.linalg.inv(features[landmarks]), atol=1e-12)
    assert np.abs(coefficients).max() <= 1 + 1e-9


def test_small_pivots_are_not_the_only_sign_of_a_lower_rank():
    square = np.eye(60) - np.triu(np.ones((60, 60)), 1)  # Every pivot is 1.
    assert len(barycentric_spanner(square)[0]) == np.linalg.matrix_rank(square) == 59


def test_huge_first_coefficients_cost_no_digits():
    # Elimination starts with coefficients of 2^39.
    features = np.eye(41, 40) - np.tril(np.ones((41, 40)), -1)
    features[1:] *= np.random.default_rng(0).uniform(0.999, 1, (40, 40)) ** np.tri(40, k=0)
    landmarks, coefficients = barycentric_spanner(features)
    np.testing.assert_allclose(coefficients @ features[landmarks], features, atol=1e-12)


def test_nearly_dependent_columns_keep_the_bound():
    features = np.vander(np.linspace(0, 1, 500), 12)
    landmarks, coefficients = barycentric_spanner(features)
    assert len(landmarks) == 12 and np.abs(coefficients).max() <= 1.05
    np.testing.assert_allclose(coefficients @ features[landmarks], features, atol=1e-12)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (4, 2)])
def test_rank_zero_has_no_landmarks(shape):
    landmarks, coefficients = barycentric_spanner(np.zeros(shape))
    assert landmarks.shape == (0,) and coefficients.shape == (shape[0], 0)


@pytest.mark.parametrize(
    ("features", "tolerance", "cause"),
    [
        ([1, 2], 1.05, "real matrix"),
        ([[1, 2], [3]], 1.05, "differ in length"),
        ([[1j]], 1.05, "real matrix"),
        ([[1, np.nan]], 1.05, "not finite"),
        ([[1, -np.inf]], 1.05, "not finite"),
        ([[1]], 0.99, "tolerance"),
        (np.broadcast_to(1.0, (10**6, 10**4)), 1.05, "past the limit"),
    ],
)
def test_bad_input_is_named(features, tolerance, cause):
    with pytest.raises(InputError, match=cause):
        barycentric_spanner(features, tolerance)
