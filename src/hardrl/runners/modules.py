"""The source of a user's own modules, read once so that every run gets the same text on any machine."""

import ast
import functools
import importlib.abc
import importlib.util
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import NamedTuple

_LIBRARIES = (*site.getsitepackages(), site.getusersitepackages())
_PYTHON_AND_HARDRL = (sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]))
_INSTALLED = tuple(
    {
        f"{form(root)}/"
        for root in _LIBRARIES + _PYTHON_AND_HARDRL
        for form in (os.path.abspath, os.path.realpath)
    }
)


class Source(NamedTuple):
    path: str
    text: bytes


def is_library(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path


def is_users(path: str) -> bool:
    """Whether a file is no part of Python, hardrl or an installed library."""
    return bool(path) and not (path.startswith((*_INSTALLED, "<frozen ")) or is_library(path))


def file_of(module: object) -> str:
    """Read without `getattr`, which makes a lazy module load."""
    file = (
        object.__getattribute__(module, "__dict__").get("__file__")
        if issubclass(type(module), ModuleType)
        else ""
    )
    return file if isinstance(file, str) else ""


def users_modules() -> dict[str, ModuleType]:
    return {
        name: module
        for name, module in sys.modules.copy().items()
        if (file := file_of(module)).endswith(".py") and os.path.isabs(file) and is_users(file)
        if name == module.__name__ != "__main__"
    }


def collect(names: Iterable[str], known: Mapping[str, Source]) -> dict[str, Source]:
    """`known`, those of `names` that are the user's own, and all of the user's that these may import.

    A cluster needs them before a run can show which it does import. Others are read from the worker's disk.
    """
    found: dict[str, Source] = {}
    pending, seen = [*names, *known], {""}
    while pending:
        if (name := pending.pop()) not in seen:
            seen.add(name)
            if source := known.get(name) or _read(name):
                found[name], parent = source, name.rpartition(".")[0]
                pending += [
                    parent,
                    *_imports(source, name if source.path.endswith("__init__.py") else parent),
                ]
    return found


def _imports(source: Source, package: str) -> Iterator[str]:
    with suppress(SyntaxError):  # Importing the file reports this better.
        for node in ast.walk(ast.parse(source.text)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                    yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def _read(name: str) -> Source | None:
    if (spec := _find(name)) is None:
        return None
    if spec.origin is None and spec.submodule_search_locations:
        # A folder without __init__.py is a package only by being there, which it is not on another machine.
        path, *others = (os.path.join(folder, "__init__.py") for folder in spec.submodule_search_locations)
        return Source(path, b"") if is_users(path) and not others else None
    path = spec.origin or ""
    is_source = path.endswith(".py") and is_users(path) and os.path.isfile(path)
    return Source(path, Path(path).read_bytes()) if is_source else None


def module_path(name: str) -> str | None:
    """The file that importing `name` would load here, or None if there is no such module."""
    spec = _find(name)
    return os.path.realpath(spec.origin or name) if spec else None


def _find(name: str) -> ModuleSpec | None:
    """Locate a module without running its parent packages."""
    parent, _, leaf = name.rpartition(".")
    with suppress(ImportError, ValueError, KeyError):
        if not parent or name in sys.modules:
            return importlib.util.find_spec(name)
        if (outer := _find(parent)) and outer.submodule_search_locations:
            return PathFinder.find_spec(leaf, list(outer.submodule_search_locations))
    return None


class _SourceImporter(importlib.abc.SourceLoader):
    """Imports modules from collected sources, ahead of whatever is on this machine's disk."""

    def __init__(self) -> None:
        self._sources: dict[str, Source] = {}

    def serve(self, sources: Mapping[str, Source]) -> None:
        if sources and self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        for name, source in sources.items():
            if (
                self._sources.setdefault(name, source) != source
            ):  # The family and the agent each have a `utils`.
                self._sources[name] = source
                sys.modules.pop(name, None)

    def give_way_to(self, folder: str) -> None:
        """Forget the user's modules whose names also stand in `folder`, so that those are imported next."""
        for name in {*users_modules(), *self._sources}:
            if PathFinder.find_spec(name.partition(".")[0], [folder]):
                self._sources.pop(name, None)
                sys.modules.pop(name, None)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return importlib.util.spec_from_loader(name, self) if name in self._sources else None

    def get_filename(self, name: str) -> str:
        return self._sources[name].path

    def get_data(self, path: str) -> bytes:
        served = [source.text for source in self._sources.values() if source.path == path]
        return served[0] if served else Path(path).read_bytes()

    def get_resource_reader(self, name: str) -> object:
        """What `importlib.resources` needs to find a package's data files."""
        return SourceFileLoader(name, self.get_filename(name)).get_resource_reader(name)

    def get_code(self, name: str) -> CodeType:
        return compiled(self._sources[name])


IMPORTER = _SourceImporter()


@functools.cache
def compiled(source: Source) -> CodeType:
    return compile(source.text, source.path, "exec", dont_inherit=True)
