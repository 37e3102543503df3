"""The `hardrl` command: parse, call, print. Commands import what they need late, so that --help is quick."""

import atexit
import errno
import gc
import os
import sys
import warnings
from typing import Protocol, runtime_checkable

import typer

from hardrl.cli import claims, formulas, listing, profiles, sweeps, tables
from hardrl.cli.streams import guarded_streams
from hardrl.errors import InputError, InputWarning
from hardrl.options import printable

app = typer.Typer(
    help="Does your agent learn from failure, or does its cost explode as the problem grows?",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    sweeps.demo,
    sweeps.sweep,
    profiles.profile,
    tables.fit,
    sweeps.report,
    formulas.solve,
    formulas.aggregate,
    claims.reproduce,
):
    app.command()(command)
app.command("list")(listing.list_all)

# Where the machine runs out of something, no code of ours is at fault.
_EXHAUSTED = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.ENFILE, errno.ENOMEM)


@runtime_checkable
class _UsageError(Protocol):
    """What Typer raises on a wrong command line. Its releases export no one class for that."""

    exit_code: int

    def format_message(self) -> str: ...


def main() -> None:
    warnings.formatwarning = _format_warning
    # Imports leave many objects and little garbage. Searching them, and again at exit, takes half a second.
    if "solve" not in sys.argv[1:2]:  # It alone runs a user's code in this process.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    with guarded_streams() as output:
        try:
            code = app(sys.argv[1:] or ["--help"], prog_name="hardrl", standalone_mode=False)
            output.check_written()
        except typer.Abort:
            code = sweeps.INTERRUPTED
        except Exception as error:
            if (cause := _outside_cause(error)) is None:
                raise
            print(f"error: {printable(cause)}", file=sys.stderr)
            code = 2
    sys.exit(code)


def _outside_cause(error: Exception) -> str | None:
    """What is wrong with the input or the machine. None for a bug, which keeps its traceback."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, _UsageError):
        return error.format_message()
    if isinstance(error, MemoryError):
        return f"there is not enough memory for this input. {error}".strip()
    if isinstance(error, OSError) and error.errno in _EXHAUSTED:
        return str(error)
    if isinstance(error, FileNotFoundError):
        try:
            os.getcwd()
        except FileNotFoundError:
            return "the working folder no longer exists"
    return None


def _format_warning(message: object, category: type[Warning], *place: object, **named: object) -> str:
    return f"{'warning' if category is InputWarning else category.__name__}: {printable(str(message))}\n"
