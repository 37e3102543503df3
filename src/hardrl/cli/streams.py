"""Standard streams that may be closed, full, no longer read, or unable to show a character."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

from hardrl.errors import InputError


class GuardedStream:
    """A failed write never interrupts a command, which has files to finish and an exit code to give."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._failure: OSError | None = None
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except OSError as error:
            self._drop_the_rest(error)
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError as error:
            self._drop_the_rest(error)

    def check_written(self) -> None:
        """Lost output is an error, unless its reader chose to leave, as `head` does."""
        self.flush()
        if self._failure and not isinstance(self._failure, BrokenPipeError):
            raise InputError(f"cannot write to standard output: {self._failure.strerror}")

    def _drop_the_rest(self, error: OSError) -> None:
        """Python's own flush at exit would fail again on what is buffered."""
        self._failure = error
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), self._stream.fileno())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def guarded_streams() -> Iterator[GuardedStream]:
    """Guard standard output and standard error, and yield the first."""
    with ExitStack() as held:
        # A closed stream is None. In this order, the null device takes its number.
        _, output, errors = (
            stream or held.enter_context(open(os.devnull, "r+", encoding="utf-8"))
            for stream in (sys.stdin, sys.stdout, sys.stderr)
        )
        guards = GuardedStream(output), GuardedStream(errors)
        for redirect, guard in zip((redirect_stdout, redirect_stderr), guards, strict=True):
            held.enter_context(redirect(cast(TextIO, guard)))
            held.callback(guard.flush)
        yield guards[0]
