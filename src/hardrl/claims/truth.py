"""Ground truth, and the checks that judge by it what an agent returned."""

from collections.abc import Sequence

from hardrl.envs.problem import Problem
from hardrl.envs.single import ProblemEnv
from hardrl.report.findings import Check
from hardrl.types import Policy

EPSILON = 0.05


def start_value(problem: Problem) -> float:
    """V*(s₀)."""
    return float(problem.optimal_value(ProblemEnv(problem).reset()[0]))


def mean_loss(problem: Problem, policy: Policy, seeds: Sequence[int]) -> float:
    """V* − V^π as the mean sum of the action gaps, which has little noise. Each seed plays one episode."""
    env, total = ProblemEnv(problem), 0.0
    for seed in seeds:
        observation, ended = env.reset(seed=seed)[0], False
        while not ended:
            observation, _, ended, _, _ = env.step(policy(observation))
            total += env.regret
    return total / len(seeds)


def small_loss(losses: Sequence[float]) -> Check:
    largest = max(losses)
    quantity = f"largest loss V* − V^π of {len(losses)} runs"
    return Check(quantity, f"≤ {EPSILON}", f"{largest:.3f}", bool(largest <= EPSILON))


def every_run(quantity: str, flags: Sequence[bool]) -> Check:
    return Check(quantity, "all", f"{sum(flags)} of {len(flags)}", all(flags))
