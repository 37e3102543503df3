"""What an agent records with its run, checked so that no value can break the store or a report."""

import json
import sys
from typing import Any

import numpy as np

from hardrl import limits
from hardrl.errors import InputError
from hardrl.types import Options

MOST_CHARACTERS, _DEEPEST = 2**26, 32  # of all of a run's records as JSON; of lists within lists
_ENCODER = json.JSONEncoder(default=repr, skipkeys=True)


class Recorder:
    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self._lengths: dict[str, int] = {}
        self._total = 0

    def add(self, values: Options) -> Options:
        """Keep a snapshot of all of `values` or of none, and return them as JSON data."""
        plain = {name: _plain(name, value) for name, value in values.items()}
        texts = {name: _ENCODER.encode(value) for name, value in plain.items()}
        total = self._total + sum(len(text) - self._lengths.get(name, 0) for name, text in texts.items())
        self._total = limits.whole_number("the length of a run's records", total, 0, MOST_CHARACTERS)
        self._lengths.update({name: len(text) for name, text in texts.items()})
        self.values.update(plain)
        return {name: json.loads(text) for name, text in texts.items()}


def as_json(values: Options) -> Options:
    return {name: json.loads(_ENCODER.encode(_plain(name, value))) for name, value in values.items()}


def _plain(name: str, value: object, depth: int = 0) -> object:
    """A snapshot of `value` in which NumPy's and PyTorch's numbers are Python's, keys included."""
    if depth > _DEEPEST:
        raise InputError(f"cannot record {name}: it holds itself, or nests past {_DEEPEST} levels")
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        raise InputError(f"cannot record {name}: no float holds so large a number. Record its logarithm")
    if isinstance(value, dict):
        return {_plain_key(name, key): _plain(name, part, depth + 1) for key, part in value.items()}
    if isinstance(value, list | tuple):
        parts = [_plain(name, part, depth + 1) for part in value]
        return parts if isinstance(value, list) else tuple(parts)
    if isinstance(value, np.ndarray) and value.dtype == object:
        return _plain(name, value.tolist(), depth)
    return value.tolist() if hasattr(value, "tolist") else value


def _plain_key(name: str, key: object) -> object:
    return _plain(name, key) if isinstance(key, int | np.generic) else key
