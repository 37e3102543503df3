"""A linear mixture MDP (Ayoub, Jia, Szepesvári, Wang and Yang): P = Σ_k θ_k P_k, with only θ hidden.

Each basis kernel is a lock with its own right actions, and one of them carries most of the weight.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hardrl.envs.dynamics import Array
from hardrl.envs.linear.locks import Lock, check_entries, draw_kinds, draw_simplex, last_rewards
from hardrl.envs.noise import instance_stream
from hardrl.limits import whole_number

_BRANCHES = 4


@dataclass(frozen=True)
class Mixture:
    """All that is known of a linear mixture with d kernels, as `task.mixture_model`.

    The state s is the second entry of an observation. P_k(· | s, a) puts `probabilities[k, s, a, c]` on the
    state `successors[k, s, a, c]`, at every level.

    Attributes:
        successors: The next states, int32 [d, S, A, 4]. A state may appear more than once.
        probabilities: Their probabilities, [d, S, A, 4].
        rewards: The mean rewards, [H, S, A].
    """

    successors: Array
    probabilities: Array
    rewards: Array

    def __post_init__(self) -> None:
        for array in (self.successors, self.probabilities, self.rewards):
            array.flags.writeable = False

    def expected(self, values: Array) -> Array:
        """Take the expected next value under each kernel.

        Args:
            values: A value V for each state, [S].

        Returns:
            The array [d, S, A] of (P_k V)(s, a).
        """
        return np.einsum("ksac,ksac->ksa", self.probabilities, values[self.successors])

    def mixed(self, weights: Array) -> sparse.csr_array:
        """Mix the kernels.

        Args:
            weights: The weights θ, [d].

        Returns:
            Σ_k θ_k P_k as a sparse matrix [S·A, S], with the row s·A + a.
        """
        _, size, actions, _ = shape = self.successors.shape
        rows = np.broadcast_to(np.arange(size * actions).reshape(size, actions, 1), shape)
        odds = np.reshape(weights, (-1, 1, 1, 1)) * self.probabilities
        return sparse.csr_array(
            (odds.ravel(), (rows.ravel(), self.successors.ravel())), (size * actions, size)
        )


class LinearMixture(Lock):
    """Transitions that are a hidden mixture of a few known kernels."""

    exposed = (*Lock.exposed, "mixture_model")
    offered = (*Lock.offered, "mixture_model")

    def __init__(
        self, size: int = 30, instance: int = 0, horizon: int = 4, actions: int = 2, dimension: int = 4
    ) -> None:
        """It is a lock with P = Σ θ_k P_k. The hidden θ gives one kernel at least 1 − 1/2H.

        A live state has one right action, which keeps the agent alive. The others mostly lead to dead states,
        which stay dead.

        Args:
            size: The states S of each level, from 2 to 1,000,000.
            instance: Picks the hidden parts, from 0.
            horizon: H, from 2 to 10,000.
            actions: A, from 2 to 10,000.
            dimension: The number of kernels d, at least 2.

        Observation:
            `(level, state)`, from `(0, 0)`. Level H is terminal.

        Actions:
            A of them. Which is right differs from state to state.

        Reward:
            Only the last step pays. It pays 1 with a probability of up to 0.8 if the lock was opened, and 0.1
            if not.

        Success:
            Low regret.

        A task offers:
            `states`, a `Mixture` as `mixture_model`, and the prior `"hypotheses"`, which holds the true θ
            among 63 rivals.

        Ground truth:
            `env.unwrapped.problem.weights` is θ.
        """
        size, horizon, actions = self.check_shape(size, horizon, actions)
        kernels = whole_number("dimension", dimension, 2)
        check_entries(size * actions * (kernels * _BRANCHES + horizon))
        rng = instance_stream("linear-mixture", size, instance)
        live = draw_kinds(rng, size, 2) == 0
        right = live[:, None] & (rng.integers(actions, size=(kernels, size, 1)) == np.arange(actions))
        shape = (kernels, size, actions, _BRANCHES)
        to_live, to_dead = (
            rng.choice(np.flatnonzero(kind).astype(np.int32), shape) for kind in (live, ~live)
        )
        self.mixture_model = Mixture(
            successors=np.where(right[..., None], to_live, to_dead),
            probabilities=draw_simplex(rng, shape),
            rewards=last_rewards(horizon, np.broadcast_to(live[:, None], (size, actions))),
        )
        # The other kernels' share shrinks with the horizon, so that V* does not.
        share = 0.5 / horizon
        self.weights = share * draw_simplex(rng, (kernels,))  # θ [d]
        self.weights[rng.integers(kernels)] += 1 - share
        unchanged = [sparse.eye_array(size, format="csr")] * horizon
        self.tabulate(self.mixture_model.mixed(self.weights), unchanged, self.mixture_model.rewards)
