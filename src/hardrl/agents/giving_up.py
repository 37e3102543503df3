"""How an agent says that it stopped early, and so returns a policy that may be poor."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from hardrl import limits
from hardrl.tasks.task import Task

OUT_OF_MEMORY = f"its tables would pass the limit of {limits.ARRAY_BYTES // 2**30} GiB"


def give_up(task: Task, reason: str) -> None:
    task.record(gave_up=reason)
    warnings.warn(f"the agent stopped early, because {reason}", RuntimeWarning, stacklevel=2)


@contextmanager
def giving_up_on(task: Task, kind: type[Exception]) -> Iterator[None]:
    """Leave the block on an exception of this kind, whose message is the reason."""
    try:
        yield
    except kind as error:
        give_up(task, str(error))
