"""Fuzzing of the text view's answer parser.

An input is read as text, and if it is JSON, also as the chat that it describes. It also fails if the parser
disagrees with a plain reading of its rule, or if an answer costs anything but one episode.
"""

import functools
import json
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from fuzzing import main, unless_refused

VIEWS = [
    ("aggregate", 2, "which"),
    ("aggregate", 1, "count"),
    ("needle,actions=3", 3, "pass"),
    ("needle,actions=10", 1, "pass"),
]
SAMPLES = [
    "First 1111, but no: [0, 1, 1, 0].",
    "Try 1 012, ٣01 or ²01\n**0 1**",
    '[{"role": "assistant", "content": [{"type": "text", "text": "0110"}]}, {"role": "tool", "content": 1}]',
    '{"content": {"content": null, "text": "01"}}',
]
# An input's first byte picks the view, and the rest is the answer.
SEEDS = [bytes([number]) + text.encode() for text in SAMPLES for number in range(len(VIEWS))]


@functools.cache
def task_and_view(number: int):
    import hardrl

    family, size, feedback = VIEWS[number]
    task = hardrl.make_task(family, size, budget=10**15)
    return task, task.make_text(feedback)


def plain_parse(text: str, digits: str, length: int) -> list[int] | None:
    """Word by word, with no regular expression."""
    runs = [[]]
    for is_number, characters in groupby(text, str.isdecimal):
        word = "".join(characters)
        if is_number and not word.strip(digits):
            runs[-1].append(word)
        elif is_number or word.strip(" ,"):
            runs.append([])
    readings = [one for words in runs for one in (*words, "".join(words)) if len(one) == length]
    return list(map(int, readings[-1])) if readings else None


def check(data: bytes, folder: Path) -> None:
    task, view = task_and_view(data[0] % len(VIEWS) if data else 0)
    answers = [text := data[1:].decode(errors="surrogateescape")]
    assert view.parse(text) == plain_parse(text, view.digits, view.length)
    with suppress(ValueError, RecursionError):
        answers.append(json.loads(text))
    for answer in answers:
        before, result = task.episodes, unless_refused(functools.partial(view.check, answer))
        assert task.episodes - before == (result is not None)
        assert result is None or 0 <= result[0] <= 1


if __name__ == "__main__":
    main(check, SEEDS, ["tasks.text_view"], longest=4_000)
