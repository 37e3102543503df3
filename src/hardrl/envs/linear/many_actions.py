"""Linear Q* with a constant action gap, yet exponential to learn online (after Wang, Wang and Kakade).

Unit vectors e_0 … e_M have ρ(i, j) = ⟨e_i, e_j⟩ within ±γ. Action a (numbered a − 1) leads from state i to
state a with probability P(i, a) = ρ(i, a) + 2γ, or 0 if a = i, and otherwise ends the episode. Rewards are
arranged so that Q*(i, a) = P(i, a)·ρ(a, a*), but only playing a* or surviving to the last level shows a*.
"""

import math
from typing import NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from hardrl import limits
from hardrl.envs.dynamics import FAILURE, ONGOING, Array, register_dynamics
from hardrl.envs.levels import LEVEL, NEAR_OPTIMAL, LevelledLinear, at_level, observe_state, zero_features
from hardrl.envs.noise import instance_stream, uniform
from hardrl.errors import InputError

GAMMA = 0.25
INDEX = 1
_ROUNDING = 1e-9
_MOST_ACTIONS, _MOST_DIMENSIONS = 20_000, 4_096
_CANDIDATES, _PATIENCE = 256, 40  # vectors drawn at once, and fruitless such draws before giving up


class ManyActionsModel(NamedTuple):
    vectors: Array  # e [M + 1, d]
    overlaps: Array  # ρ(i, a*) [M + 1]
    values: Array  # V*(i) [M + 1], the same at every level
    best: int  # a*
    horizon: int


def _step(model: ManyActionsModel, state: Array, action: int, noise: Array) -> tuple[float, int, float]:
    level, here, there = state[LEVEL], state[INDEX], action + 1
    overlap = 0.0
    for k in range(model.vectors.shape[1]):
        overlap += model.vectors[here, k] * model.vectors[there, k]
    survival = 0.0 if here == there else overlap + 2 * GAMMA
    q = survival * model.overlaps[there]
    regret = max(model.values[here] - q, 0.0)
    state[LEVEL], state[INDEX] = model.horizon, 0
    if level + 1 == model.horizon or there == model.best:
        return q, FAILURE, regret
    if uniform(noise) >= survival:
        return -2 * GAMMA * survival, FAILURE, regret
    state[LEVEL], state[INDEX] = level + 1, there
    return -2 * GAMMA * survival, ONGOING, regret


register_dynamics(ManyActionsModel, _step, observe_state)


