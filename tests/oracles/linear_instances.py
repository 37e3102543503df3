"""Linear Q* and V* as a user would write them: plain Gymnasium, one observation at a time, no hardrl.

Each instance is a finite layered MDP that gives `psi`, `phi`, `make_env` and, for checking, the exact `loss`.
"""

import functools

import gymnasium
import numpy as np
from gymnasium import spaces


class InstanceEnv(gymnasium.Env):
    def __init__(self, instance):
        self.instance = instance
        self.observation_space, self.action_space = instance.space, spaces.Discrete(instance.actions)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation = self.instance.start(self.np_random)
        return self.observation, {}

    def step(self, action):
        self.observation, reward, ended = self.instance.draw(self.observation, int(action), self.np_random)
        return self.observation, reward, ended, False, {}


class Instance:
    def make_env(self):
        return InstanceEnv(self)

    def simulator(self, seed=0):
        rng = np.random.default_rng(seed)
        return lambda observation, action: self.draw(observation, int(action), rng)

    def loss(self, policy):
        return self.best - self.value(policy)


def rotation(rng, dimension):
    return np.linalg.qr(rng.normal(size=(dimension, dimension)))[0]


def perturbed(features, error, seed):
    """`features` with Gaussian errors that are fixed for each observation."""

    def inexact(observation):
        exact, rng = features(observation), np.random.default_rng([seed, *np.ravel(observation).astype(int)])
        return exact + error * rng.normal(size=exact.shape)

    return inexact


