"""Playing the policy that an agent returned, to see whether it succeeds."""

from typing import Any

import numpy as np

from hardrl.envs.problem import Problem
from hardrl.errors import InputError
from hardrl.tasks.policies import as_function, has_wrappers, model_of, play_episode
from hardrl.tasks.task import Task

_EPISODES, _WINDOWS = 20, 3


def play_policy(task: Task, returned: object, rules: Problem | type[Problem], episodes: int = 0) -> None:
    """Play counted episodes, by default for a short while, under the options that the agent chose."""
    if not callable(getattr(returned, "predict", returned)) or not rules.has_verdict:
        return
    window = rules.low_regret.window if rules.low_regret else 0
    if task.until:
        window = max(task.until.span, _EPISODES)
    episodes = episodes or _WINDOWS * window or _EPISODES
    if has_wrappers(model := model_of(returned)):
        try:
            if _play_in_its_wrappers(task, model, episodes):
                return
        except Exception as error:
            task.record(gave_up=f"its model was not played, as its wrappers failed or were closed: {error}")
            return
    env = task.make_env(**task.env_options)
    try:
        act = as_function(returned, env.observation_space, task._gymnax, task.seed)
    except InputError as error:
        task.record(gave_up=f"its model was not played: {error}")
        return
    for _ in range(episodes):
        play_episode(env, act)
        if task.solved:
            return


def _play_in_its_wrappers(task: Task, model: Any, episodes: int) -> bool:
    """Play a model of Stable-Baselines3 where it was trained. False if that is no environment of the task."""
    envs = model.get_env()
    if normalizer := model.get_vec_normalize_env():
        normalizer.training = False
    observations, state, starts, steps = envs.reset(), None, np.ones(envs.num_envs, bool), task.steps
    while episodes > 0 and not task.solved:
        actions, state = model.predict(observations, state, starts, deterministic=True)
        observations, _, starts, _ = envs.step(actions)
        if task.steps == steps:
            return False
        episodes -= int(starts.sum())
    return True
