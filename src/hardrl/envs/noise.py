"""Random streams. Compiled code keeps SplitMix64's one word of state in an array, called `noise`.

Passing a NumPy `Generator` in its place would cost as much as several steps.
"""

import hashlib
import math

import numpy as np

from hardrl.compiling import inline
from hardrl.envs.dynamics import Array
from hardrl.limits import whole_number


def derive_seed(role: str, *salt: int) -> int:
    """A 63-bit seed for one role, such as "instance" or "agent", unrelated to that of any other role.

    With a shared seed, an agent's first random actions could equal the hidden keys.
    """
    text = ":".join([role, *map(str, salt)])
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 1


def instance_stream(family: str, size: int, instance: int) -> np.random.Generator:
    """Make the random stream that draws a problem's hidden parts.

    Args:
        family: The family's name, which keeps its stream apart from those of others.
        size: The problem's size.
        instance: The instance's number, from 0.

    Returns:
        A NumPy generator that depends on these three alone.
    """
    return np.random.default_rng(
        derive_seed(f"instance of {family}", size, whole_number("instance", instance, least=0))
    )


def new_noise(seed: int) -> Array:
    """The state of one compiled stream."""
    return np.array([derive_seed("noise", seed)], np.uint64)


@inline
def scramble(word: np.uint64) -> np.uint64:
    """SplitMix64's output function, a bijection that mixes all bits."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inline
def uniform(noise: Array) -> float:
    """Draw a uniform number, in compiled code.

    Args:
        noise: The stream that `step` was given.

    Returns:
        A number in [0, 1).
    """
    noise[0] += np.uint64(0x9E3779B97F4A7C15)
    return float(np.int64(scramble(noise[0]) >> np.uint64(11))) * 2.0**-53


@inline
def below(noise: Array, bound: int) -> int:
    """Draw a uniform whole number, in compiled code.

    Args:
        noise: The stream that `step` was given.
        bound: How many values there are.

    Returns:
        A number from 0 to `bound` − 1.
    """
    return int(uniform(noise) * bound)


@inline
def normal(noise: Array) -> float:
    """Draw a standard normal number by the Box-Muller transform, in compiled code.

    Args:
        noise: The stream that `step` was given.

    Returns:
        The draw.
    """
    return math.sqrt(-2.0 * math.log(1.0 - uniform(noise))) * math.cos(2.0 * math.pi * uniform(noise))
