"""Telling DIMACS CNF from the formats that resemble it, so that a refusal can name them."""

import re

import numpy as np

from hardrl.errors import InputError
from hardrl.sat.cnf import Cnf

_ARCHIVES = {
    b"\x1f\x8b": ("gzip", ".gz"),
    b"\xfd7zXZ": ("xz", ".xz"),
    b"]\0\0": ("lzma", ".lzma"),
    b"BZh": ("bzip2", ".bz2"),
    b"PK\3\4": ("zip", ""),
    b"\x28\xb5\x2f\xfd": ("zstd", ""),
}
# For each format, a word that only its body has, and its p line.
_EXTENSIONS = {
    "weighted CNF": (rb"[hw]", rb"p\s+wcnf\b"),
    "quantified CNF (QDIMACS)": (rb"[ae]", rb"p\s+qcnf\b"),
    "CNF with XOR constraints": (rb"x-?\d*", rb"p\s+(xcnf|xnf)\b"),
    "CNF with cardinality constraints": (rb"k|[<>]?=\d*", rb"p\s+(knf\b|cnf\+)"),
}
_MANY_CLAUSES = 8  # With random signs, so many all begin with a positive literal in one file of 256.
_ADD_A_HEADER = "If it is plain CNF, add the line 'p cnf {0.num_vars} {0.num_clauses}' at its top"


def check_unpacked(start: bytes) -> None:
    for signature, (kind, suffix) in _ARCHIVES.items():
        if start.startswith(signature):
            or_else = f", or give it a name that ends in {suffix}" if suffix else ""
            raise InputError(f"this is compressed with {kind}. Unpack it{or_else}")


def hint_for_word(word: bytes) -> str:
    """The end of a message on a word that is no literal. Empty unless it belongs to a known format."""
    return _hint([name for name, (pattern, _) in _EXTENSIONS.items() if re.fullmatch(pattern, word)])


def hint_for_header(line: bytes) -> str:
    return _hint([name for name, (_, pattern) in _EXTENSIONS.items() if re.match(pattern, line)])


def _hint(names: list[str]) -> str:
    return f". This looks like {names[0]}, and hardrl reads only plain CNF" if names else ""


def check_unweighted(formula: Cnf) -> list[str]:
    """Refuse a formula without a header whose first literals look like weights, or warn if they might be.

    Weighted CNF needs no header, and puts a positive weight before each clause. Weights make odd variables:
    they skip numbers, or occur again in their own clause.
    """
    starts, widths = formula.offsets[:-1], np.diff(formula.offsets)
    refusal = f"it has no p line{_hint(['weighted CNF'])}. {_ADD_A_HEADER.format(formula)}"
    if re.search(r"\.wcnf(\.(gz|xz|lzma|bz2))?$", formula.name.lower()):
        raise InputError(refusal)
    if len(starts) < 2 or widths.min() < 2 or (firsts := formula.literals[starts]).min() < 0:
        return []
    others = np.abs(np.delete(formula.literals, starts))
    highest, are_many = int(others.max()), len(starts) >= _MANY_CLAUSES
    skips_numbers = int(firsts.max()) - highest > len(np.unique(firsts[firsts > highest]))
    occurs_again = (others == np.repeat(firsts, widths - 1)).any()
    # A few clauses may well leave variables unused, so there the skipping must be the first literals' own.
    if occurs_again or (skips_numbers and (are_many or len(np.unique(others)) == highest)):
        raise InputError(refusal)
    if are_many or firsts.min() > highest:
        doubt = "each clause begins with a positive number, as in weighted CNF, and that is read as a literal"
        return [f"{doubt}. {_ADD_A_HEADER.format(formula)}"]
    return []
