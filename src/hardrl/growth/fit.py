"""`fit_growth` and its result."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hardrl.errors import InputError
from hardrl.growth.chance import checked_chance
from hardrl.growth.curves import Kind
from hardrl.growth.estimates import Interval, estimate_base, estimate_degree
from hardrl.growth.posterior import Posterior
from hardrl.growth.runs import (
    LARGEST_LOG,
    Floats,
    Runs,
    flag_column,
    grows_more_frequent,
    number_column,
    require,
    require_costs,
    size_column,
)
from hardrl.growth.verdict import Case, Ruling, Verdict, judge, lower_bound, too_little_data
from hardrl.growth.wording import size_span


@dataclass(frozen=True)
class Growth:
    """How a cost grows over the sizes that were run.

    Both laws are fitted whichever wins, so read the figure that goes with the verdict.

    For the ratio to chance, the mean cost is all cost spent divided by the successes. It is taken at the
    largest size where chance is known and at least half of the runs were solved. That takes 3 successes, or
    fewer if the result is clear. An agent beats chance if the ratio is under 0.8 and its 99% interval lies
    below 1. That interval assumes as much spread as random play has.

    Attributes:
        verdict: `"polynomial"`, `"exponential"` or `"inconclusive"`.
        reason: Why, in sentences, with what to run next if the verdict is inconclusive.
        unit: The cost that was judged, such as `"episodes"`.
        size_range: The smallest and the largest size that the verdict describes.
        odds: The odds against a polynomial of degree up to 4, so above 1 leans exponential. None if there are
            too few runs to fit.
        base: The b of median cost = c + a·b^size. None if the runs do not bound it, or if the growth lies in
            runs that get stuck.
        base_interval: The 95% interval of `base`.
        degree: The p of median cost = c + a·size^p. None if the runs do not bound it.
        degree_interval: The 95% interval of `degree`.
        lower_bound: If nothing was solved, a lower bound on the median cost at the smallest size.
        chance_ratio: The mean cost over that of uniform random play, so below 1 is faster than chance. None
            where chance is not known.
        chance_size: The size at which `chance_ratio` was taken.
        chance_bound: An upper bound on that ratio and its size, where the agent beats a lower bound on chance
            at a larger size. The table and `chance_note` then show this one.
        chance_note: The comparison with chance, in words.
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
    odds: float | None = None
    chance_bound: tuple[float, float] | None = None
    _posterior: Posterior | None = field(default=None, repr=False, compare=False)

    def predict(self, sizes: ArrayLike, law: str | None = None) -> Floats | None:
        """Give the fitted median cost at any sizes.

        Args:
            sizes: One size or an array of them.
            law: `"exponential"` or `"polynomial"`. The default is the likelier one.

        Returns:
            The costs, in the shape of `sizes`, or None if there is no fit.
        """
        points, posterior = size_column(np.ravel(sizes)), self._under(law)
        if posterior is None:
            return None
        return np.exp(np.minimum(posterior.log_median(points), LARGEST_LOG)).reshape(np.shape(sizes))

    def band(self, sizes: ArrayLike, law: str | None = None) -> Floats | None:
        """Give a 95% interval around `predict`, which holds if that law does.

        Args:
            sizes: One size or an array of them.
            law: `"exponential"` or `"polynomial"`. The default is the likelier one.

        Returns:
            The lower and the upper ends, [2, ...], or None if there is no fit.
        """
        points, posterior = size_column(np.ravel(sizes)), self._under(law)
        if posterior is None:
            return None
        ends = np.quantile(posterior.sample_log_medians(points), (0.025, 0.975), axis=0)
        return np.exp(np.minimum(ends, LARGEST_LOG)).reshape(2, *np.shape(sizes))

    def _under(self, law: str | None) -> Posterior | None:
        if law not in (None, "exponential", "polynomial"):
            raise InputError(f"law must be 'exponential' or 'polynomial', not {law!r}")
        if (posterior := self._posterior) is None:
            return None
        is_exponential = posterior.curves.kind == Kind.EXPONENTIAL
        wants_exponential = law == "exponential" if law else posterior.weights @ is_exponential > 0.5
        return posterior[is_exponential == wants_exponential]

    def to_dict(self) -> dict[str, Any]:
        """Give the verdict as plain data.

        Returns:
            The attributes as strict JSON holds them.
        """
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

    Args:
        sizes: Each run's size.
        costs: What each run had spent when it succeeded, or else when it ended.
        solved: Whether each run succeeded. One that did not is censored: it needed more than its cost.
        gave_up: Whether each run stopped early by choice. Such a run is censored too.
        crashed: Whether each run crashed. Such a run is no data, and its cost is not read.
        chance: A mapping from size to the mean cost of uniform random play. It may miss sizes.
        chance_is_lower_bound: The sizes at which `chance` is only a lower bound.
        in_sweep: Applies a sweep's rule that a flat cost counts as polynomial only if it is known to beat
            chance at the largest size.
        unit: The name of the cost's unit, for the verdict's sentences.

    Returns:
        A `Growth` with the verdict and its figures.

    Raises:
        InputError: There are no runs, the columns differ in length or hold bad values, or a solved run is
            marked as given up or crashed.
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
        return all_crashed(all_sizes, unit)
    runs = Runs(all_sizes, spent, success).where(~lost)
    luck = (runs, known_chance) if in_sweep else None
    case = Case(runs, unit, known_chance, known_chance, grows_more_frequent(all_sizes, failed), luck=luck)
    return describe(case, judge(case))


def all_crashed(sizes: Floats, unit: str) -> Growth:
    span = _plain(sizes.min()), _plain(sizes.max())
    reason = f"Every run at {size_span(*span)} crashed, so no cost in {unit} is known. Fix the crash first."
    return Growth("inconclusive", reason, unit, span)


def describe(case: Case, ruling: Ruling, advice: str | None = None) -> Growth:
    """A ruling with the figures that go with it. `advice` takes the place of its remedy's general words."""
    if advice is None:
        advice = ruling.remedy.value if ruling.remedy else ""
    low, high = map(_plain, case.size_range)
    growth = Growth(ruling.verdict, f"{ruling.finding} {advice}".strip(), case.unit, (low, high))
    if not case.runs.solved.any():
        return replace(growth, lower_bound=lower_bound(case.runs))
    if comparison := case.chance.headline(case.runs, with_bounds=True):
        growth = replace(growth, chance_note=comparison.sentence(case.unit, case.largest_solved))
        if comparison.chance_is_bound:
            growth = replace(growth, chance_bound=(comparison.ratio, _plain(comparison.size)))
    if comparison := case.chance.headline(case.runs, with_bounds=False):
        growth = replace(growth, chance_ratio=comparison.ratio, chance_size=_plain(comparison.size))
    if too_little_data(case):
        return growth
    posterior = case.posterior
    growth = replace(growth, odds=posterior.odds, _posterior=posterior)
    if degree := estimate_degree(posterior.evidence, case.is_flat):
        growth = replace(growth, degree=degree.value, degree_interval=degree.interval)
    warm_up = not case.is_flat  # Under a flat cost, a warm-up would leave the base free.
    # Where runs get stuck, the cost of those that finish has no base to speak of.
    if not posterior.gets_stuck_by_size and (base := estimate_base(posterior.evidence, warm_up)):
        growth = replace(growth, base=base.value, base_interval=base.interval)
    return growth


def _plain(size: float) -> float:
    """A whole size as an int, so that it prints as it was given."""
    return int(size) if float(size).is_integer() else float(size)
