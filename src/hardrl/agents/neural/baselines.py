"""PPO, DQN and HER, as Stable-Baselines3 implements them.

An option that is None takes a default from the task; docs/agents-neural.md lists these. Any other keyword of
the library's `PPO` or `DQN` is an option too.
"""

from collections.abc import Sequence
from functools import partial

from hardrl.agents.needs import needs
from hardrl.extras import require_extra
from hardrl.options import keyword_options
from hardrl.tasks.task import Task
from hardrl.types import Options, Policy


def _check(name: str, task: Task, /, **options: object) -> None:
    require_extra("neural", name)
    from hardrl.agents.neural.training import check

    check(name, task, keyword_options(_AGENTS[name], 1), options)


def _train(name: str, /, task: Task, more: Options, **options: object) -> Policy:
    from hardrl.agents.neural.training import train

    return train(name, task, {**options, **more})


@needs(check=partial(_check, "ppo"))
def ppo(
    task: Task,
    *,
    observation: str | None = None,
    reward: str | None = None,
    goal: str | None = None,
    n_envs: int = 8,
    n_steps: int | None = None,
    batch_size: int | None = None,
    n_epochs: int = 4,
    learning_rate: float = 1e-3,
    ent_coef: float = 0.01,
    gamma: float | None = None,
    net_arch: Sequence[int] = (64, 64),
    **more: object,
) -> Policy:
    """Proximal policy optimisation, from Stable-Baselines3."""
    return _train("ppo", **locals())


@needs("discrete actions", check=partial(_check, "dqn"))
def dqn(
    task: Task,
    *,
    observation: str | None = None,
    reward: str | None = None,
    goal: str | None = None,
    n_envs: int = 4,
    train_freq: int = 1,
    batch_size: int = 64,
    learning_rate: float = 1e-3,
    learning_starts: int | None = None,
    buffer_size: int | None = None,
    target_update_interval: int = 100,
    exploration_final_eps: float = 0.1,
    gamma: float | None = None,
    net_arch: Sequence[int] = (64, 64),
    **more: object,
) -> Policy:
    """Deep Q-learning, from Stable-Baselines3."""
    return _train("dqn", **locals())


@needs("discrete actions", check=partial(_check, "her"))
def her(
    task: Task,
    *,
    observation: str | None = None,
    reward: str | None = None,
    goal: str | None = None,
    goal_selection_strategy: str = "final",
    n_sampled_goal: int = 4,
    imitation: float = 10.0,
    n_envs: int = 4,
    train_freq: int = 1,
    batch_size: int = 128,
    learning_rate: float = 3e-3,
    learning_starts: int | None = None,
    buffer_size: int | None = None,
    target_update_interval: int = 100,
    exploration_final_eps: float = 0.2,
    gamma: float | None = None,
    net_arch: Sequence[int] = (128,),
    **more: object,
) -> Policy:
    """Deep Q-learning with hindsight experience replay and imitation, on Stable-Baselines3."""
    return _train("her", **locals())


_AGENTS = {"ppo": ppo, "dqn": dqn, "her": her}
