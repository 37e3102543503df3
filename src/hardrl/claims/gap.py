"""The computational-statistical gap: few episodes, rewards that hide the solution, and a hard search."""

import time
from collections.abc import Callable

import numpy as np
from pysat.solvers import Solver

from hardrl import agents
from hardrl.claims.claim import Claim, Experiment
from hardrl.claims.costs import Costs, Ladder
from hardrl.claims.sources import TALK
from hardrl.envs.formulas.flip.problem import Flip
from hardrl.envs.vector import ProblemVectorEnv
from hardrl.report.findings import Check, Evidence
from hardrl.sat.cnf import Cnf
from hardrl.sat.generators import random_cnf, unique_solution_cnf
from hardrl.types import Function

_SAMPLES = Ladder(
    "flip", "variables v", dict.fromkeys((4, 6, 8, 12, 16, 20, 24, 32, 48), 6), 5_000, {"moves": "any"}
)
_VARIABLES, _EPISODES, _INSTANCES, _MOST_SIGNS = 20, 2**14, 5, 0.8
_SOLVERS = ("minisat22", "glucose4", "cadical195")
_SOLVED_SIZES, _FORMULAS = (10, 25, 50, 75, 100, 125, 150, 175, 200), 12

Generator = Callable[[int, np.random.Generator], Cnf]


def _rewards_hide_solution(flips: int, seeds: range) -> Evidence:
    share = float(np.mean([_signs_recovered(flips, seed) for seed in seeds[:_INSTANCES]]))
    quantity = f"signs of the solution found by regression on {_EPISODES:,} rewards, at v = {_VARIABLES}"
    return Evidence(
        Check(quantity, f"under {_MOST_SIGNS:.0%}; a coin gets 50%", f"{share:.0%}", share < _MOST_SIGNS)
    )


def _signs_recovered(flips: int, seed: int) -> float:
    """Play at random, and regress each episode's reward on its last assignment."""
    problem, rng = Flip(_VARIABLES, seed, moves="any", horizon=flips), np.random.default_rng(seed)
    env = ProblemVectorEnv(problem, _EPISODES, copy=False)
    env.reset(seed=seed * _EPISODES)
    for _ in range(flips):
        observations, rewards, *_ = env.step(rng.integers(_VARIABLES, size=_EPISODES))
    signs = np.where(problem.assignment(observations), 1.0, -1.0)
    slopes = np.linalg.lstsq(np.column_stack([signs, np.ones(_EPISODES)]), rewards)[0][:-1]
    return float(np.mean((slopes > 0) == problem.solution))


def _search_is_exponential(generate: Generator, seeds: range) -> Evidence:
    rng = np.random.default_rng(seeds[0])
    runs = np.array([[_best_solver(generate(v, rng)) for _ in range(_FORMULAS)] for v in _SOLVED_SIZES])
    # The verdict is on a count, which a busy machine cannot change.
    work = Costs(_SOLVED_SIZES, list(runs[..., 0]), unit="decisions of the best solver")
    half = _SOLVED_SIZES.index(_SOLVED_SIZES[-1] // 2)
    before, after = np.median(runs[[half, -1], :, 1], axis=1)
    return Evidence(
        work.grows("exponential"),
        [
            Check(
                f"the fastest solver's median CPU time, at v = {_SOLVED_SIZES[half]} and {_SOLVED_SIZES[-1]}",
                "over 8× more, which is steeper than v³",
                f"{1000 * before:.2g} and {1000 * after:.3g} ms",
                bool(after > 8 * before),
            )
        ],
        work.plot("variables v"),
    )


def _best_solver(formula: Cnf) -> tuple[int, float]:
    """The fewest decisions, and the fewest CPU seconds, that any of the solvers takes."""
    decisions, seconds = [], []
    for name in _SOLVERS:
        with Solver(name=name, bootstrap_with=formula) as solver:
            start = time.process_time()
            solver.solve()
            seconds.append(time.process_time() - start)
            decisions.append(solver.accum_stats()["decisions"])
    return max(min(decisions), 1), min(seconds)


GAP = Claim(
    "The gap: few episodes, exploding computation",
    f"{TALK}; Kane, Liu, Lovett and Mahajan (2022)",
    "On flip with horizon v², BiLin-UCB reaches the solution in polynomially many episodes. At that horizon "
    "the rewards say little of the solution, and the best of MiniSat, Glucose and CaDiCaL takes exponential "
    "time to find it from the formula.",
    [
        Experiment[Function](
            _SAMPLES.is_polynomial,
            ("bilin-ucb with H = v²", agents.bilin_ucb),
            ("random play", agents.random),
            "It computes nothing, and so keeps no constraint from one episode to the next.",
        ),
        Experiment(
            _rewards_hide_solution,
            ("the rewards at H = v²", _VARIABLES**2),
            ("H = v + 1", _VARIABLES + 1),
            "The reduction needs H = v^r. On a short horizon, the last reward measures the distance well.",
        ),
        Experiment[Generator](
            _search_is_exponential,
            ("flip's 3-CNFs, with one solution", lambda v, rng: unique_solution_cnf(v, rng)[0]),
            ("2 clauses a variable", lambda v, rng: random_cnf(v, 2 * v, rng)),
            "The reduction needs hard formulas, and these have very many solutions.",
        ),
    ],
    caveat="That no algorithm is fast on every formula, unless NP = RP, is the theorem, and no experiment "
    "can show it. BiLin-UCB learns here from the clauses, not from rewards, so m clauses bound it by m + 1 "
    "episodes. At a fixed r, polynomially many more rewards do reveal the solution; the proof lets r grow.",
)
