"""Reading and writing DIMACS CNF files."""

import bz2
import functools
import gzip
import lzma
import os
import shutil
import tempfile
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from hardrl.errors import InputError, InputWarning
from hardrl.options import STANDARD_STREAM, as_path, open_bytes
from hardrl.sat import tokens
from hardrl.sat.cnf import Cnf
from hardrl.sat.dimacs_parser import Parser

FilePath = str | os.PathLike[str]
Source = Cnf | FilePath

_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": functools.partial(gzip.open, compresslevel=6),
    ".xz": lzma.open,
    ".lzma": lambda path, mode: lzma.open(  # noqa: SIM115
        path, mode, format=lzma.FORMAT_ALONE if mode == "wb" else lzma.FORMAT_AUTO
    ),
    ".bz2": bz2.open,
}
_CLAUSES_AT_ONCE = 2**16


def read_dimacs(path: FilePath) -> Cnf:
    """Read a DIMACS CNF file, in memory that follows the formula's size and not the text's.

    It gives an `InputWarning` if the file holds more clauses or variables than its header declares.

    A file with no header and a positive number first in every clause may be weighted CNF. It is refused if
    those numbers skip variables or recur in their own clause, or if its name ends in .wcnf. Otherwise it is
    read, with a warning if it has 8 clauses or more, or if those numbers exceed all others.

    Args:
        path: The file, which is compressed if its name ends in .gz, .xz, .lzma or .bz2. The name `-` stands
            for standard input.

    Returns:
        The formula, as a `Cnf` that bears the file's name.

    Raises:
        InputError: The file cannot be read, has another format, holds fewer clauses than it declares, or
            unpacks to more than 8 GB. The message names the file, the line and the cause.
    """
    location, parser = as_path(path), Parser()
    source = "standard input" if location == STANDARD_STREAM else location
    try:
        with _open(location, "rb") as file:
            formula = parser.parse(file, location.name)
    except InputError as error:
        raise InputError(f"{source}, line {parser.line}: {error}") from None
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"cannot read {source}: {error.strerror}") from None
        raise InputError(
            f"{source}, after line {parser.line - 1}: the archive is damaged ({error})"
        ) from None
    for warning in parser.warnings:
        warnings.warn(f"{source}: {warning}", InputWarning, stacklevel=2)
    return formula


def write_dimacs(formula: Cnf, path: FilePath, comments: Iterable[str] = ()) -> None:
    """Write a DIMACS CNF file. An existing file is replaced only once the new one is complete.

    Args:
        formula: The `Cnf` to write.
        path: The file, which is compressed if its name ends in .gz, .xz, .lzma or .bz2. The name `-` stands
            for standard output.
        comments: Lines of text to put above the header.

    Raises:
        InputError: The file cannot be written.
    """
    if not isinstance(formula, Cnf):
        raise InputError(f"write_dimacs takes a Cnf and then a path, not {formula!r:.60}")
    target = as_path(path)
    try:
        with _replacing(target) as draft, _open(draft, "wb") as file:
            file.write(_preamble(formula, [comments] if isinstance(comments, str) else comments))
            file.writelines(_clause_lines(formula))
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror or error}") from None


def as_cnf(formula: Source) -> Cnf:
    """`formula` itself, or the formula in the file that it names."""
    if isinstance(formula, Cnf):
        return formula
    if not isinstance(formula, str | os.PathLike):
        raise InputError(f"a formula must be a Cnf or the path of a DIMACS file, not {formula!r:.60}")
    return read_dimacs(formula)


def _open(path: Path, mode: str) -> IO[bytes]:
    return _OPENERS.get(path.suffix.lower(), open_bytes)(path, mode)


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` once it is complete."""
    # A pipe or a device must stay what it is.
    if path == STANDARD_STREAM or (path.exists() and not path.is_file()):
        yield path
        return
    target = Path(os.path.realpath(path))
    with tempfile.TemporaryDirectory(prefix=".hardrl-", dir=target.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        with draft.open("rb") as file:
            os.fsync(file)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def _preamble(formula: Cnf, comments: Iterable[str]) -> bytes:
    lines = [f"c {line}\n" for comment in comments for line in str(comment).splitlines() or [""]]
    lines.append(f"p cnf {formula.num_vars} {formula.num_clauses}\n")
    return "".join(lines).encode(errors="backslashreplace")


def _clause_lines(formula: Cnf) -> Iterator[bytes]:
    for first in range(0, formula.num_clauses, _CLAUSES_AT_ONCE):
        bounds = formula.offsets[first : first + _CLAUSES_AT_ONCE + 1]
        numbers = np.insert(formula.literals[bounds[0] : bounds[-1]], bounds[1:] - bounds[0], 0)
        text = np.empty(12 * len(numbers), np.uint8)
        yield text[tokens.spell(numbers, text) :].tobytes()
