"""Playing the policy that an agent returned, to see whether it succeeds."""

import inspect
from typing import Any

import numpy as np
from gymnasium import spaces

from hardrl.envs.problem import Problem
from hardrl.tasks.task import Task

_EPISODES, _WINDOWS = 20, 3
_TRANSPARENT = ("CountedEnv", "DummyVecEnv", "Monitor", "RecordEpisodeStatistics", "VecMonitor")


def play_policy(task: Task, returned: object, rules: Problem | type[Problem], episodes: int = 0) -> None:
    """Play counted episodes, by default for a short while, under the options that the agent chose.

    `returned` is a function of an observation, or a model with `predict` as in Stable-Baselines3.
    """
    policy = getattr(returned, "predict", returned)
    if not callable(policy) or not rules.has_verdict:
        return
    episodes = episodes or (_WINDOWS * rules.low_regret.window if rules.low_regret else _EPISODES)
    model = getattr(policy, "__self__", None) if getattr(policy, "__name__", "") == "predict" else None
    if _has_wrappers(getattr(model, "get_env", lambda: None)()):
        try:
            if _play_in_its_wrappers(task, model, episodes):
                return
        except Exception as error:
            task.record(gave_up=f"its model was not played, as its wrappers failed or were closed: {error}")
            return
    env = task.make_env(**task.env_options)
    expected = getattr(model, "observation_space", env.observation_space)
    if expected.shape != env.observation_space.shape:
        task.record(gave_up=f"its model was not played: it expects {expected}, but came without its wrappers")
        return
    greedy = (
        {"deterministic": True} if model and "deterministic" in inspect.signature(policy).parameters else {}
    )
    for _ in range(episodes):
        (observation, _), ended = env.reset(), False
        while not ended:
            action = policy(observation, **greedy)
            if isinstance(action, tuple) and not isinstance(env.action_space, spaces.Tuple):
                action = action[0]  # `predict` adds a recurrent state.
            observation, _, terminated, truncated, _ = env.step(action)
            ended = terminated or truncated
        if task.solved:
            return


def _has_wrappers(env: object) -> bool:
    """Whether a layer of a model's environment may change what it sees or does."""
    if env is None or type(env).__name__ not in _TRANSPARENT:
        return env is not None
    inner = vars(env)
    return any(map(_has_wrappers, (inner.get("venv"), inner.get("env"), *inner.get("envs", ()))))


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
