"""Playing episodes, and the batch that they make."""

import copy
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np
from scipy.sparse import csr_array

from hardrl.agents.linear.states import Features, States, key_of
from hardrl.agents.observations import count_actions
from hardrl.envs.dynamics import Array
from hardrl.errors import InputError
from hardrl.tasks.capabilities import HasActionFeatures, HasStateFeatures, has
from hardrl.tasks.task import Task
from hardrl.types import Env, Observation

ENDED = -1  # the state's number once an episode is over
Chooser = Callable[[States], Array]  # an action for each state
# Built-in problems compute features faster in bulk. A user's environment may be costly or unsafe to copy.
_BUILT_IN_LANES = 64


@dataclass(frozen=True)
class Batch:
    """Step h of episode i goes from `states[at[i, h]]` to `states[to[i, h]]`."""

    states: States
    at: Array  # [m, H]
    to: Array  # [m, H]
    actions: Array  # [m, H]
    rewards: Array  # [m, H]

    def __len__(self) -> int:
        return len(self.at)

    @cached_property
    def alive(self) -> Array:
        return self.at != ENDED

    @cached_property
    def returns(self) -> Array:
        return self.rewards.sum(axis=1)

    @cached_property
    def paid_before(self) -> Array:
        return self.rewards.cumsum(axis=1) - self.rewards


def sums_by(groups: Array, count: int, numbers: Array, rows: Array) -> Array:
    """[count, d]: for each group, the sum of rows[numbers] over its members, of which ended ones add 0."""
    live = numbers != ENDED
    return csr_array((np.ones(live.sum()), (groups[live], numbers[live])), (count, len(rows))) @ rows


class Player:
    """The environments and the feature memory of one run."""

    def __init__(self, task: Task) -> None:
        psi = task.state_features if has(task, HasStateFeatures) else None
        phi = task.action_features if has(task, HasActionFeatures) else None
        self.task, self.features, self.rng = task, Features(task, psi, phi), np.random.default_rng(task.seed)
        self.num_actions = count_actions(task)
        self.envs = [task.make_env()]

    def start(self) -> States:
        """A start state. An episode counts from its first step, so this is free."""
        return self.features.states([copy.deepcopy(self.envs[0].reset()[0])])

    def lanes(self, episodes: int) -> list[Env]:
        wanted = min(episodes, _BUILT_IN_LANES if "game" in self.task.offers else 1)
        self.envs += [self.task.make_env() for _ in range(wanted - len(self.envs))]
        return self.envs[:wanted]

    def close(self) -> None:
        for env in self.envs:
            env.close()


class Rollouts:
    """The episodes of one policy, which can be added to. Each is left after `steps` at the latest."""

    def __init__(self, player: Player, choose: Chooser, steps: float = inf) -> None:
        self._player, self._choose, self._horizon = player, choose, int(min(steps, player.task.horizon))
        self._numbers: dict[Hashable, int] = {}
        self._observations: list[Observation] = []
        self._keys: list[Hashable] = []
        self._chosen: list[int] = []
        self._steps: list[float] = []  # episode, level, state, action and reward of each in turn
        self._table = np.zeros((0, 5))
        self.episodes = 0

    def play(self, episodes: int, uniform_at: int | None = None) -> None:
        """Play whole episodes. At the level `uniform_at` the action is uniformly random."""
        target = self.episodes + episodes
        while self.episodes < target:
            self._play_together(self._player.lanes(target - self.episodes), uniform_at)

    def batch(self) -> Batch:
        self._table, self._steps = np.vstack([self._table, np.array(self._steps).reshape(-1, 5)]), []
        if not np.isfinite(self._table).all():
            raise InputError("the environment paid a reward that is not finite")
        episode, level, state, action = self._table[:, :4].astype(int).T
        shape = self.episodes, self._horizon
        at, to = np.full(shape, ENDED), np.full(shape, ENDED)
        actions, rewards = np.zeros(shape, int), np.zeros(shape)
        at[episode, level], actions[episode, level] = state, action
        rewards[episode, level] = self._table[:, 4]
        to[:, :-1] = at[:, 1:]
        return Batch(self._states_from(0), at, to, actions, rewards)

    def _play_together(self, envs: list[Env], uniform_at: int | None) -> None:
        player, chosen, steps, last = self._player, self._chosen, self._steps, self._horizon - 1
        live = [(self.episodes + lane, env, self._number(env.reset()[0])) for lane, env in enumerate(envs)]
        level = 0
        while live:
            if len(chosen) < len(self._keys):
                chosen += self._choose(self._states_from(len(chosen))).tolist()
            following = []
            for episode, env, state in live:
                action = (
                    int(player.rng.integers(player.num_actions)) if level == uniform_at else chosen[state]
                )
                observation, reward, terminated, truncated, _ = env.step(action)
                steps += episode, level, state, action, float(reward)
                if not (terminated or truncated or level == last):
                    following.append((episode, env, self._number(observation)))
            live, level = following, level + 1
        self.episodes += len(envs)

    def _number(self, observation: Observation) -> int:
        key = key_of(observation)
        number = self._numbers.get(key)
        if number is None:
            number = self._numbers[key] = len(self._keys)
            self._keys.append(key)
            # An environment may write its next observation into the same array.
            kept = observation.copy() if isinstance(observation, np.ndarray) else copy.deepcopy(observation)
            self._observations.append(kept)
        return number

    def _states_from(self, first: int) -> States:
        return States(self._player.features, self._observations[first:], self._keys[first:])
