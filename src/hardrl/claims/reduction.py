"""The reduction from 3-SAT: its values are linear, it can be simulated blind, and solving it decides SAT."""

import numpy as np
from scipy.stats import binomtest

from hardrl.agents.needs import needs
from hardrl.claims.claim import Claim, Experiment
from hardrl.claims.sources import TALK
from hardrl.claims.truth import every_run
from hardrl.envs.dynamics import Array
from hardrl.envs.formulas.flip.problem import Flip
from hardrl.envs.formulas.flip.simulator import FlipSimulator
from hardrl.envs.simulator import simulate
from hardrl.envs.vector import ProblemVectorEnv
from hardrl.report.findings import Check, Evidence, Plot, Series
from hardrl.sat.cnf import Cnf
from hardrl.sat.generators import random_cnf
from hardrl.sat.solver import solve
from hardrl.tasks.capabilities import FlipTask
from hardrl.tasks.decider import decide
from hardrl.types import Function, Policy

_LINEAR_RUNGS = (("any", 1), ("any", 3), ("clause", 2), ("binary", 2))
_ROUNDING = 1e-10
_SIZES, _EPISODES, _LEVEL = (4, 6, 8, 12, 16), 2**15, 1e-4
_FORMULAS, _VARIABLES = 30, 20


def _values_are_linear(is_graded: bool, seeds: range) -> Evidence:
    misfits, errors = [], []
    for moves, degree in _LINEAR_RUNGS:
        graded = Flip(6, seeds[0], moves=moves, degree=degree, horizon=7)
        played = graded if is_graded else Flip(6, seeds[0], moves=moves, degree=None, horizon=7)
        states = np.concatenate(_layers(graded))
        for features, values in (
            (graded.state_features(states), played.optimal_value(states)),
            (np.concatenate(graded.action_features(states)), played.optimal_q(states).ravel()),
        ):
            misfits.append(np.abs(features @ np.linalg.lstsq(features, values)[0] - values).max())
        errors.append(_bellman_error(played, states))
    misfit, error = float(max(misfits)), max(errors)
    return Evidence(
        Check(
            "largest error of a linear fit to V* and Q*, over every reachable state of four rungs",
            "0",
            f"{misfit:.2g}",
            misfit < _ROUNDING,
        ),
        [Check("largest Bellman error of those V* and Q*", "0", f"{error:.2g}", error < _ROUNDING)],
    )


def _bellman_error(problem: Flip, states: Array) -> float:
    """Functions that meet Bellman's equation under the reward's definition are V* and Q*."""
    q = problem.optimal_q(states)  # [B, A]
    errors = [problem.optimal_value(states) - q.max(axis=1)]
    for action in range(problem.num_actions):
        successors, ended = _successors(problem, states, action)
        onward = np.where(ended, _mean_reward(problem, successors), problem.optimal_value(successors))
        errors.append(q[:, action] - onward)
    return float(np.abs(errors).max())


def _mean_reward(problem: Flip, observations: Array) -> Array:
    """g(l, w) = (1 − (l + D(w, w*))/(H + v))^r, or with the 0/1 reward whether w is the solution."""
    v = problem.formula.num_vars
    digits = observations[:, v + (problem.moves == "binary") :]
    level = digits @ 2 ** np.arange(digits.shape[1])
    distance = np.count_nonzero(problem.assignment(observations) != problem.solution, axis=1)
    if problem.degree is None:
        return distance == 0
    return (1 - (level + distance) / (problem.flips + v)) ** problem.degree


def _successors(problem: Flip, states: Array, action: int) -> tuple[Array, Array]:
    successors, _, ended, _ = simulate(
        problem, states, np.full(len(states), action), np.random.default_rng(0)
    )
    return successors, ended


def _layers(problem: Flip) -> list[Array]:
    """The observations of the nonterminal states that each number of steps can reach."""
    layers = [ProblemVectorEnv(problem, 1).reset(seed=0)[0]]
    while len(layers[-1]):
        steps = [_successors(problem, layers[-1], action) for action in range(problem.num_actions)]
        layers.append(np.unique(np.concatenate([reached[~ended] for reached, ended in steps]), axis=0))
    return layers[:-1]


