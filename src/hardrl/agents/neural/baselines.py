"""PPO, DQN and HER, as Stable-Baselines3 implements them.

An option that is None takes a default from the task. Any other keyword of the library's `PPO` or `DQN` is an
option too.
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
    """Proximal policy optimisation, from Stable-Baselines3.

    Args:
        task: Any task whose observations have a fixed size.
        observation: The view's `observation`, as in `assign`: `"assignment"` hides the status of the clauses.
            None keeps the family's.
        reward: The view's `reward`: `"clauses"` charges for each clause as it is falsified. None keeps the
            family's.
        goal: The view's `goal`, `"state"` or `"clauses"`. None keeps the family's.
        n_envs: How many copies of the environment step together.
        n_steps: The steps of each copy in a rollout. The default is 2H, cut so that a rollout fits 256 MiB.
        batch_size: The steps in a minibatch, at least 2. The default is a quarter of a rollout.
        n_epochs: The passes over each rollout.
        learning_rate: The optimiser's step size.
        ent_coef: The weight of the entropy bonus.
        gamma: The discount, from 0 to 1. The default is max(0.99, 1 − 1/H).
        net_arch: The widths of the hidden layers.
        **more: Any other keyword of the library's `PPO`, except `env` and `seed`.

    Returns:
        The greedy policy, which expects observations made with `task.env_options`.
    """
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
    """Deep Q-learning, from Stable-Baselines3.

    Args:
        task: It must have discrete actions, and observations of a fixed size.
        observation: The view's `observation`, as in `assign`: `"assignment"` hides the status of the clauses.
            None keeps the family's.
        reward: The view's `reward`: `"clauses"` charges for each clause as it is falsified. None keeps the
            family's.
        goal: The view's `goal`, `"state"` or `"clauses"`. None keeps the family's.
        n_envs: How many copies of the environment step together. Each decides by itself whether to explore.
        train_freq: The steps of all `n_envs` copies between updates.
        batch_size: The transitions in an update, at least 2.
        learning_rate: The optimiser's step size.
        learning_starts: The random steps before the first update. The default is 4H.
        buffer_size: The steps that the replay buffer holds. The default is the whole budget, cut to 256 MiB.
        target_update_interval: The steps between copies to the target network.
        exploration_final_eps: The probability ε of a random action, from 0 to 1. It is also the initial ε.
        gamma: The discount, from 0 to 1. The default is max(0.98, 1 − 1/H).
        net_arch: The widths of the hidden layers.
        **more: Any other keyword of the library's `DQN`, except `env` and `seed`.

    Returns:
        The greedy policy, which expects observations made with `task.env_options`.
    """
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
    """Deep Q-learning with hindsight experience replay and imitation, on Stable-Baselines3.

    Relabelling shows only actions that reached their goal, so the Bellman error alone does not rank the other
    actions lower. The imitation term does.

    Args:
        task: It must have discrete actions and goals. Your own environment needs a Dict of `observation`,
            `achieved_goal` and `desired_goal`, and a batched `compute_reward`.
        observation: The view's `observation`, as in `assign`: `"assignment"` hides the status of the clauses.
            None keeps the family's.
        reward: The view's `reward`: `"clauses"` charges for each clause as it is falsified. None keeps the
            family's.
        goal: The view's `goal`, `"state"` or `"clauses"`. None keeps the family's, or takes `"state"` if the
            family has this option and sets no goal.
        goal_selection_strategy: Where in an episode a new goal comes from: `"final"`, `"future"` or
            `"episode"`.
        n_sampled_goal: The relabelled transitions for each real one.
        imitation: The weight of −log softmax Q(s, ·, g)[a] on relabelled transitions. 0 gives plain HER.
        n_envs: How many copies of the environment step together. Each decides by itself whether to explore.
        train_freq: The steps of all `n_envs` copies between updates.
        batch_size: The transitions in an update, at least 2.
        learning_rate: The optimiser's step size.
        learning_starts: The random steps before the first update. The default is 4H episodes of H steps, and
            at most a quarter of the budget.
        buffer_size: The steps that the replay buffer holds. The default is the whole budget, cut to 256 MiB,
            but with room for two episodes of each copy.
        target_update_interval: The steps between copies to the target network.
        exploration_final_eps: The probability ε of a random action, from 0 to 1. It is also the initial ε.
        gamma: The discount, from 0 to 1. The default is max(0.98, 1 − 1/H).
        net_arch: The widths of the hidden layers.
        **more: Any other keyword of the library's `DQN`, except `env` and `seed`.

    Returns:
        The greedy policy, which expects observations made with `task.env_options`.
    """
    return _train("her", **locals())


_AGENTS = {"ppo": ppo, "dqn": dqn, "her": her}
