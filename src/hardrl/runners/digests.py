"""Digests of what runs read. They leave out comments and formatting, and paths so that a project may move."""

import ast
import functools
import hashlib
import importlib
import importlib.util
import json
import os
import sys
import tomllib
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from hardrl.records.inputs import ABSENT

_LARGEST_PARSED = 2**22  # bytes


def text_digest(text: str | None) -> str:
    return ABSENT if text is None else hashlib.sha256(os.fsencode(text)).hexdigest()


def file_digest(path: str) -> str:
    try:
        status = os.stat(path)
        return _file_digest(path, status.st_size, status.st_ctime_ns, status.st_ino)
    except OSError:  # A folder is a package with or without an empty __init__.py.
        return content_digest(path, b"") if path.endswith("__init__.py") else ABSENT


@functools.lru_cache(maxsize=2**16)
def _file_digest(path: str, size: int, *version: int) -> str:
    with open(path, "rb") as file:
        if size > _LARGEST_PARSED or os.path.splitext(path)[1] not in _PARSERS:
            return hashlib.file_digest(file, "sha256").hexdigest()
        return content_digest(path, file.read())


@functools.lru_cache(maxsize=2**10)
def content_digest(path: str, content: bytes) -> str:
    with suppress(Exception):  # What does not parse counts byte for byte.
        if len(content) <= _LARGEST_PARSED:
            content = ascii(_PARSERS[os.path.splitext(path)[1]](content)).encode()
    return hashlib.sha256(content).hexdigest()


def _python(content: bytes) -> str:
    """A docstring may be a prompt, so its words count."""
    tree = ast.parse(content)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = " ".join(str(node.value.value).split())
    return ast.unparse(tree)


def _yaml(content: bytes) -> object:
    """PyYAML is there wherever a run reads such a file. Its nodes print without comments or positions."""
    return list(importlib.import_module("yaml").compose_all(content))


_PARSERS: dict[str, Callable[[bytes], object]] = {
    ".py": _python,
    ".json": json.loads,
    ".toml": lambda content: tomllib.loads(content.decode()),
    ".yaml": _yaml,
    ".yml": _yaml,
}
SETTINGS_SUFFIXES = (*_PARSERS, ".cfg", ".gin", ".ini")


class LibraryVersions(dict[str, str]):
    """By the name that imports it. The version of a library that was built from a folder says too little."""

    @functools.cached_property
    def _distributions(self) -> dict[str, list[str]]:
        folders = filter(os.path.isdir, sys.path)
        return _distributions_at(tuple((folder, os.path.getmtime(folder)) for folder in folders))

    def __missing__(self, package: str) -> str:
        found = [metadata.distribution(name) for name in sorted(set(self._distributions.get(package, ())))]
        words = [distribution.version for distribution in found]
        if not found or any(
            "archive_info" not in (one.read_text("direct_url.json") or "archive_info") for one in found
        ):
            words += _source_digest(package)
        return self.setdefault(package, " ".join(words) or ABSENT)


@functools.lru_cache(1)
def _distributions_at(folders: tuple[tuple[str, float], ...]) -> dict[str, list[str]]:
    """The scan takes half a second beside PyTorch, so it is kept until a searched folder changes."""
    return dict(metadata.packages_distributions())


def _source_digest(package: str) -> list[str]:
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(package):
            files = [
                file
                for folder in spec.submodule_search_locations or ()
                for file in Path(folder).rglob("*.py")
            ]
            return [
                text_digest(
                    "".join(sorted(file_digest(str(file)) for file in files or [Path(spec.origin or "")]))
                )[:8]
            ]
    return []
