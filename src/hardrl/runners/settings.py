"""Values that the caller changed in a module after importing it.

A run imports each module afresh. The driver therefore notes the values in its own modules, the check finds
those that differ from what an import gives, and each run puts these in.
"""

import ast
import functools
import importlib
import inspect
import io
import os
import pickle
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import date
from enum import Enum
from importlib.machinery import SourceFileLoader
from pathlib import PurePath
from types import FunctionType, ModuleType
from typing import NamedTuple
from uuid import UUID

import numpy as np
import psutil

from hardrl.errors import InputError
from hardrl.runners.digests import text_digest
from hardrl.runners.fingerprint import Fingerprint
from hardrl.runners.modules import file_of, is_library, is_users, users_modules
from hardrl.runners.pickling import Pickler, dumps
from hardrl.runners.preload import FORK_SAFE

_CLOCKS_AND_IDS = {
    "ctime", "gethostname", "getpid", "mkdtemp", "monotonic", "now", "perf_counter", "strftime", "time",
    "time_ns", "today", "utcnow", "uuid1", "uuid4",
}  # fmt: skip
_WITHOUT_STATE = (str, bytes, int, float, tuple, frozenset, type, FunctionType, ModuleType, Enum, np.dtype)


class ModuleSettings(NamedTuple):
    path: str
    values: dict[str, tuple[str, bytes]]  # by dotted name: the digest, and the pickle if there is one
    may_be_outdated: bool  # The file was saved while this process ran, perhaps after its import.


def current_settings(imported: Collection[str]) -> dict[str, ModuleSettings]:
    """Of the user's modules, and of the libraries that they or the modules `imported` belong to."""
    modules = {name: one for name, one in users_modules().items() if type(one.__loader__) is SourceFileLoader}
    used = [
        value.__name__
        for one in modules.values()
        for value in vars(one).values()
        if type(value) is ModuleType
    ]
    libraries = {name.partition(".")[0] for name in (*imported, *used)}
    for name, module in sys.modules.copy().items():
        package = name.partition(".")[0]
        if (
            package in libraries
            and "._" not in name
            and type(module) is ModuleType
            and is_library(file_of(module))
        ):
            if package in FORK_SAFE:
                _refuse_patches(module)
            else:
                modules[name] = module
    started = psutil.Process().create_time() - 1
    return {
        name: ModuleSettings(
            path,
            {dotted: (_digest(value), _pickled(value)) for dotted, value in _values(module)},
            os.path.getmtime(path) > started,
        )
        for name, module in modules.items()
        if os.access(path := file_of(module), os.F_OK)
    }


def changed_settings(module: ModuleType, settings: ModuleSettings, was_given_by_name: bool) -> ModuleSettings:
    """Those that differ from a module that was just imported. A time stamp gets no digest to bind a resume.

    Code that was given by name means the file as it is now, which an outdated module must not overrule.
    """
    fresh, changed = dict(_values(module)), {}
    for dotted, (digest, pickled) in settings.values.items():
        if dotted in fresh and _digest(fresh[dotted]) == digest:
            continue
        if dotted in _time_stamps(module) and isinstance(
            fresh.get(dotted), str | float | int | PurePath | date | UUID
        ):
            changed.update({dotted: ("", pickled)} if pickled else {})
        elif was_given_by_name and settings.may_be_outdated:
            raise _refusal(
                module, dotted, ". Reload the module, or pass the function itself to use this value"
            )
        else:
            changed[dotted] = digest, pickled
    return settings._replace(values=changed)


def apply_settings(module: ModuleType, changed: ModuleSettings | None) -> str:
    """Give a module the driver's values, and return `name=digest` of each."""
    values = changed.values if changed else {}
    for dotted, (_, pickled) in values.items():
        try:
            value, (owner, name) = pickle.loads(pickled), _place(module, dotted)
            if type(value) is FunctionType and value is getattr(owner, name, None):
                raise pickle.PicklingError  # It went by its name alone.
            setattr(owner, name, value)
        except Exception:
            advice = "Reload the module if you edited it, or else make the change inside your function"
            raise _refusal(module, dotted, f", and cannot be sent to a worker. {advice}") from None
    return " ".join(sorted(f"{dotted}={digest}" for dotted, (digest, _) in values.items() if digest))


