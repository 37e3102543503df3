"""LSVI-UCB (Jin, Yang, Wang and Jordan, 2020), for linear MDPs."""

import math
from contextlib import suppress

import numpy as np

from hardrl.agents.giving_up import giving_up_on
from hardrl.agents.linear.levels import LevelledPolicy
from hardrl.agents.linear.lsvi_level import Level, TooLarge
from hardrl.agents.needs import needs
from hardrl.errors import Stop
from hardrl.options import real_number
from hardrl.tasks.capabilities import ActionFeatureTask
from hardrl.tasks.task import Task
from hardrl.types import Env, Policy


def _check(task: Task, *, bonus: float, staleness: float) -> None:
    real_number("bonus", bonus, least=0, most=1e9)
    real_number("staleness", staleness, least=0)


@needs("discrete actions", check=_check)
def lsvi_ucb(task: ActionFeatureTask, *, bonus: float = 0.1, staleness: float = 0.1) -> Policy:
    """Least-squares value iteration with a bonus; it needs a linear MDP, not merely a linear Q*.

    All targets are computed anew once the steps since the last fit have squared widths that sum to
    `staleness` at some level (Wang, Zhou and Gu, 2021). With 0, that is after every episode.
    """
    levels = [Level(task) for _ in range(task.horizon)]
    env, episodes, fits = task.make_env(), 0, 0
    with suppress(Stop), giving_up_on(task, TooLarge):
        while task.remaining:
            if not fits or max(level.news for level in levels) >= staleness:
                fits += 1
                _fit_backwards(levels, bonus * math.log(2 + episodes))
            _play(env, levels)
            episodes += 1
    _fit_backwards(levels, None)
    task.record(fits=fits)
    if levels[0].rows:
        task.record(value_estimate=levels[0].q[: len(levels[0].rows)].max(axis=1).mean())
    return LevelledPolicy(task, {h: level.as_fit() for h, level in enumerate(levels)})


def _play(env: Env, levels: list[Level]) -> None:
    row = levels[0].row_of(env.reset()[0])
    for level, following in zip(levels, [*levels[1:], None], strict=True):
        action = int(level.q[row].argmax())
        observation, reward, terminated, truncated, _ = env.step(action)
        features = level.learn(row, action, float(reward))
        if terminated or truncated or following is None:
            return
        row = following.row_of(observation)
        level.lead_to(row, features)


def _fit_backwards(levels: list[Level], confidence: float | None) -> None:
    values = np.zeros(0)
    for level in reversed(levels):
        values = level.fit(values, confidence)
