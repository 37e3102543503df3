"""The barrier for Bellman learners: Theorems 3.6 and 4.6, and what a good prior changes."""

import dataclasses
import math
from collections.abc import Mapping
from functools import partial

import numpy as np

from hardrl import agents
from hardrl.agents.symbolic import Assumptions, check_assumptions, check_hindsight_assumptions
from hardrl.claims.sources import PAPER
from hardrl.envs.dynamics import Array
from hardrl.growth import fit_growth
from hardrl.report.findings import Check, Finding, Plot, Series
from hardrl.tasks.task import make_task
from hardrl.types import Function

_SEEDS = 200
_SIZES = (1, 2, 3, 4, 6, 8, 10, 12)
_GOOD_WEIGHT, _GOOD_SIZES = 0.9, (8, 16, 24, 32, 40, 52, 64, 80)
_SMALL = 3  # parts, where every state and function is tried
_STANDARD_ERRORS = 4
_BUDGET = 100_000
_EXACTLY_ONE = 'Assumptions 2 and 3 say "either … or", which must mean exactly one of the two.'

Attempts = Mapping[int, Array]  # for each K, one entry a seed


def expected_attempts(size: int, weight: float = 0.5) -> float:
    """E[T] = 1 + Σ_j C(K, j) ρ^j / (1 + ρ^j), with ρ = (1 − p) / p. At p = 1/2 this is (2^K + 1) / 2.

    A product with j wrong keys has ρ^j times the right one's weight, so it is drawn first with those odds.
    """
    odds = (1 - weight) / weight
    return 1 + sum(math.comb(size, j) * odds**j / (1 + odds**j) for j in range(1, size + 1))


def theorem_3_6() -> Finding:
    prior, attempts = make_task("aggregate", _SMALL).prior("keys"), _attempts(agents.bellman, _SIZES)
    return Finding(
        title="Learning by the Bellman equation takes exponentially many attempts",
        source=f"{PAPER}, Theorem 3.6",
        statement="On K sub-problems, Algorithm 1 needs at least 2^(K−1) attempts on average. Each failure "
        "removes one of the prior's 2^K functions, so the mean is exactly (2^K + 1)/2.",
        checks=[
            _all_met(check_assumptions(prior.parts, prior.factors(), prior.listed())),
            *_barrier_checks(attempts),
        ],
        plots=[_barrier_plot("bellman", attempts)],
        correction=_EXACTLY_ONE,
        caveat="The theorem is about this algorithm and such priors. It does not cover neural agents.",
    )


def theorem_4_6() -> Finding:
    prior = make_task("aggregate", _SMALL).prior("keys")
    attempts, plain = _attempts(agents.bellman_hindsight, _SIZES), _attempts(agents.bellman, _SIZES)
    differing = sum(int((attempts[size] != plain[size]).sum()) for size in _SIZES)
    sound, broken = _dropped_by_hindsight(breaks_7=False), _dropped_by_hindsight(breaks_7=True)
    return Finding(
        title="Hindsight on states does not help",
        source=f"{PAPER}, Theorem 4.6",
        statement="Algorithm 2 also enforces the equation on every pair of states of an attempt. Under "
        "assumptions 6 and 7 that removes nothing more, so it needs the same (2^K + 1)/2 on average.",
        checks=[
            _all_met(check_hindsight_assumptions(prior.parts, prior.factors(), prior.listed_universal())),
            *_barrier_checks(attempts),
            Check("runs whose length differs from Algorithm 1's", "0", str(differing), differing == 0),
            Check("further functions that the pairs drop", "0", str(sound), sound == 0),
            Check("the same, with assumption 7 broken", "more than 0", str(broken), broken > 0),
        ],
        plots=[_barrier_plot("bellman-hindsight", attempts)],
        correction=f"{_EXACTLY_ONE} The paper leaves values at True and False open; here neither leads to "
        "the other.",
        caveat="Other goals than states, such as the satisfied clauses, are not covered.",
    )


