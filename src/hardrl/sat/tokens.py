"""The compiled loops between DIMACS text and flat arrays."""

import numpy as np
from numpy.typing import NDArray

from hardrl.compiling import kernel

# What the scanner is in the middle of. A comment may open only in the first mode.
_LINE_OR_CLAUSE_START, _BETWEEN_LITERALS, _AFTER_SIGN, _NUMBER, _COMMENT = range(5)
# The places in its state. An open line is one that ends in the middle of a clause.
_MODE, _SIGN, _VALUE, LINES, OPEN_LINES = range(5)
_TAB, _NEWLINE, _RETURN, _SPACE, _PLUS, _MINUS, _ZERO, _NINE, _C = b"\t\n\r +-09c"


def start_state() -> NDArray[np.int64]:
    return np.array([_LINE_OR_CLAUSE_START, 1, 0, 0, 0], np.int64)


def inside_number(state: NDArray[np.int64]) -> bool:
    return state[_MODE] in (_AFTER_SIGN, _NUMBER)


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
    mode, sign, value = state[_MODE], state[_SIGN], state[_VALUE]
    position = num_literals = num_ends = 0
    while position < len(text):
        byte = text[position]
        if mode == _COMMENT:
            if byte == _NEWLINE:
                state[LINES] += 1
                mode = _LINE_OR_CLAUSE_START
        elif _ZERO <= byte <= _NINE:
            mode, value = _NUMBER, 10 * value + (np.int64(byte) - _ZERO)
            if value > largest:
                break
        elif byte == _SPACE or _TAB <= byte <= _RETURN:
            if mode == _NUMBER and value:
                literals[num_literals] = sign * value
                mode, num_literals = _BETWEEN_LITERALS, num_literals + 1
            elif mode == _NUMBER and sign > 0:
                ends[num_ends] = num_literals
                mode, num_ends = _LINE_OR_CLAUSE_START, num_ends + 1
            elif mode >= _AFTER_SIGN:  # A lone sign, or -0.
                break
            sign, value = 1, 0
            if byte == _NEWLINE:
                state[LINES] += 1
                state[OPEN_LINES] += mode == _BETWEEN_LITERALS
                mode = _LINE_OR_CLAUSE_START
        elif mode < _AFTER_SIGN and byte == _MINUS:
            mode, sign = _AFTER_SIGN, -1
        elif mode < _AFTER_SIGN and byte == _PLUS:
            mode = _AFTER_SIGN
        elif mode == _LINE_OR_CLAUSE_START and byte == _C:
            mode = _COMMENT
        else:
            break
        position += 1
    state[_MODE], state[_SIGN], state[_VALUE] = mode, sign, value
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
