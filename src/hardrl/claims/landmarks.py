"""John's basis, and what comes of regressing on it level after level."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from hardrl import agents
from hardrl.agents.linear import spanner as spanners
from hardrl.claims.claim import Claim, Experiment
from hardrl.claims.sources import TALK
from hardrl.claims.truth import every_run, start_value
from hardrl.envs.dynamics import Array
from hardrl.envs.linear.amplifier import Amplifier
from hardrl.envs.linear.linear_mdp import LinearMdp
from hardrl.report.findings import Check, Evidence, Plot, Series
from hardrl.tasks.task import Task

_ROUNDING = 1e-8
_RANKS = (1, 2, 4, 8, 16, 32)
_HORIZONS, _FACTOR = (4, 9, 16, 25), 0.9 * 4

Chooser = Callable[[Array], tuple[Array, Array]]  # from features to landmarks and coefficients


def _has_small_coefficients(choose: Chooser, seeds: range) -> Evidence:
    rng = np.random.default_rng(seeds[0])
    sets = np.array([[_span(choose, _awkward_features(rng, rank)) for _ in range(30)] for rank in _RANKS])
    counts, residuals, largest, lengths = np.moveaxis(sets, -1, 0)
    roots = Series("√d", _RANKS, np.sqrt(_RANKS).tolist())
    return Evidence(
        _at_most("largest ‖α‖∞", 1, largest.max()),
        [
            _at_most("relative error of Σ α·φ", 0, residuals.max()),
            every_run("sets with d landmarks", (counts.T == _RANKS).ravel().tolist()),
        ],
        Plot("rank d", "largest ‖α‖₂", _RANKS, lengths.max(axis=1).tolist(), [roots], log_x=True, log_y=True),
    )


def _at_most(quantity: str, bound: float, value: float) -> Check:
    return Check(quantity, f"≤ {bound}", f"{value:.3g}", bool(value <= bound + _ROUNDING))


def _first_basis(features: Array) -> tuple[Array, Array]:
    """The first rows that are independent."""
    rank, rows = np.linalg.matrix_rank(features), list[int]()
    for row in range(len(features)):
        if len(rows) < rank and np.linalg.matrix_rank(features[[*rows, row]]) > len(rows):
            rows.append(row)
    return np.array(rows), features @ np.linalg.pinv(features[rows])


def _awkward_features(rng: np.random.Generator, rank: int) -> Array:
    features = rng.standard_t(rng.choice([2, 5, 100]), (400, rank)) @ rng.normal(size=(rank, rank + 3))
    features[rng.integers(400, size=20)] = 0
    return features[rng.integers(400, size=500)]


def _span(choose: Chooser, features: Array) -> tuple[int, float, float, float]:
    landmarks, coefficients = choose(features)
    residual = np.abs(coefficients @ features[landmarks] - features).max() / np.abs(features).max()
    return len(landmarks), residual, np.abs(coefficients).max(), np.linalg.norm(coefficients, axis=1).max()


def _grows_by_level(family: str, seeds: range) -> Evidence:
    errors = _median_errors(family, False, seeds)
    factor = _growth_factor(_HORIZONS, errors)
    holds = abs(factor / _FACTOR - 1) <= 0.1
    return Evidence(
        Check("growth of the error a level", f"{_FACTOR:g} ± 10%", f"{factor:.2f}", holds),
        plot=_error_plot(errors, f"{_FACTOR:g}^H", _HORIZONS),
    )


def _grows_by_block(blocks: bool, seeds: range) -> Evidence:
    errors, roots = _median_errors("amplifier", blocks, seeds), [math.isqrt(horizon) for horizon in _HORIZONS]
    factor = _growth_factor(roots, errors)
    # A block also sums b rewards, so its own noise grows with b = √H.
    least, most = 0.75 * _FACTOR, 1.4 * _FACTOR * _growth_factor(roots, roots)
    return Evidence(
        Check(
            "growth of the error as √H rises by 1",
            f"{least:.1f} to {most:.1f}",
            f"{factor:,.2f}",
            least <= factor <= most,
        ),
        plot=_error_plot(errors, f"{_FACTOR:g}^√H", roots),
    )


def _error_plot(errors: list[float], law: str, regressions: Sequence[int]) -> Plot:
    predicted = Series(law, _HORIZONS, [errors[0] * _FACTOR ** (n - regressions[0]) for n in regressions])
    return Plot("horizon H", "median error of V(s₀)", _HORIZONS, errors, [predicted], log_y=True)


def _median_errors(family: str, blocks: bool, seeds: range) -> list[float]:
    errors = [[_error(family, horizon, blocks, seed) for seed in seeds[:21]] for horizon in _HORIZONS]
    return np.median(errors, axis=1).tolist()


def _error(family: str, horizon: int, blocks: bool, seed: int) -> float:
    problem = Amplifier(horizon, seed) if family == "amplifier" else LinearMdp(30, seed, horizon)
    task = Task.from_problem(problem, budget=2_000_000, seed=seed)
    agents.chaining(task, draws=1000, blocks=blocks)
    return abs(task.records["value_estimate"] - start_value(problem))


def _growth_factor(x: Sequence[float], y: Sequence[float]) -> float:
    """The b of the least-squares fit y = a·b^x."""
    return math.exp(np.polyfit(x, np.log(np.maximum(y, 1e-300)), 1)[0])


SPANNER = Claim(
    "A few landmarks express every feature with small coefficients",
    f"{TALK}, John's proposition",
    "Among feature vectors of rank d there are d landmarks in which every vector has coefficients α with "
    "‖α‖∞ ≤ 1, and so ‖α‖₂ ≤ √d. The sets tested have heavy tails, zero rows and dependent columns.",
    [
        Experiment[Chooser](
            _has_small_coefficients,
            ("the barycentric spanner", lambda features: spanners.barycentric_spanner(features, tolerance=1)),
            ("the first independent rows", _first_basis),
            "They are a basis too, but not one of nearly the largest volume.",
        )
    ],
    correction="The talk asks for O(d) landmarks. A barycentric spanner needs as many as the rank.",
)

CHAINING = Claim(
    "Chaining's error grows exponentially in H, and with blocks only in √H",
    f"{TALK}, regression chaining",
    "Each regression may multiply the error by the sum of the coefficients, which on the amplifier is "
    f"0.9·d = {_FACTOR:g}. Blocks of √H levels regress √H times instead of H times.",
    [
        Experiment(
            _grows_by_level,
            ("chaining on the amplifier", "amplifier"),
            ("a random linear MDP", "linear-mdp"),
            "It is no worst case: its transitions average the errors instead of adding them.",
        ),
        Experiment(
            _grows_by_block,
            ("chaining with blocks", True),
            ("no blocks", False),
            "It regresses at every level.",
        ),
    ],
    correction="The block form needs deterministic transitions, and must plan again after each block.",
    caveat="The growth is a worst case, which the amplifier is built to reach. Values are not clipped.",
)
