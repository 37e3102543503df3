"""Stable-Baselines3's DQN and hindsight buffer, adapted to a batch of environments and a long budget."""

from typing import Any

import numpy as np
import torch
from stable_baselines3 import DQN, HerReplayBuffer
from stable_baselines3.common.type_aliases import DictReplayBufferSamples
from stable_baselines3.common.utils import obs_as_tensor
from torch.nn import functional

from hardrl.envs.dynamics import Array


class BatchedDqn(DQN):
    """ε-greedy in each copy separately. The library tosses one coin for all, so they would play alike."""

    def _setup_model(self) -> None:
        super()._setup_model()
        self._rng = np.random.default_rng(self.seed)

    def _sample_action(
        self, learning_starts: int, action_noise: object = None, n_envs: int = 1
    ) -> tuple[Array, Array]:
        assert self._last_obs is not None
        with torch.no_grad():
            q = self.q_net(obs_as_tensor(self._last_obs, self.device)).cpu().numpy()  # [B, A]
        epsilon = 1.0 if self.num_timesteps < learning_starts else self.exploration_rate
        explores = self._rng.random(n_envs) < epsilon
        actions = np.where(explores, self._rng.integers(q.shape[1], size=n_envs), q.argmax(axis=1))
        return actions, actions


class HindsightDqn(BatchedDqn):
    """DQN whose loss gains −`imitation` · log softmax Q(s, ·, g)[a] on the transitions with relabelled goals.

    A relabelled goal is one that the action taken did reach. The Bellman error alone says nothing of the
    other actions under that goal, so it does not rank them lower. With `imitation=0` this is plain HER.
    """

    replay_buffer: "HindsightBuffer"

    def __init__(self, imitation: float, **settings: Any) -> None:
        super().__init__(replay_buffer_class=HindsightBuffer, **settings)
        self.imitation, self.replay_buffer.rng = imitation, self._rng

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        if not self.replay_buffer.has_episode():
            return
        self.policy.set_training_mode(True)
        optimizer = self.policy.optimizer
        self._update_learning_rate(optimizer)
        for _ in range(gradient_steps):
            loss = self._loss(
                self.replay_buffer.sample(batch_size), self.replay_buffer.relabelled(batch_size)
            )
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
            optimizer.step()

    def _loss(self, batch: DictReplayBufferSamples, relabelled: int) -> torch.Tensor:
        with torch.no_grad():
            best_next = self.q_net_target(batch.next_observations).amax(dim=1, keepdim=True)
            target = batch.rewards + self.gamma * (1 - batch.dones) * best_next
        q, actions = self.q_net(batch.observations), batch.actions.long()  # [B, A] and [B, 1]
        loss = functional.smooth_l1_loss(q.gather(1, actions), target)
        if self.imitation and relabelled:
            loss = loss + self.imitation * functional.cross_entropy(q[:relabelled], actions[:relabelled, 0])
        return loss


class HindsightBuffer(HerReplayBuffer):
    """Draws as the library's buffer does, which scans all of its memory for every batch."""

    rng: np.random.Generator  # the model's

    def has_episode(self) -> bool:
        """Whether a finished episode is in memory. A user's episodes may be longer than the horizon says."""
        return bool(self.ep_length[0, 0] or self.ep_length[: self.size()].any())

    def relabelled(self, batch_size: int) -> int:
        """How many rows at the top of a batch have a goal from hindsight."""
        return int(self.her_ratio * batch_size)

    def sample(self, batch_size: int, env: object = None) -> Any:
        steps, copies = self._draw_finished(batch_size)
        before = {key: stored[steps, copies] for key, stored in self.observations.items()}
        after = {key: stored[steps, copies] for key, stored in self.next_observations.items()}
        rewards = self.rewards[steps, copies]
        if relabelled := self.relabelled(batch_size):
            assert self.env is not None
            first = steps[:relabelled], copies[:relabelled]
            goals = before["desired_goal"][:relabelled] = after["desired_goal"][:relabelled] = (
                self._sample_goals(*first)
            )
            achieved, infos = after["achieved_goal"][:relabelled], self.infos[first]
            (rewards[:relabelled],) = self.env.env_method(
                "compute_reward", achieved, goals, infos, indices=[0]
            )
        terminal = self.dones[steps, copies] * (1 - self.timeouts[steps, copies])
        return DictReplayBufferSamples(
            observations={key: self._tensor(part) for key, part in before.items()},
            actions=self._tensor(self.actions[steps, copies]),
            next_observations={key: self._tensor(part) for key, part in after.items()},
            dones=self._tensor(terminal[:, None]),
            rewards=self._tensor(rewards[:, None]),
        )

    def _draw_finished(self, count: int) -> tuple[Array, Array]:
        """Uniform draws among the transitions of finished episodes, by rejection."""
        finished = self.ep_length[: self.size()].ravel()
        drawn = np.zeros(0, np.int64)
        while len(drawn) < count:
            tried = self.rng.integers(len(finished), size=2 * count)
            drawn = np.concatenate([drawn, tried[finished[tried] > 0]])
        return np.divmod(drawn[:count], self.n_envs)

    def _tensor(self, array: Array) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)
