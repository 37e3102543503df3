"""`CurveLog`: the values that an agent logs, thinned so that logging at every step stays cheap and small."""

import math
from collections.abc import Callable, Mapping
from typing import SupportsFloat

from hardrl import limits
from hardrl.errors import InputError
from hardrl.records.runs import Curve
from hardrl.types import Options

_OWN_CURVES, _MOST_NAMES = ("success", "return"), 100
_SPACING = 1.05  # Each point lies at this many times the episodes of the one before, at least.


class CurveLog:
    """A point is the mean of the values since the point before. `tell` gets each as it is made."""

    def __init__(self, tell: Callable[[str, Options], None]) -> None:
        self.curves: dict[str, Curve] = {}
        self._pending: dict[str, tuple[int, float, int]] = {}  # the latest episodes, the sum and the count
        self._tell = tell

    def add(self, episodes: int, values: Mapping[str, SupportsFloat]) -> None:
        for given, value in values.items():
            name, number = f"logged {given}" if given in _OWN_CURVES else given, _as_number(given, value)
            if name not in self.curves:
                limits.whole_number("the number of logged names", len(self.curves) + 1, most=_MOST_NAMES)
            curve = self.curves.setdefault(name, [])
            if math.isfinite(number):
                _, total, count = self._pending.get(name, (0, 0.0, 0))
                self._pending[name] = episodes, total + number, count + 1
                if not curve or episodes > _SPACING * curve[-1][0]:
                    self._add_point(name)

    def flush(self) -> None:
        for name in list(self._pending):
            self._add_point(name)

    def _add_point(self, name: str) -> None:
        episodes, total, count = self._pending.pop(name)
        if math.isfinite(total):
            self.curves[name].append(point := (episodes, float(f"{total / count:.6g}")))
            self._tell("points", {name: point})


def _as_number(name: str, value: SupportsFloat) -> float:
    try:
        return float(value.item() if hasattr(value, "item") else value)
    except OverflowError:
        raise InputError(f"task.log takes numbers that a float can hold, and {name} is larger") from None
    except TypeError, ValueError, RuntimeError:
        raise InputError(f"task.log takes single numbers, and {name} is {value!r:.80}") from None