def good_prior() -> Finding:
    attempts = _attempts(partial(agents.bellman, weight=_GOOD_WEIGHT), _GOOD_SIZES)
    expected = [expected_attempts(size, _GOOD_WEIGHT) for size in _GOOD_SIZES]
    series = [_means("bellman,weight=0.9", attempts), Series("E[T]", _GOOD_SIZES, expected, predicted=True)]
    return Finding(
        title="A good prior lowers the base, and the growth stays exponential",
        source=f"{PAPER}, Algorithm 1 without assumption 4 of Theorem 3.6",
        statement="With weight p on each right key and ρ = (1 − p)/p, the mean number of attempts is "
        "1 + Σ C(K, j) ρ^j/(1 + ρ^j) over j = 1 … K. At p = 0.9 that grows by about 1/p a sub-problem.",
        checks=[_means_agree(attempts, _GOOD_WEIGHT), _is_exponential(attempts, 1 / _GOOD_WEIGHT, 0.02)],
        plots=[Plot("sub-problems K", "mean attempts", series, log_y=True)],
        caveat="The formula is derived here. The paper makes no claim about such priors.",
    )


def _cost(agent: Function, size: int, seed: int) -> int:
    """A run that finds no solution counts as its whole budget."""
    task = make_task("aggregate", size, seed, _BUDGET)
    agent(task)
    return task.episodes if task.solved else _BUDGET


def _attempts(agent: Function, sizes: tuple[int, ...]) -> Attempts:
    return {size: np.array([_cost(agent, size, seed) for seed in range(_SEEDS)]) for size in sizes}


def _dropped_by_hindsight(breaks_7: bool) -> int:
    """Over some runs of one attempt on the listed prior, the functions that only Algorithm 2 drops."""
    dropped = 0
    for seed in range(10):
        plain, hindsight = (make_task("aggregate", _SMALL, seed, budget=1) for _ in range(2))
        prior = plain.prior("keys")
        if breaks_7:
            prior = dataclasses.replace(prior, may_fail=~prior.may_fail)
        agents.bellman(plain, prior=prior.listed())
        agents.bellman_hindsight(hindsight, prior=prior.listed_universal())
        dropped += plain.records["functions_left"] - hindsight.records["functions_left"]
    return dropped


def _all_met(found: Assumptions) -> Check:
    missed = ", ".join(map(str, found.missed)) or "none"
    return Check(f"assumptions missed at K = {_SMALL}", "none", missed, bool(found))


def _barrier_checks(attempts: Attempts) -> list[Check]:
    beyond = sum(int((runs > 2**size).sum()) for size, runs in attempts.items())
    return [
        _means_agree(attempts, 0.5),
        Check("runs of more than 2^K attempts", "0", str(beyond), beyond == 0),
        _is_exponential(attempts, 2.0, 0.1),
    ]


def _means_agree(attempts: Attempts, weight: float) -> Check:
    costs = np.array(list(attempts.values()))  # [sizes, seeds]
    exact, means = np.array([expected_attempts(size, weight) for size in attempts]), costs.mean(axis=1)
    margins = _STANDARD_ERRORS * costs.std(axis=1, ddof=1) / math.sqrt(_SEEDS)
    return Check(
        f"mean attempts at K = {', '.join(map(str, attempts))}, within {_STANDARD_ERRORS} standard errors",
        ", ".join(f"{mean:.1f}" for mean in exact),
        ", ".join(f"{mean:.1f}" for mean in means),
        bool((abs(means - exact) <= margins).all()),
    )


def _is_exponential(attempts: Attempts, base: float, tolerance: float) -> Check:
    costs = np.concatenate(list(attempts.values()))
    growth = fit_growth(np.repeat(list(attempts), _SEEDS), costs, costs < _BUDGET)
    fitted = growth.base or math.nan
    return Check(
        "growth",
        f"exponential, base {base:.2f} ± {tolerance}",
        f"{growth.verdict}, base {fitted:.2f}",
        growth.verdict == "exponential" and abs(fitted - base) <= tolerance,
    )


def _means(label: str, attempts: Attempts) -> Series:
    return Series(label, list(attempts), [float(runs.mean()) for runs in attempts.values()])


def _barrier_plot(label: str, attempts: Attempts) -> Plot:
    series = [
        _means(label, attempts),
        Series("(2^K + 1)/2", _SIZES, [expected_attempts(size) for size in _SIZES], predicted=True),
        Series("the bound 2^(K−1)", _SIZES, [2 ** (size - 1) for size in _SIZES], predicted=True),
    ]
    return Plot("sub-problems K", "mean attempts", series, log_y=True)
