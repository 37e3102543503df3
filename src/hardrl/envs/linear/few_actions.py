"""Linear Q* with p actions, yet exponential to learn online (simplified from Weisz, Szepesvári and György).

A point w ∈ {±1}^p moves in rounds towards a hidden u. An action flips a coordinate, or finishes the round if
that one was flipped in it. A round of j flips shrinks the reward by g(j) = 1 − j/p + j(j − 1)/2p², so an
episode that misses u pays almost nothing. The state is (w, the set F flipped this round, how many finished
rounds had 1 … p flips, ended).
"""

from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from hardrl import limits
from hardrl.compiling import inline, kernel
from hardrl.envs.dynamics import FAILURE, ONGOING, SUCCESS, Array, register_dynamics
from hardrl.envs.levels import observe_state
from hardrl.envs.noise import instance_stream, uniform
from hardrl.envs.problem import LinearProblem
from hardrl.errors import InputError
from hardrl.types import Observation

_DEGREE = 4  # V* is a product of two quadratics in u.
_ENDED = -1


class FewActionsModel(NamedTuple):
    secret: Array  # int64 [p]
    shrinkage: Array  # g [p + 1]


@inline
def _move(state: Array, action: int, count: int) -> bool:
    """Whether it finished a round. This needs no secret, and so leaves the end of the episode alone."""
    if not state[count + action]:
        state[action], state[count + action] = -state[action], 1
        return False
    flips = 0
    for word in range(count, 2 * count):
        flips, state[word] = flips + state[word], 0
    state[2 * count + flips - 1] += 1
    return True


@inline
def _assess(model: FewActionsModel, state: Array) -> tuple[float, int, int]:
    """c·g(x)·g(y), the errors of w, and the finished rounds. y errors lie in F, and x = |F| + the others."""
    count, scale, x, y, errors, rounds = len(model.secret), 1.0, 0, 0, 0, 0
    for i in range(count):
        is_wrong, is_flipped = state[i] != model.secret[i], state[count + i] != 0
        x, y, errors = x + (is_wrong or is_flipped), y + (is_wrong and is_flipped), errors + is_wrong
        finished = state[2 * count + i]
        if finished:
            scale, rounds = scale * model.shrinkage[i + 1] ** finished, rounds + finished
    return scale * model.shrinkage[x] * model.shrinkage[y], errors, rounds


def _step(model: FewActionsModel, state: Array, action: int, noise: Array) -> tuple[float, int, float]:
    count, before = len(model.secret), _assess(model, state)[0]
    has_finished = _move(state, action, count)
    after, errors, rounds = _assess(model, state)
    regret = max(before - after, 0.0)
    if not has_finished or (errors and rounds < count * count):
        return 0.0, ONGOING, regret
    state[len(state) - 1] = 1
    return 1.0 if uniform(noise) < after else 0.0, FAILURE if errors else SUCCESS, regret


register_dynamics(FewActionsModel, _step, observe_state)


@kernel
def _try_every_action(model: FewActionsModel, successors: Array, q: Array) -> None:
    for row in range(len(successors)):
        for action in range(len(model.secret)):
            _move(successors[row, action], action, len(model.secret))
            q[row, action] = _assess(model, successors[row, action])[0]


