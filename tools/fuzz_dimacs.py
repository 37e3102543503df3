"""Coverage-guided fuzzing of the DIMACS reader. Needs `pip install atheris`.

    python tools/fuzz_dimacs.py fuzz CORPUS -max_total_time=600
    python tools/fuzz_dimacs.py replay CORPUS

`fuzz` runs the tokenizer as plain Python, where Atheris sees its branches and NumPy checks every index.
`replay` runs the corpus through the machine code, with Numba's bounds checks on.

An input fails if the reader raises anything but InputError, if its result depends on where the text is cut
into chunks, or if what it read does not survive writing and reading again.
"""

import argparse
import bz2
import gzip
import lzma
import os
import sys
import tempfile
import warnings
from pathlib import Path

SUFFIXES = [".cnf", ".cnf", ".cnf", ".cnf", ".cnf", ".gz", ".xz", ".bz2"]
PACKERS = {".cnf": bytes, ".gz": gzip.compress, ".xz": lzma.compress, ".bz2": bz2.compress}
SAMPLES = [
    b"c comment\np cnf 3 2\n1 -2 0\n2 3 0\n%\n0\n",
    b"\xef\xbb\xbfp cnf 4 2\r\n1\t2\r\n3 +4 0 c note\r\n-1",
    b"1 -50000000 0\n0\n",
    b"p cnf 1 1\n1 0 2 0\n0\n",
    b" 0\n%c(\xcb\xff",
]


def seed(corpus: Path) -> None:
    """An input's first byte picks the suffix, its second the chunk size, and the rest is the file."""
    corpus.mkdir(parents=True, exist_ok=True)
    for number, text in enumerate(SAMPLES):
        for suffix, pack in PACKERS.items():
            (corpus / f"seed-{number}{suffix}").write_bytes(bytes([SUFFIXES.index(suffix), 3]) + pack(text))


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
    from hardrl.errors import InputError, InputWarning
    from hardrl.sat import dimacs, dimacs_parser

    dimacs_parser.CHUNK_BYTES, dimacs_parser.LINE_BYTES = chunk_bytes, line_bytes
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # NumPy reports an overflow as a warning.
        warnings.simplefilter("ignore", InputWarning)
        try:
            return dimacs.read_dimacs(path)
        except InputError as error:
            assert path.name in str(error) and str(error).isprintable()
            return None


def fuzz(corpus: Path, folder: Path, flags: list[str]) -> None:
    os.environ["NUMBA_DISABLE_JIT"] = "1"
    import atheris

    with atheris.instrument_imports(include=["hardrl"]):
        import hardrl.sat.dimacs  # noqa: F401

    seed(corpus)
    atheris.Setup([sys.argv[0], str(corpus), "-max_len=400", *flags], lambda data: check(data, folder))
    atheris.Fuzz()


def replay(corpus: Path, folder: Path) -> None:
    # A cache of its own, as cached code keeps the bounds setting that it was compiled with.
    os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(folder / "numba"))
    inputs = sorted(corpus.iterdir())
    for path in inputs:
        check(path.read_bytes(), folder)
    print(f"{len(inputs)} inputs passed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=["fuzz", "replay"])
    parser.add_argument("corpus", type=Path)
    arguments, libfuzzer_flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.mode == "fuzz":
            fuzz(arguments.corpus, Path(folder), libfuzzer_flags)
        else:
            replay(arguments.corpus, Path(folder))


if __name__ == "__main__":
    main()
