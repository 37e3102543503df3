"""The source of a user's own modules, read once so that every worker runs the same text, on any machine."""

import ast
import functools
import importlib.abc
import importlib.machinery
import importlib.util
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_INSTALLED = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    str(Path(__file__).parents[1]),
)


@dataclass(frozen=True)
class Source:
    path: str
    text: bytes
    is_package: bool = False


@functools.cache
def is_users(path: str) -> bool:
    """Whether a file is the user's own Python code, and no part of Python, hardrl or an installed package."""
    file = Path(path).resolve()
    installed = "site-packages" in file.parts or any(
        file.is_relative_to(Path(root).resolve()) for root in _INSTALLED
    )
    return file.suffix == ".py" and not installed


def collect(names: Iterable[str]) -> dict[str, Source]:
    """Those of the modules `names` that are the user's own, and all of the user's that they import."""
    found: dict[str, Source] = {}
    pending, seen = list(names), set()
    while pending:
        name = pending.pop()
        if name and name not in seen:
            seen.add(name)
            if source := _read(name):
                found[name] = source
                parent = name.rpartition(".")[0]
                pending += [parent, *imports_of(source, name if source.is_package else parent)]
    # A folder without __init__.py is a package only by being there, which it is not on another machine.
    for name, source in list(found.items()):
        folder = Path(source.path).parent if source.is_package else Path(source.path)
        while (name := name.rpartition(".")[0]) and name not in found:
            folder = folder.parent
            found[name] = Source(str(folder / "__init__.py"), b"", is_package=True)
    return found


def imports_of(source: Source, package: str = "") -> Iterator[str]:
    """Every name that may be a module which `source` imports, also inside its functions."""
    with suppress(SyntaxError):  # Importing the file reports this better.
        for node in ast.walk(ast.parse(source.text)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                    yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def _read(name: str) -> Source | None:
    spec = _find(name)
    if spec is None or not spec.origin or not is_users(spec.origin) or not Path(spec.origin).is_file():
        return None
    return Source(spec.origin, Path(spec.origin).read_bytes(), spec.submodule_search_locations is not None)


def _find(name: str) -> importlib.machinery.ModuleSpec | None:
    """Locate a module without running its parent packages."""
    parent = name.rpartition(".")[0]
    with suppress(ImportError, ValueError, KeyError):
        if not parent or name in sys.modules:
            return importlib.util.find_spec(name)
        if (outer := _find(parent)) and outer.submodule_search_locations:
            leaf = name.rpartition(".")[2]
            return importlib.machinery.PathFinder.find_spec(leaf, list(outer.submodule_search_locations))
    return None


@contextmanager
def searching(folders: Sequence[str]) -> Iterator[list[str]]:
    """Import from `folders` first, and afterwards forget what came from them: the next agent has its own.

    By then, the list also holds the folders that the imported code added to `sys.path`.
    """
    path, searched, hidden = list(sys.path), list(folders), _forget(folders)
    before = dict(sys.modules) | hidden
    sys.path[:0] = folders
    importlib.invalidate_caches()
    try:
        yield searched
    finally:
        searched += [os.path.abspath(entry) for entry in sys.path if entry not in (*path, *folders)]
        _forget(searched)
        sys.modules.update(before)
        sys.path[:] = path


def _forget(folders: Sequence[str]) -> dict[str, ModuleType]:
    """Unload and return the user's modules and packages that bear the name of one in `folders`."""
    loaded = dict(sys.modules)
    tops = {
        name
        for name, module in loaded.items()
        if "." not in name and name != "__main__" and importlib.machinery.PathFinder.find_spec(name, folders)
        if _is_users_module(module)
    }
    return {name: sys.modules.pop(name) for name in loaded if name.partition(".")[0] in tops}


def _is_users_module(module: ModuleType) -> bool:
    inits = (os.path.join(folder, "__init__.py") for folder in getattr(module, "__path__", ()))
    return is_users(getattr(module, "__file__", None) or next(inits, ""))


class SourceImporter(importlib.abc.SourceLoader):
    """Imports modules from collected sources, ahead of whatever is on this machine's disk."""

    def __init__(self) -> None:
        self._sources: dict[str, Source] = {}

    def serve(self, sources: Mapping[str, Source]) -> None:
        for name, source in sources.items():
            if self._sources.setdefault(name, source) != source:  # Two agents each have a `utils`.
                self._sources[name] = source
                sys.modules.pop(name, None)

    def find_spec(
        self, name: str, path: Any = None, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        return importlib.util.spec_from_loader(name, self) if name in self._sources else None

    def run_afresh(self, name: str) -> ModuleType:
        """Execute a module again, so that nothing in its globals is left from an earlier run."""
        if parent := name.rpartition(".")[0]:
            importlib.import_module(parent)  # First, as it may import from this very module.
        spec = self.find_spec(name)
        assert spec is not None
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        self.exec_module(module)
        return module

    def get_filename(self, name: str) -> str:
        return self._sources[name].path

    def get_data(self, path: str) -> bytes:
        served = (source.text for source in self._sources.values() if source.path == path)
        return next(served) if path.endswith(".py") else Path(path).read_bytes()

    def get_resource_reader(self, name: str) -> Any:
        """What `importlib.resources` needs to find a package's data files."""
        return importlib.machinery.SourceFileLoader(name, self.get_filename(name)).get_resource_reader(name)

    def get_code(self, name: str) -> CodeType:
        return _compile(self._sources[name])


@functools.cache
def _compile(source: Source) -> CodeType:
    return compile(source.text, source.path, "exec", dont_inherit=True)
