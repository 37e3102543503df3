"""Short names for agents, which keep what tells their labels apart."""

import operator
import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from hardrl.agents.registry import AGENTS
from hardrl.options import printable

SHORT, LONGEST = 24, 32  # A label of up to SHORT characters stays as it is.
_NEXT_OPTION = re.compile(r",\s*(?=[A-Za-z_][\w-]*\s*=)")
_WORD = re.compile(r"--?[A-Za-z][\w.-]* +(?!--?[A-Za-z])\S+|\S+")  # A flag and its value are one.
_SCRIPT = re.compile(r"[^\s=]+\.(py|sh|jl|R)|-m +\S+")


class _Parts(NamedTuple):
    source: str  # the file and function, or the script
    options: list[str]
    joint: str

    def names(self) -> list[str]:
        """Ever longer ends of the source: `train`, `mine.py:train`, `dir/mine.py:train`."""
        starts = [0, *(found.end() for found in re.finditer(r"[/:](?=[^\s/])", self.source))]
        return [self.source[start:] for start in reversed(starts)]


def short_labels(labels: Sequence[str]) -> dict[str, str]:
    """A name for each label. They are printable, differ from each other, and have at most 32 characters."""
    parts = {label: _split(printable(label)) for label in labels}
    names = {label: _shortened(label, parts) for label in labels}
    names = {label: _elided(name, list(names.values())) for label, name in names.items()}
    counts, taken = Counter(names.values()), {*names.values(), *labels}
    for place, label in enumerate(labels, start=1):
        if names[label] != label and (counts[names[label]] > 1 or names[label] in parts):
            while (numbered := f"{names[label][: LONGEST - 2 - len(str(place))]} #{place}") in taken:
                place += len(labels)
            names[label] = numbered
            taken.add(numbered)
    return names


def _split(label: str) -> _Parts:
    source, *options = _NEXT_OPTION.split(label)
    words = _WORD.findall(label)
    script = next((word for word in words if _SCRIPT.fullmatch(word)), None)
    if not source:
        return _Parts(label, [], ",")
    if " " not in source or not (script or any(word.startswith("-") for word in words)):
        return _Parts(source, options, ",")
    script = script or words[0]
    words.remove(script)
    return _Parts(script.removeprefix("-m ").strip(), words, " ")


def _shortened(label: str, parts: dict[str, _Parts]) -> str:
    if len(printable(label)) <= SHORT:
        return printable(label)
    own = parts[label]
    rivals = {name for other in parts.values() if other.source != own.source for name in other.names()}
    rivals |= AGENTS.keys()
    name = next((name for name in own.names() if name not in rivals), own.source)
    siblings = [other for key, other in parts.items() if key != label and other.source == own.source]
    if siblings:
        telling = [option for option in own.options if any(option not in other.options for other in siblings)]
        return own.joint.join([name, *telling])
    settings = [option for option in own.options if own.joint == "," or re.fullmatch(r"-[^{]*", option)]
    return whole if len(whole := own.joint.join([name, *settings])) <= SHORT else name


def _shared_length(one: str, other: str) -> int:
    return sum(takewhile(bool, map(operator.eq, one, other, strict=False)))


def _elided(name: str, names: Sequence[str]) -> str:
    """Keep the start, and the place at which it parts from the name that is most like it."""
    if len(name) <= LONGEST:
        return name
    start = LONGEST // 3
    parting = max((_shared_length(name, other) for other in names if other != name), default=0)
    if parting < LONGEST - 4:
        return f"{name[: LONGEST - 1]}…"
    rest = name[min(parting - start, len(name) - (LONGEST - start - 1)) :]
    shown = f"{name[:start]}…{rest}"
    return shown if len(shown) <= LONGEST else f"{shown[: LONGEST - 1]}…"
