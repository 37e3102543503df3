"""rejax's PPO, unchanged and wholly jitted, as an agent. It needs the extra `jax`, and rejax.

python examples/rejax_ppo.py
hardrl sweep aggregate --agent examples/rejax_ppo.py:train --out results/rejax
"""

import jax
from rejax import PPO

import hardrl


def train(task, learning_rate=1e-3, **view_options):
    """hardrl stops `train` at the first success, or when the budget is spent."""
    env, params = task.make_gymnax(five_values=True, **view_options)
    ppo = PPO.create(
        env=env,
        env_params=params,
        total_timesteps=task.budget * task.horizon,
        learning_rate=learning_rate,
        num_envs=8,
        num_steps=2 * task.horizon,
        num_minibatches=4,
        num_epochs=4,
    )
    # rejax's own evaluation would spend 128 counted episodes each time.
    ppo = ppo.replace(eval_callback=lambda *_: None)
    state, _ = jax.jit(ppo.train)(jax.random.key(task.seed))
    return ppo.make_act(state)


if __name__ == "__main__":
    print(hardrl.sweep("aggregate", agents=[train], sizes=[2, 4, 6], seeds=2, budget=200))
