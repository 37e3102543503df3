"""Values that the caller changed in a module after importing it.

A run imports each module afresh. The driver therefore notes the values in its own modules, and the run puts
in those that differ from what the import gave.
"""

import inspect
import os
import pickle
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from types import FunctionType, ModuleType
from typing import NamedTuple

import cloudpickle
import psutil

from hardrl.errors import InputError
from hardrl.runners.fingerprint import Fingerprint
from hardrl.runners.modules import file_of, is_library, users_modules
from hardrl.runners.preload import FORK_SAFE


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
    libraries = {name.partition(".")[0] for name in (*imported, *used)} - FORK_SAFE
    for name, module in sys.modules.copy().items():
        if name.partition(".")[0] in libraries and type(module) is ModuleType and is_library(file_of(module)):
            modules[name] = module
    started = psutil.Process().create_time() - 1
    return {
        name: ModuleSettings(
            path,
            {dotted: (_digest(value), _pickled(value)) for dotted, value in _values(module)},
            os.path.getmtime(path) > started,
        )
        for name, module in modules.items()
        if os.path.isfile(path := file_of(module))
    }


def apply_settings(module: ModuleType, settings: ModuleSettings, was_given_by_name: bool) -> str:
    """Give a module that was just imported the driver's values, and return `name=digest` of each changed.

    Code that was given by name means the file as it is now, which an outdated module must not overrule.
    """
    fresh, changed = dict(_values(module)), []
    for dotted, (digest, pickled) in settings.values.items():
        if dotted in fresh and _digest(fresh[dotted]) == digest:
            continue
        *owners, name = dotted.split(".")
        difference = (
            f"{module.__name__}.{dotted} is not what importing {os.path.basename(settings.path)} gives"
        )
        if was_given_by_name and settings.may_be_outdated:
            raise InputError(
                f"{difference}. Reload the module, or pass the function itself to use this value"
            )
        try:
            value, owner = pickle.loads(pickled), module
            for inner in owners:
                owner = getattr(owner, inner)
            if dotted in fresh and value is fresh[dotted]:
                raise pickle.PicklingError  # It went by its name alone.
            setattr(owner, name, value)
        except Exception:
            raise InputError(
                f"{difference}, and cannot be sent to a worker. Reload the module if you edited it, or else "
                "make the change inside your function"
            ) from None
        changed.append(f"{dotted}={digest}")
    return " ".join(sorted(changed))


def _values(module: ModuleType, inside: type | None = None) -> Iterator[tuple[str, object]]:
    """A module's attributes and those of its classes. Of a library, only the plain and public ones."""
    prefix, only_plain = f"{inside.__qualname__}." if inside else "", is_library(file_of(module))
    for name, value in list(vars(inside or module).items()):
        is_private = name.startswith("_" if inside or only_plain else "__")
        if only_plain:
            if not is_private and _is_plain(value):
                yield name, value
        elif issubclass(type(value), type) and (value.__module__, value.__qualname__) == (
            module.__name__,
            prefix + name,
        ):
            yield from _values(module, value)
        elif not issubclass(type(value), ModuleType) and (not is_private or type(value) is FunctionType):
            yield prefix + name, value


def _is_plain(value: object, depth: int = 4) -> bool:
    if type(value) is dict or type(value) is list or type(value) is tuple:
        parts = value.values() if isinstance(value, dict) else value
        return depth > 0 and all(_is_plain(part, depth - 1) for part in parts)
    return type(value) in (type(None), bool, int, float, str)


def _digest(value: object) -> str:
    """A function counts with its code, which shows that its file was edited after the import."""
    with suppress(Exception):
        function, code = inspect.unwrap(value) if callable(value) else None, None
        if type(function) is FunctionType and not is_library(function.__code__.co_filename):
            code = function.__code__, function.__defaults__, vars(function)
        return Fingerprint().of((value, code))[:16]
    return ""


def _pickled(value: object) -> bytes:
    with suppress(Exception):
        return cloudpickle.dumps(value)
    return b""
