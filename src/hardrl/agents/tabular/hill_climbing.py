"""Hill climbing on a sequence of actions: the (1+1) evolutionary algorithm."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from hardrl.agents.needs import needs
from hardrl.agents.observations import count_actions
from hardrl.agents.tabular.routes import route_policy, short_key
from hardrl.errors import Stop
from hardrl.options import real_number
from hardrl.tasks.task import Task
from hardrl.types import Env, Policy


class _Episode(NamedTuple):
    keys: list[int]
    actions: list[int]
    score: float


def _check(task: Task, *, changes: float) -> None:
    real_number("changes", changes, least=0)


@needs("discrete actions", check=_check)
def hill_climbing(task: Task, *, changes: float = 1.0) -> Policy:
    """Changes a few actions of its best episode, and keeps the result unless the return falls.

    This is the (1+1) evolutionary algorithm on a sequence of actions. It never looks at an observation to
    choose, and never restarts. Where steps or rewards are random, its best episode is only the luckiest.

    Args:
        task: It must have discrete actions.
        changes: Each of the n actions changes with probability `changes` / n, and at least one does.

    Returns:
        A policy that repeats its best episode, and takes action 0 off that route.
    """
    env, choices, rng = task.make_env(), count_actions(task), np.random.default_rng(task.seed)
    best = _Episode([], [], -math.inf)
    with suppress(Stop):
        while not task.stopped:
            episode = _play(env, _mutated(best.actions, changes, choices, rng), choices, rng)
            if episode.score >= best.score:  # Ties move on, so that it can cross a plateau.
                best = episode
    return route_policy(env.observation_space, zip(best.keys, best.actions, strict=True))


def _mutated(actions: list[int], changes: float, choices: int, rng: np.random.Generator) -> list[int]:
    mutant, length = list(actions), len(actions)
    if length and choices > 1:
        count = max(1, rng.binomial(length, min(changes / length, 1)))
        for place in rng.choice(length, count, replace=False):
            mutant[place] = (mutant[place] + int(rng.integers(1, choices))) % choices
    return mutant


def _play(env: Env, planned: list[int], choices: int, rng: np.random.Generator) -> _Episode:
    """An episode that outlasts the planned actions goes on at random."""
    keys: list[int] = []
    actions: list[int] = []
    observation, score, ended = env.reset()[0], 0.0, False
    while not ended:
        keys.append(short_key(env.observation_space, observation))
        actions.append(planned[len(actions)] if len(actions) < len(planned) else int(rng.integers(choices)))
        observation, reward, terminated, truncated, _ = env.step(actions[-1])
        score, ended = score + float(reward), terminated or truncated
    return _Episode(keys, actions, score)
