"""The `hardrl` command: parse, call, print. Commands import what they need late, so that --help is quick."""

import sys
import warnings
from typing import Any

import typer

from hardrl.cli import claims, formulas, listing, profiles, sweeps, tables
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

# Typer exports only this subclass of its usage error.
_UsageError: Any = typer.BadParameter.__base__


def main() -> None:
    warnings.formatwarning = _format_warning
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="hardrl", standalone_mode=False))
    except _UsageError as error:
        _refuse(error.format_message())
    except typer.Abort:
        sys.exit(sweeps.INTERRUPTED)
    except InputError as error:
        _refuse(str(error))


def _refuse(message: str) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)
    sys.exit(2)


def _format_warning(message: object, category: type[Warning], *place: object, **named: object) -> str:
    return f"{'warning' if category is InputWarning else category.__name__}: {printable(str(message))}\n"
