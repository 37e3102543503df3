"""The replay buffer of hindsight experience replay."""

from typing import Any

import numpy as np
from stable_baselines3.common.buffers import DictReplayBuffer
from stable_baselines3.common.type_aliases import DictReplayBufferSamples
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.her.goal_selection_strategy import KEY_TO_GOAL_STRATEGY, GoalSelectionStrategy

from hardrl.envs.dynamics import Array

_UNFINISHED = -1


class HindsightBuffer(DictReplayBuffer):
    """Draws as the library's `HerReplayBuffer` does, which scans all of its memory for every batch.

    Time counts the calls of `add`. Copy i's step at time t is in row (t mod `buffer_size`)·`n_envs` + i.
    """

    def __init__(
        self,
        *arguments: Any,
        env: VecEnv,
        seed: int | None,
        n_sampled_goal: int,
        goal_selection_strategy: GoalSelectionStrategy | str,
        copy_info_dict: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(*arguments, **settings)
        self._env, self._rng, self._keeps_infos = env, np.random.default_rng(seed), copy_info_dict
        self._relabelled_share = 1 - 1 / (n_sampled_goal + 1)
        self._strategy = GoalSelectionStrategy(
            KEY_TO_GOAL_STRATEGY.get(str(goal_selection_strategy).lower(), goal_selection_strategy)
        )
        self._infos = np.full(self.rewards.shape, {}, object)
        # For each transition, the times of its episode's first and last steps.
        self._firsts, self._lasts = np.zeros((2, *self.rewards.shape), np.int64)
        self._time, self._begun = 0, np.zeros(self.n_envs, np.int64)
        self._newest_finished = -self.buffer_size - 1  # the latest first step of a finished episode

    def add(
        self, obs: Any, next_obs: Any, action: Array, reward: Array, done: Array, infos: list[Any]
    ) -> None:
        self._firsts[self.pos], self._lasts[self.pos] = self._begun, _UNFINISHED
        if self._keeps_infos:
            self._infos[self.pos] = infos
        super().add(obs, next_obs, action, reward, done, infos)
        self._time += 1
        for copy in done.nonzero()[0]:
            self._lasts[np.arange(self._begun[copy], self._time) % self.buffer_size, copy] = self._time - 1
            self._newest_finished = max(self._newest_finished, self._begun[copy])
            self._begun[copy] = self._time

    def has_episode(self) -> bool:
        """Whether a whole episode is in memory. A user's episodes may be longer than the horizon says."""
        return self._newest_finished >= self._time - self.buffer_size

    def relabelled(self, batch_size: int) -> int:
        """How many rows at the top of a batch have a goal from hindsight."""
        return int(self._relabelled_share * batch_size)

    def sample(self, batch_size: int, env: object = None) -> Any:
        rows = self._draw(batch_size)
        before = {key: _take(stored, rows) for key, stored in self.observations.items()}
        after = {key: _take(stored, rows) for key, stored in self.next_observations.items()}
        rewards = self.rewards.take(rows)
        if count := self.relabelled(batch_size):
            goals = before["desired_goal"][:count] = after["desired_goal"][:count] = self._goals(rows[:count])
            achieved, infos = after["achieved_goal"][:count], self._infos.take(rows[:count])
            (rewards[:count],) = self._env.env_method("compute_reward", achieved, goals, infos, indices=[0])
        terminal = self.dones.take(rows) * (1 - self.timeouts.take(rows))
        return DictReplayBufferSamples(
            observations={key: self.to_torch(part) for key, part in before.items()},
            actions=self.to_torch(_take(self.actions, rows)),
            next_observations={key: self.to_torch(part) for key, part in after.items()},
            dones=self.to_torch(terminal[:, None]),
            rewards=self.to_torch(rewards[:, None]),
        )

    def _draw(self, count: int) -> Array:
        """Uniform draws among the rows of whole episodes, by rejection."""
        drawn = np.zeros(0, np.int64)
        while len(drawn) < count:
            tried = (self._rng.random(2 * count) * (self.size() * self.n_envs)).astype(np.int64)
            overwritten = self._firsts.take(tried) < self._time - self.buffer_size
            drawn = np.concatenate([drawn, tried[(self._lasts.take(tried) != _UNFINISHED) & ~overwritten]])
        return drawn[:count]

    def _goals(self, rows: Array) -> Array:
        """For each row, a goal that its episode achieved."""
        (slots, copies), times = np.divmod(rows, self.n_envs), self._lasts.take(rows)
        if self._strategy is GoalSelectionStrategy.FUTURE:
            times = self._rng.integers(times - (times - slots) % self.buffer_size, times + 1)
        elif self._strategy is GoalSelectionStrategy.EPISODE:
            times = self._rng.integers(self._firsts.take(rows), times + 1)
        return _take(self.next_observations["achieved_goal"], times % self.buffer_size * self.n_envs + copies)


def _take(stored: Array, rows: Array) -> Array:
    return stored.reshape(-1, *stored.shape[2:]).take(rows, axis=0)
