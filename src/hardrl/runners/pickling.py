"""Pickling a user's objects for a worker."""

import io
import operator
import random
from annotationlib import Format, get_annotations
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np


def global_generator(value: object) -> ModuleType | None:
    """The module whose functions, such as `randint`, are methods of `value`."""
    return next((module for module in (random, np.random) if value is vars(module)["random"].__self__), None)


class Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> object:
        """A copy of a global generator would escape the seeding, and give all runs the same numbers."""
        if module := global_generator(value):
            return operator.attrgetter("random.__self__"), (module,)
        try:
            return super().reducer_override(value)
        except NameError:  # cloudpickle evaluates annotations, and some name imports for type checkers.
            value.__annotations__ = get_annotations(value, format=Format.STRING)
            return super().reducer_override(value)


def dumps(value: object, by_value: Iterable[ModuleType] = ()) -> bytes:
    """The functions and classes of the modules `by_value` go whole, so that nothing has to import those."""
    added = [one for one in by_value if one.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        Pickler(file := io.BytesIO()).dump(value)
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue()
