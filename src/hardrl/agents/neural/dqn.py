"""Stable-Baselines3's DQN on its default networks, in a loop with less overhead."""

from typing import Any

import numpy as np
from stable_baselines3.common.utils import polyak_update

from hardrl.agents.neural.q_learning import BatchedDqn
from hardrl.envs.dynamics import Array


class DirectDqn:
    """Trains `model` as its own `learn` would, with the same random draws, but keeps no log."""

    def __init__(self, model: BatchedDqn) -> None:
        self._model: Any = model
        assert model.env is not None
        self._envs, self._current = model.env, model.env.reset()
        self._online, self._target = list(model.q_net.parameters()), list(model.q_net_target.parameters())

    def learn(self, steps: int) -> None:
        """Alternate steps and updates until `steps` more steps are taken."""
        model, frequency = self._model, self._model.train_freq.frequency
        model.planned_steps = model.num_timesteps + steps
        updates = model.gradient_steps if model.gradient_steps >= 0 else frequency * model.n_envs
        while model.num_timesteps < model.planned_steps:
            for _ in range(frequency):
                self._step()
            if updates and model.num_timesteps > model.learning_starts:
                model.train(updates, model.batch_size)

    def _step(self) -> None:
        model, before = self._model, self._current
        if model.num_timesteps < model.learning_starts:
            actions = np.array([model.action_space.sample() for _ in range(model.n_envs)])
        else:
            actions = model.predict(before)[0]
        self._current, rewards, dones, infos = self._envs.step(actions)
        after = self._current
        if ended := dones.nonzero()[0].tolist():
            after = _with_rows(after, ended, [infos[copy]["terminal_observation"] for copy in ended])
        model.replay_buffer.add(before, after, actions, rewards, dones, infos)
        model.num_timesteps += model.n_envs
        if model.num_timesteps // model.n_envs % max(model.target_update_interval // model.n_envs, 1) == 0:
            polyak_update(self._online, self._target, model.tau)
        model.exploration_rate = model.exploration_schedule(1 - model.num_timesteps / model.planned_steps)


def _with_rows(batch: Any, rows: list[int], observations: list[Any]) -> Array | dict[str, Any]:
    """A copy of `batch` that has `observations` in `rows`."""
    if isinstance(batch, dict):
        return {
            key: _with_rows(part, rows, [one[key] for one in observations]) for key, part in batch.items()
        }
    batch = batch.copy()
    for row, observation in zip(rows, observations, strict=True):
        batch[row] = observation
    return batch
