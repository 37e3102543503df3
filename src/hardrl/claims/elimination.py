"""Gaussian elimination solves a deterministic linear Q*, which is why the hard instances are noisy."""

import numpy as np
from gymnasium.wrappers import TransformReward

from hardrl import agents
from hardrl.claims.sources import TALK
from hardrl.claims.truth import mean_loss
from hardrl.envs.linear.linear_tree import LinearTree
from hardrl.envs.single import ProblemEnv
from hardrl.report.findings import Check, Finding, Plot, Series
from hardrl.tasks.task import Task

_HORIZON, _NOISY_DIMENSION, _NOISY_RUNS = 20, 10, 30


def elimination() -> Finding:
    dimensions, deviations = (2, 5, 10, 20, 50), (0.01, 0.03, 0.1, 0.3)
    exact = np.array([[_run(dimension, 0.0, seed) for seed in range(5)] for dimension in dimensions])
    episodes, loss = exact[..., 0].max(axis=1), exact[..., 1].max()
    excess = (episodes - dimensions).max()
    failures = [
        float(np.mean([_run(_NOISY_DIMENSION, deviation, seed)[1] > 0.051 for seed in range(_NOISY_RUNS)]))
        for deviation in deviations
    ]
    bound = Series("d + 1", dimensions, [dimension + 1 for dimension in dimensions], predicted=True)
    return Finding(
        "Elimination takes d + 1 episodes, and breaks under noise",
        f"{TALK}, on deterministic rewards",
        f"On a tree with 2^{_HORIZON} leaves and a linear Q*, each episode adds an independent equation "
        "or is optimal. With noise in the rewards, each equation keeps the error of its one sample for good, "
        "and the agent settles on a poor policy with most of its budget unspent.",
        [
            Check("most episodes, less d", "≤ 1", f"{excess:.0f}", bool(excess <= 1)),
            Check("largest loss without noise", "0", f"{loss:.2g}", bool(loss < 1e-9)),
            Check(
                f"runs losing over 0.05, at d = {_NOISY_DIMENSION} and deviation {deviations[-2]} a reward",
                "≥ 25%",
                f"{failures[-2]:.0%}",
                failures[-2] >= 0.25,
            ),
        ],
        [
            Plot(
                "dimension d", "most episodes", [Series("elimination", dimensions, episodes.tolist()), bound]
            ),
            Plot(
                "deviation of each reward",
                "share of runs that lose over 0.05",
                [Series("elimination", deviations, failures)],
                log_x=True,
            ),
        ],
        correction="The talk asks for deterministic rewards. The transitions must be deterministic too.",
    )


def _run(dimension: int, deviation: float, seed: int) -> tuple[int, float]:
    """The episodes that elimination takes, and the loss of its policy."""
    problem, rng = LinearTree(_HORIZON, seed, dimension, noisy=False), np.random.default_rng(seed)
    task = Task.from_env(
        lambda: TransformReward(ProblemEnv(problem), lambda reward: float(reward) + rng.normal(0, deviation)),
        horizon=_HORIZON,
        budget=1000,
        action_features=problem.action_features,
    )
    policy = agents.elimination(task)
    return task.episodes, mean_loss(problem, policy, [seed])
