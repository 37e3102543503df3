"""What the text of a DIMACS CNF file means: its header, its clauses and its trailer."""

import codecs
import re
from array import array
from collections.abc import Iterator
from typing import IO

import numpy as np

from hardrl import limits
from hardrl.errors import InputError
from hardrl.sat import other_formats, tokens
from hardrl.sat.cnf import Cnf, check_size

CHUNK_BYTES = 2**18
LINE_BYTES = 4096
# Bounds the time spent on an archive of endless blanks or comments, which no other limit counts.
TEXT_BYTES = 16 * limits.LITERALS

_HEADER = re.compile(rb"p\s+cnf\s+(\d{1,30})\s+(\d{1,30})(?:\s+c\b.*)?\s*\n")


class Parser:
    """Reads one file. After an error, `line` is where it was found."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._has_header = self._in_trailer = False
        self._declared_vars = self._declared_clauses = 0
        self._state = tokens.start_state()
        self._literals = array("i")
        self._offsets = array("q", [0])

    @property
    def line(self) -> int:
        return 1 + int(self._state[tokens.LINES])

    def parse(self, file: IO[bytes], name: str) -> Cnf:
        for text in _chunks(file):
            position = self._read_clauses(text, 0)
            while position < len(text):
                position = self._read_clauses(text, self._read_marker(text, position))
        self._state[tokens.LINES] -= 1  # No line follows the last line break.
        self._end_last_clause()
        literals = np.frombuffer(self._literals, np.int32)
        highest = max(int(literals.max(initial=0)), -int(literals.min(initial=0)))
        if self._has_header:
            self._compare_with_header(highest)
        formula = Cnf.from_arrays(literals, self._offsets, max(highest, self._declared_vars), name)
        if not self._has_header:
            self.warnings += other_formats.check_unweighted(formula)
        return formula

    def _read_clauses(self, text: bytes, start: int) -> int:
        """Read on from `start`, and return the position of the first byte that belongs to no clause."""
        piece = np.frombuffer(text, np.uint8)[start:]
        room = len(piece) // 2 + 1
        literals, ends = np.empty(room, np.int32), np.empty(room, np.int64)
        largest = 0 if self._in_trailer else limits.VARIABLES
        read, num_literals, num_ends = tokens.scan(piece, self._state, largest, literals, ends)
        if not self._in_trailer:
            check_size(len(self._offsets) - 1 + num_ends, len(self._literals) + num_literals)
            self._offsets.frombytes((ends[:num_ends] + len(self._literals)).tobytes())
            self._literals.frombytes(literals[:num_literals].tobytes())
        return start + read

    def _read_marker(self, text: bytes, position: int) -> int:
        """Read the header or the trailer's % at `position`, refuse anything else, and return its end."""
        word, starts_word = _word_at(text, position), not tokens.inside_number(self._state)
        if self._in_trailer:
            raise InputError(f"found {_quote(word)} after the % that ends the formula")
        if starts_word and text.startswith(b"%", position):
            self._in_trailer = True
            return position + 1
        if starts_word and word == b"p":
            line = text[position : text.find(b"\n", position) + 1 or None]
            self._read_header(line)
            return position + len(line) - 1
        if re.fullmatch(rb"[+-]?0*[1-9]\d*", word):
            cause = f"literal {_quote(word)} is past the limit of {limits.VARIABLES:,} variables"
            raise InputError(cause if self._has_header else f"{cause}, or the file is weighted CNF")
        hint = other_formats.hint_for_word(word) or ". Is this DIMACS CNF, saved as UTF-8?"
        raise InputError(f"expected a literal, found {_quote(word)}{hint}")

    def _read_header(self, line: bytes) -> None:
        if self._has_header:
            raise InputError("found a second p line; a file holds one formula")
        if self._literals or len(self._offsets) > 1:
            raise InputError("the p line must come before the clauses")
        header = _HEADER.fullmatch(line)
        if header is None:
            hint = other_formats.hint_for_header(line)
            raise InputError(f"expected 'p cnf VARIABLES CLAUSES', found {_quote(line.strip())}{hint}")
        self._has_header = True
        self._declared_vars, self._declared_clauses = map(int, header.groups())
        limits.whole_number("the number of variables", self._declared_vars, 0, limits.VARIABLES)
        check_size(self._declared_clauses, 0)

    def _end_last_clause(self) -> None:
        """Supply a missing final 0, or drop one that follows the declared clauses."""
        offsets = self._offsets
        if len(self._literals) > offsets[-1]:
            if not self._has_header and len(offsets) == 1 and self._state[tokens.OPEN_LINES] > 1:
                raise InputError("found no p line and no 0 that ends a clause. Is this DIMACS CNF?")
            offsets.append(len(self._literals))
        elif not self._has_header and len(offsets) == 1:
            raise InputError("the file is empty, or all comment: a comment runs until LF or CRLF")
        elif self._has_header and len(offsets) - 1 > self._declared_clauses and offsets[-1] == offsets[-2]:
            offsets.pop()

    def _compare_with_header(self, highest: int) -> None:
        found = len(self._offsets) - 1
        counts = f"the header declares {self._declared_clauses} clauses, but the file holds {found}"
        if found < self._declared_clauses:
            raise InputError(f"{counts}. It may be cut short, or some clauses may lack their final 0")
        if found > self._declared_clauses:
            self.warnings.append(f"{counts}; all are read")
        if highest > self._declared_vars:
            declared = f"the header declares {self._declared_vars} variables"
            self.warnings.append(f"{declared}, but the clauses use {highest}; all are read")


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    """The text in pieces that end with a line break, except inside very long lines."""
    size, text = 0, b""
    while piece := file.read(CHUNK_BYTES) + file.readline(LINE_BYTES):
        if size:
            yield text
        else:
            other_formats.check_unpacked(piece)
        text = piece if size else piece.removeprefix(codecs.BOM_UTF8)
        size += len(piece)
        if size > TEXT_BYTES:
            raise InputError(f"the text is past the limit of {TEXT_BYTES:,} bytes")
    yield text if text.endswith(b"\n") else text + b"\n"


def _word_at(text: bytes, position: int) -> bytes:
    """The word that holds `position` or ends there."""
    before = re.split(rb"\s", text[max(position - 40, 0) : position])[-1]
    return before + re.split(rb"\s", text[position : position + 40])[0]


def _quote(text: bytes) -> str:
    return repr(text[:40])[1:] + "..." * (len(text) > 40)
