"""Stable-Baselines3's PPO on its default networks, in a loop with less overhead."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import PPO
from torch.nn import functional

from hardrl.agents.neural.mlp import Encoder, Mlp
from hardrl.envs.dynamics import Array


class DirectPpo:
    """Trains `model` as its own `learn` would, with the same random draws, but keeps no log.

    A step of a rollout runs only the actor. Values and log-probabilities follow in batches, as the weights
    stay the same until the update. N is `n_envs`, and T is `n_steps`.
    """

    def __init__(self, model: PPO) -> None:
        self._model: Any = model
        assert model.env is not None
        policy, self._envs = model.policy, model.env
        self._actor = Mlp([*policy.mlp_extractor.policy_net, policy.action_net], torch.tanh_)
        self._critic = Mlp([*policy.mlp_extractor.value_net, policy.value_net], torch.tanh_)
        self._encode = Encoder(model.observation_space)
        self._head = (_Categorical if isinstance(model.action_space, spaces.Discrete) else _Head)(policy)
        self._inputs = np.empty((model.n_envs, model.n_steps, self._encode.width), np.float32)
        self._current, self._ended = self._encode(self._envs.reset()), np.ones(model.n_envs, bool)

    def learn(self, steps: int) -> None:
        """Alternate rollouts and updates until `steps` more steps are taken."""
        model = self._model
        total = model.num_timesteps + steps
        while model.num_timesteps < total:
            actions = self._collect()
            model.num_timesteps += model.n_envs * model.n_steps
            self._update(actions, 1 - model.num_timesteps / total)

    @torch.no_grad()
    def _collect(self) -> Array:
        """Play one rollout, and return its actions [N·T, ...]."""
        buffer, actions = self._model.rollout_buffer, []
        for step in range(self._model.n_steps):
            self._inputs[:, step], buffer.episode_starts[step] = self._current, self._ended
            actions.append(self._head.sample(self._actor(self._current)))
            observations, buffer.rewards[step], self._ended, infos = self._envs.step(
                self._head.allowed(actions[-1])
            )
            self._current = self._encode(observations)
            for copy in self._ended.nonzero()[0]:
                if infos[copy]["TimeLimit.truncated"]:
                    value = self._critic(self._encode(infos[copy]["terminal_observation"]))
                    buffer.rewards[step, copy] += buffer.gamma * value.item()
        return np.array(actions).swapaxes(0, 1).reshape(-1, *actions[0].shape[1:])

    def _update(self, actions: Array, progress_remaining: float) -> None:
        model, optimizer = self._model, self._model.policy.optimizer
        inputs = self._inputs.reshape(len(actions), -1)
        batches = [
            slice(first, first + model.batch_size) for first in range(0, len(actions), model.batch_size)
        ]
        old = self._before_update(inputs, actions, batches)
        optimizer.param_groups[0]["lr"] = model.lr_schedule(progress_remaining)
        for _ in range(model.n_epochs):
            order = np.random.permutation(len(actions))  # noqa: NPY002
            for batch in batches:
                rows = order[batch]
                loss = self._loss(inputs.take(rows, 0), actions[rows], old.take(rows, 1), progress_remaining)
                if loss is None:
                    return
                optimizer.descend(loss, model.max_grad_norm)

    @torch.no_grad()
    def _before_update(self, inputs: Array, actions: Array, batches: list[slice]) -> Array:
        """float32 [4, N·T]: the rollout's log-probabilities, values, advantages and returns."""
        buffer = self._model.rollout_buffer
        log_probs = torch.cat(
            [self._head.score(self._actor(inputs[rows]), actions[rows])[0] for rows in batches]
        )
        values = torch.cat([self._critic(inputs[rows]) for rows in batches])
        buffer.values[:] = values.numpy().reshape(buffer.n_envs, -1).T
        buffer.compute_returns_and_advantage(self._critic(self._current), self._ended)
        by_copy = [part.T.ravel() for part in (buffer.values, buffer.advantages, buffer.returns)]
        return np.array([log_probs.numpy(), *by_copy])

    def _loss(
        self, inputs: Array, actions: Array, old: Array, progress_remaining: float
    ) -> torch.Tensor | None:
        """−min(ρA, clip(ρ)A) − ent_coef·entropy + vf_coef·(V − R)², or None once `target_kl` is passed."""
        model = self._model
        old_log_probs, old_values, advantages, returns = torch.from_numpy(old).unbind()
        if model.normalize_advantage and len(inputs) > 1:
            spread, mean = torch.std_mean(advantages)
            advantages = (advantages - mean) / (spread.item() + 1e-8)
        log_probs, entropy = self._head.score(self._actor(inputs), actions)
        log_ratio = log_probs - old_log_probs
        ratio, clip = log_ratio.exp(), model.clip_range(progress_remaining)
        if model.target_kl is not None and (ratio - 1 - log_ratio).mean() > 1.5 * model.target_kl:
            return None
        gain = torch.minimum(advantages * ratio, advantages * ratio.clamp(1 - clip, 1 + clip))
        values = self._critic(inputs).view(-1)
        if model.clip_range_vf is not None:
            clip = model.clip_range_vf(progress_remaining)
            values = old_values + (values - old_values).clamp(-clip, clip)
        return (
            model.vf_coef * functional.mse_loss(values, returns)
            - gain.add(entropy, alpha=model.ent_coef).mean()
        )


class _Head:
    """From the actor's outputs to actions of any space, through the library's distribution."""

    def __init__(self, policy: Any) -> None:
        self._space, self._distribution = policy.action_space, policy.action_dist.proba_distribution
        self._log_std = [policy.log_std] if isinstance(self._space, spaces.Box) else []

    def sample(self, outputs: torch.Tensor) -> Array:
        return self._distribution(outputs, *self._log_std).sample().numpy()

    def allowed(self, actions: Array) -> Array:
        """Sampled actions as the environment takes them."""
        actions = actions.reshape(-1, *self._space.shape)
        return actions.clip(self._space.low, self._space.high) if self._log_std else actions

    def score(self, outputs: torch.Tensor, actions: Array) -> tuple[torch.Tensor, torch.Tensor]:
        """log π(a|s) and the entropy of π(·|s), each [B]."""
        distribution = self._distribution(outputs, *self._log_std)
        return distribution.log_prob(torch.from_numpy(actions)), distribution.entropy()


class _Categorical(_Head):
    """Discrete actions, for which a distribution object costs more than the network."""

    def sample(self, outputs: torch.Tensor) -> Array:
        return torch.multinomial(outputs.softmax(1), 1).numpy()

    def score(self, outputs: torch.Tensor, actions: Array) -> tuple[torch.Tensor, torch.Tensor]:
        log_probs = outputs.log_softmax(1)
        return log_probs.gather(1, torch.from_numpy(actions)).view(-1), -(log_probs.exp() * log_probs).sum(1)