class ManyActions(LevelledLinear):
    """Linear values over exponentially many actions, of which one is good and the rest tell nothing."""

    size_name = "horizon"
    size_limits = (1, 30)
    low_regret = NEAR_OPTIMAL
    fixed_length = False
    model: ManyActionsModel

    def __init__(
        self,
        size: int = 8,
        instance: int = 0,
        actions: int | None = None,
        dimension: int | None = None,
        vectors: ArrayLike | None = None,
        secret: int | None = None,
    ) -> None:
        """Unit vectors e₀ … e_M have inner products ρ(i, j) within ±γ, for γ = 1/4.

        In state i, action a leads to state a with probability P = ρ(i, a) + 2γ, or 0 if a = i. Otherwise the
        episode ends, as it always does after the hidden action a*.

        Args:
            size: The horizon H, from 1 to 30.
            instance: Picks the hidden parts, from 0.
            actions: M, from 4 to 20,000. The default is ⌈4·(4/3)^(H−1)⌉.
            dimension: The length of the vectors, at most 4,096, and by default 16 for each bit of M. The
                features have one more coordinate.
            vectors: e₀ … e_M as rows, in place of `actions` and `dimension`. They are drawn by default.
            secret: The action a*, from 1 to M. It is drawn by default.

        Observation:
            `(level, i)`, from `(0, 0)`. Every episode ends in `(H, 0)`.

        Actions:
            Action a has the number a − 1.

        Reward:
            P for a*. Any other action pays −2γP, or P·ρ(a, a*) at the last level.

        Success:
            Low regret.

        A task offers:
            `state_features`, `action_features` and `states`.

        Ground truth:
            Q* = P·ρ(a, a*), with φ = (P·e_a, 0) and ψ = (e_i, 1). V* = ρ(i, a*) + 2γ is linear at every state
            that an episode can reach, but not at i = a*. `states` lists that state anyway, since a gap would
            reveal it.
        """
        self.horizon = horizon = self.checked_size(size)
        rng = instance_stream("many-actions", horizon, instance)
        if vectors is None:
            vectors = _draw_vectors(rng, *_shape(horizon, actions, dimension))
        elif actions is None and dimension is None:
            vectors = _checked_vectors(vectors)
        else:
            raise InputError("vectors already say the actions and the dimension: give only one or the other")
        self.num_actions = count = len(vectors) - 1
        drawn = int(rng.integers(count)) + 1
        best = drawn if secret is None else limits.whole_number("secret", secret, 1, count)
        overlaps = vectors @ vectors[best]
        values = overlaps + 2 * GAMMA
        # No episode reaches the state a*, but a simulator may start there. It cannot play a* again.
        values[best] = np.delete(values * overlaps, [0, best]).max(initial=0.0)
        self.model = ManyActionsModel(vectors, overlaps, values, best, horizon)
        self.start = np.zeros(2, np.int64)
        self.raw_space = spaces.MultiDiscrete([horizon + 1, count + 1])
        self.return_range = (-3 * GAMMA**2 * (2 * horizon - 1), 3 * GAMMA)

    def _survival(self, observations: Array) -> Array:
        """P(i, a) [B, A], and 0 at terminal states."""
        here, vectors = observations[:, INDEX], self.model.vectors
        limits.check_bytes(f"the actions of {len(here):,} states", 8 * len(here) * self.num_actions)
        can_move = (here[:, None] != np.arange(1, len(vectors))) & ~self.is_terminal(observations)[:, None]
        return (vectors[here] @ vectors[1:].T + 2 * GAMMA) * can_move

    def q_values(self, observations: Array) -> Array:
        return self._survival(observations) * self.model.overlaps[1:]

    def values(self, observations: Array) -> Array:
        return self.model.values[observations[:, INDEX]] * ~self.is_terminal(observations)

    def psi(self, observations: Array) -> Array:
        """ψ(i) = (e_i, 1)."""
        psi = zero_features(len(observations), self.model.vectors.shape[1] + 1)
        rows = ~self.is_terminal(observations)
        psi[rows, :-1], psi[rows, -1] = self.model.vectors[observations[rows, INDEX]], 1.0
        return psi

    def phi(self, observations: Array) -> Array:
        """φ(i, a) = (P(i, a)·e_a, 0)."""
        phi = zero_features(len(observations), self.num_actions, self.model.vectors.shape[1] + 1)
        np.multiply(self._survival(observations)[..., None], self.model.vectors[1:], out=phi[..., :-1])
        return phi

    def optimal_weights(self) -> tuple[Array, Array]:
        best = self.model.vectors[self.model.best]
        return np.append(best, 0.0), np.append(best, 2 * GAMMA)

    def count_states(self, level: int) -> int:
        return self.num_actions if level else 1

    def list_states(self, level: int) -> Array:
        """The state a* is among them: leaving it out would give it away."""
        return at_level(level, np.arange(self.count_states(level)) + (level > 0))

    def render(self, state: Array) -> str:
        ended = state[LEVEL] == self.horizon
        return "ended\n" if ended else f"level {state[LEVEL]} of {self.horizon}, state {state[INDEX]}\n"


def _shape(horizon: int, actions: int | None, dimension: int | None) -> tuple[int, int]:
    """(M + 1, d). By default M grows as (3γ)^−H, the least that surviving costs, and d as log M."""
    count = math.ceil(4 * (3 * GAMMA) ** (1 - horizon)) if actions is None else actions
    count = limits.whole_number("actions", count, 4, _MOST_ACTIONS)
    width = 16 * count.bit_length() if dimension is None else dimension
    return count + 1, limits.whole_number("dimension", width, most=_MOST_DIMENSIONS)


def _draw_vectors(rng: np.random.Generator, count: int, width: int) -> Array:
    """Draw from {±1/√d}^d, and keep what is nearly orthogonal to all that was kept before."""
    signs, kept, fruitless = np.empty((count, width), np.float32), 0, 0
    while kept < count:
        drawn = (2 * rng.integers(2, size=(_CANDIDATES, width)) - 1).astype(np.float32)
        drawn = drawn[(abs(drawn @ signs[:kept].T) <= GAMMA * width).all(axis=1)]
        fruitless = 0 if len(drawn) else fruitless + 1
        if fruitless == _PATIENCE:
            raise InputError(f"dimension {width} is too small for {count - 1:,} nearly orthogonal actions")
        while len(drawn) and kept < count:
            signs[kept] = drawn[0]
            drawn, kept = drawn[abs(drawn @ drawn[0]) <= GAMMA * width], kept + 1
    return signs.astype(np.float64) / math.sqrt(width)


def _checked_vectors(given: ArrayLike) -> Array:
    try:
        vectors = np.array(given, np.float64, order="C")
    except TypeError, ValueError:
        vectors = np.empty(0)
    if vectors.ndim != 2 or not 3 <= len(vectors) <= _MOST_ACTIONS + 1:
        raise InputError(
            f"vectors must be a matrix of 3 to {_MOST_ACTIONS + 1:,} rows: the start, then the actions"
        )
    for i, vector in enumerate(vectors):
        if not abs(vector @ vector - 1) <= _ROUNDING:
            raise InputError(f"vector {i} must have length 1, not {np.linalg.norm(vector):g}")
        if abs(vectors[:i] @ vector).max(initial=0) > GAMMA + _ROUNDING:
            raise InputError(f"vector {i} has an inner product past ±{GAMMA} with an earlier one")
    return vectors
