"""Theorem 4.6: hindsight on states removes nothing, on any prior that meets its assumptions."""

from functools import cache, partial
from itertools import product

import numpy as np

from hardrl import agents
from hardrl.agents.symbolic import check_hindsight_assumptions
from hardrl.claims.barrier import EXACTLY_ONE, barrier_experiment
from hardrl.claims.claim import Claim, Experiment
from hardrl.claims.costs import Costs
from hardrl.claims.sources import PAPER
from hardrl.claims.truth import every_run
from hardrl.envs.formulas.aggregate import Aggregate
from hardrl.report.findings import Check, Evidence, Series
from hardrl.sat.aggregation import keys_first
from hardrl.tasks.priors.keys import Prefix, State, UniversalFunction, ValueFunction, products
from hardrl.tasks.task import Task

_SIZES, _RUNS, _BUDGET = (2, 3, 4), 20, 10_000


def _algorithms_agree(leaks: bool, seeds: range) -> Evidence:
    runs = np.array([[_run_both(size, seed, leaks) for seed in seeds[:_RUNS]] for size in _SIZES])
    plain, hindsight = runs[:, :, 0], runs[:, :, 1]  # [sizes, runs, 2]
    attempts, bound = Costs(_SIZES, list(hindsight[..., 0]), _BUDGET, "attempts"), 2 ** (np.array(_SIZES) - 1)
    ratio = float(attempts.over(bound).mean())
    return Evidence(
        every_run(
            "runs in which both algorithms end with as many attempts, and as many functions left",
            (plain == hindsight).all(axis=2).ravel().tolist(),
        ),
        [
            Check("Algorithm 2's mean attempts over 2^(K−1)", "≥ 1", f"{ratio:.2f}", ratio >= 1),
            every_run(
                f"priors that meet all seven assumptions, at K = {_SIZES[0]}",
                [_meets_assumptions(seed, leaks) for seed in seeds[:_RUNS]],
            ),
        ],
        attempts.plot("sub-problems K", Series("the bound 2^(K−1)", _SIZES, bound.tolist()), mean=True),
    )


def _run_both(size: int, seed: int, leaks: bool) -> list[tuple[int, int]]:
    """The attempts and the functions left, of Algorithm 1 and then of Algorithm 2."""
    problem = Aggregate(size, seed)
    _, values, universal = _random_prior(problem, seed, leaks)
    plain, hindsight = (Task.from_problem(problem, budget=_BUDGET, seed=seed) for _ in range(2))
    agents.bellman(plain, prior=values)
    agents.bellman_hindsight(hindsight, prior=universal)
    return [(task.episodes, task.records["functions_left"]) for task in (plain, hindsight)]


def _meets_assumptions(seed: int, leaks: bool) -> bool:
    problem = Aggregate(_SIZES[0], seed)
    factors, _, universal = _random_prior(problem, seed, leaks)
    return bool(check_hindsight_assumptions([part.formula for part in problem.parts], factors, universal))


def _random_prior(
    problem: Aggregate, seed: int, leaks: bool
) -> tuple[list[list[ValueFunction]], list[ValueFunction], list[UniversalFunction]]:
    """Factors, their products, and those as universal functions.

    A lock has two factors on its wrong key and one or two on its right key, with random values after the key.
    If the prior `leaks`, each product with a wrong key breaks assumption 6 or 7.
    """
    rng, keys = np.random.default_rng([seed, len(problem.keys)]), tuple(problem.keys.tolist())
    guesses = [[1 - key] * 2 + [key] * rng.integers(1, 3) for key in keys]
    factors: list[list[ValueFunction]] = [
        [partial(_factor, guess, rng.integers(2, size=2).tolist()) for guess in part] for part in guesses
    ]
    values: list[ValueFunction] = list(map(cache, products(factors, keys_first([2] * len(keys)))))
    universal = [
        _universal(
            value, keys, bool(rng.integers(2)), int(rng.choice([6, 7])) if leaks and guess != keys else None
        )
        for value, guess in zip(values, product(*guesses), strict=True)
    ]
    return factors, values, universal


def _factor(key: int, after_key: list[int], bits: Prefix) -> int:
    return int(bits[0] == key and (len(bits) == 1 or after_key[bits[1]]))


def _universal(value: ValueFunction, keys: Prefix, doubts: bool, breaks: int | None) -> UniversalFunction:
    """`doubts` is the value for the goal False once all keys are right, which the assumptions leave free."""

    def reaches(state: State, goal: State) -> int:
        assert not isinstance(state, bool)  # The algorithms never ask from True or False.
        if isinstance(goal, bool):
            return value(state) if goal else int(breaks != 7 and (doubts or state[: len(keys)] != keys))
        return int(breaks != 6 and goal[: len(state)] == state)

    return reaches


THEOREM_4_6 = Claim(
    "Hindsight on states does not help",
    f"{PAPER}, Theorem 4.6",
    "Algorithm 2 also enforces the equation on every pair of states of an attempt. Under assumptions 6 and 7 "
    "that removes nothing more, so it runs as Algorithm 1 does, and needs at least 2^(K−1) attempts.",
    [
        Experiment(
            _algorithms_agree,
            ("random listed priors", False),
            ("priors that leak the keys", True),
            "Each function with a wrong key also breaks assumption 6 or 7, which only hindsight can see.",
        ),
        barrier_experiment(agents.bellman_hindsight, "bellman-hindsight"),
    ],
    correction=f"{EXACTLY_ONE} The paper leaves values at True and False open; here neither leads to "
    "the other.",
    caveat="Other goals than states, such as the satisfied clauses, are not covered.",
)
