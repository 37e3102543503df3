"""The rules that turn a posterior into a verdict, each with the sentence that explains it."""

import math
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import logsumexp

from hardrl.growth.chance import Chance
from hardrl.growth.curves import LOW_DEGREE, SizeRange, every_law
from hardrl.growth.posterior import Evidence, Posterior, infer
from hardrl.growth.runs import LARGEST_LOG, Runs
from hardrl.growth.wording import base_digits, figure, odds_text, percent, size_span

Verdict = Literal["polynomial", "exponential", "inconclusive"]

DECISIVE_ODDS = 100
LEAST_SIZES, LEAST_RUNS = 3, 8
_DOUBLING, _EIGHTFOLD = math.log(2), math.log(8)
_MOST_HIGH_DEGREE, _NOTABLE_HIGH_DEGREE = 0.5, 0.05
CLEARLY_HIGH_DEGREE = 0.9
_NEAR_CHANCE = 30
_CLEAR_JUMP = 5.0  # In log-likelihood.


class Remedy(Enum):
    """What would decide an inconclusive verdict."""

    MORE_RUNS = "Run more seeds, such as 20."
    MORE_SIZES = "Run more sizes."
    LARGER_SIZES = "Run larger sizes."
    WIDER_RANGE = "Run larger sizes, with a larger budget if they need one."
    LARGER_BUDGET = "Run with a larger budget, so that larger sizes get solved."
    FINER_UNIT = "Run larger sizes, or measure in a finer unit."
    MEASURE_CHANCE = "Run the agent `random` beside it, with a budget well above this cost."
    FIX_EARLY_ENDINGS = "Find out why runs end early, and run them again."


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    finding: str
    remedy: Remedy | None = None


@dataclass(frozen=True, eq=False)
class Case:
    """What is judged: the runs that did not crash, and their setting."""

    runs: Runs
    unit: str
    chance: Chance = field(default_factory=Chance)
    # Chance on these very instances, where it is exact. Only this may bear on the posterior.
    exact_chance: Chance = field(default_factory=Chance)
    failures_grow: bool = False  # Runs that gave up or crashed grow more frequent with size.
    top: float = 0  # The largest size that a plan could have run.
    # The runs and chance by which a slow growth must be shown to be more than a batch of random play.
    luck: tuple[Runs, Chance] | None = None

    @property
    def size_range(self) -> tuple[float, float]:
        return float(self.runs.sizes.min()), float(self.runs.sizes.max())

    @property
    def largest_solved(self) -> float:
        return self.runs.largest_solved()

    @property
    def subject(self) -> str:
        return f"At {size_span(*self.size_range)}, the cost in {self.unit}"

    @cached_property
    def posterior(self) -> Posterior:
        """Needs a solved run with a cost above 0."""
        sizes = SizeRange.of(self.runs.sizes, self.top)
        return infer(Evidence(self.runs, sizes), every_law(sizes, self.exact_chance.rate()))

    @cached_property
    def log_rise(self) -> float:
        """The log of the factor by which the fitted cost grows from the smallest size to the largest."""
        first, last = self.posterior.log_median(np.array(self.size_range))
        return float(last - first)

    @cached_property
    def follows_chance(self) -> bool:
        """Whether a plan's runs never beat an exponential chance, and are not far slower either.

        A plan has too few runs to tell that from a high degree, which a grid can.
        """
        chance = self.exact_chance
        if not self.top or (chance.rate() or 0) < self.posterior.evidence.size_range.least_rate:
            return False
        comparison = chance.headline(self.runs, with_bounds=False)
        return chance.explains(self.runs) and comparison is not None and comparison.ratio <= _NEAR_CHANCE

    @property
    def is_flat(self) -> bool:
        return self.log_rise < _DOUBLING


def too_little_data(case: Case) -> Ruling | None:
    """Why no law can be fitted, if so."""
    runs, (low, high) = case.runs, case.size_range
    if not runs.solved.any() and not lower_bound(runs):
        finding = f"No run was solved at {size_span(low, high)}, and many spent no {case.unit} at all."
        return Ruling("inconclusive", finding, Remedy.LARGER_BUDGET)
    if not runs.solved.any():
        finding = (
            f"No run was solved at {size_span(low, high)}, so the median cost at size {figure(low)} is more "
            f"than {figure(lower_bound(runs))} {case.unit}."
        )
        return Ruling("inconclusive", finding, Remedy.LARGER_BUDGET)
    solved_sizes = len(np.unique(runs.sizes[runs.solved]))
    if solved_sizes < LEAST_SIZES and case.largest_solved == high:
        return _undecided(case, f"cannot be fitted on fewer than {LEAST_SIZES} sizes", Remedy.MORE_SIZES)
    if solved_sizes < LEAST_SIZES:
        finding = f"cannot be fitted: that takes successes at {LEAST_SIZES} sizes, not {solved_sizes}"
        return _undecided(case, finding, Remedy.LARGER_BUDGET)
    if len(runs.sizes) < LEAST_RUNS:
        return _undecided(case, f"cannot be told from luck in {len(runs.sizes)} runs", Remedy.MORE_RUNS)
    if not runs.costs[runs.solved].any():
        return _undecided(case, "is 0 in every solved run", Remedy.FINER_UNIT)
    return None


