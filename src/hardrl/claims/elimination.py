"""Gaussian elimination solves a deterministic linear Q*, which is why the hard instances are noisy."""

import numpy as np
from gymnasium.wrappers import TransformReward

from hardrl import agents
from hardrl.claims.claim import Claim, Experiment
from hardrl.claims.sources import TALK
from hardrl.claims.truth import every_run, mean_loss
from hardrl.envs.linear.linear_tree import LinearTree
from hardrl.envs.single import ProblemEnv
from hardrl.report.findings import Check, Evidence, Plot, Series
from hardrl.tasks.task import Task

_HORIZON, _DIMENSIONS, _RUNS = 20, (2, 5, 10, 20, 50), 5


def _solves_exactly(deviation: float, seeds: range) -> Evidence:
    runs = np.array([[_run(d, deviation, seed) for seed in seeds[:_RUNS]] for d in _DIMENSIONS])
    episodes, losses = runs[..., 0].max(axis=1), runs[..., 1].ravel()
    bound = [dimension + 1 for dimension in _DIMENSIONS]
    return Evidence(
        Check("largest loss V* − V^π", "0", f"{losses.max():.2g}", bool(losses.max() < 1e-9)),
        [every_run("runs of at most d + 1 episodes", (bound >= runs[..., 0].T).ravel().tolist())],
        Plot(
            "dimension d",
            "most episodes",
            _DIMENSIONS,
            episodes.tolist(),
            [Series("d + 1", _DIMENSIONS, bound)],
        ),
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


ELIMINATION = Claim(
    "Elimination takes d + 1 episodes, and breaks under noise",
    f"{TALK}, on deterministic rewards",
    f"On a tree with 2^{_HORIZON} leaves and a linear Q*, each episode adds an independent equation or is "
    "optimal.",
    [
        Experiment(
            _solves_exactly,
            ("elimination without noise", 0.0),
            ("noise of 0.1 in each reward", 0.1),
            "The rewards are not deterministic, and each equation keeps the error of its one sample.",
        )
    ],
    correction="The talk asks for deterministic rewards. The transitions must be deterministic too.",
    caveat="That elimination breaks under noise is no lower bound for other agents.",
)
