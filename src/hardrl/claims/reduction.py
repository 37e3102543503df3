"""The reduction from 3-SAT: its values are linear, it can be simulated blind, and solving it decides SAT."""

from collections.abc import Callable

import numpy as np
from scipy.stats import binomtest

from hardrl.agents.needs import needs
from hardrl.claims.sources import TALK
from hardrl.envs.dynamics import Array
from hardrl.envs.formulas.flip.problem import Flip
from hardrl.envs.formulas.flip.simulator import FlipSimulator
from hardrl.envs.simulator import simulate
from hardrl.envs.vector import ProblemVectorEnv
from hardrl.report.findings import Check, Finding, Plot, Series
from hardrl.sat.cnf import Cnf
from hardrl.sat.generators import random_cnf
from hardrl.sat.solver import solve
from hardrl.tasks.capabilities import FlipTask
from hardrl.tasks.decider import decide
from hardrl.tasks.task import Task
from hardrl.types import Policy

_LINEAR_RUNGS = (("any", 1), ("any", 3), ("clause", 2), ("binary", 2))
_ROUNDING = 1e-12
_SIZES, _EPISODES, _LEVEL = (4, 6, 8, 12, 16), 2**16, 1e-4
_FORMULAS, _VARIABLES = 30, 20


def reduction() -> Finding:
    closeness, plot = _closeness()
    return Finding(
        title="Linear V* and Q* can hide SAT",
        source=f"{TALK}, the 3-SAT reduction",
        statement=(
            "On flip, V* and Q* are exactly linear in features that do not depend on the solution. A "
            "simulator without the solution differs from it with probability at most δ = ((v − 1)/(H + v))^r "
            "an episode. An agent that returns a good policy there decides whether there is a solution."
        ),
        checks=[*_linearity(), *closeness, *_decisions()],
        plots=[plot],
        correction=(
            "The talk gives the last level's reward as O(v^(−r²)) for H = v^r. It is Θ(v^(−r(r − 1))), so "
            "v^−2 and not v^−4 at r = 2. The talk's rate needs H = v^(r + 1)."
        ),
        caveat=(
            "The good agent calls a SAT solver to find its policy. It shows that the decider turns a good "
            "policy into an answer, and not that such a policy can be learned quickly."
        ),
    )


def _linearity() -> list[Check]:
    errors = [_linear_error(Flip(6, 0, moves=moves, degree=r, horizon=7)) for moves, r in _LINEAR_RUNGS]
    # Under the 0/1 reward, an affine function of w cannot match V* even on one level.
    zero_one = Flip(6, 0, moves="any", degree=None, horizon=7)
    layer = _layers(zero_one)[4]
    basis = np.column_stack([np.ones(len(layer)), zero_one.assignment(layer)])
    values = zero_one.optimal_value(layer)
    misfit = float(np.abs(basis @ np.linalg.lstsq(basis, values)[0] - values).max())
    return [
        Check(
            "largest Bellman error of θ·ψ and w·φ, over every reachable state of the four linear rungs",
            "0",
            f"{max(errors):.1e}",
            max(errors) < _ROUNDING,
        ),
        Check(
            "largest error of a linear fit to V* under the 0/1 reward",
            "above 0",
            f"{misfit:.2f}",
            misfit > 0.1,
        ),
    ]


def _linear_error(problem: Flip) -> float:
    """Functions that meet Bellman's equation under the reward's definition are V* and Q*."""
    states = np.concatenate(_layers(problem))
    w, theta = problem.optimal_weights()
    q = problem.action_features(states) @ w  # [B, A]
    errors = [problem.state_features(states) @ theta - q.max(axis=1)]
    for action in range(problem.num_actions):
        successors, ended = _successors(problem, states, action)
        onward = np.where(
            ended, _mean_reward(problem, successors), problem.state_features(successors) @ theta
        )
        errors.append(q[:, action] - onward)
    return float(np.abs(errors).max())