def linked_values(changed: Mapping[str, ModuleSettings]) -> bytes:
    """One pickle of the values that share a part with a changed one, as an optimizer does with a network."""
    parts, values = {}, {}
    for name in changed if any(settings.values for settings in changed.values()) else ():
        for dotted, value in _values(sys.modules[name]):
            if type(value) is FunctionType and not value.__closure__:  # It finds its globals by name.
                continue
            with suppress(Exception):
                (pickler := Pickler(io.BytesIO())).dump(value)
                found = pickler.memo.copy().items()  # It keeps them alive, so that no identity is used twice.
                parts[name, dotted] = {
                    key: one for key, (_, one) in found if not isinstance(one, _WITHOUT_STATE)
                }
                values[name, dotted] = value
    linked, pending = {}, [(name, dotted) for name, dotted in parts if dotted in changed[name].values]
    while pending:
        one = pending.pop()
        for other in [
            other for other in parts if other != one and not parts[one].keys().isdisjoint(parts[other])
        ]:
            pending += [other] * (other not in linked)
            linked[other] = values[other]
    return dumps(linked) if linked else b""


def apply_linked(pickled: bytes) -> None:
    for (module, dotted), value in pickle.loads(pickled).items() if pickled else ():
        setattr(*_place(importlib.import_module(module), dotted), value)


def _values(module: ModuleType, inside: type | None = None) -> Iterator[tuple[str, object]]:
    """A module's and its classes' attributes, and its functions' defaults. Of a library, the plain ones."""
    prefix, is_users_module = f"{inside.__qualname__}." if inside else "", not is_library(file_of(module))
    for name, value in list(vars(inside or module).items()):
        kind, is_private = type(value), name.startswith("_")
        is_definition = kind is FunctionType or issubclass(kind, type)
        is_own = is_definition and (value.__module__, value.__qualname__) == (module.__name__, prefix + name)
        if is_own and kind is not FunctionType:
            yield from _values(module, value)
        elif not is_users_module:
            if (not is_private and _is_plain(value)) or _is_patch(value):
                yield prefix + name, value
        elif kind is FunctionType:
            yield prefix + name, value
            for defaults in ("__defaults__", "__kwdefaults__") if is_own else ():
                yield f"{prefix}{name}.{defaults}", getattr(value, defaults)
        elif not (
            (is_private and name.endswith("_"))
            or (is_private and inside and not _is_plain(value))
            or value is os.environ
            or (issubclass(kind, ModuleType) and value.__name__.endswith(name))  # An import.
        ):
            yield prefix + name, value


def _refuse_patches(library: ModuleType) -> None:
    """Workers have loaded this library before they could be told of any change."""
    classes = [one for one in vars(library).copy().values() if issubclass(type(one), type)]
    for owner in (library, *(one for one in classes if one.__module__ == library.__name__)):
        for name, value in vars(owner).copy().items():
            if _is_patch(value):
                raise InputError(
                    f"{owner.__name__}.{name} was replaced in this process, which runs would not see. "
                    "Replace it inside your function, or in a module that your function imports"
                )


def _is_patch(value: object) -> bool:
    return type(value) is FunctionType and value.__globals__.get("__name__") == "__main__"


@functools.cache
def _time_stamps(module: ModuleType) -> set[str]:
    """The names that a module computes from a clock or a process's identity, which differ in every import."""
    names: set[str] = set()
    with suppress(Exception):
        for node in ast.parse(inspect.getsource(module)).body:
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                inner = list(ast.walk(node.value))
                called = {
                    ast.unparse(one.func).rpartition(".")[2] for one in inner if isinstance(one, ast.Call)
                }
                if called & _CLOCKS_AND_IDS or any(
                    isinstance(one, ast.Name) and one.id in names for one in inner
                ):
                    names.update(
                        map(ast.unparse, node.targets if isinstance(node, ast.Assign) else [node.target])
                    )
    return names


def _place(module: ModuleType, dotted: str) -> tuple[object, str]:
    *owners, name = dotted.split(".")
    return functools.reduce(getattr, owners, module), name


def _refusal(module: ModuleType, dotted: str, rest: str) -> InputError:
    file = os.path.basename(file_of(module))
    return InputError(f"{module.__name__}.{dotted} is not what importing {file} gives{rest}")


def _is_plain(value: object, depth: int = 4) -> bool:
    if type(value) is dict or type(value) is list or type(value) is tuple:
        parts = (*value, *value.values()) if isinstance(value, dict) else value
        return depth > 0 and all(_is_plain(part, depth - 1) for part in parts)
    return type(value) in (type(None), bool, int, float, str)


def _digest(value: object) -> str:
    """A function counts with its code, which shows that its file was edited after the import."""
    with suppress(Exception):
        if _is_plain(value):
            return text_digest(ascii(value))[:16]
        function, code = inspect.unwrap(value) if callable(value) else None, None
        if type(function) is FunctionType and is_users(function.__code__.co_filename):
            code = function.__code__, vars(function)
        return Fingerprint(of_settings=True).of((value, code))[:16]
    return "unknown"


def _pickled(value: object) -> bytes:
    with suppress(Exception):
        return dumps(value)
    return b""
