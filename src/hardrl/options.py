"""Names, options and paths as users type them: `her,goal=clauses`."""

import annotationlib
import ast
import difflib
import importlib
import inspect
import math
import os
import re
import warnings
from collections.abc import Collection
from numbers import Real
from pathlib import Path
from typing import IO, Any

from hardrl.errors import InputError
from hardrl.types import Function, Options

STANDARD_STREAM = Path("-")
_WORDS = {"true": True, "false": False, "none": None}


def signature_of(function: Function) -> inspect.Signature:
    """Its annotations stay unevaluated if they name what only a type checker imports."""
    return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)


def parse_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """Split `name,key=value,...` into the name and its options. A value may hold commas: `layers=[64,64]`."""
    name, *settings = re.split(r",\s*(?=[A-Za-z_][\w-]*\s*=)", spec.strip().rstrip(","))
    if "," in name.rpartition(":")[2]:
        raise InputError(f"options in {spec!r} must be written as name=value")
    options: dict[str, object] = {}
    for setting in settings:
        key, _, text = setting.partition("=")
        key = key.strip().replace("-", "_")
        if key in options:
            raise InputError(f"{spec!r} gives the option {key} twice")
        options[key] = _parse_value(text.strip())
    return name.strip(), options


def _parse_value(text: str) -> object:
    """A Python literal, or else the text itself."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Python warns of text such as `1if`.
            value = ast.literal_eval(text)
        repr(value)  # It fails on a number too long for any message to show.
    except ValueError, TypeError, SyntaxError, OverflowError, MemoryError, RecursionError:
        return _WORDS.get(text.lower(), text)
    return value


def one_of[T](name: str, value: T, choices: Collection[object]) -> T:
    """Return `value`, or refuse it with the nearest choice."""
    if value in list(choices):
        return value
    names = [str(choice) for choice in choices]
    nearest = difflib.get_close_matches(str(value), names, n=1)
    hint = f"Did you mean {nearest[0]}? " if nearest else ""
    raise InputError(f"unknown {name} {value!r}. {hint}The choices are: {', '.join(names) or 'none'}")


def real_number(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> float:
    """Return `value` as a finite float within [least, most], or refuse it by `name`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not _is_finite(value):
        raise InputError(f"{name} must be a finite number, not {value!r:.60}")
    if not least <= float(value) <= most:
        raise InputError(f"{name} must lie between {least:g} and {most:g}, not {value!r}")
    return float(value)


def _is_finite(value: Real) -> bool:
    try:
        return math.isfinite(value)
    except OverflowError:  # An int past the largest float.
        return False


def keyword_options(function: Function, leading: int) -> dict[str, Any]:
    """The options of `function` after its `leading` arguments, with their defaults."""
    parameters = list(signature_of(function).parameters.values())[leading:]
    return {p.name: p.default for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def check_options(owner: str, function: Function, leading: int, options: Options) -> None:
    """Refuse options that `function` does not take after its `leading` positional arguments."""
    try:
        signature = signature_of(function)
    except ValueError:  # Compiled functions may have none. The call will tell.
        return
    if not any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values()):
        for option in options:
            one_of(f"option of {owner}", option, keyword_options(function, leading))
    try:
        signature.bind(*[None] * leading, **options)
    except TypeError as error:
        raise InputError(f"{owner} cannot be called as hardrl calls it: {error}") from None


def load(reference: str) -> Any:
    """Import `module:name`."""
    module, _, name = reference.partition(":")
    return getattr(importlib.import_module(module), name)


def as_path(path: object) -> Path:
    """`path` with its `~` expanded, or a refusal of what can name no file."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fsdecode(path):
        raise InputError(f"expected a path, not {path!r:.60}")
    return Path(os.path.expanduser(os.fsdecode(path)))


def open_bytes(path: Path, mode: str) -> IO[bytes]:
    """Open a file with the mode `rb` or `wb`. The name `-` stands for standard input or output."""
    if path == STANDARD_STREAM:
        return open(int(mode == "wb"), mode, closefd=False)
    return path.open(mode)


def valid_text(text: str) -> str:
    """`text` as UTF-8 can hold it. Python keeps the stray bytes of a file's name as lone surrogates."""
    return text.encode(errors="backslashreplace").decode()


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that it cannot steer a terminal or break a file."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
