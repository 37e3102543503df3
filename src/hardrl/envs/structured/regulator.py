"""A kernelised nonlinear regulator (after Kakade and others, 2020): s′ = Wφ(s, a) + σε, φ = e_a ⊗ sign(s).

W hides a cyclic order of the coordinates. In that order, coordinate j + 1 gets the mean c_j·sign(s_j), and
action 1 negates what the last one sends. After d moves, the last step pays 1 if all of s is positive.
"""

import math
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from hardrl.compiling import inline, kernel
from hardrl.envs.dynamics import FAILURE, ONGOING, Array, register_dynamics
from hardrl.envs.levels import LEVEL, NEAR_OPTIMAL, FixedHorizon
from hardrl.envs.noise import instance_stream, normal
from hardrl.errors import InputError
from hardrl.types import Observation

SIGMA = 0.4
_POINT = 1  # From here on, each word of a state holds the bits of one coordinate.
_RHO = math.erf(1 / (SIGMA * math.sqrt(2)))  # E[sign(s′)] where the mean is 1
_BOUND = 5.0  # `normal` stays within 8.6 deviations.


class RegulatorModel(NamedTuple):
    order: Array  # int64 [d], the coordinate at each place of the cycle
    products: Array  # [d + 1]: c_0 ⋯ c_{j−1}
    powers: Array  # [d + 1]: ρ^k
    steered: Array  # [d + 1]: the chance that k − 1 signs, which right actions will set, all end positive


@inline
def _sign(model: RegulatorModel, state: Array, place: int) -> float:
    return 1.0 if state[_POINT + model.order[place]] > 0 else -1.0  # A float's bits have its sign.


@inline
def _q_pair(model: RegulatorModel, state: Array) -> tuple[float, float]:
    """Q* of both actions. Each sign travels on alone, and keeps its course with the correlation ρ a move."""
    count, products = len(model.order), model.products
    moves = count - state[LEVEL]
    others, kept = model.steered[moves], model.powers[moves]
    for place in range(count - moves):  # These no longer pass the action.
        others *= (1 + kept * _sign(model, state, place) * products[place] * products[place + moves]) / 2
    if moves == 0:
        return others, others
    course = _sign(model, state, count - 1) * products[count - 1] * products[count] * products[moves - 1]
    return others * (1 + kept * course) / 2, others * (1 - kept * course) / 2


def _step(model: RegulatorModel, state: Array, action: int, noise: Array) -> tuple[float, int, float]:
    count, (first, second) = len(model.order), _q_pair(model, state)
    sent = (
        _sign(model, state, count - 1) * model.products[count - 1] * model.products[count] * (1 - 2 * action)
    )
    for place in range(count):
        sends = _sign(model, state, place) * model.products[place] * model.products[place + 1]
        state[_POINT + model.order[place]] = np.float64(sent + SIGMA * normal(noise)).view(np.int64)
        sent = sends
    state[LEVEL] += 1
    if state[LEVEL] > count:
        return first, FAILURE, 0.0  # With no move left, Q* is the reward: 1 or 0.
    return 0.0, ONGOING, max(first, second) - (second if action else first)


def _observe(model: RegulatorModel, state: Array, observation: Array) -> None:
    observation[LEVEL] = state[LEVEL]
    for word in range(_POINT, len(state)):
        observation[word] = np.int64(state[word]).view(np.float64)


register_dynamics(RegulatorModel, _step, _observe)


@kernel
def _fill_q(model: RegulatorModel, states: Array, q: Array) -> None:
    for row in range(len(states)):
        if states[row, LEVEL] <= len(model.order):
            q[row, 0], q[row, 1] = _q_pair(model, states[row])


class Regulator(FixedHorizon):
    """Steer a noisy point into the positive orthant, under dynamics that are linear in known features."""

    size_name = "dimension"
    size_limits = (1, 20)  # Beyond that, V* nears the tolerance of low regret.
    low_regret = NEAR_OPTIMAL
    num_actions = 2
    offered = ("dynamics_features", "noise_scale", "reward_function")
    exposed = (*FixedHorizon.exposed, *offered)
    noise_scale = SIGMA
    model: RegulatorModel

    def __init__(self, size: int = 4, instance: int = 0) -> None:
        """A point s starts at a corner of the cube, and moves to Wφ(s, a) + 0.4·ε at each of d + 1 steps.

        There ε is standard normal, φ = e_a ⊗ sign(s), and W hides a cyclic order of the coordinates and a
        sign c_j for each. In that order, coordinate j + 1 gets the mean c_j·sign(s_j).

        Args:
            size: The dimension d, from 1 to 20.
            instance: Picks the hidden parts, from 0.

        Observation:
            `(level, s)` as float32. No state but the start ever recurs.

        Actions:
            0 and 1. Action 1 negates what the last coordinate in the hidden order sends on.

        Reward:
            The last step pays 1 if all of s is positive.

        Success:
            Low regret.

        A task offers:
            `dynamics_features(obs)` [A, A·d], `reward_function(obs)` and `noise_scale`, as a `Regulation`
            takes them.

        Ground truth:
            Let ρ = erf(1/(0.4·√2)), let k moves be left, and let b_j = sign(s_j)·c_j ⋯ c_{j+k−1}. Then V* =
            ∏_{j<d−k} (1 + b_j·ρᵏ)/2 · ∏_{m=1…k} (1 + ρᵐ)/2. The wrong action has 1 − ρᵏ in the last factor.
        """
        count = self.checked_size(size)
        rng, self.horizon = instance_stream("regulator", count, instance), count + 1
        signs, first = 2.0 * rng.integers(2, size=(2, count)) - 1
        powers = _RHO ** np.arange(count + 1)
        steered = np.append(1.0, np.cumprod((1 + powers[:-1]) / 2))
        self.model = RegulatorModel(
            rng.permutation(count), np.append(1.0, np.cumprod(signs)), powers, steered
        )
        self.start = np.append(0, first.view(np.int64))
        low, high = np.array([[0, self.horizon], *[[-_BOUND, _BOUND]] * count], np.float32).T
        self.raw_space = spaces.Box(low, high)

    def as_batch(self, observation: Observation) -> tuple[Array, bool]:
        observations, single = super().as_batch(observation)
        if (observations[:, LEVEL] % 1).any():
            raise InputError("the observation's first entry, its level, is no whole number")
        return observations, single

    def decode(self, observations: Array) -> Array:
        states = observations.astype(np.float64).view(np.int64)
        states[:, LEVEL] = observations[:, LEVEL]
        return states

    def q_values(self, observations: Array) -> Array:
        q = np.zeros((len(observations), 2))
        _fill_q(self.model, self.decode(observations), q)
        return q

    def dynamics_features(self, observation: Observation) -> Array:
        """φ [A, A·d] of one observation, or [B, A, A·d] of a batch."""
        return self.for_each(_features, observation)

    def reward_function(self, observation: Observation) -> Array:
        """What any action pays at one observation, or [B] at a batch."""
        return self.for_each(self._rewards, observation)

    def _rewards(self, observations: Array) -> Array:
        return 1.0 * (
            (observations[:, LEVEL] == self.horizon - 1) & (observations[:, _POINT:] > 0).all(axis=1)
        )

    def render(self, state: Array) -> str:
        point = " ".join(f"{one:+.2f}" for one in state[_POINT:].view(np.float64))
        return f"level {state[LEVEL]} of {self.horizon}, point {point}\n"


def _features(observations: Array) -> Array:
    signs = np.where(observations[:, _POINT:] > 0, 1.0, -1.0)
    return np.kron(np.eye(2), signs[:, None])
