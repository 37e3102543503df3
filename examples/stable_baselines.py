"""Unchanged Stable-Baselines3 code as an agent. It needs the extra `neural`.

python examples/stable_baselines.py
hardrl sweep aggregate --agent examples/stable_baselines.py:train --out results/ppo
"""

from stable_baselines3 import PPO

import hardrl


def train(task, learning_rate=3e-4):
    """hardrl stops `learn` at the first success, or when the budget is spent."""
    model = PPO("MlpPolicy", task.make_env(), learning_rate=learning_rate, seed=task.seed)
    model.learn(task.budget * task.horizon)


if __name__ == "__main__":
    print(hardrl.sweep("aggregate", agents=[train], sizes=[2, 3, 4, 5], seeds=5, budget=200))
