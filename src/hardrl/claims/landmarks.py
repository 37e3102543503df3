"""John's basis, and what comes of regressing on it level after level."""

import math
from collections.abc import Sequence

import numpy as np

from hardrl import agents
from hardrl.agents.linear import spanner as spanners
from hardrl.claims.sources import TALK
from hardrl.claims.truth import start_value
from hardrl.envs.dynamics import Array
from hardrl.envs.registry import build_problem
from hardrl.report.findings import Check, Finding, Plot, Series
from hardrl.tasks.task import make_task

_ROUNDING = 1e-8


def spanner() -> Finding:
    rng, ranks = np.random.default_rng(0), (1, 2, 4, 8, 16, 32)
    sets = np.array([[_span(_awkward_features(rng, rank)) for _ in range(30)] for rank in ranks])
    counts, residuals, largest, lengths = np.moveaxis(sets, -1, 0)
    roots = np.sqrt(ranks)
    right, relative = np.count_nonzero(ranks == counts.T), (lengths.T / roots).max()
    return Finding(
        "A few landmarks express every feature with small coefficients",
        f"{TALK}, John's proposition",
        "Among feature vectors of rank d there are d landmarks in which every vector has coefficients α with "
        "‖α‖∞ ≤ 1, and so ‖α‖₂ ≤ √d. The sets tested have heavy tails, zero rows and dependent columns.",
        [
            Check("sets with d landmarks", f"{counts.size}", f"{right}", right == counts.size),
            *(
                Check(name, f"≤ {bound}", f"{value:.3g}", bool(value <= bound + _ROUNDING))
                for name, bound, value in (
                    ("relative error of Σ α·φ", 0, residuals.max()),
                    ("largest ‖α‖∞", 1, largest.max()),
                    ("largest ‖α‖₂ / √d", 1, relative),
                )
            ),
        ],
        [
            Plot(
                "rank d",
                "largest ‖α‖₂",
                [
                    Series("measured", ranks, lengths.max(axis=1).tolist()),
                    Series("√d", ranks, roots.tolist(), True),
                ],
                log_x=True,
                log_y=True,
            )
        ],
        correction="The talk asks for O(d) landmarks. A barycentric spanner needs as many as the rank.",
    )


def _awkward_features(rng: np.random.Generator, rank: int) -> Array:
    features = rng.standard_t(rng.choice([2, 5, 100]), (400, rank)) @ rng.normal(size=(rank, rank + 3))
    features[rng.integers(400, size=20)] = 0
    return features[rng.integers(400, size=500)]


def _span(features: Array) -> tuple[int, float, float, float]:
    landmarks, coefficients = spanners.barycentric_spanner(features, tolerance=1)
    residual = np.abs(coefficients @ features[landmarks] - features).max() / np.abs(features).max()
    return len(landmarks), residual, np.abs(coefficients).max(), np.linalg.norm(coefficients, axis=1).max()


def chaining() -> Finding:
    horizons, factor = (4, 9, 16, 25), 0.9 * 4
    roots = [math.isqrt(horizon) for horizon in horizons]
    plain = [_median_error("amplifier", horizon) for horizon in horizons]
    blocks = [_median_error("amplifier", horizon, blocks=True) for horizon in horizons]
    benign = [_median_error("linear-mdp", 30, horizon=horizon) for horizon in horizons]
    per_level, per_block = _growth_factor(horizons, plain), _growth_factor(roots, blocks)
    # A block also sums b rewards, so its own noise grows with b = √H.
    most = factor * _growth_factor(roots, roots) * 1.25
    predicted = plain[0] * factor ** (np.array(horizons) - horizons[0])
    return Finding(
        "Chaining's error grows exponentially in H, and with blocks only in √H",
        f"{TALK}, regression chaining",
        "Each regression may multiply the error by the sum of the coefficients, which on the amplifier is "
        f"0.9·d = {factor:g}. Blocks of √H levels regress √H times instead of H times.",
        [
            Check(
                "growth of the error a level",
                f"{factor:g} ± 10%",
                f"{per_level:.2f}",
                abs(per_level / factor - 1) <= 0.1,
            ),
            Check(
                "growth of the error a block",
                f"{0.75 * factor:.1f} to {most:.1f}",
                f"{per_block:.2f}",
                0.75 * factor <= per_block <= most,
            ),
            Check(
                f"error with blocks over error without, H = {horizons[-1]}",
                "< 1e-06",
                f"{blocks[-1] / plain[-1]:.1e}",
                blocks[-1] < 1e-6 * plain[-1],
            ),
            Check("largest error on a random linear MDP", "< 0.1", f"{max(benign):.3f}", max(benign) < 0.1),
        ],
        [
            Plot(
                "horizon H",
                "median error of V(s₀)",
                [
                    Series("chaining", horizons, plain),
                    Series("with blocks", horizons, blocks),
                    Series("chaining on a random linear MDP", horizons, benign),
                    Series(f"{factor:g}^H", horizons, predicted.tolist(), predicted=True),
                ],
                log_y=True,
            )
        ],
        correction="The block form needs deterministic transitions, and must plan again after each block.",
        caveat="The growth is a worst case, which the amplifier is built to reach. Values are not clipped.",
    )


def _median_error(family: str, size: int, blocks: bool = False, **options: object) -> float:
    errors = []
    for seed in range(21):
        task = make_task(family, size, seed, None, stops_on_success=False, until=None, **options)
        agents.chaining(task, draws=1000, blocks=blocks)
        problem = build_problem(family, size=size, instance=seed, **options)
        errors.append(abs(task.records["value_estimate"] - start_value(problem)))
    return float(np.median(errors))


def _growth_factor(x: Sequence[float], y: Sequence[float]) -> float:
    """The b of the least-squares fit y = a·b^x."""
    return math.exp(np.polyfit(x, np.log(np.maximum(y, 1e-300)), 1)[0])
