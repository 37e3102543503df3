"""The checks and the memory bound that the neural agents' settings share."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from gymnasium import spaces

from hardrl import limits
from hardrl.errors import InputError
from hardrl.options import real_number
from hardrl.types import Space

# What a buffer may take unless an option sizes it. Every worker of a sweep has its own.
BUFFER_BYTES = 256 * 2**20
_BYTES_PER_WEIGHT = 24  # float32: two networks, their gradients, and Adam's two moments

_LEAST_COUNTS = {
    "batch_size": 2, "buffer_size": 1, "gradient_steps": -1, "learning_starts": 0, "n_envs": 1, "n_epochs": 1,
    "n_sampled_goal": 0, "n_steps": 1, "simulations": 1, "target_update_interval": 1, "train_freq": 1,
}  # fmt: skip
_SHARES = (
    "exploration_final_eps", "exploration_fraction", "exploration_initial_eps", "gae_lambda", "gamma",
    "root_noise", "tau",
)  # fmt: skip
_AMOUNTS = (
    "c_puct", "clip_range", "clip_range_vf", "ent_coef", "imitation", "learning_rate", "max_grad_norm",
    "replay_ratio", "target_kl", "vf_coef",
)  # fmt: skip


def checked_value(name: str, value: object) -> Any:
    """`value` as the type that the setting `name` has, or an InputError."""
    if name in _LEAST_COUNTS:
        return limits.whole_number(name, value, least=_LEAST_COUNTS[name])
    if name in _SHARES or name in _AMOUNTS:
        return real_number(name, value, 0, 1 if name in _SHARES else math.inf)
    if name == "net_arch":
        if not isinstance(value, list | tuple):
            raise InputError(f"net_arch must list the widths of the hidden layers, as [64,64], not {value!r}")
        return [limits.whole_number("a width in net_arch", width) for width in value]
    return value


def input_width(space: Space) -> int:
    """How many numbers a network is given for one observation."""
    if not space.is_np_flattenable:
        raise InputError(f"a neural agent needs observations of a fixed size, not {space}")
    return spaces.flatdim(space)


def stored_bytes(space: Space) -> int:
    """The size of one observation in a buffer, which keeps the space's own number type."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return sum(map(stored_bytes, space.values() if isinstance(space, Mapping) else space))
    return math.prod(space.shape or ()) * (space.dtype.itemsize if space.dtype else 8)


def check_network(inputs: int, hidden: Sequence[int], outputs: int, batch_size: int) -> None:
    widths = [inputs, *hidden, outputs]
    weights = sum(left * right for left, right in pairwise(widths))
    limits.check_bytes(f"a network with layers of {widths}", _BYTES_PER_WEIGHT * weights)
    limits.check_bytes(f"a batch of {batch_size:,} observations", 8 * batch_size * sum(widths))