def _mean_reward(problem: Flip, observations: Array) -> Array:
    """g(l, w) = (1 − (l + D(w, w*))/(H + v))^r."""
    v = problem.formula.num_vars
    digits = observations[:, v + (problem.moves == "binary") :]
    level = digits @ 2 ** np.arange(digits.shape[1])
    distance = np.count_nonzero(problem.assignment(observations) != problem.solution, axis=1)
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


def _closeness() -> tuple[list[Check], Plot]:
    bounds = [((v - 1) / (v**2 + v)) ** 2 for v in _SIZES]
    counts = [_episodes_that_differ(v) for v in _SIZES]
    shares, talk = [count / _EPISODES for count in counts], _SIZES[-1] ** -4.0
    attained = min(
        binomtest(count, _EPISODES, bound).pvalue for count, bound in zip(counts, bounds, strict=True)
    )
    ratios = ", ".join(f"{share / bound:.2f}" for share, bound in zip(shares, bounds, strict=True))
    checks = [
        Check(
            f"episodes that tell the simulator apart under the worst policy, over δ, at v = {_SIZES}",
            "1, within sampling error",
            ratios,
            bool(attained > _LEVEL),
        ),
        Check(
            f"their share at v = {_SIZES[-1]}, against the talk's v^−4",
            f"{bounds[-1] / talk:.0f} times as large",
            f"{shares[-1] / talk:.0f} times",
            shares[-1] > bounds[-1] / 2 > 10 * talk,
        ),
    ]
    series = [
        Series("measured", _SIZES, shares),
        Series("δ", _SIZES, bounds, predicted=True),
        Series("v^−4", _SIZES, [v**-4.0 for v in _SIZES], predicted=True),
    ]
    return checks, Plot("variables v", "share of episodes that differ", series, log_x=True, log_y=True)


def _episodes_that_differ(v: int) -> int:
    """Start one flip from the only solution and flip another variable back and forth, to end there too."""
    formula = Cnf([[1], *([-x] for x in range(2, v + 1))])
    problems = Flip(formula=formula, moves="any"), FlipSimulator(formula, moves="any")
    real, blind = (ProblemVectorEnv(problem, 2**12, "same_step", copy=False) for problem in problems)
    real.reset(seed=v << 32)
    blind.reset(seed=0)
    actions, count = np.ones(real.num_envs, np.int64), 0
    for _ in range(_EPISODES // real.num_envs):
        differs = np.zeros(real.num_envs, bool)
        for _ in range(problems[0].horizon):
            differs |= real.step(actions)[1] != blind.step(actions)[1]
        count += int(differs.sum())
    return count


def _decisions() -> list[Check]:
    rng = np.random.default_rng(0)
    formulas = [random_cnf(_VARIABLES, round(4.5 * _VARIABLES), rng) for _ in range(_FORMULAS)]
    truths = [solve(formula) is not None for formula in formulas]

    def right_answers(agent: Callable[[Task], Policy]) -> int:
        return sum(
            (decide(formula, agent, budget=1, moves="binary").assignment is not None) == truth
            for formula, truth in zip(formulas, truths, strict=True)
        )

    good, idle = right_answers(_good_agent), right_answers(lambda task: lambda observation: 0)
    return [
        Check(
            f"right answers from one episode of a good policy, on {_FORMULAS} random 3-CNFs "
            f"of which {sum(truths)} are satisfiable",
            str(_FORMULAS),
            str(good),
            good == _FORMULAS and 0 < sum(truths) < _FORMULAS,
        ),
        Check("right answers from a constant policy", f"under {_FORMULAS}", str(idle), idle < _FORMULAS),
    ]


@needs()
def _good_agent(task: FlipTask) -> Policy:
    """Greedy for the linear Q of a solution, which makes it optimal if that is the hidden one."""
    solution = solve(task.formula)
    aim = task.start_assignment if solution is None else solution
    return lambda observation: int(task.hypothesis_q(aim, observation).argmax())
