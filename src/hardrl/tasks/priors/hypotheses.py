"""Finite classes that hold the truth among rivals, which are drawn as the truth was and shuffled with it."""

import zlib
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from hardrl.envs.dynamics import Array
from hardrl.envs.linear.block_mdp import BlockMdp
from hardrl.envs.linear.linear_mdp import LinearMdp
from hardrl.envs.linear.linear_mixture import LinearMixture
from hardrl.envs.linear.locks import draw_kinds

Member = TypeVar("Member")

_RIVALS, _RIVAL_DECODERS = 63, 3
_RIVAL_STATES = 30  # A rival's weights do not depend on its number of states, so a small one will do.


def linear_mdp_class(problem: LinearMdp) -> list[tuple[Array, Array]]:
    """Pairs (w, θ)."""
    rng, shape = _stream(problem.mu), (problem.horizon, problem.num_actions, problem.features.shape[-1])
    size = min(problem.size, max(_RIVAL_STATES, problem.groups + 1))
    rivals = [LinearMdp(size, instance, *shape) for instance in _instances(rng)]
    return _shuffled([one.optimal_weights() for one in (problem, *rivals)], rng)


def linear_mixture_class(problem: LinearMixture) -> list[Array]:
    """Weights θ of the kernels."""
    rng, shape = _stream(problem.weights), (problem.horizon, problem.num_actions, len(problem.weights))
    rivals = [LinearMixture(2, instance, *shape) for instance in _instances(rng)]
    return _shuffled([one.weights.copy() for one in (problem, *rivals)], rng)


def block_mdp_class(problem: BlockMdp) -> list[Callable[[Array], Array]]:
    """Q functions: every pairing of a decoder with the values of the latent states."""
    rng, latent = _stream(problem.latent_transitions), len(problem.emissions)
    rivals = [
        BlockMdp(latent, instance, problem.horizon, problem.num_actions, latent)
        for instance in _instances(rng)
    ]
    tables = [one.model.q[:, np.unique(one.decoder, return_index=True)[1]] for one in (problem, *rivals)]
    decoders = [
        problem.decoder.copy(),
        *(draw_kinds(rng, problem.size, latent) for _ in range(_RIVAL_DECODERS)),
    ]
    return _shuffled([_DecodedQ(decoder, table) for decoder in decoders for table in tables], rng)


class _DecodedQ:
    """Q [A] of an observation (level, state), or [B, A] of a batch."""

    batched = True

    def __init__(self, decoder: Array, table: Array) -> None:
        self._decoder, self._table = decoder, table

    def __call__(self, observation: Array) -> Array:
        level, state = np.transpose(observation)
        return self._table[level, self._decoder[state]]


def _stream(hidden: Array) -> np.random.Generator:
    """A stream that the instance fixes and that an agent cannot replay."""
    return np.random.default_rng(zlib.crc32(hidden.tobytes()))


def _instances(rng: np.random.Generator) -> list[int]:
    return rng.integers(2**31, size=_RIVALS).tolist()


def _shuffled(members: Sequence[Member], rng: np.random.Generator) -> list[Member]:
    return [members[index] for index in rng.permutation(len(members))]
