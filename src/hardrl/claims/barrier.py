"""The barrier for Bellman learners: Theorem 3.6, and what a good prior changes."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from hardrl import agents
from hardrl.claims.claim import Claim, Experiment
from hardrl.claims.costs import Costs, Ladder
from hardrl.claims.sources import PAPER
from hardrl.report.findings import Check, Evidence, Series
from hardrl.tasks.task import Task
from hardrl.types import Function

_EVEN_LADDER = Ladder("aggregate", "sub-problems K", dict.fromkeys((1, 2, 3, 4, 6, 8, 10, 12), 200), 100_000)
_GOOD_LADDER = replace(_EVEN_LADDER, runs=dict.fromkeys((8, 16, 24, 32, 40, 52, 64, 80), 200))
_GOOD_WEIGHT = 0.9
_STANDARD_ERRORS = 4
EXACTLY_ONE = 'Assumptions 2 and 3 say "either … or", which must mean exactly one of the two.'


def expected_attempts(size: int, weight: float = 0.5) -> float:
    """E[T] = 1 + Σ_j C(K, j) ρ^j / (1 + ρ^j), with ρ = (1 − p) / p. At p = 1/2 this is (2^K + 1) / 2.

    A product with j wrong keys has ρ^j times the right one's weight, so it is drawn first with those odds.
    """
    odds = (1 - weight) / weight
    return 1 + sum(math.comb(size, j) * odds**j / (1 + odds**j) for j in range(1, size + 1))


def barrier_experiment(learner: Function, name: str) -> Experiment[Function]:
    return Experiment(
        _meets_barrier,
        (f"{name} with the theorem's prior", learner),
        ("a prior with 0.75 on each right key", partial(learner, weight=0.75)),
        "It breaks assumption 4, that the factors do not favour the right key.",
    )


def _meets_barrier(agent: Function, seeds: range) -> Evidence:
    attempts = _EVEN_LADDER.measure(agent, seeds)
    sizes = attempts.sizes
    beyond = int((attempts.over(2**size for size in sizes) > 1).sum())
    lines = (
        Series("(2^K + 1)/2", sizes, [expected_attempts(size) for size in sizes]),
        Series("the bound 2^(K−1)", sizes, [2 ** (size - 1) for size in sizes]),
    )
    return Evidence(
        _means_agree(attempts, 0.5),
        [
            attempts.grows("exponential", (1.9, 2.1)),
            Check("runs of more than 2^K attempts", "0", str(beyond), beyond == 0),
        ],
        attempts.plot(_EVEN_LADDER.size_name, *lines, mean=True),
    )


def _stays_exponential(agent: Function, seeds: range) -> Evidence:
    attempts, base = _GOOD_LADDER.measure(agent, seeds), 1 / _GOOD_WEIGHT
    exact = Series("E[T]", attempts.sizes, [expected_attempts(K, _GOOD_WEIGHT) for K in attempts.sizes])
    return Evidence(
        attempts.grows("exponential", (base - 0.02, base + 0.02)),
        [_means_agree(attempts, _GOOD_WEIGHT)],
        attempts.plot(_GOOD_LADDER.size_name, exact, mean=True),
    )


def _means_agree(attempts: Costs, weight: float) -> Check:
    exact = np.array([expected_attempts(size, weight) for size in attempts.sizes])
    # A good prior's attempts have a long tail, so the error is taken over the ratios of all sizes.
    ratios = attempts.over(exact)
    margin = _STANDARD_ERRORS * ratios.std(ddof=1) / math.sqrt(ratios.size)
    return Check(
        f"mean attempts at K = {', '.join(map(str, attempts.sizes))}",
        ", ".join(f"{mean:.1f}" for mean in exact) + "; a mean ratio of 1",
        ", ".join(f"{mean:.1f}" for mean in attempts.means) + f"; ratio {ratios.mean():.2f} ± {margin:.2f}",
        bool(abs(ratios.mean() - 1) <= margin),
    )


def _with_improving_prior(task: Task) -> None:
    learner: Function = agents.bellman
    learner(task, weight=1 - 1 / task.size)


THEOREM_3_6 = Claim(
    "Learning by the Bellman equation takes exponentially many attempts",
    f"{PAPER}, Theorem 3.6",
    "On K sub-problems, Algorithm 1 needs at least 2^(K−1) attempts on average. Each failure removes one of "
    "the prior's 2^K functions, so the mean is exactly (2^K + 1)/2.",
    [barrier_experiment(agents.bellman, "bellman")],
    correction=EXACTLY_ONE,
    caveat="The theorem is about this algorithm and such priors. It does not cover neural agents.",
)

GOOD_PRIOR = Claim(
    "A good prior lowers the base, and the growth stays exponential",
    f"{PAPER}, Algorithm 1 without assumption 4 of Theorem 3.6",
    "With weight p on each right key and ρ = (1 − p)/p, the mean number of attempts is "
    "1 + Σ C(K, j) ρ^j/(1 + ρ^j) over j = 1 … K. At p = 0.9 that grows by about 1/p a sub-problem.",
    [
        Experiment[Function](
            _stays_exponential,
            (f"bellman with p = {_GOOD_WEIGHT}", partial(agents.bellman, weight=_GOOD_WEIGHT)),
            ("p = 1 − 1/K", _with_improving_prior),
            "Its weight is not fixed: it expects one wrong key, however many there are.",
        )
    ],
    caveat="The formula is derived here. The paper makes no claim about such priors.",
)
