"""Agents and families as things that can be sent to a worker, and recognised when a sweep resumes."""

import functools
import hashlib
import importlib
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cloudpickle

from hardrl.errors import InputError
from hardrl.options import one_of
from hardrl.sweeps.fingerprint import Fingerprint
from hardrl.sweeps.sources import Source, SourceImporter, collect, imports_of, is_users, searching

# Set while a user's file is being imported, by this process or by the one that started it.
IMPORTING = "HARDRL_IMPORTING"


@dataclass(frozen=True)
class Code:
    """A function with its options. It is either `attribute` of the user's `module`, or pickled."""

    fingerprint: str
    pickled: bytes  # (the function or None, the options)
    sources: Mapping[str, Source] = field(default_factory=dict)
    module: str = ""
    attribute: str = ""
    folders: tuple[str, ...] = ()  # the module's own folder, then any that it adds to sys.path

    def load(self, importer: SourceImporter) -> tuple[Callable[..., Any], dict[str, Any]]:
        """The function and its options, with globals that no earlier run has touched."""
        importer.serve(self.sources)
        sys.path[:0] = [folder for folder in self.folders[:1] if folder not in sys.path]
        with _importing():
            function, options = pickle.loads(self.pickled)
            if self.module:
                function = _attribute(importer.run_afresh(self.module), self.attribute)
        return function, options


def from_function(label: str, function: Callable[..., Any], options: Mapping[str, Any]) -> Code:
    """Send the user's scripts by value, so that a setting changed after their import takes effect."""
    failure = None
    for by_value in (_users_scripts(function), {}):
        try:
            pickled = _dumps((function, dict(options)), by_value)
        except Exception as error:
            failure = error
            continue
        fingerprint = Fingerprint(by_value)
        behaviour = fingerprint.of((function, sorted(options.items())))
        sources = collect(fingerprint.imported)
        return Code(_hash(behaviour, sources), pickled, sources)
    raise InputError(
        f"{label} cannot be sent to a worker process ({failure}). Create that object inside the function"
    )


def from_reference(reference: str, options: Mapping[str, Any]) -> tuple[Code, Callable[..., Any]]:
    """The code of `file.py:function` or `module:function`, and the function as imported here."""
    where, _, attribute = reference.rpartition(":")
    is_file = where.endswith(".py") or os.sep in where
    folder = str(Path(where).expanduser().resolve().parent if is_file else Path.cwd())
    with _importing(), searching([folder]) as folders:
        module, sources = _file_sources(Path(where).expanduser()) if is_file else (where, collect([where]))
        importer = SourceImporter()
        importer.serve(sources)
        try:
            imported = importer.run_afresh(module) if module in sources else importlib.import_module(module)
        except (Exception, SystemExit) as error:
            raise InputError(f"{where} cannot be imported: {_one_line(error)}") from error
        if module in sources:  # The file may have extended sys.path, and so reach more than it seemed to.
            sources = collect(imports_of(sources[module]) if is_file else [module]) | sources
    function = _attribute(imported, attribute)
    if module not in sources:  # An installed package, which workers have too, and an upgrade may change.
        sources_of_record = {module: Source("", Path(imported.__file__ or os.devnull).read_bytes())}
        code = from_function(reference, function, options)
        return Code(_hash(code.fingerprint, sources_of_record), code.pickled, code.sources), function
    fingerprint = _hash(Fingerprint().of((attribute, sorted(options.items()))), sources)
    pickled = cloudpickle.dumps((None, dict(options)))
    return Code(fingerprint, pickled, sources, module, attribute, tuple(folders)), function


def _file_sources(file: Path) -> tuple[str, dict[str, Source]]:
    try:
        source = Source(str(file.resolve()), file.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    # Not the file's own name, which may be that of a module in use, such as random.py.
    module = "hardrl_file_" + hashlib.sha256(os.fsencode(source.path)).hexdigest()[:12]
    return module, collect(imports_of(source)) | {module: source}


def _attribute(module: Any, attribute: str) -> Callable[..., Any]:
    first = attribute.partition(".")[0]
    if not hasattr(module, first):
        own = [
            name
            for name, member in vars(module).items()
            if getattr(member, "__module__", "") == module.__name__
        ]
        one_of(f"function in {Path(module.__file__ or module.__name__).name}:", first, own)
    function = functools.reduce(lambda owner, name: getattr(owner, name, None), attribute.split("."), module)
    if not callable(function):
        raise InputError(f"{attribute} in {module.__file__} is not a function")
    return function


def _users_scripts(function: Any) -> dict[str, Any]:
    """The user's loaded single-file modules, and the function's own module if it is the user's."""
    home = getattr(getattr(function, "func", function), "__module__", None)
    return {
        name: module
        for name, module in list(sys.modules.items())
        if (name == home or "." not in name)
        and getattr(module, "__name__", None) == name
        and is_users(vars(module).get("__file__") or "")
        and (name == home or "__path__" not in vars(module))
    }


def _dumps(value: Any, by_value: Mapping[str, Any]) -> bytes:
    added = [
        module for name, module in by_value.items() if name not in cloudpickle.list_registry_pickle_by_value()
    ]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(value)
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def _hash(behaviour: str, sources: Mapping[str, Source]) -> str:
    """Paths and line endings are left out, so that a project can move to another folder or machine."""
    texts = sorted(source.text.replace(b"\r\n", b"\n") for source in sources.values())
    return hashlib.sha256(b"\0".join([behaviour.encode(), *texts])).hexdigest()


def _one_line(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users(frame.filename)]
    place = f" (line {frames[-1].lineno} of {Path(frames[-1].filename).name})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


@contextmanager
def _importing() -> Iterator[None]:
    """A file that parses its command line must not see hardrl's."""
    os.environ[IMPORTING] = "1"
    arguments, sys.argv = sys.argv, sys.argv[:1]
    try:
        yield
    finally:
        sys.argv = arguments
        os.environ.pop(IMPORTING, None)
