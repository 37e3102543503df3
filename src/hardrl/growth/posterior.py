"""The posterior over growth laws: every curve of a prior, weighed by the runs."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hardrl.compiling import kernel
from hardrl.growth.curves import Curves, Kind, SizeRange
from hardrl.growth.likelihood import Rounding, size_likelihoods
from hardrl.growth.noise import STEP, STUCK_BY_SIZE, STUCK_OF, VARIANT_PRIOR
from hardrl.growth.runs import Flags, Floats, Indices, Runs

Singles = NDArray[np.float32]

# In log weight: curves this far below the best of their kind are dropped, and kinds this far below the best
# are not resolved any further.
_NEGLIGIBLE_CURVE, _NEGLIGIBLE_KIND = 10.0, 12.0
_USUAL_RESOLUTION, _CELLS_A_CURVE, _MOST_SPLITS = 30, 4, 6
_LARGEST_LOG_ODDS = 300.0


class Evidence:
    """The runs, ready to weigh curves with."""

    def __init__(self, runs: Runs, size_range: SizeRange) -> None:
        self.size_range, self.log_cheapest = size_range, float(np.log(runs.cheapest_success()))
        self.rounding = Rounding.of(runs)
        self.sizes, self.by_size = size_likelihoods(runs, self.rounding, size_range.stuck_unit)
        self._table = np.concatenate([size.log_table for size in self.by_size])
        self._first_rows = np.cumsum([0, *(len(size.log_table) for size in self.by_size)])
        self._origins = np.array([size.origin for size in self.by_size])
        precisions = np.array([size.precision for size in self.by_size])
        self._shares = precisions / precisions.sum()
        self._centre = float(self._shares @ [size.centre for size in self.by_size])
        self._spacing = float(precisions.sum() ** -0.5)

    def weigh(self, curves: Curves, keep: int) -> Posterior:
        """Each curve's likelihood, summed over its free factor from the one that fits by least squares.

        Curves of negligible weight are dropped, except for the best `keep` of each kind.
        """
        shapes = curves.log_shapes(self.sizes)
        factors = self._centre - shapes @ self._shares
        rows = (shapes + factors[:, None] - self._origins) / STEP
        peaks = np.empty(len(curves))
        _peaks(self._table, self._first_rows, rows, np.empty(len(VARIANT_PRIOR), np.float32), peaks)
        scores = peaks + curves.log_prior
        cutoffs = np.array([_cutoff(scores[curves.kind == kind], keep) for kind in Kind])
        kept = np.flatnonzero(scores >= cutoffs[curves.kind])

        variants, moments = np.zeros((len(kept), len(VARIANT_PRIOR))), np.zeros((len(kept), 2))
        peaks, spare = peaks[kept], np.empty(len(VARIANT_PRIOR), np.float32)
        _integrate(
            self._table, self._first_rows, rows[kept], self._spacing / STEP, VARIANT_PRIOR, spare,
            peaks, variants, moments,
        )  # fmt: skip
        totals = variants.sum(axis=1)
        shift, square = moments.T / totals * [[STEP], [STEP**2]]
        return Posterior(
            self,
            curves[kept],
            curves.log_prior[kept] + peaks + np.log(totals),
            variants / totals[:, None],
            factors[kept] + shift,
            np.sqrt(np.maximum(square - shift**2, 0)),
        )


def _cutoff(scores: Floats, keep: int) -> float:
    """The least score worth keeping. Where the runs are precise, a cell may be far better than its curve."""
    if len(scores) <= keep:
        return -np.inf
    return float(min(scores.max() - _NEGLIGIBLE_CURVE, np.partition(scores, -keep)[-keep]))


@dataclass(frozen=True)
class Draws:
    """Laws drawn from a posterior. They come in equal numbers from each kind, so they carry weights."""

    kind: NDArray[np.int8]  # [S]
    weight: Floats  # [S]
    variant: Indices  # [S]
    log_medians: Floats  # [S, K]


@dataclass(frozen=True, eq=False)
class Posterior:
    evidence: Evidence
    curves: Curves
    log_weights: Floats  # [C]
    variants: Floats  # [C, V], the posterior over the noise's variants given each curve
    log_factors: Floats  # [C], the mean of the free factor's log
    factor_errors: Floats  # [C], and its standard deviation

    def __getitem__(self, rows: Flags) -> Posterior:
        return Posterior(self.evidence, self.curves[rows], *(column[rows] for column in self._columns()))

    def __add__(self, other: Posterior) -> Posterior:
        columns = map(np.concatenate, zip(self._columns(), other._columns(), strict=True))
        return Posterior(self.evidence, self.curves + other.curves, *columns)

    def _columns(self) -> tuple[Floats, ...]:
        return self.log_weights, self.variants, self.log_factors, self.factor_errors

    @functools.cached_property
    def weights(self) -> Floats:
        weights = np.exp(self.log_weights - self.log_weights.max())
        return weights / weights.sum()

    @functools.cached_property
    def _by_kind(self) -> Floats:
        """The weights [kinds, C]. A polynomial that gets stuck ever more often counts as exponential."""
        split = np.zeros((len(Kind), len(self.curves)))
        stuck = self.variants @ STUCK_BY_SIZE
        split[self.curves.kind, np.arange(len(self.curves))] = self.weights * (self.variants @ ~STUCK_BY_SIZE)
        split[Kind.EXPONENTIAL] += self.weights * stuck
        return split

    def share(self, kind: Kind) -> float:
        return float(self._by_kind[kind].sum())

    @property
    def gets_stuck_by_size(self) -> bool:
        """Whether half of the weight is on polynomials that get stuck ever more often as the size grows."""
        return bool(self._by_kind[Kind.EXPONENTIAL] @ (self.curves.kind == Kind.POLYNOMIAL) >= 0.5)

    @property
    def stuck_share(self) -> float:
        """The probability that some runs get stuck for good, in either way."""
        return float(self.weights @ self.variants @ (STUCK_OF > 0))

    @property
    def high_degree_share(self) -> float:
        return float(self.weights @ (self.curves.kind == Kind.HIGH_DEGREE))

    @property
    def odds(self) -> float:
        """Against a polynomial of low degree."""
        least = np.exp(-_LARGEST_LOG_ODDS)
        against = self.share(Kind.HIGH_DEGREE) + self.share(Kind.EXPONENTIAL)
        return float(max(against, least) / max(self.share(Kind.POLYNOMIAL), least))

    def log_median(self, sizes: Floats) -> Floats:
        """The fitted cost [K]: the posterior mean of the log median."""
        likely = self[self.weights > 1e-3 / len(self.weights)]
        return likely.weights @ (likely.curves.log_shapes(sizes) + likely.log_factors[:, None])

    def sample_log_medians(self, sizes: Floats, count: int = 1000) -> Floats:
        """Equally likely curves [S, K], the same ones on every call."""
        rows = np.searchsorted(np.cumsum(self.weights), (np.arange(count) + 0.5) / count)
        log_factors = np.random.default_rng(0).normal(self.log_factors[rows], self.factor_errors[rows])
        return self.curves[rows].log_shapes(sizes) + log_factors[:, None]

    def quantiles(self, values: Floats, shares: tuple[float, ...]) -> list[float]:
        """Of one value [C] for each curve."""
        order = np.argsort(values)
        below = np.cumsum(self.weights[order]) - self.weights[order] / 2
        return list(np.interp(shares, below, values[order]).tolist())

    def draw(self, count: int, sizes: Floats) -> Draws:
        """`count` laws of each kind, the same ones on every call."""
        rng, shares = np.random.default_rng(0), self._by_kind.sum(axis=1)
        kinds = np.flatnonzero(shares > 0)
        spread = (np.arange(count) + 0.5) / count
        rows = np.concatenate(
            [np.searchsorted(np.cumsum(self._by_kind[k]), spread * shares[k]) for k in kinds]
        )
        kind = np.repeat(kinds, count)
        curves = self.curves[rows]
        allowed = np.where(
            (kind == Kind.EXPONENTIAL)[:, None],
            STUCK_BY_SIZE | (curves.kind == kind)[:, None],
            ~STUCK_BY_SIZE,
        )
        cumulative = np.cumsum(self.variants[rows] * allowed, axis=1)
        variant = (cumulative < rng.random((len(rows), 1)) * cumulative[:, -1:]).sum(axis=1)
        log_factors = rng.normal(self.log_factors[rows], self.factor_errors[rows])
        log_medians = curves.log_shapes(sizes) + log_factors[:, None]
        return Draws(kind.astype(np.int8), shares[kind] / count, variant, log_medians)


def infer(evidence: Evidence, prior: Curves, resolution: int = _USUAL_RESOLUTION) -> Posterior:
    """Weigh the prior's curves, and split the heaviest cells until `resolution` curves share each kind."""
    posterior, rng = evidence.weigh(prior, _CELLS_A_CURVE * resolution), np.random.default_rng(0)
    for _ in range(_MOST_SPLITS):
        coarse = _too_coarse(posterior, resolution)
        if not coarse.any():
            break
        finer = posterior.curves[coarse].split(rng)
        posterior = posterior[~coarse] + evidence.weigh(finer, _CELLS_A_CURVE * resolution)
    return posterior


