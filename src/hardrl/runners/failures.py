"""The words for a run that failed without an exception of its agent's."""

import signal

from hardrl.envs.registry import TASK_ID

UNUSED_TASK = (
    "The agent ended without using its task, so nothing was counted. Train on task.make_env(), or on "
    f"{TASK_ID}, which a command gets as {{env_id}}."
)
LAST_LINES, _LONGEST_TRACEBACK, _LONGEST_LINE = 20, 150, 500


class RunFailed(RuntimeError):
    """Its message is the whole error, as a traceback would show only hardrl's own code."""


def how_it_ended(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    name = signal.Signals(-code).name if -code in list(signal.Signals) else f"signal {-code}"
    hint = ", as happens when memory runs out" if code == -signal.SIGKILL else ""
    return f"was ended by {name} ({signal.strsignal(-code)}){hint}"


def with_last_lines(error: str, output: str) -> str:
    """With the whole of a traceback. The most telling line comes last."""
    _, heading, frames = output.rpartition("Traceback (most recent call last):")
    count = min(max(LAST_LINES, (heading + frames).count("\n") if heading else 0), _LONGEST_TRACEBACK)
    lines = "\n".join(line[:_LONGEST_LINE] for line in output.strip().splitlines()[-count:])
    if lines and "exited with code" in error:
        return f"{error} Its last lines:\n{lines}"
    return f"{lines}\n{error}".lstrip()
