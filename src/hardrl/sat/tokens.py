"""The compiled loops between DIMACS text and flat arrays."""

import numpy as np
from numpy.typing import NDArray

from hardrl.compiling import kernel

# What the scanner is in the middle of. A comment may open only in the first mode.
LINE_OR_CLAUSE_START, BETWEEN_LITERALS, SIGN, NUMBER, COMMENT = range(5)
_TAB, _NEWLINE, _RETURN, _SPACE, _PLUS, _MINUS, _ZERO, _NINE, _C = b"\t\n\r +-09c"


def start_state() -> NDArray[np.int64]:
    """The scanner's mode, and the sign and size of the number that it has read so far."""
    return np.array([LINE_OR_CLAUSE_START, 1, 0], np.int64)


@kernel
def scan(
    text: NDArray[np.uint8],
    state: NDArray[np.int64],
    largest: int,
    literals: NDArray[np.int32],
    ends: NDArray[np.int64],
) -> tuple[int, int, int]:
    """Read numbers and comments until anything else comes, or a number above `largest`.

    `state` carries a number or comment over to the next piece of text. Each 0 writes the count of literals
    so far to `ends`. Both outputs need room for len(text) // 2 + 1 entries.
    Returns the bytes read and the entries written to each.
    """
    mode, sign, value = state[0], state[1], state[2]
    position = num_literals = num_ends = 0
    while position < len(text):
        byte = text[position]
        if mode == COMMENT:
            if byte == _NEWLINE:
                mode = LINE_OR_CLAUSE_START
        elif _ZERO <= byte <= _NINE:
            mode, value = NUMBER, 10 * value + (np.int64(byte) - _ZERO)
            if value > largest:
                break
        elif byte == _SPACE or _TAB <= byte <= _RETURN:
            if mode == NUMBER and value:
                literals[num_literals] = sign * value
                mode, num_literals = BETWEEN_LITERALS, num_literals + 1
            elif mode == NUMBER and sign > 0:
                ends[num_ends] = num_literals
                mode, num_ends = LINE_OR_CLAUSE_START, num_ends + 1
            elif mode >= SIGN:  # A lone sign, or -0.
                break
            sign, value = 1, 0
            if byte == _NEWLINE:
                mode = LINE_OR_CLAUSE_START
        elif mode < SIGN and byte == _MINUS:
            mode, sign = SIGN, -1
        elif mode < SIGN and byte == _PLUS:
            mode = SIGN
        elif mode == LINE_OR_CLAUSE_START and byte == _C:
            mode = COMMENT
        else:
            break
        position += 1
    state[0], state[1], state[2] = mode, sign, value
    return position, num_literals, num_ends


@kernel
def spell(numbers: NDArray[np.int32], text: NDArray[np.uint8]) -> int:
    """Write `numbers` at the end of `text`, with a line break after each 0, and return where they start.

    `text` needs 12 bytes a number. Going backwards yields digits in the order that division gives them.
    """
    position = len(text)
    for index in range(len(numbers) - 1, -1, -1):
        number = numbers[index]
        position -= 1
        text[position] = _SPACE if number else _NEWLINE
        rest = abs(number)
        while True:
            position -= 1
            text[position] = _ZERO + rest % 10
            rest //= 10
            if not rest:
                break
        if number < 0:
            position -= 1
            text[position] = _MINUS
    return position
