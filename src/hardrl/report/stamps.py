"""Telling hardrl's own files from a user's files of the same name."""

import hashlib
import os
from pathlib import Path

PLOT_STAMP = "Drawn by hardrl for its report"
_TEXT_STAMP = "Written by hardrl, which rewrites this file unless you edit it."


def stamped(text: str, comment: str) -> bytes:
    """`text` under a first line that holds its checksum."""
    body = text.encode(errors="backslashreplace")
    return f"{comment} {_TEXT_STAMP} {_checksum(body)}\n".encode() + body


def is_ours(path: Path) -> bool:
    """Whether it is a plot of a report, or a text that is still as hardrl wrote it."""
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
        return False
    content = path.read_bytes()
    first, _, body = content.partition(b"\n")
    if path.suffix in (".tex", ".txt"):
        return first.rstrip().endswith(f"{_TEXT_STAMP} {_checksum(body)}".encode())
    return PLOT_STAMP.encode() in content


def _checksum(body: bytes) -> str:
    """Git may change the line endings, which is no edit."""
    return hashlib.sha256(body.replace(b"\r", b"")).hexdigest()[:12]