class FewActions(LinearProblem):
    """Linear values and few actions, but an episode tests only p² of the 2^p hidden points."""

    size_name = "actions"
    size_limits = (2, 64)  # There, the features have 679,121 entries.
    fixed_length = False
    model: FewActionsModel

    def __init__(self, size: int = 6, instance: int = 0) -> None:
        """A point w of p signs starts at all −1, and a secret u is any other point. Play goes in rounds.

        Args:
            size: The number of actions p, from 2 to 64.
            instance: Picks the hidden parts, from 0.

        Observation:
            int16. It holds w, the set flipped in this round, how many finished rounds had 1 … p flips, and
            whether the episode ended.

        Actions:
            Action a flips w_a, unless that was flipped in this round, in which case it finishes the round.
            The episode ends if a round finishes at u, or after p² rounds.

        Reward:
            Let g(x) = 1 − x/p + x(x − 1)/2p², and let c be the product of g(flips) over the finished rounds.
            The end pays 1 with probability c·g(errors of w).

        Success:
            Ending at u.

        A task offers:
            `state_features`, `action_features`, and the prior `"secrets"`, which lists the weights of every
            secret up to p = 12.

        Ground truth:
            Let F be the set flipped in this round, y the errors inside F, and x the size of F plus the errors
            outside it. Then V* = c·g(x)·g(y), and Q* is that formula at the successor. The weights are the
            products of up to four signs of u. The one exception is V* at w = u with F empty, which no episode
            reaches.
        """
        self.num_actions = count = self.checked_size(size)
        self.horizon, rng = count * count * (count + 1), instance_stream("few-actions", count, instance)
        while not (bits := rng.integers(2, size=count)).any():  # The start is never the secret.
            pass
        self.model = FewActionsModel(2 * bits - 1, self._g(np.arange(count + 1)))
        self.start = np.repeat([-1, 0], [count, 2 * count + 1])
        high = np.repeat([1, count * count, 1], [2 * count, count, 1])
        self.raw_space = spaces.Box(self.start.astype(np.int16), high.astype(np.int16), dtype=np.int16)

    def as_batch(self, observation: Observation) -> tuple[Array, bool]:
        observations, single = super().as_batch(observation)
        points, _, finished = np.split(observations[:, :_ENDED], 3, axis=1)
        most_rounds = self.num_actions**2 - 1 + observations[:, _ENDED]
        if not points.all() or (finished.sum(axis=1) > most_rounds).any():
            raise InputError("the observation has a coordinate of 0, or more rounds than an episode")
        return observations, single

    def decode(self, observations: Array) -> Array:
        return observations.astype(np.int64)

    def is_terminal(self, states: Array) -> Array:
        return states[:, _ENDED] != 0

    def q_values(self, observations: Array) -> Array:
        return self._after_each_action(observations)[1] * ~self.is_terminal(observations)[:, None]

    def psi(self, observations: Array) -> Array:
        """ψ_S = c·∏_{i∈S} w_i·α_{|S∖F|}·α_{|S∩F|}: the coefficient of ∏_{i∈S} u_i in c·g(x)·g(y)."""
        count, subsets = self.num_actions, self._subsets
        limits.check_bytes(
            f"the features of {len(observations):,} states", 8 * len(observations) * subsets.size
        )
        points, flipped, finished = np.split(observations[:, :_ENDED].astype(np.int64), 3, axis=1)
        scale = (self.model.shrinkage[1:] ** finished).prod(axis=1) * ~self.is_terminal(observations)
        flips, padding = flipped.sum(axis=1), ((0, 0), (0, 1))
        inside = np.pad(flipped, padding)[:, subsets].sum(axis=2)
        outside = (subsets < count).sum(axis=1) - inside
        signs = np.pad(points, padding, constant_values=1)[:, subsets].prod(axis=2)
        of_x = np.take_along_axis(self._coefficients(count - flips, (count + flips) / 2), outside, axis=1)
        of_y = np.take_along_axis(self._coefficients(flips, flips / 2), inside, axis=1)
        return scale[:, None] * signs * of_x * of_y

    def phi(self, observations: Array) -> Array:
        """That formula at the successor, even a terminal one."""
        successors = self._after_each_action(observations)[0].reshape(-1, len(self.start))
        return self.psi(successors).reshape(len(observations), self.num_actions, len(self._subsets))

    def weights_of(self, secret: Array) -> Array:
        """∏_{i∈S} u_i [d]."""
        return np.append(secret, 1.0)[self._subsets].prod(axis=1)

    def optimal_weights(self) -> tuple[Array, Array]:
        return self.weights_of(self.model.secret), self.weights_of(self.model.secret)

    def render(self, state: Array) -> str:
        points, flipped, finished = np.split(state[:_ENDED], 3)
        signs = ("-+"[int(one > 0)] + "*" * int(mark) for one, mark in zip(points, flipped, strict=True))
        return f"round {finished.sum()} of {self.num_actions**2}, point {' '.join(signs)}\n"

    def _g(self, flips: Array) -> Array:
        return 1 - flips / self.num_actions + flips * (flips - 1) / (2 * self.num_actions**2)

    def _coefficients(self, terms: Array, mean: Array) -> Array:
        """α_0 … α_4 [B, 5] of g(mean − ½·a sum of `terms` signs), by the number of signs in a product."""
        count, alpha = self.num_actions, np.zeros((len(mean), _DEGREE + 1))
        alpha[:, 0] = self._g(mean) + terms / (8 * count**2)
        alpha[:, 1], alpha[:, 2] = (2 * count + 1 - 2 * mean) / (4 * count**2), 1 / (4 * count**2)
        return alpha

    @cached_property
    def _subsets(self) -> Array:
        """[d, 4], by size, each filled up with the index p."""
        count = self.num_actions
        subsets = (one for size in range(_DEGREE + 1) for one in combinations(range(count), size))
        return np.array([(*one, *[count] * (_DEGREE - len(one))) for one in subsets])

    def _after_each_action(self, observations: Array) -> tuple[Array, Array]:
        """The successors [B, A, S], which keep the flag `ended` as it was, and their values [B, A]."""
        successors = self.decode(observations)[:, None].repeat(self.num_actions, axis=1)
        _try_every_action(self.model, successors, q := np.zeros(successors.shape[:2]))
        return successors, q
