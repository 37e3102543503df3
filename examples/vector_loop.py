"""A hand-written agent on a vector environment, in NumPy alone: the cross-entropy method.

python examples/vector_loop.py
hardrl sweep aggregate --agent examples/vector_loop.py:cross_entropy,reward=clauses --out results/loop
"""

import numpy as np

import hardrl


def cross_entropy(task, reward="sparse", batch=32, rate=0.5):
    """Keep one coin for each step, and move the coins towards the best quarter of each batch."""
    rng = np.random.default_rng(task.seed)
    envs = task.make_vec(batch, reward=reward)
    heads = np.full(task.horizon, 0.5)
    while True:  # hardrl stops the loop
        envs.reset()
        plans = rng.random((batch, task.horizon)) < heads
        returns = sum(envs.step(actions)[1] for actions in plans.T)
        best = plans[returns >= np.quantile(returns, 0.75)]
        heads = np.clip(heads + rate * (best.mean(axis=0) - heads), 0.1, 0.9)


def with_clause_rewards(task):
    cross_entropy(task, reward="clauses")


if __name__ == "__main__":
    agents = [cross_entropy, with_clause_rewards]
    print(hardrl.sweep("aggregate", agents=agents, sizes=[4, 6, 8, 10, 12, 16, 20], seeds=10, budget=5000))
