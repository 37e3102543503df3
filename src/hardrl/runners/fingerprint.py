"""A hash of what a Python object would do, the same in every process, to tell if stored runs still apply."""

import copyreg
import dis
import functools
import hashlib
import random
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from gymnasium import Space

from hardrl.runners.pickling import global_generator

_ATOMS = (type(None), bool, int, float, complex, str, bytes, type(...))
# A dataclass writes memory addresses into its `__doc__`.
_BOOKKEEPING = {"_abc_impl", "__dict__", "__doc__", "__weakref__", "__firstlineno__", "__slotnames__"}
_BOOKKEEPING |= {"__annotate_func__", "__annotations_cache__"}  # Python 3.14's lead to the line number.
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)


class Fingerprint:
    """Follows into their code the functions and classes of `by_value` modules, and the unimportable.

    Every other is known by its name, and its module is added to `imported`.
    """

    def __init__(self, by_value: Collection[str] = (), of_settings: bool = False) -> None:
        """`of_settings` leaves out generators' states, and a module's globals, which count one by one."""
        self._of_settings = of_settings
        self.imported: set[str] = set()
        self._by_value = {"__main__", *by_value}
        self._open: list[int] = []
        self._known: dict[int, tuple[object, str]] = {}

    def of(self, value: object) -> str:
        if type(value) in _ATOMS:
            return repr(value)
        if id(value) in self._open:
            return "cycle"
        if id(value) not in self._known:
            self._open.append(id(value))
            parts = [type(value).__name__, *map(self.of, self._parts(value))]
            self._open.pop()
            self._known[id(value)] = value, hashlib.sha256("\0".join(parts).encode()).hexdigest()
        return self._known[id(value)][1]

    def _parts(self, value: object) -> Collection[object]:
        if isinstance(value, _GENERATORS) and (self._of_settings or global_generator(value)):
            return []
        if isinstance(value, ModuleType):
            if value.__name__ in self._by_value:
                return [{name: member for name, member in vars(value).items() if not name.startswith("__")}]
            self.imported.add(value.__name__)
            return [value.__name__]
        if isinstance(value, FunctionType | type):
            return self._definition(value)
        if isinstance(value, CodeType):
            if dis.opmap["IMPORT_NAME"] in value.co_code[::2]:  # Reading the instructions is slow.
                self.imported.update(_operands(value, "IMPORT_NAME"))
            return [value.co_code, value.co_consts, value.co_names, value.co_exceptiontable]
        if isinstance(value, list | tuple):
            return value if type(value) in (list, tuple) else [type(value), *value]
        if isinstance(value, set | frozenset):
            return sorted(map(self.of, value))
        if isinstance(value, Mapping):
            return list(value.items())
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, Space):  # Sampling from a space does not change what it is.
            return [type(value), {name: part for name, part in vars(value).items() if name != "_np_random"}]
        with suppress(Exception):
            return self._contents(value)
        return []

    def _contents(self, value: Any) -> Collection[object]:
        # Compiled and cached functions carry an identifier of their process.
        if type(value).__module__ not in self._by_value and hasattr(value, "__wrapped__"):
            return [value.__wrapped__]
        if hasattr(value, "__array__"):
            array = np.asarray(value.detach() if hasattr(value, "detach") else value)
            data = array.tolist() if array.dtype.hasobject else hashlib.sha256(array.tobytes()).hexdigest()
            return [str(array.dtype), array.shape, data, *getattr(value, "axes", ())]
        reducer = copyreg.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]

    def _definition(self, value: FunctionType | type) -> Collection[object]:
        module = value.__module__
        if module in sys.modules and module not in self._by_value and _goes_by_its_name(value):
            self.imported.add(module)
            return [module, value.__qualname__]
        if isinstance(value, type):
            return [
                value.__bases__,
                {name: member for name, member in vars(value).items() if name not in _BOOKKEEPING},
            ]
        return [
            value.__code__,
            value.__defaults__,
            value.__kwdefaults__,
            vars(value),
            [_held(cell) for cell in value.__closure__ or ()],
            [] if self._of_settings and module != "__main__" else list(globals_of(value).values()),
        ]


def globals_of(function: FunctionType) -> dict[str, object]:
    used = set(_operands(function.__code__, "LOAD_GLOBAL", "LOAD_NAME")) & function.__globals__.keys()
    return {name: function.__globals__[name] for name in sorted(used)}


def _goes_by_its_name(value: FunctionType | type) -> bool:
    """False for a local definition, and for a wrapper that has only borrowed the name of what it wraps."""
    named: object = sys.modules[value.__module__]
    for name in value.__qualname__.split("."):
        named = getattr(named, name, None)
    is_borrowed = "__wrapped__" in vars(value) and getattr(named, "__func__", named) is not value
    return "<" not in value.__qualname__ and not is_borrowed


def _operands(code: CodeType, *operations: str) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in operations)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _operands(constant, *operations)


def _held(cell: CellType) -> object:
    with suppress(ValueError):
        return cell.cell_contents
    return None
