"""Stable-Baselines3's DQN, adapted to a batch of environments, to small networks and to hindsight."""

from typing import Any, Self

import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.utils import update_learning_rate
from stable_baselines3.common.vec_env import VecEnv
from torch.nn import functional

from hardrl.agents.neural.flat_adam import FlatAdam
from hardrl.agents.neural.hindsight import HindsightBuffer
from hardrl.agents.neural.mlp import Encoder, Mlp
from hardrl.envs.dynamics import Array
from hardrl.types import Observation, Options


class BatchedDqn(DQN):
    """ε-greedy in each copy separately. The library tosses one coin for all, so they would play alike."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.networks = Networks(self.policy)
        if isinstance(self.policy.optimizer, FlatAdam):
            self.networks = DirectNetworks(self.policy)
            buffer: Any = self.replay_buffer
            buffer.to_torch = lambda array, copy=True: array  # `DirectNetworks` takes arrays
        self.updates = self.planned_steps = 0

    def learn(self, total_timesteps: int, reset_num_timesteps: bool = True) -> Self:  # type: ignore[override]
        self.planned_steps = total_timesteps + (0 if reset_num_timesteps else self.num_timesteps)
        return super().learn(total_timesteps, reset_num_timesteps=reset_num_timesteps)

    def predict(
        self,
        observation: Observation,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[Array, Any]:
        """The actions for a batch of observations."""
        actions = self.networks.greedy(observation)
        if not deterministic:
            for copy in (np.random.rand(len(actions)) < self.exploration_rate).nonzero()[0]:  # noqa: NPY002
                actions[copy] = self.action_space.sample()
        return actions, state

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        assert self.replay_buffer is not None
        self.networks.start_training()
        rate, losses = self.lr_schedule(1 - self.num_timesteps / self.planned_steps), 0.0
        update_learning_rate(self.policy.optimizer, rate)
        for _ in range(gradient_steps):
            batch = self.replay_buffer.sample(batch_size)
            discounts = self.gamma if batch.discounts is None else batch.discounts
            best_next = self.networks.best(batch.next_observations)
            targets = batch.rewards + (1 - batch.dones) * discounts * best_next
            actions = torch.as_tensor(batch.actions, dtype=torch.int64)
            loss = self.loss(self.networks.online(batch.observations), actions, torch.as_tensor(targets))
            self.networks.descend(loss, self.max_grad_norm)
            losses += loss.item()
        self.updates += gradient_steps
        self.logger.record("train/learning_rate", rate)
        self.logger.record("train/loss", losses / gradient_steps)
        self.logger.record("train/n_updates", self.updates, exclude="tensorboard")

    def loss(self, q: torch.Tensor, actions: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """The Huber loss of `q` [B, A] at `actions` [B, 1], against `targets` [B, 1]."""
        return functional.smooth_l1_loss(q.gather(1, actions), targets)


class HindsightDqn(BatchedDqn):
    """DQN whose loss gains −`imitation` · log softmax Q(s, ·, g)[a] on the transitions with relabelled goals.

    A relabelled goal is one that the action taken did reach. The Bellman error alone says nothing of the
    other actions under that goal, so it does not rank them lower. With `imitation=0` this is plain HER.
    """

    replay_buffer: HindsightBuffer

    def __init__(
        self, env: VecEnv, seed: int | None, imitation: float, replay_buffer_kwargs: Options, **settings: Any
    ) -> None:
        super().__init__(
            env=env,
            seed=seed,
            replay_buffer_class=HindsightBuffer,
            replay_buffer_kwargs={**replay_buffer_kwargs, "env": env, "seed": seed},
            **settings,
        )
        self.imitation = imitation

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        if self.replay_buffer.has_episode():
            super().train(gradient_steps, batch_size)

    def loss(self, q: torch.Tensor, actions: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        loss, count = super().loss(q, actions, targets), self.replay_buffer.relabelled(len(q))
        if self.imitation and count:
            labels = actions.flatten().clone()
            labels[count:] = -1  # quicker than q[:count]
            return loss.add(functional.cross_entropy(q, labels, ignore_index=-1), alpha=self.imitation)
        return loss


class Networks:
    """The two Q-networks of any policy, and their optimizer."""

    def __init__(self, policy: Any) -> None:
        self._policy = policy

    def start_training(self) -> None:
        self._policy.set_training_mode(True)

    def online(self, observations: Observation) -> torch.Tensor:
        return self._policy.q_net(observations)

    def best(self, observations: Observation) -> Any:
        """The target network's largest values [B, 1], in the array type of a batch."""
        with torch.no_grad():
            return self._policy.q_net_target(observations).amax(dim=1, keepdim=True)

    def greedy(self, observations: Observation) -> Array:
        return self._policy.predict(observations, deterministic=True)[0]

    def descend(self, loss: torch.Tensor, max_norm: float) -> None:
        self._policy.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._policy.parameters(), max_norm)
        self._policy.optimizer.step()


class DirectNetworks(Networks):
    """Those of the default policy, with less overhead. Their batches are NumPy arrays."""

    def __init__(self, policy: Any) -> None:
        super().__init__(policy)
        self._encode = Encoder(policy.observation_space)
        self._online = Mlp(policy.q_net.q_net, torch.relu_)
        self._acting = self._online.detached()
        self._target = Mlp(policy.q_net_target.q_net, torch.relu_).detached()

    def start_training(self) -> None:
        """No plain layer has a mode, and switching it would walk the whole module tree."""

    def online(self, observations: Observation) -> torch.Tensor:
        return self._online(self._encode(observations))

    def best(self, observations: Observation) -> Array:
        return self._target(self._encode(observations)).amax(dim=1, keepdim=True).numpy()

    def greedy(self, observations: Observation) -> Array:
        return self._acting(self._encode(observations)).numpy().argmax(axis=1)

    def descend(self, loss: torch.Tensor, max_norm: float) -> None:
        self._policy.optimizer.descend(loss, max_norm)