def _too_coarse(posterior: Posterior, resolution: int) -> Flags:
    coarse, log_weights = np.zeros(len(posterior.curves), bool), posterior.log_weights
    for kind in Kind:
        rows = np.flatnonzero((posterior.curves.kind == kind) & posterior.curves.width.any(axis=1))
        if len(rows) and log_weights[rows].max() > log_weights.max() - _NEGLIGIBLE_KIND:
            weights = np.exp(log_weights[rows] - log_weights[rows].max())
            if weights.sum() ** 2 < resolution * (weights @ weights):
                coarse[rows[np.argsort(-weights, kind="stable")[: _CELLS_A_CURVE * resolution]]] = True
    return coarse


@kernel
def _look_up(table: Singles, first_rows: Indices, rows: Floats, shift: float, out: Singles) -> float:
    """Put a curve's log-likelihood [V] in `out`, and return its peak. `rows` [K] place it in the tables."""
    for v in range(len(out)):
        out[v] = 0
    for k in range(len(rows)):
        place = min(max(rows[k] + shift, 0.0), first_rows[k + 1] - first_rows[k] - 1.001)
        row, part = first_rows[k] + int(place), np.float32(place - int(place))
        for v in range(len(out)):
            out[v] += table[row, v] + part * (table[row + 1, v] - table[row, v])
    peak = out[0]
    for v in range(len(out)):
        peak = max(peak, out[v])
    return peak