def _simulator_is_close(degree: int, seeds: range) -> Evidence:
    bounds = [((v - 1) / (v**2 + v)) ** 2 for v in _SIZES]
    counts = [_episodes_that_differ(v, degree, seeds[v]) for v in _SIZES]
    shares, talk = [count / _EPISODES for count in counts], _SIZES[-1] ** -4.0
    attained = min(
        binomtest(count, _EPISODES, bound).pvalue for count, bound in zip(counts, bounds, strict=True)
    )
    ratios = ", ".join(f"{share / bound:.2f}" for share, bound in zip(shares, bounds, strict=True))
    lines = [Series("δ", _SIZES, bounds), Series("v^−4", _SIZES, [v**-4.0 for v in _SIZES])]
    return Evidence(
        Check(
            f"episodes that tell the simulator apart under the worst policy, over δ, at v = {_SIZES}",
            "1, within sampling error",
            ratios,
            bool(attained > _LEVEL),
        ),
        [
            Check(
                f"their share at v = {_SIZES[-1]}, over the talk's v^−4",
                "over 10",
                f"{shares[-1] / talk:,.0f}",
                shares[-1] > 10 * talk,
            )
        ],
        Plot("variables v", "share of episodes that differ", _SIZES, shares, lines, log_x=True, log_y=True),
    )


def _episodes_that_differ(v: int, degree: int, seed: int) -> int:
    """Start one flip from the only solution and flip another variable back and forth, to end there too."""
    formula = Cnf([[1], *([-x] for x in range(2, v + 1))])
    problems = (
        Flip(formula=formula, moves="any", degree=degree, horizon=v**2),
        FlipSimulator(formula, moves="any", degree=degree, horizon=v**2),
    )
    real, blind = (ProblemVectorEnv(problem, 2**12, "same_step", copy=False) for problem in problems)
    real.reset(seed=seed << 16)
    blind.reset(seed=0)
    actions, count = np.ones(real.num_envs, np.int64), 0
    for _ in range(_EPISODES // real.num_envs):
        differs = np.zeros(real.num_envs, bool)
        for _ in range(problems[0].horizon):
            differs |= real.step(actions)[1] != blind.step(actions)[1]
        count += int(differs.sum())
    return count


def _decides_sat(agent: Function, seeds: range) -> Evidence:
    rng = np.random.default_rng(seeds[0])
    formulas = [random_cnf(_VARIABLES, round(4.5 * _VARIABLES), rng) for _ in range(_FORMULAS)]
    truths = [solve(formula) is not None for formula in formulas]
    answers = [
        decide(formula, agent, budget=1, moves="binary").assignment is not None for formula in formulas
    ]
    quantity = f"right answers from one episode, on random 3-CNFs of which {sum(truths)} are satisfiable"
    return Evidence(every_run(quantity, np.equal(answers, truths).tolist()))


@needs()
def _good_agent(task: FlipTask) -> Policy:
    """Greedy for the linear Q of a solution, which makes it optimal if that is the hidden one."""
    solution = solve(task.formula)
    aim = task.start_assignment if solution is None else solution
    return lambda observation: int(task.hypothesis_q(aim, observation).argmax())


REDUCTION = Claim(
    "Linear V* and Q* can hide SAT",
    f"{TALK}, the 3-SAT reduction",
    "On flip, V* and Q* are exactly linear in features that do not depend on the solution. A simulator "
    "without the solution differs from it with probability at most δ = ((v − 1)/(H + v))^r an episode. An "
    "agent that returns a good policy there decides whether there is a solution.",
    [
        Experiment(
            _values_are_linear,
            ("the graded reward", True),
            ("the 0/1 reward", False),
            "Its reward is no polynomial of low degree in the distance to the solution.",
        ),
        Experiment(
            _simulator_is_close,
            ("the simulator at r = 2", 2),
            ("a reward of degree 1", 1),
            "The bound tested is that of r = 2, and this last level pays far more often.",
        ),
        Experiment[Function](
            _decides_sat,
            ("the decider with a good policy", _good_agent),
            ("a constant policy", lambda task: lambda observation: 0),
            "The reduction needs a policy that is nearly optimal.",
        ),
    ],
    correction="The talk gives the last level's reward as O(v^(−r²)) for H = v^r. It is Θ(v^(−r(r − 1))), so "
    "v^−2 and not v^−4 at r = 2. The talk's rate needs H = v^(r + 1).",
    caveat="The good agent calls a SAT solver to find its policy. It shows that the decider turns a good "
    "policy into an answer, and not that such a policy can be learned quickly.",
)
