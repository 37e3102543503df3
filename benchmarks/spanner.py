"""The barycentric spanner beside teneva's maxvol, on Gaussian matrices at tolerance 1.05.

Both return landmarks and all coefficients. hardrl also finds the rank, which maxvol assumes to be full.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

import hardrl
from benchmarks.harness import Row, best_seconds, peak_megabytes
from benchmarks.peers import run_peer

COLUMNS, TOLERANCE = 64, 1.05


def seconds(rows: int) -> float:
    features = np.random.default_rng(0).normal(size=(rows, COLUMNS))
    span = partial(hardrl.barycentric_spanner, features, TOLERANCE)
    landmarks, coefficients = span()
    assert np.abs(coefficients).max() <= TOLERANCE
    assert np.allclose(coefficients @ features[landmarks], features)
    return best_seconds(span, rounds=3)[0]


def measure() -> Iterator[Row]:
    for rows in (1_000, 10_000):
        peer = run_peer("teneva", ["teneva==0.14.11"], rows, COLUMNS)
        assert peer["largest"] <= TOLERANCE
        work = f"Spanner of {rows:,} × {COLUMNS}"
        yield Row(work, 1 / seconds(rows), "matrices/s", "teneva maxvol", 1 / peer["seconds"], at_least=2)
    work = f"Spanner of 100,000 × {COLUMNS}"
    yield Row(work, seconds(100_000), "s")
    matrix = f"numpy.random.default_rng(0).normal(size=(100_000, {COLUMNS}))"
    peak = peak_megabytes(f"import hardrl, numpy; hardrl.barycentric_spanner({matrix}, {TOLERANCE})")
    yield Row(f"{work}, peak memory with imports and input", peak, "MB", at_most=500)
