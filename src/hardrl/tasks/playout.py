"""Playing the policy that an agent returned, to see whether it succeeds."""

from typing import Any

from gymnasium import spaces

from hardrl.envs.problem import Problem
from hardrl.tasks.task import Task

_EPISODES, _WINDOWS = 20, 3
# Where the horizon is only a guess, a policy that walks in circles may never end its episode.
_LONGEST_IN_HORIZONS = 100


def play_policy(
    task: Task, returned: Any, rules: Problem | type[Problem], episodes: int | None = None
) -> None:
    """Play counted episodes, by default for a short while, under the options that the agent chose.

    `returned` is a function of an observation, or a model with `predict` as in Stable-Baselines3.
    """
    policy = getattr(returned, "predict", returned)
    if not callable(policy) or not rules.has_verdict:
        return
    env = task.make_env(**task.env_options)
    if episodes is None:
        episodes = _WINDOWS * rules.low_regret.window if rules.low_regret else _EPISODES
    for _ in range(episodes):
        observation, _ = env.reset()
        for _ in range(_LONGEST_IN_HORIZONS * task.horizon):
            action = policy(observation)
            if isinstance(action, tuple) and not isinstance(env.action_space, spaces.Tuple):
                action = action[0]  # `predict` adds a recurrent state.
            observation, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                break
        if task.solved:
            return
