"""A problem's state in the agent's hands: scrambled, as it holds ground truth, and with a checksum.

The host then keeps no state of its own for an episode, so one that is abandoned leaves nothing behind.
A sealed state is uint64: the columns below, then the scrambled words.
"""

import numpy as np

from hardrl.compiling import inline
from hardrl.envs.dynamics import Array
from hardrl.envs.noise import scramble

# A ticket is a serial number, and 0 in a new episode. The slot is where its episode's latest ticket is kept.
CHECKSUM, TICKET, SLOT, WORDS = range(4)


@inline
def seal(words: Array, ticket: np.uint64, slot: int, secret: np.uint64, sealed: Array) -> None:
    sealed[TICKET], sealed[SLOT] = ticket, slot
    _mask(words, scramble(secret ^ ticket), sealed[WORDS:])
    sealed[CHECKSUM] = _checksum(sealed, secret)


@inline
def unseal(sealed: Array, secret: np.uint64, words: Array) -> None:
    _mask(sealed[WORDS:], scramble(secret ^ sealed[TICKET]), words)


@inline
def is_intact(sealed: Array, secret: np.uint64) -> bool:
    """A step trusts its state, and would read outside its arrays on one that was made up."""
    return sealed[TICKET] == 0 or sealed[CHECKSUM] == _checksum(sealed, secret)


@inline
def _mask(source: Array, pad: np.uint64, target: Array) -> None:
    for i in range(len(source)):
        target[i] = source[i] ^ scramble(pad + np.uint64(i))


@inline
def _checksum(sealed: Array, secret: np.uint64) -> np.uint64:
    total = secret
    for i in range(TICKET, len(sealed)):
        total = scramble(total ^ sealed[i])
    return total
