"""Finite classes that hold the truth among rivals, which are drawn as the truth was and shuffled with it."""

import zlib
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from hardrl.envs.dynamics import Array
from hardrl.envs.linear.block_mdp import BlockMdp
from hardrl.envs.linear.few_actions import FewActions
from hardrl.envs.linear.linear_mdp import LinearMdp
from hardrl.envs.linear.linear_mixture import LinearMixture
from hardrl.envs.linear.locks import draw_kinds
from hardrl.envs.structured import feature_selection as selection
from hardrl.envs.structured.feature_selection import FeatureSelection
from hardrl.errors import InputError

_RIVALS, _RIVAL_DECODERS = 63, 3
_MOST_SIGNS = 12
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


def feature_selection_class(problem: FeatureSelection) -> list[Callable[[Array], Array]]:
    """Q functions: every candidate with every sequence of keys."""
    levels = np.arange(selection.HORIZON)[:, None]
    gains = (selection.GOOD - selection.BAD) * selection.KEPT ** (selection.HORIZON - 1 - levels)
    weights = [selection.BAD + gains * np.eye(3)[list(keys)] for keys in product((0, 1), repeat=len(levels))]
    tables = [np.einsum("kad,hd->hka", selection.FEATURES, one) for one in weights]
    members = [_DecodedQ(candidate, table) for candidate in problem.candidates for table in tables]
    return _shuffled(members, _stream(problem.candidates[0]))


def few_actions_class(problem: FewActions) -> list[tuple[Array, Array]]:
    """Pairs (w, θ) of every possible secret, in an order that is the same on all instances."""
    if (count := problem.num_actions) > _MOST_SIGNS:
        raise InputError(f"2^{count} secrets are too many to list; give --sizes up to {_MOST_SIGNS}")
    weights = [problem.weights_of(np.array(secret)) for secret in product((-1, 1), repeat=count)]
    return [(one, one) for one in weights[1:]]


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


def _shuffled[Member](members: Sequence[Member], rng: np.random.Generator) -> list[Member]:
    return [members[index] for index in rng.permutation(len(members))]
