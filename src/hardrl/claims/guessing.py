"""Control agents that are given a class which holds the truth, and use no reward to narrow it."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import count

import numpy as np

from hardrl.envs.dynamics import Array
from hardrl.errors import Stop
from hardrl.tasks.capabilities import ActionFeatureTask
from hardrl.tasks.task import Task

_WINDOW = 200  # the episodes that a success by low regret takes


def guess_weights(task: ActionFeatureTask, episodes: int = _WINDOW) -> None:
    """Plays the greedy policy of random weights (1, u), with signs u."""
    rng = np.random.default_rng(task.seed)
    signs = task.action_features(task.make_env().reset()[0]).shape[-1] - 1

    def q_values(weights: Array, observations: Array) -> Array:
        return task.action_features(observations) @ weights

    guesses = (np.append(1, rng.choice([-1, 1], signs)) for _ in count())
    _play_in_turn(task, (partial(q_values, weights) for weights in guesses), episodes)


def try_hypotheses(task: Task) -> None:
    """Plays the greedy policy of each hypothesis of the family's prior."""
    _play_in_turn(task, task.prior("hypotheses"), _WINDOW)


def _play_in_turn(task: Task, q_functions: Iterable[Callable[[Array], Array]], episodes: int) -> None:
    env = task.make_vec(episodes)
    with suppress(Stop):
        for q_values in q_functions:
            observations = env.reset()[0]
            for _ in range(task.horizon):
                observations = env.step(q_values(observations).argmax(axis=1))[0]
