"""`fit_growth` and its result."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from hardrl.errors import InputError
from hardrl.growth.chance import checked_chance
from hardrl.growth.evidence import Evidence, weigh
from hardrl.growth.laws import LARGEST_LOG, Curve, Profile
from hardrl.growth.medians import estimate_medians
from hardrl.growth.runs import (
    Floats,
    Runs,
    flag_column,
    number_column,
    require,
    require_costs,
    size_column,
    trend_score,
)
from hardrl.growth.verdict import Case, Verdict, judge, too_little_data
from hardrl.growth.wording import figure, size_span

Interval = tuple[float, float]

ONE_SIDED_95 = 1.645


@dataclass(frozen=True)
class Growth:
    """How a cost grows over the sizes that were run.

    `base` is the b of c + a·b^size and `degree` the p of c + a·size^p, each with a 95% interval, and None
    where the runs do not bound it. Both laws are fitted whichever wins. `lower_bound` is on the median
    cost of an agent that solved nothing. `chance_ratio` is the mean cost over chance at `chance_size`.
    """

    verdict: Verdict
    reason: str
    unit: str
    size_range: Interval
    base: float | None = None
    base_interval: Interval | None = None
    degree: float | None = None
    degree_interval: Interval | None = None
    lower_bound: float | None = None
    chance_ratio: float | None = None
    chance_size: float | None = None
    chance_note: str = ""
    _curves: tuple[Curve, ...] = field(default=(), repr=False)  # The better fit comes first.

    def predict(self, sizes: ArrayLike, law: str | None = None) -> Floats | None:
        """The fitted median cost, under `law` or else the winning or better one. None if there is no fit."""
        if law not in (None, "exponential", "polynomial"):
            raise InputError(f"law must be 'exponential' or 'polynomial', not {law!r}")
        points = size_column(np.ravel(sizes))
        if not self._curves:
            return None
        curves = {curve.law: curve for curve in self._curves}
        curve = next((curves[name] for name in curves if name == (law or self.verdict)), self._curves[0])
        return np.exp(np.minimum(curve.log_median(points), LARGEST_LOG)).reshape(np.shape(sizes))

    def to_dict(self) -> dict[str, Any]:
        """The public fields, as strict JSON holds them."""
        values = {item.name: getattr(self, item.name) for item in fields(self) if item.repr}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}


def fit_growth(
    sizes: ArrayLike,
    costs: ArrayLike,
    solved: ArrayLike,
    *,
    gave_up: ArrayLike | None = None,
    crashed: ArrayLike | None = None,
    chance: Mapping[Any, float] | None = None,
    chance_is_lower_bound: Collection[float] = (),
    in_sweep: bool = False,
    unit: str = "episodes",
) -> Growth:
    """Say whether cost grows polynomially or exponentially with size. Give one entry a run.

    A run that is not `solved` needed more than its cost: it is censored, and so is one that `gave_up`.
    A run that `crashed` is no data, and its cost is not read. `chance` maps a size to the mean cost of
    uniform random play, which is only a lower bound at the sizes in `chance_is_lower_bound`. With
    `in_sweep`, a flat cost counts as polynomial only if it is known to beat chance at the largest size.
    """
    all_sizes = size_column(sizes)
    count = len(all_sizes)
    if count == 0:
        raise InputError("there are no runs to fit: sizes is empty")
    quit_early, lost = (
        np.zeros(count, dtype=bool) if flags is None else flag_column(name, flags, count)
        for name, flags in (("gave_up", gave_up), ("crashed", crashed))
    )
    spent = np.where(lost, 0.0, number_column("costs", costs, count))
    require_costs(spent)
    success = flag_column("solved", solved, count)
    failed = quit_early | lost
    require(
        "solved", success.astype(np.float64), ~(success & failed), "false for a run that gave up or crashed"
    )
    known_chance = checked_chance(chance, chance_is_lower_bound)

    if lost.all():
        span = _plain(all_sizes.min()), _plain(all_sizes.max())
        reason = (
            f"Every run at {size_span(*span)} crashed, so no cost in {unit} is known. Fix the crash first."
        )
        return Growth("inconclusive", reason, unit, span)
    runs = Runs(all_sizes, spent, success).where(~lost)
    case = Case(runs, unit, known_chance, in_sweep, trend_score(all_sizes, failed) > ONE_SIDED_95)
    return _with_chance(_growth(case), case)


def _plain(size: float) -> float:
    """A whole size as an int, so that it prints as it was given."""
    return int(size) if float(size).is_integer() else float(size)


def _growth(case: Case) -> Growth:
    low, high = map(_plain, case.size_range)
    blank = Growth("inconclusive", "", case.unit, (low, high))
    if not case.runs.solved.any():
        bound = float(np.quantile(case.runs.at(low).costs, 0.5, method="lower"))
        reason = (
            f"No run was solved at {size_span(low, high)}, so the median cost at size {figure(low)} is more "
            f"than {figure(bound)} {case.unit}. Run smaller sizes, or let the agent run for longer."
        )
        return replace(blank, reason=reason, lower_bound=bound)
    if shortfall := too_little_data(case):
        return replace(blank, reason=shortfall)
    with threadpool_limits(1):  # On arrays this small, BLAS threads only wait for each other.
        ruling = judge(case, weigh(estimate_medians(case.runs)))
    return _with_fits(replace(blank, verdict=ruling.verdict, reason=ruling.reason), ruling.evidence)


def _with_fits(growth: Growth, evidence: Evidence) -> Growth:
    profiles = sorted((evidence.polynomial, evidence.exponential), key=Profile.deviance)
    growth = replace(growth, _curves=tuple(profile.curve() for profile in profiles))
    if degrees := evidence.polynomial.interval(evidence.dispersion):
        growth = replace(growth, degree=evidence.polynomial.curve().exponent, degree_interval=degrees)
    rates = evidence.exponential.interval(evidence.dispersion)
    if rates and rates[1] < LARGEST_LOG:
        base = math.exp(evidence.exponential.curve().exponent)
        growth = replace(growth, base=base, base_interval=(math.exp(rates[0]), math.exp(rates[1])))
    return growth


def _with_chance(growth: Growth, case: Case) -> Growth:
    comparison = case.chance.headline(case.runs)
    if comparison is None:
        return growth
    growth = replace(growth, chance_note=comparison.sentence())
    if comparison.chance_is_bound:
        return growth
    return replace(growth, chance_ratio=comparison.ratio, chance_size=_plain(comparison.size))
