"""A random MDP as a user would write it, with exact values from plain backward induction."""

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation

import hardrl

KINDS = ("discrete", "multidiscrete", "box")


class SmallMdp:
    """S states at each of H levels. Some actions end the episode early, and only the last step pays.

    The return is `shift + unit * x` with x in [0, 1]. The shift is paid at the first step.
    """

    def __init__(self, seed=0, kind="box", random=True, unit=1.0, shift=0.0, shape=(3, 3, 2)):
        rng = np.random.default_rng(seed)
        self.kind, self.random, self.unit, self.shift, self.rng = kind, random, unit, shift, rng
        self.horizon, self.size, self.actions = self.shape = shape
        self.moves = rng.dirichlet(np.full(self.size, 0.3), shape)  # [H, S, A, S]
        if not random:
            self.moves = np.eye(self.size)[self.moves.argmax(axis=-1)]
        self.ends = rng.random(shape) < 0.2
        self.ends[0], self.ends[-1] = False, True
        self.prizes = rng.random(shape) * self.ends
        pairs = self.size * self.actions
        self.rotation = np.linalg.qr(rng.normal(size=(pairs, pairs)))[0]
        self.space = {
            "discrete": spaces.Discrete((self.horizon + 1) * self.size, start=5),
            "multidiscrete": spaces.MultiDiscrete([self.horizon + 1, self.size]),
            "box": spaces.Box(-1, self.size, (2,), np.float32),
            "dict": spaces.Dict(level=spaces.Discrete(self.horizon + 1), state=spaces.Discrete(self.size)),
        }[kind]

    def encode(self, level, state):
        return {
            "discrete": 5 + level * self.size + int(state),
            "multidiscrete": np.array([level, state]),
            "box": np.array([state - 0.5, level / self.horizon], np.float32),
            "dict": {"level": level, "state": int(state)},
        }[self.kind]

    def decode(self, observation):
        if self.kind == "discrete":
            return divmod(int(observation) - 5, self.size)
        if self.kind == "box":
            return round(observation[1] * self.horizon), round(observation[0] + 0.5)
        return tuple(observation.values() if self.kind == "dict" else observation)

    def simulate(self, observation, action):
        level, state = self.decode(observation)
        prize = self.prizes[level, state, action]
        draws = self.rng.random(2)
        reward = self.unit * (draws[0] < prize if self.random else prize) + self.shift * (level == 0)
        successor = min(self.moves[level, state, action].cumsum().searchsorted(draws[1]), self.size - 1)
        return self.encode(level + 1, successor), reward, self.ends[level, state, action]

    def task(self, budget, scales=1.0, stacked=True, wrap=lambda seen: seen, **changes):
        def features(observation):
            level, state = self.decode(observation)
            own = self.rotation.reshape(self.size, self.actions, -1)[state] * scales
            return np.kron(np.eye(self.horizon)[level], own) if stacked else own

        settings = {
            "action_features": features,
            "simulate": self.simulate,
            "states": lambda level: [self.encode(level, state) for state in range(self.size)],
            "return_range": (self.shift, self.shift + self.unit),
        }
        return hardrl.Task.from_env(
            lambda: TransformObservation(SmallEnv(self), wrap, None),
            horizon=self.horizon,
            budget=budget,
            **settings | changes,
        )

    def value(self, policy=None):
        """The start's value under `policy`, or V*."""
        values = np.zeros(self.size)
        for level in reversed(range(self.horizon)):
            q = self.prizes[level] + ~self.ends[level] * (self.moves[level] @ values)
            values = q.max(axis=1)
            if policy:
                values = np.array([q[s, policy(self.encode(level, s))] for s in range(self.size)])
        return self.shift + self.unit * values[0]

    def loss(self, policy):
        return (self.value() - self.value(policy)) / self.unit


class SmallEnv(gymnasium.Env):
    def __init__(self, mdp):
        self.mdp, self.observation_space, self.action_space = mdp, mdp.space, spaces.Discrete(mdp.actions)

    def reset(self, *, seed=None, options=None):
        self.observation = self.mdp.encode(0, 0)
        return self.observation, {}

    def step(self, action):
        self.observation, reward, ended = self.mdp.simulate(self.observation, action)
        return self.observation, reward, ended, False, {}
