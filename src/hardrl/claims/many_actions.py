"""Exponentially many actions make online learning exponential, although Q* is linear."""

from collections.abc import Iterator

import numpy as np

from hardrl.envs.linear.many_actions import GAMMA, ManyActions
from hardrl.envs.single import ProblemEnv
from hardrl.growth import fit_growth
from hardrl.report.findings import Check, Finding, Plot, Series

_HORIZONS, _SEEDS = (4, 8, 12, 16, 20), 40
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


def _episodes_alike(horizon: int, seed: int) -> tuple[int, int]:
    """Under two secrets and the same noise: the uninformative episodes, and how many of them differ."""
    one, other = (ManyActions(horizon, seed, secret=secret) for secret in (1, 2))
    compared = differing = 0
    for pair in zip(_episodes(one, seed, False), _episodes(other, seed, False), strict=True):
        if any(_is_informative(steps, problem) for steps in pair for problem in (one, other)):
            break
        compared, differing = compared + 1, differing + (pair[0] != pair[1])
    return compared, differing


def many_actions() -> Finding:
    waits = np.zeros((2, len(_HORIZONS), _SEEDS))
    for row, horizon in enumerate(_HORIZONS):
        for seed in range(_SEEDS):
            problem = ManyActions(horizon, seed)
            waits[:, row, seed] = [_wait(problem, seed, survives) for survives in (False, True)]
    # An episode survives with odds under q = (3γ)^(H−1), and on average tries under 4 of M ≥ 4/q actions.
    least = _BASE ** (np.array(_HORIZONS) - 1) / 4
    compared, differing = np.sum([_episodes_alike(16, seed) for seed in range(10)], axis=0).tolist()
    checks = [
        Check(
            "earlier episodes that depend on the best action",
            "0",
            f"{differing} of {compared}",
            compared > 0 and differing == 0,
        )
    ]
    series = [Series("(3γ)^(1−H) / 4", _HORIZONS, least.tolist(), predicted=True)]
    for name, costs in zip(("random order", "longest survival"), waits, strict=True):
        growth = fit_growth(np.repeat(_HORIZONS, _SEEDS), costs.ravel(), np.ones(costs.size, bool))
        base, ratio = growth.base or np.nan, float((costs.mean(axis=1) / least).min())
        checks += [
            Check(f"{name}: mean wait over its lower bound, at worst", "≥ 1", f"{ratio:.2f}", ratio >= 1),
            Check(
                f"{name}: growth of the wait in H",
                f"base {_BASE:.2f} ± 10%",
                f"{growth.verdict}, base {base:.2f}",
                growth.verdict != "polynomial" and abs(base / _BASE - 1) <= 0.1,
            ),
        ]
        series.append(Series(name, _HORIZONS, costs.mean(axis=1).tolist()))
    return Finding(
        "Many actions make online learning exponential",
        "Wang, Wang and Kakade (2021), as adapted in the family many-actions",
        "With exponentially many actions in a dimension that grows only linearly, an episode says nothing of "
        "the best action unless it plays that action or survives to the last level. The wait for the first "
        "such episode grows as (3γ)^−H, whether an agent hunts for the action or for survival.",
        checks,
        [Plot("horizon H", "episodes until the first informative one", series, log_y=True)],
        caveat="Two strategies are measured. That none does better follows from the first check and from the "
        "bound 3γ on surviving a step.",
    )