class Lock(Instance):
    """Two live latent states and a dead one on each level. One secret action keeps a live state alive.

    The last step pays 1 with probability 0.8 if alive, else 0.1. An observation is one number for its level
    and state, and the features add two irrelevant coordinates of the state. With `sudden`, a wrong action
    ends the episode at once. The features of terminal states are not zero.
    """

    best, DEAD = 0.8, 2

    def __init__(self, states=30, horizon=4, actions=2, seed=0, sudden=False):
        rng = np.random.default_rng(seed)
        self.states, self.horizon, self.actions, self.sudden = states, horizon, actions, sudden
        self.space = spaces.Discrete((horizon + 1) * states)
        self.secret = rng.integers(actions, size=(horizon, 2))
        self.turn_psi, self.turn_phi = (
            rotation(rng, 3 * horizon + 2),
            rotation(rng, 3 * horizon * actions + 2),
        )
        self.context = rng.uniform(-1, 1, (states, 2))

    def start(self, rng):
        return 0

    def draw(self, observation, action, rng):
        level, state = divmod(int(observation), self.states)
        alive = state % 3 != self.DEAD and action == self.secret[level, state % 3]
        latent = int(rng.random() < 0.5) if alive else self.DEAD
        successor = (level + 1) * self.states + 3 * int(rng.random() * (self.states // 3)) + latent
        ended = level + 1 == self.horizon or (self.sudden and not alive)
        return successor, float(ended and rng.random() < (0.8 if alive else 0.1)), ended

    def _cell(self, observation):
        level, state = divmod(int(observation), self.states)
        return 3 * min(level, self.horizon - 1) + state % 3, self.context[state]

    def psi(self, observation):
        cell, context = self._cell(observation)
        return self.turn_psi[cell] + context @ self.turn_psi[-2:]

    def phi(self, observation):
        cell, context = self._cell(observation)
        return self.turn_phi[cell * self.actions : (cell + 1) * self.actions] + context @ self.turn_phi[-2:]

    def optimal_weights(self):
        q = np.full((self.horizon, 3, self.actions), 0.1)
        np.put_along_axis(q[:, :2], self.secret[..., None], 0.8, axis=2)
        return q.ravel() @ self.turn_phi[:-2], q.max(axis=2).ravel() @ self.turn_psi[:-2]

    def value(self, policy):
        """Exact up to 300 states a level. Beyond, the first 300 are a fair sample of all."""
        alive = float(policy(0) == self.secret[0, 0])
        live = [state for state in range(min(self.states, 300)) if state % 3 != self.DEAD]
        for level in range(1, self.horizon):
            alive *= np.mean([policy(level * self.states + s) == self.secret[level, s % 3] for s in live])
        return 0.1 + 0.7 * alive


class Bits(Instance):
    """Choose one bit ±1 a level, which flips with probability 0.1. The last step pays Bernoulli(½ + c·x)."""

    actions, KEPT = 2, 0.8

    def __init__(self, horizon=12, seed=0, box=True):
        rng = np.random.default_rng(seed)
        self.horizon, self.box = horizon, box
        sizes = rng.uniform(0.5, 1.5, horizon)
        self.c = rng.choice([-0.5, 0.5], horizon) * sizes / sizes.sum()
        self.best = 0.5 + self.KEPT * np.abs(self.c).sum()
        self.space = spaces.Box(0, 2, (horizon,), np.float32) if box else spaces.MultiDiscrete([3] * horizon)

    def start(self, rng):
        return np.ones(self.horizon, self.space.dtype)  # The observation is the bits plus 1, so 1 is unset.

    def draw(self, observation, action, rng):
        level, successor = np.count_nonzero(observation != 1), observation.copy()
        successor[level] = 2 * (action ^ (rng.random() < 0.1))
        ended = level + 1 == self.horizon
        return successor, float(ended and rng.random() < 0.5 + self.c @ (successor - 1)), bool(ended)

    def psi(self, observation):
        level = min(np.count_nonzero(observation != 1), self.horizon - 1)
        return np.concatenate([observation - 1, np.eye(self.horizon)[level]])

    def phi(self, observation):
        features = np.tile(self.psi(observation), (2, 1))
        features[:, min(np.count_nonzero(observation != 1), self.horizon - 1)] = -self.KEPT, self.KEPT
        return features

    def value(self, policy, observation=None, level=0):
        observation = self.start(None) if observation is None else observation
        if level == self.horizon:
            return 0.5 + self.c @ (observation - 1)
        action, total = policy(observation), 0.0
        for bit in (0, 1):
            successor = observation.copy()
            successor[level] = 2 * bit
            total += (0.9 if bit == action else 0.1) * self.value(policy, successor, level + 1)
        return total


class Padded(Instance):
    """A random tabular MDP whose features are a rotation of (the true value, random coordinates).

    Every step pays. With `random_start`, an episode begins at any state of the first level.
    """

    def __init__(self, states=50, horizon=5, actions=3, dimension=16, seed=0, random_start=False):
        rng = np.random.default_rng(seed)
        self.horizon, self.actions, self.starts = horizon, actions, states if random_start else 1
        self.space = spaces.MultiDiscrete([horizon + 1, states])
        self.successors = rng.integers(states, size=(horizon, states, actions, 2))
        self.rewards = rng.random((horizon, states, actions))
        q, v = np.zeros((horizon + 1, states, actions)), np.zeros((horizon + 1, states))
        for level in reversed(range(horizon)):
            q[level] = self.rewards[level] / horizon + v[level + 1][self.successors[level]].mean(axis=2)
            v[level] = q[level].max(axis=1)
        self.best = v[0, : self.starts].mean()
        self.phis, self.psis = (self._pad(values, dimension, rng) for values in (q, v))

    @staticmethod
    def _pad(values, dimension, rng):
        noise = rng.uniform(-1, 1, (*values.shape, dimension - 1)) / np.sqrt(dimension)
        return np.concatenate([values[..., None], noise], axis=-1) @ rotation(rng, dimension)

    def start(self, rng):
        return np.array([0, rng.integers(self.starts)])

    def draw(self, observation, action, rng):
        level, state = observation.tolist()
        successor = np.array([level + 1, self.successors[level, state, action, int(rng.random() < 0.5)]])
        reward = (rng.random() < self.rewards[level, state, action]) / self.horizon
        return successor, reward, level + 1 == self.horizon

    def psi(self, observation):
        return self.psis[tuple(observation)]

    def phi(self, observation):
        return self.phis[tuple(observation)]

    def value(self, policy):
        @functools.cache
        def value_from(level, state):
            if level == self.horizon:
                return 0.0
            action = policy(np.array([level, state]))
            later = np.mean([value_from(level + 1, int(s)) for s in self.successors[level, state, action]])
            return self.rewards[level, state, action] / self.horizon + later

        return np.mean([value_from(0, state) for state in range(self.starts)])


class Tabular(Instance):
    """A small MDP whose shape, transitions and rewards are all drawn. Half pay on the last step only.

    Its `features` are "one-hot" in the state, one-hot in a "latent" state that several share, or "padded".
    """

    def __init__(self, seed, features):
        rng = np.random.default_rng(seed)
        horizon, states, actions = (int(rng.integers(*span)) for span in ((2, 6), (3, 13), (2, 4)))
        self.horizon, self.states, self.actions = horizon, states, actions
        self.space = spaces.Discrete((horizon + 1) * states)
        kinds = int(rng.integers(2, 4)) if features == "latent" else states
        kind = np.arange(states) % kinds
        moves = rng.dirichlet(np.full(kinds, 0.3), (horizon, kinds, actions))
        self.moves = moves[:, kind][..., kind] / np.bincount(kind)[kind]
        self.prizes = np.full(horizon, 1 / horizon) if rng.random() < 0.5 else np.eye(horizon)[-1]
        self.chances = rng.random((horizon, kinds, actions))[:, kind]
        q = self._q(lambda level, q: q.max(axis=1))
        self.best = q[0, 0].max()
        if features == "padded":
            dimension = int(rng.integers(2, 9))
            self.phis, self.psis = (Padded._pad(values, dimension, rng) for values in (q, q.max(axis=2)))
        else:
            self.psis = np.eye(horizon * kinds).reshape(horizon, kinds, -1)[:, kind]
            self.phis = np.eye(horizon * kinds * actions).reshape(horizon, kinds, actions, -1)[:, kind]

    def _q(self, choose):
        q, later = np.zeros_like(self.chances), np.zeros(self.states)
        for level in reversed(range(self.horizon)):
            q[level] = self.prizes[level] * self.chances[level] + self.moves[level] @ later
            later = choose(level, q[level])
        return q

    def start(self, rng):
        return 0

    def draw(self, observation, action, rng):
        level, state = divmod(int(observation), self.states)
        successor = self.moves[level, state, action, :-1].cumsum().searchsorted(rng.random())
        reward = self.prizes[level] * (rng.random() < self.chances[level, state, action])
        return (level + 1) * self.states + int(successor), reward, level + 1 == self.horizon

    def psi(self, observation):
        return self.psis[divmod(int(observation), self.states)]

    def phi(self, observation):
        return self.phis[divmod(int(observation), self.states)]

    def value(self, policy):
        def choose(level, q):
            return np.array([row[policy(level * self.states + state)] for state, row in enumerate(q)])

        return self._q(choose)[0, 0, policy(0)]