def lower_bound(runs: Runs) -> float:
    """On the median cost at the smallest size, where no run was solved."""
    return float(np.quantile(runs.at(runs.sizes.min()).costs, 0.5, method="lower"))


def judge(case: Case) -> Ruling:
    if shortfall := too_little_data(case):
        return shortfall
    odds = case.posterior.odds
    if odds >= DECISIVE_ODDS:
        return _judge_steep(case)
    if odds <= 1 / DECISIVE_ODDS:
        return _judge_polynomial(case)
    return _undecided(case, f"does not show its law yet: the odds are only {odds_text(odds)}")


def _undecided(case: Case, finding: str, remedy: Remedy | None = None) -> Ruling:
    if remedy is None:
        all_solved = case.runs.at(case.size_range[1]).solved.all()
        remedy = Remedy.LARGER_SIZES if all_solved else Remedy.LARGER_BUDGET
    return Ruling("inconclusive", f"{case.subject} {finding}.", remedy)


def _judge_steep(case: Case) -> Ruling:
    posterior = case.posterior
    odds = f"the odds are {odds_text(posterior.odds)} of degree up to {LOW_DEGREE}"
    if posterior.gets_stuck_by_size:
        finding = (
            f"{case.subject} grows exponentially, because ever fewer runs are solved as the size grows: "
            f"{odds} that succeeds as often at every size."
        )
        return Ruling("exponential", finding)
    if posterior.high_degree_share > _MOST_HIGH_DEGREE and not case.follows_chance:
        finding = f"is steeper than size^{LOW_DEGREE}, but a polynomial of higher degree could explain it"
        return _undecided(case, finding)
    if case.size_range[1] < 2 * case.size_range[0]:
        return _undecided(
            case, "rises steeply, but over too narrow a range to show by which law", Remedy.WIDER_RANGE
        )
    if case.log_rise < _EIGHTFOLD:
        return _undecided(case, "bends upwards, but has not yet grown 8-fold")
    finding = f"{case.subject} grows exponentially: {odds}."
    if posterior.high_degree_share > _MOST_HIGH_DEGREE:
        finding += (
            " A polynomial of higher degree also fits these sizes, so the verdict rests on its never beating "
            "random play, whose cost is exponential."
        )
    elif posterior.high_degree_share >= _NOTABLE_HIGH_DEGREE:
        finding += f" A polynomial of higher degree is not excluded ({percent(posterior.high_degree_share)})."
    if not case.runs.solved.all():
        finding += " Learning that starts later than its runs lasted would not show."
    return Ruling("exponential", finding)


def _judge_polynomial(case: Case) -> Ruling:
    low, high = case.size_range
    if case.failures_grow:
        finding = "looks polynomial, but runs that gave up or crashed grow more frequent with size"
        return _undecided(case, finding, Remedy.FIX_EARLY_ENDINGS)
    if _jumps_at_largest_size(case.posterior):
        return _undecided(case, "looks polynomial, but jumps at the largest size")
    if case.is_flat and math.log(high / low) < _EIGHTFOLD:
        return _undecided(
            case, "is nearly flat, but over too narrow a range to rule out growth", Remedy.WIDER_RANGE
        )
    if case.luck and (doubt := _could_be_luck(case, *case.luck)):
        return doubt
    least_base = math.exp(min(case.posterior.evidence.size_range.least_rate, LARGEST_LOG))
    finding = (
        f"{case.subject} {'barely grows' if case.is_flat else 'grows polynomially'}: the odds are "
        f"{odds_text(case.posterior.odds)} of degree up to {LOW_DEGREE}. The rivals were higher degrees, and "
        f"c + a·b^size with c ≥ 0 and b ≥ {least_base:.{base_digits(least_base)}f}. An exponential that is "
        f"still hidden at size {figure(case.largest_solved)} would not show."
    )
    return Ruling("polynomial", finding)


def _jumps_at_largest_size(posterior: Posterior) -> bool:
    """Whether the largest size costs clearly more than the fit, and at least twice as much."""
    evidence = posterior.evidence
    last, fitted = evidence.by_size[-1], posterior.log_median(evidence.sizes[-1:])[0]
    likelihood, grid = (
        logsumexp(last.log_table, 1, posterior.weights @ posterior.variants),
        last.log_medians(),
    )
    best_above = likelihood.max(where=grid > fitted + _DOUBLING, initial=likelihood[-1])
    return bool(best_above > np.interp(fitted, grid, likelihood) + _CLEAR_JUMP)


def _could_be_luck(case: Case, runs: Runs, chance: Chance) -> Ruling | None:
    """A large batch of random play is flat at small sizes, or in steps grows only with the horizon."""
    comparison, size = chance.at_largest_solved(runs), figure(case.largest_solved)
    if comparison and comparison.faster:
        return None
    if comparison is None or comparison.chance_is_bound:
        finding = f"is nearly flat, but not known to beat chance at size {size}, so it may be all warm-up"
        return _undecided(case, finding, Remedy.MEASURE_CHANCE) if case.is_flat else None
    if case.is_flat or chance.log_rise(*case.size_range) > case.log_rise + 2 * _DOUBLING:
        finding = (
            f"is flat or grows slowly, but does not beat chance at size {size}, "
            "so a warm-up or a large batch may hide its growth"
        )
        return _undecided(case, finding, Remedy.LARGER_SIZES)
    return None
