"""One run's count, in memory that a parent process can read after the run's own was killed."""

import os
from typing import Any, NoReturn, Self

import numpy as np

from hardrl.envs.dynamics import Array
from hardrl.envs.problem import LowRegret
from hardrl.errors import InputError, Stop
from hardrl.tasks.sheet import OUT_OF_BUDGET, OUT_OF_TIME, SOLVED, Books, Sheet

_REASONS = {SOLVED: "the problem is solved", OUT_OF_BUDGET: "the budget is spent", OUT_OF_TIME: "time is up"}


def left_process() -> InputError:
    return InputError(
        "a task and its environments cannot be pickled or used in another process, where their episodes "
        "would go uncounted. Use task.make_vec(n), or a vector environment that stays in this process"
    )


class Tally:
    """The count as a task's environments see it. Copies of an environment share it."""

    def __init__(
        self,
        sheet: Sheet,
        budget: int,
        cap: int,
        keys: Array,
        low_regret: LowRegret | None,
        stops_on_success: bool,
    ) -> None:
        self.head = sheet.head[0]
        self.head["budget"], self.head["stops_on_success"] = budget, stops_on_success
        self.head["cap"], self.head["keys"] = cap, len(keys)
        if low_regret:
            self.head["tolerance"], self.head["window"] = low_regret.tolerance, low_regret.window
        self.books = Books(sheet.head, sheet.log, sheet.curve, np.array(keys, np.int64))
        self.winning_observation: Any = None
        self.pid = os.getpid()

    def stop(self) -> NoReturn:
        raise Stop(_REASONS[int(self.head["halt"])])

    def check_process(self) -> None:
        if os.getpid() != self.pid:
            raise left_process() if self.pid else InputError("this task belongs to a run that is over")

    def close(self) -> None:
        """The next run reuses the sheet, so an environment kept from this one must not write to it."""
        self.pid = 0

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise left_process()
