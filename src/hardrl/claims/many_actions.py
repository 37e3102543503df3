"""Exponentially many actions make online learning exponential, although Q* is linear."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from hardrl.claims.claim import Claim, Experiment
from hardrl.claims.costs import Costs
from hardrl.envs.linear.many_actions import GAMMA, ManyActions
from hardrl.envs.single import ProblemEnv
from hardrl.report.findings import Check, Evidence, Series

_RUNS = {2: 60, 4: 60, 6: 60, 8: 60, 12: 60, 16: 40, 20: 20, 24: 16}  # by horizon
_HORIZONS = list(_RUNS)
_BASE = 1 / (3 * GAMMA)
Step = tuple[int, float, bool]  # action, reward, ended


def _episodes(problem: ManyActions, seed: int, survives: bool) -> Iterator[list[Step]]:
    """Try every action once: in random order, or with `survives` always the one likeliest to go on."""
    env, vectors = ProblemEnv(problem), problem.state_features(problem.states(1))
    untried = np.ones(len(vectors), bool)
    order = np.random.default_rng(seed).random(len(vectors))
    observation, _ = env.reset(seed=seed)
    while True:
        steps: list[Step] = []
        while not (steps and steps[-1][2]):
            preference = vectors @ problem.state_features(observation) if survives else order
            action = int(np.where(untried, preference, -np.inf).argmax())
            untried[action] = False
            observation, reward, ended, _, _ = env.step(action)
            steps.append((action, reward, ended))
        yield steps
        observation, _ = env.reset()


def _is_informative(steps: list[Step], problem: ManyActions) -> bool:
    return len(steps) == problem.horizon or steps[-1][0] + 1 == problem.model.best


def _wait(problem: ManyActions, seed: int, survives: bool) -> int:
    played = enumerate(_episodes(problem, seed, survives), start=1)
    return next(count for count, steps in played if _is_informative(steps, problem))


def _episodes_alike(actions: int | None, seed: int, survives: bool) -> tuple[int, int]:
    """Under two secrets and the same noise: the uninformative episodes, and how many of them differ."""
    one, other = (ManyActions(16, seed, actions, secret=secret) for secret in (1, 2))
    compared = differing = 0
    for pair in zip(_episodes(one, seed, survives), _episodes(other, seed, survives), strict=True):
        if any(_is_informative(steps, problem) for steps in pair for problem in (one, other)):
            break
        compared, differing = compared + 1, differing + (pair[0] != pair[1])
    return compared, differing


def _waits_exponentially(survives: bool, actions: int | None, seeds: range) -> Evidence:
    waits = [
        [_wait(ManyActions(H, seed, actions), seed, survives) for seed in seeds[: _RUNS[H]]]
        for H in _HORIZONS
    ]
    costs = Costs(_HORIZONS, list(map(np.array, waits)), unit="episodes until one is informative")
    # An episode survives with odds under q = (3γ)^(H−1), and on average tries under 4 of M ≥ 4/q actions.
    least = _BASE ** (np.array(_HORIZONS) - 1) / 4
    ratio = float((costs.means / least).min())
    compared, differing = np.sum(
        [_episodes_alike(actions, seed, survives) for seed in seeds[:10]], axis=0
    ).tolist()
    return Evidence(
        costs.grows("exponential", (0.9 * _BASE, 1.1 * _BASE)),
        [
            Check("mean wait over its lower bound, at worst", "≥ 1", f"{ratio:.2f}", ratio >= 1),
            Check(
                "earlier episodes that depend on the best action",
                "0",
                f"{differing} of {compared}",
                compared > 0 and differing == 0,
            ),
        ],
        costs.plot("horizon H", Series("(3γ)^(1−H) / 4", _HORIZONS, least.tolist()), mean=True),
    )


MANY_ACTIONS = Claim(
    "Many actions make online learning exponential",
    "Wang, Wang and Kakade (2021), as adapted in the family many-actions",
    "With exponentially many actions in a dimension that grows only linearly, an episode says nothing of the "
    "best action unless it plays that action or survives to the last level. The wait for the first such "
    "episode grows as (3γ)^−H, whether an agent hunts for the action or for survival.",
    [
        Experiment[int | None](
            partial(_waits_exponentially, survives),
            (strategy, None),
            ("16 actions", 16),
            "The number of actions does not grow with the horizon.",
        )
        for strategy, survives in (("actions in random order", False), ("actions for longest survival", True))
    ],
    caveat="Two strategies are measured. That none does better follows from the last check and from the "
    "bound 3γ on surviving a step.",
)
