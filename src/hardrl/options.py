"""Names and options as users type them: `her,goal=clauses`."""

import ast
import difflib
import importlib
import inspect
import math
import re
from collections.abc import Collection
from numbers import Real
from typing import Any, TypeVar

from hardrl.errors import InputError
from hardrl.types import Function, Options

T = TypeVar("T")

_WORDS = {"true": True, "false": False, "none": None}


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
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return _WORDS.get(text.lower(), text)


def one_of(name: str, value: T, choices: Collection[object]) -> T:
    """Return `value`, or refuse it with the nearest choice."""
    if value in list(choices):
        return value
    names = [str(choice) for choice in choices]
    nearest = difflib.get_close_matches(str(value), names, n=1)
    hint = f"Did you mean {nearest[0]}? " if nearest else ""
    raise InputError(f"unknown {name} {value!r}. {hint}The choices are: {', '.join(names) or 'none'}")


def real_number(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> float:
    """Return `value` as a finite float within [least, most], or refuse it by `name`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}")
    if not least <= float(value) <= most:
        raise InputError(f"{name} must lie between {least:g} and {most:g}, not {value!r}")
    return float(value)


def keyword_options(function: Function, leading: int) -> dict[str, Any]:
    """The options of `function` after its `leading` arguments, with their defaults."""
    parameters = list(inspect.signature(function).parameters.values())[leading:]
    return {p.name: p.default for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def check_options(owner: str, function: Function, leading: int, options: Options) -> None:
    """Refuse options that `function` does not take after its `leading` positional arguments."""
    signature = inspect.signature(function)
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


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that it cannot steer a terminal or break a file."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
