"""The rules that turn evidence into a verdict, each with the sentence that explains it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from hardrl.growth.chance import Chance
from hardrl.growth.evidence import LOW_DEGREE, MARGIN, Evidence
from hardrl.growth.runs import Runs
from hardrl.growth.wording import figure, size_span

Verdict = Literal["polynomial", "exponential", "inconclusive"]

LEAST_SIZES = 3  # Each law has three parameters.
FLAT_SPAN = 4
EXPONENTIAL_RISE = np.log(2)


@dataclass(frozen=True)
class Case:
    """What is judged: the runs that did not crash, and their setting."""

    runs: Runs
    unit: str
    chance: Chance
    in_sweep: bool
    failures_grow: bool

    @property
    def size_range(self) -> tuple[float, float]:
        return float(self.runs.sizes.min()), float(self.runs.sizes.max())

    @property
    def subject(self) -> str:
        return f"At {size_span(*self.size_range)}, the cost in {self.unit}"


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    reason: str
    evidence: Evidence


def too_little_data(case: Case) -> str | None:
    """Why no law can be fitted to runs with a success among them, if so."""
    runs = case.runs
    sizes, counts = np.unique(runs.sizes, return_counts=True)
    solved_sizes = len(np.unique(runs.sizes[runs.solved]))
    if len(sizes) < LEAST_SIZES and solved_sizes == len(sizes):
        return f"{case.subject} shows no law, which takes at least {LEAST_SIZES} sizes. Run more sizes."
    if solved_sizes < LEAST_SIZES:
        return (
            f"{case.subject} shows no law, which takes successes at {LEAST_SIZES} sizes, not {solved_sizes}. "
            "Run with a larger budget, or add smaller sizes."
        )
    if (counts > 1).sum() < LEAST_SIZES:
        return f"{case.subject} cannot be told from luck with one run a size. Run more seeds, such as 20."
    if not runs.costs[runs.solved].any():
        return f"{case.subject} is 0 in every solved run. Run larger sizes, or measure in a finer unit."
    return None


def judge(case: Case, evidence: Evidence) -> Ruling:
    lead = evidence.exponential_lead(LOW_DEGREE)
    if lead >= MARGIN:
        return _judge_exponential(case, evidence)
    if evidence.needs_high_degree:
        return _steep(case, evidence)
    if lead <= -MARGIN:
        degree = min(evidence.polynomial.curve().exponent, LOW_DEGREE)
        finding = f"grows about like size^{degree:.1f}, which fits clearly better than any exponential"
        return _judge_polynomial(case, evidence, finding)
    if evidence.is_flat:
        return _judge_flat(case, evidence.plain)  # Under a flat cost, a warm-up leaves the exponents free.
    return _undecided(case, evidence, "fits a polynomial and an exponential about equally well", _more(case))


def _undecided(case: Case, evidence: Evidence, finding: str, advice: str) -> Ruling:
    return Ruling("inconclusive", f"{case.subject} {finding}. {advice}.", evidence)


def _more(case: Case) -> str:
    if case.runs.at(case.size_range[1]).solved.all():
        return "Run larger sizes, or more seeds"
    return "Run with a larger budget, so that larger sizes get solved, or with more seeds"


def _steep(case: Case, evidence: Evidence) -> Ruling:
    finding = f"grows faster than size^{LOW_DEGREE}, but a polynomial of higher degree could explain it"
    return _undecided(case, evidence, finding, _more(case))


def _judge_exponential(case: Case, evidence: Evidence) -> Ruling:
    if evidence.log_rise < EXPONENTIAL_RISE:
        return _undecided(case, evidence, "bends upwards, but has not yet doubled", _more(case))
    if not evidence.survives_high_degrees:
        return _steep(case, evidence)
    if evidence.exponential.interval(evidence.dispersion) is None:
        advice = "Run sizes around the jump, with a larger budget"
        return _undecided(case, evidence, "jumps too abruptly to show a law", advice)
    finding = (
        f"grows exponentially: that law fits clearly better than any polynomial up to degree {LOW_DEGREE}"
    )
    return Ruling("exponential", f"{case.subject} {finding}.", evidence)


def _judge_flat(case: Case, evidence: Evidence) -> Ruling:
    low, high = case.size_range
    if not case.runs.solved.all():
        return _undecided(case, evidence, "looks flat, but some runs were not solved", _unsolved_advice(case))
    if high < FLAT_SPAN * low:
        advice = f"Run sizes up to {figure(FLAT_SPAN * low)} or more"
        return _undecided(case, evidence, "is flat, but over too narrow a range to rule out growth", advice)
    if case.in_sweep:
        comparison = case.chance.at_largest(case.runs)
        if comparison is None or (comparison.chance_is_bound and not comparison.faster):
            finding = (
                f"is flat, but not known to beat chance at size {figure(high)}, so it may be all warm-up"
            )
            advice = "Run the agent `random` beside it, with a budget well above this cost"
            return _undecided(case, evidence, finding, advice)
        if not comparison.faster:
            return _behind_chance(case, evidence)
    return _judge_polynomial(case, evidence, "barely grows, if at all")


def _unsolved_advice(case: Case) -> str:
    return "Find out why runs give up or crash" if case.failures_grow else "Run with a larger budget"


def _behind_chance(case: Case, evidence: Evidence) -> Ruling:
    finding = (
        f"is flat or grows slowly, but does not beat chance at size {figure(case.size_range[1])}, "
        "so a warm-up or a large batch may hide its growth"
    )
    return _undecided(case, evidence, finding, "Run larger sizes, where chance costs more")


def _judge_polynomial(case: Case, evidence: Evidence, finding: str) -> Ruling:
    if case.failures_grow:
        finding = "looks polynomial, but runs that gave up or crashed grow more frequent with size"
        return _undecided(case, evidence, finding, "Find out why they end early, and run them again")
    if evidence.outruns_polynomial:
        return _undecided(case, evidence, "looks polynomial, but jumps at the largest size", _more(case))
    if case.in_sweep and _chance_is_catching_up(case, evidence):
        return _behind_chance(case, evidence)
    return Ruling("polynomial", f"{case.subject} {finding}.", evidence)


def _chance_is_catching_up(case: Case, evidence: Evidence) -> bool:
    """Counted in steps or seconds, a large batch of random play is not flat but grows with the horizon."""
    comparison = case.chance.at_largest(case.runs)
    if comparison is None or comparison.chance_is_bound or comparison.faster:
        return False
    return case.chance.log_rise(*case.size_range) > evidence.log_rise + np.log(FLAT_SPAN)
