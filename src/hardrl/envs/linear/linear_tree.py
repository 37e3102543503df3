"""A binary tree with linear V* and Q* that is no linear MDP: its transitions from depth h have rank 2^(h+1).

The root is node 1, and action a leads from x to 2x + a. Node x asks for one coordinate i(x) of a hidden
u ∈ {±1}^n, chosen by a hash, and the action answers 2a − 1. A leaf is worth 1 − (wrong answers)/H.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hardrl import limits
from hardrl.compiling import inline, kernel
from hardrl.envs.dynamics import FAILURE, ONGOING, SUCCESS, Array, register_dynamics
from hardrl.envs.levels import LEVEL, LevelledLinear, zero_features
from hardrl.envs.linear.sha256 import hash_pair
from hardrl.envs.noise import instance_stream, uniform
from hardrl.envs.trees import PATH, WRONG, Tree, checked_choices, descend, observe_path
from hardrl.errors import InputError
from hardrl.options import one_of

_DIMENSION = 8
_KEPT_NODES = 2**12  # The top of the tree, which every episode passes, is hashed once.


class LinearTreeModel(NamedTuple):
    answers: Array  # int64 [n], the right action for each coordinate
    kept: Array  # int64: i(x) of the first nodes
    hash_seed: int
    noisy: bool


@inline
def _asked(model: LinearTreeModel, node: int) -> int:
    """i(x)."""
    if node < len(model.kept):
        return model.kept[node]
    return np.int64(hash_pair(model.hash_seed, node) % np.uint64(len(model.answers))).item()


def _step(model: LinearTreeModel, state: Array, action: int, noise: Array) -> tuple[float, int, float]:
    node, horizon = 1, len(state) - PATH
    for level in range(state[LEVEL]):
        node = 2 * node + state[PATH + level] - 1
    wrong = action != model.answers[_asked(model, node)]
    regret = wrong / horizon
    if not descend(state, action, wrong):
        return 0.0, ONGOING, regret
    mean = 1.0 - state[WRONG] / horizon
    reward = (1.0 if uniform(noise) < mean else 0.0) if model.noisy else mean
    return reward, FAILURE if state[WRONG] else SUCCESS, regret


register_dynamics(LinearTreeModel, _step, observe_path)


@kernel
def _ask_along(model: LinearTreeModel, paths: Array, asked: Array) -> None:
    for row in range(len(paths)):
        node = 1
        for level in range(paths.shape[1]):
            asked[row, level] = _asked(model, node)
            if paths[row, level] == 0:
                break
            node = 2 * node + paths[row, level] - 1


@kernel
def _ask_first(model: LinearTreeModel, asked: Array) -> None:
    for node in range(len(asked)):
        asked[node] = _asked(model, node)


class LinearTree(Tree, LevelledLinear):
    """A tree of 2^H leaves whose values are linear in a few known features."""

    size_name = "horizon"
    size_limits = (1, 62)  # A node's number fits one word.
    model: LinearTreeModel

    def __init__(
        self,
        size: int = 8,
        instance: int = 0,
        dimension: int | None = None,
        noisy: bool = True,
        secret: Sequence[int] | None = None,
        hash_seed: int | None = None,
    ) -> None:
        """A vector u of d − 1 signs is hidden, and each node asks for one of them. It is no linear MDP.

        The root is node 1, and action a leads from x to 2x + a. To find the coordinate that node x asks for,
        take the first eight bytes of the SHA-256 of `"{hash_seed}:{x}"`, big-endian, modulo d − 1.

        Args:
            size: The horizon H, from 1 to 62.
            instance: Picks the hidden parts, from 0.
            dimension: The number of features d, from 2 to 1,000,000, and by default 8.
            noisy: False pays each leaf's mean, as `elimination` needs.
            secret: The vector u, which also sets d. It is drawn by default.
            hash_seed: Decides which node asks what, which the features reveal. It is drawn by default.

        Observation:
            The path, int8 [H]. An entry is 0 until its step is taken, and then the action plus 1.

        Actions:
            0 answers −1, and 1 answers +1.

        Reward:
            A leaf pays 1 with probability 1 − (wrong answers)/H.

        Success:
            Reaching the one leaf with no wrong answer, whatever it pays.

        A task offers:
            `state_features`, `action_features` and `states`.
        """
        self._grow(self.checked_size(size), instance, dimension, noisy, secret, hash_seed)

    def _grow(
        self,
        horizon: int,
        instance: int,
        dimension: int | None,
        noisy: bool,
        secret: Sequence[int] | None,
        hash_seed: int | None,
    ) -> None:
        self.plant(horizon, 2)
        rng = instance_stream("linear-tree", horizon, instance)
        drawn_seed = int(rng.integers(2**31))
        seed = drawn_seed if hash_seed is None else limits.whole_number("hash_seed", hash_seed, least=0)
        self.secret = _secret(rng, dimension, secret)  # u [n]
        noisy = bool(one_of("noisy", noisy, (True, False)))
        model = LinearTreeModel((self.secret + 1) // 2, np.zeros(0, np.int64), seed, noisy)
        kept = np.empty(min(2**horizon, _KEPT_NODES), np.int64)
        _ask_first(model, kept)
        self.model = model._replace(kept=kept)

    def asked(self, paths: Array) -> Array:
        """i(x) [B, H] at each node of the paths, their ends included."""
        asked = np.zeros(paths.shape, np.int64)
        _ask_along(self.model, paths, asked)
        return asked

    def right_actions(self, paths: Array) -> Array:
        return self.model.answers[self.asked(paths)]

    def q_values(self, observations: Array) -> Array:
        wrong, ongoing = self.wrong_after(observations)
        return ongoing * (1 - wrong / self.horizon)

    def psi(self, observations: Array) -> Array:
        """ψ(x) = f(x) = (1 − h/2H, z/2H), where z_i sums the path's answers about coordinate i."""
        return self._features(observations, self.asked(observations)) * (observations[:, -1:] == 0)

    def phi(self, observations: Array) -> Array:
        """φ(x, a) = f(2x + a)."""
        asked, unit = self.asked(observations), 0.5 / self.horizon
        phi = zero_features(len(observations), 2, len(self.secret) + 1)
        rows = np.flatnonzero(observations[:, -1] == 0)
        phi[rows] = self._features(observations[rows], asked[rows])[:, None]
        phi[rows, :, 0] -= unit
        phi[rows, :, 1 + asked[rows, np.count_nonzero(observations[rows], axis=1)]] += (-unit, unit)
        return phi

    def _features(self, paths: Array, asked: Array) -> Array:
        sums = zero_features(len(paths), len(self.secret) + 1)
        sums[:, 0] = 2 * self.horizon - np.count_nonzero(paths, axis=1)
        places = sums.shape[1] * np.arange(len(paths))[:, None] + 1 + asked
        np.add.at(sums.reshape(-1), places.ravel(), np.array([0.0, -1.0, 1.0])[paths.ravel()])
        return sums / (2 * self.horizon)

    def optimal_weights(self) -> tuple[Array, Array]:
        return np.append(1.0, self.secret), np.append(1.0, self.secret)


class LinearTreeByDimension(LinearTree):
    """The linear tree with d features and 2(d − 1) levels, where guessing the weights is no longer cheap."""

    size_name = "dimension"
    size_limits = (2, 32)

    def __init__(self, size: int = 5, instance: int = 0, noisy: bool = True) -> None:
        """Observation, actions, reward, success and what a task offers are those of `linear-tree`.

        Args:
            size: The dimension d, from 2 to 32.
            instance: Picks the hidden parts, from 0.
            noisy: False pays each leaf's mean, as `elimination` needs.
        """
        self._grow(2 * (self.checked_size(size) - 1), instance, size, noisy, None, None)


def _secret(rng: np.random.Generator, dimension: int | None, given: Sequence[int] | None) -> Array:
    width = _DIMENSION if dimension is None else dimension
    width = limits.whole_number("dimension", width, 2, limits.FEATURE_DIMENSION)
    if given is None:
        return 2 * rng.integers(2, size=width - 1) - 1
    secret = checked_choices("secret", given, range(-1, 2, 2))
    if dimension is not None and width != len(secret) + 1:
        raise InputError(f"a secret of {len(secret)} signs has dimension {len(secret) + 1}, not {width}")
    return secret
