"""SHA-256 (FIPS 180-4) of two decimal numbers, for compiled code.

Calling hashlib from there takes about three times as long; benchmarks/environments.py compares the two.
The text is at most 39 bytes, so it fits one block, and tuples hold it without any allocation.
"""

import numpy as np

from hardrl.compiling import inline, kernel

_PRIMES = [n for n in range(2, 312) if all(n % divisor for divisor in range(2, n))]
_INITIAL = (np.sqrt(_PRIMES[:8]) % 1 * 2**32).astype(np.int64)
_ROUND_CONSTANTS = (np.cbrt(_PRIMES) % 1 * 2**32).astype(np.int64)
_WORD = 2**32 - 1
_ZERO, _COLON = ord("0"), ord(":")

Text = tuple[int, int, int, int, int, int, int, int, int, int]  # 40 bytes, in big-endian words


@inline
def _rotate(word: int, bits: int) -> int:
    """Rotate right. Bits above the lowest 32 are left for the caller to mask."""
    return word >> bits | word << (32 - bits)


@inline
def _shift_in(byte: int, word: int) -> int:
    return (byte & 255) << 24 | word >> 8


@inline
def _prepend(byte: int, t: Text) -> Text:
    return (
        _shift_in(byte, t[0]), _shift_in(t[0], t[1]), _shift_in(t[1], t[2]), _shift_in(t[2], t[3]),
        _shift_in(t[3], t[4]), _shift_in(t[4], t[5]), _shift_in(t[5], t[6]), _shift_in(t[6], t[7]),
        _shift_in(t[7], t[8]), _shift_in(t[8], t[9]),
    )  # fmt: skip


@kernel
def _prepend_decimal(number: int, text: Text) -> tuple[Text, int]:
    """The longer text, and the number of digits."""
    digits = 0
    while number > 0 or digits == 0:
        text = _prepend(_ZERO + number % 10, text)
        number, digits = number // 10, digits + 1
    return text, digits


@kernel
def hash_pair(first: int, second: int) -> np.uint64:
    """The first eight bytes, big-endian, of the SHA-256 of "{first}:{second}". Neither may be negative."""
    text, second_digits = _prepend_decimal(second, (0x80 << 24, 0, 0, 0, 0, 0, 0, 0, 0, 0))
    text, first_digits = _prepend_decimal(first, _prepend(_COLON, text))
    padding = (0, 0, 0, 0, 0, 8 * (first_digits + 1 + second_digits))
    w: tuple[int, ...] = text + padding
    a, b, c, d, e, f, g, h = _INITIAL
    for constant in _ROUND_CONSTANTS:
        t1 = h + (_rotate(e, 6) ^ _rotate(e, 11) ^ _rotate(e, 25)) + (e & f ^ ~e & g) + constant + w[0]
        t2 = (_rotate(a, 2) ^ _rotate(a, 13) ^ _rotate(a, 22)) + (a & b ^ a & c ^ b & c)
        a, b, c, d, e, f, g, h = (t1 + t2) & _WORD, a, b, c, (d + t1) & _WORD, e, f, g
        sigma0 = _rotate(w[1], 7) ^ _rotate(w[1], 18) ^ w[1] >> 3
        sigma1 = _rotate(w[14], 17) ^ _rotate(w[14], 19) ^ w[14] >> 10
        newest = ((w[0] + sigma0 + w[9] + sigma1) & _WORD,)
        w = w[1:] + newest
    return np.uint64((a + _INITIAL[0]) << 32 | (b + _INITIAL[1]) & _WORD)
