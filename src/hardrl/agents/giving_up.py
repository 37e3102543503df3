"""How an agent says that it stopped early, and so returns a policy that may be poor."""

import warnings

from hardrl import limits
from hardrl.tasks.task import Task

OUT_OF_MEMORY = f"its tables would pass the limit of {limits.ARRAY_BYTES // 2**30} GiB"


def give_up(task: Task, reason: str) -> None:
    task.record(gave_up=reason)
    warnings.warn(f"the agent stopped early, because {reason}", RuntimeWarning, stacklevel=2)
