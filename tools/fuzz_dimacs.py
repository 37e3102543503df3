"""Fuzzing of the DIMACS reader.

An input also fails if its result depends on where the text is cut into chunks, or if what was read does not
survive writing and reading again.
"""

import bz2
import gzip
import lzma
import os
from pathlib import Path

from fuzzing import main, unless_refused

SUFFIXES = [".cnf", ".cnf", ".cnf", ".cnf", ".cnf", ".gz", ".xz", ".bz2"]
PACKERS = {".cnf": bytes, ".gz": gzip.compress, ".xz": lzma.compress, ".bz2": bz2.compress}
SAMPLES = [
    b"c comment\np cnf 3 2\n1 -2 0\n2 3 0\n%\n0\n",
    b"\xef\xbb\xbfp cnf 4 2\r\n1\t2\r\n3 +4 0 c note\r\n-1",
    b"1 -50000000 0\n0\n",
    b"p cnf 1 1\n1 0 2 0\n0\n",
    b" 0\n%c(\xcb\xff",
    b"3 1 2 0\n5 -1 0\n",
]
# An input's first byte picks the suffix, its second the chunk size, and the rest is the file.
SEEDS = [
    bytes([SUFFIXES.index(suffix), 3]) + pack(text) for text in SAMPLES for suffix, pack in PACKERS.items()
]


def check(data: bytes, folder: Path) -> None:
    from hardrl.sat.dimacs import write_dimacs

    if len(data) < 2:
        return
    path = folder / f"input{SUFFIXES[data[0] % len(SUFFIXES)]}"
    path.write_bytes(data[2:])
    formula = read(path, chunk_bytes=2**12, line_bytes=2**12)
    cut_up = read(path, chunk_bytes=1 + data[1], line_bytes=data[0] // len(SUFFIXES))
    # Only a header or a byte-order mark must lie within one chunk.
    assert cut_up == formula or (
        cut_up is None and (b"p" in data or b"\xef" in data or path.suffix != ".cnf")
    )
    if formula is not None:
        write_dimacs(formula, folder / "copy.cnf")
        assert read(folder / "copy.cnf", chunk_bytes=2**12, line_bytes=2**12) == formula


def read(path: Path, chunk_bytes: int, line_bytes: int) -> object:
    from hardrl.sat import dimacs, dimacs_parser

    dimacs_parser.CHUNK_BYTES, dimacs_parser.LINE_BYTES = chunk_bytes, line_bytes
    return unless_refused(lambda: dimacs.read_dimacs(path), naming=path.name)


def prepare(mode: str) -> None:
    if mode == "fuzz":  # In plain Python, Atheris sees the tokenizer's branches and NumPy checks every index.
        os.environ["NUMBA_DISABLE_JIT"] = "1"


if __name__ == "__main__":
    modules = [f"sat.{name}" for name in ("tokens", "cnf", "other_formats", "dimacs_parser", "dimacs")]
    main(check, SEEDS, modules, longest=400, prepare=prepare)