@kernel
def _peaks(table: Singles, first_rows: Indices, rows: Floats, spare: Singles, peaks: Floats) -> None:
    for c in range(len(rows)):
        peaks[c] = _look_up(table, first_rows, rows[c], 0.0, spare)


@kernel
def _integrate(
    table: Singles,
    first_rows: Indices,
    rows: Floats,
    spacing: float,
    prior: Floats,
    spare: Singles,
    peaks: Floats,
    variants: Floats,
    moments: Floats,
) -> None:
    """Walk each curve's factor up and then down, until its likelihood has fallen away.

    The sums are relative to exp(`peaks`), which rises whenever a better factor turns up.
    """
    for c in range(len(rows)):
        for direction in (1, -1):
            for stride in range((1 - direction) // 2, 40):
                shift = direction * stride * spacing
                peak = _look_up(table, first_rows, rows[c], shift, spare)
                if peak < peaks[c] - 4:
                    break
                if peak > peaks[c]:
                    shrink, peaks[c] = np.exp(peaks[c] - peak), peak
                    moments[c, 0] *= shrink
                    moments[c, 1] *= shrink
                    for v in range(len(prior)):
                        variants[c, v] *= shrink
                mass = 0.0
                for v in range(len(prior)):
                    weight = prior[v] * np.exp(np.float32(spare[v] - peaks[c]))
                    variants[c, v] += weight
                    mass += weight
                moments[c, 0] += mass * shift
                moments[c, 1] += mass * shift**2
