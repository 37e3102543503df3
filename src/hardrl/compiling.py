"""Numba decorators whose disk cache notices edits to callees, and survives parallel workers and damage.

Ctrl-C and time limits work only in Python, so a long compiled loop must return to it in slices.
"""

import functools
import hashlib
import pickle
import re
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps

from hardrl.errors import InputError
from hardrl.locking import file_lock
from hardrl.options import load
from hardrl.types import Function

Signature = tuple[numba.types.Type, ...]
Kernel = tuple[str, Signature]  # `module:function`, and the types that it was compiled for
_entry_points: dict[object, Function] = {}
loaded_kernels: list[Kernel] = []  # Those of this process that hold no user's code.

_SOURCE_ROOT = Path(__file__).parent.parent
_IMPORT = re.compile(r"^from (hardrl[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
# Without reference counting, passing an array to a callee costs nothing. Such code cannot allocate.
KERNEL_OPTIONS = {"_nrt": False, "error_model": "numpy"}
ZERO = cast(int, np.int64(0))  # Given a literal 0, a callee would be compiled a second time.


def jit[F: Function](function: F) -> F:
    """Compile a function that may allocate arrays."""
    return _compile(function, _nrt=True, error_model="numpy")  # or it would inherit a calling kernel's


def kernel[F: Function](function: F) -> F:
    """Compile a loop over arrays with Numba, and cache the result on disk.

    Args:
        function: A function that allocates nothing, and works on arrays that its caller made.

    Returns:
        The compiled function.
    """
    return _compile(function, **KERNEL_OPTIONS)


def inline[F: Function](function: F) -> F:
    """Compile a small kernel into each of its callers."""
    return _compile(function, forceinline=True, **KERNEL_OPTIONS)


def entry_point(function: Any, *example: object) -> Function:
    """The machine code of `function` for arguments typed like `example`.

    Calling it skips Numba's dispatch, which outweighs a step of most problems. Nothing checks the
    arguments, so the caller must pass exactly these types.
    """
    key = function, _type_key(example)  # Numba's own `typeof` takes longer than building an environment.
    if key not in _entry_points:
        _entry_points[key] = function.compile(tuple(map(numba.typeof, example)))
    return _entry_points[key]


def _type_key(value: object) -> object:
    """Equal only for values of one Numba type."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    if isinstance(value, tuple):
        return type(value), *map(_type_key, value)
    is_plain = isinstance(value, float | bool) or (type(value) is int and abs(value) < 2**63)
    return type(value) if is_plain else numba.typeof(value)


def load_kernel(kernel: Kernel) -> None:
    function, signature = kernel
    load(function).compile(signature)


def _compile[F: Function](function: F, **options: object) -> F:
    if numba.config.DISABLE_JIT:  # Steps use processor instructions and wrapping integers that Python lacks.
        raise InputError("hardrl runs only as compiled code, so NUMBA_DISABLE_JIT must be unset or 0")
    dispatcher = numba.njit(**options)(function)
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        dispatcher._cache = _SourceKeyedCache(function)
    return cast(F, dispatcher)


class _Checksummed(CompileResultCacheImpl):
    """Machine code with a damaged block may still unpickle, and would then crash the process."""

    def reduce(self, result: object) -> tuple[int, bytes]:
        data = dumps(super().reduce(result))
        return zlib.crc32(data), data

    def rebuild(self, context: object, stored: tuple[int, bytes]) -> object:
        checksum, data = stored
        return super().rebuild(context, pickle.loads(data)) if zlib.crc32(data) == checksum else None


class _SourceKeyedCache(FunctionCache):
    """Numba keys a function by its own file, so a caller would keep running an edited callee's old code."""

    _impl_class = _Checksummed

    def _index_key(self, signature: Signature, codegen: Any) -> tuple[object, ...]:
        modules = {self._py_func.__module__, *_defining_modules(signature)}
        return str(signature), codegen.magic_tuple(), tuple(sorted(map(_fingerprint, modules)))

    def load_overload(self, signature: Signature, context: object) -> object:
        if _is_ours(signature):
            if self._py_func.__module__.startswith("hardrl."):
                loaded_kernels.append((f"{self._py_func.__module__}:{self._py_func.__name__}", signature))
            with suppress(Exception), self._lock():  # Unpickling a damaged file can raise anything.
                return super().load_overload(signature, context)
        return None

    def save_overload(self, signature: Signature, result: object) -> None:
        if _is_ours(signature):
            with suppress(OSError, sqlite3.Error), self._lock():
                try:
                    super().save_overload(signature, result)
                except Exception:  # The index is damaged, so start a new one.
                    self.flush()
                    super().save_overload(signature, result)

    def _lock(self) -> AbstractContextManager[None]:
        """Two processes that save different signatures at once would pick the same file name."""
        return file_lock(Path(self.cache_path) / "cache.lock", timeout=30)


def _is_ours(signature: Signature) -> bool:
    """False for a model from outside the package, whose edits the cache could not notice."""
    return all(module.startswith("hardrl.") for module in _defining_modules(signature))


def _defining_modules(types: Signature) -> Iterator[str]:
    """The modules of the named tuples among `types`: a generic loop runs the step of its model's module."""
    for member in types:
        if isinstance(member, numba.types.BaseNamedTuple):
            yield member.instance_class.__module__
            yield from _defining_modules(member.types)


@functools.cache
def _fingerprint(module: str) -> str:
    """A hash of `module` and of every hardrl module that it imports, directly or not."""
    found, pending = set(), [module]
    while pending:
        name = pending.pop()
        if name not in found:
            found.add(name)
            for imported, members in _IMPORT.findall(_source(name)):
                pending += [imported, *(f"{imported}.{member}" for member in re.findall(r"\w+", members))]
    return hashlib.sha256("".join(map(_source, sorted(found))).encode()).hexdigest()


@functools.cache
def _source(module: str) -> str:
    path = _SOURCE_ROOT.joinpath(*module.split("."))
    files = (path.with_suffix(".py"), path / "__init__.py")
    return next((file.read_text("utf-8") for file in files if file.is_file()), "")
