"""The placeholders of a command, such as `{seed}` and `{env_id:reward=clauses}`."""

import re
from collections.abc import Callable, Sequence

from hardrl.envs.registry import TASK_ID
from hardrl.errors import InputError
from hardrl.options import one_of, parse_spec
from hardrl.tasks.task import Task
from hardrl.types import Options

_LARGEST_BATCH = 2048  # Scripts round their steps down to whole batches.
_VALUES: dict[str, Callable[[Task], object]] = {
    "env_id": lambda task: f"hardrl:{TASK_ID}",  # Gymnasium imports the module before the colon.
    "seed": lambda task: task.seed,
    "size": lambda task: task.size,
    "horizon": lambda task: task.horizon,
    "budget": lambda task: task.budget,
    # An autoreset takes one of a script's steps, and is none of ours.
    "steps": lambda task: task.budget * (task.horizon + 1) + _LARGEST_BATCH,
}
# Other braces, as in JSON or Hydra's ${name}, are text. So is a placeholder in two pairs of them.
_BODY = r"(?P<name>[A-Za-z_][\w -]*)(?::(?P<options>[^{}]*))?"
_PLACEHOLDER = re.compile(rf"(?<!\$)(?P<escape>\{{)?\{{ *{_BODY}\}}(?(escape)\}})")
_HALF = re.compile(rf"(?<!\$)\{{ *({'|'.join(_VALUES)})\b|(?<![^ =])({'|'.join(_VALUES)})\}}")


def view_options(words: Sequence[str]) -> Options:
    """Those that `{env_id:...}` gives. A placeholder that is misspelt or unfinished is refused."""
    if half := _HALF.search(" ".join(_PLACEHOLDER.sub("", word) for word in words)):
        raise InputError(
            f"{half[0]} is no whole placeholder. One has both braces and no space, and its options follow a "
            "colon: {seed}, {env_id:reward=clauses}"
        )
    views = []
    for word in words:
        for match in (match for match in _PLACEHOLDER.finditer(word) if not match["escape"]):
            try:
                name = one_of("placeholder", match["name"].strip(), _VALUES)
            except InputError as error:
                raise InputError(f"{error}. For the text {match[0]} itself, write {{{match[0]}}}") from None
            if name == "env_id":
                views.append(parse_spec(f"{name},{match['options'] or ''}")[1])
            elif match["options"] is not None:
                raise InputError(f"only {{env_id}} takes options, and {match[0]} has some")
    if not views and any("${env_id}" in word for word in words):
        raise InputError("write {env_id} without the dollar sign: no shell reads a command")
    if any(view != views[0] for view in views):
        raise InputError("every {env_id} of a command must have the same options")
    return views[0] if views else {}


def filled(words: Sequence[str], task: Task) -> list[str]:
    def value(match: re.Match[str]) -> str:
        return match[0][1:-1] if match["escape"] else str(_VALUES[match["name"].strip()](task))

    return [_PLACEHOLDER.sub(value, word) for word in words]


def is_fixed(word: str) -> bool:
    return not _PLACEHOLDER.search(word)
