"""Ground truth against which claims judge what an agent returned."""

from collections.abc import Sequence

from hardrl.envs.problem import Problem
from hardrl.envs.single import ProblemEnv
from hardrl.types import Policy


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
