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
    """All that is known of a linear mixture. The state s is the second entry of an observation.

    P_k(· | s, a) puts `probabilities[k, s, a, c]` on the state `successors[k, s, a, c]`, at every level.
    A state may appear more than once along c.
    """

    successors: Array  # int32 [d, S, A, C]
    probabilities: Array  # [d, S, A, C]
    rewards: Array  # [H, S, A], the means

    def __post_init__(self) -> None:
        for array in (self.successors, self.probabilities, self.rewards):
            array.flags.writeable = False

    def expected(self, values: Array) -> Array:
        """(P_k V)(s, a) as [d, S, A], of `values` [S]."""
        return np.einsum("ksac,ksac->ksa", self.probabilities, values[self.successors])

    def mixed(self, weights: Array) -> sparse.csr_array:
        """Σ_k θ_k P_k as a sparse matrix [S·A, S] with the row s·A + a, of `weights` [d]."""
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
