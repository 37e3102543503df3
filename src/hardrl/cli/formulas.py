"""`hardrl solve` and `aggregate`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from hardrl import limits
from hardrl.cli.sweeps import parse_budget
from hardrl.errors import InputError
from hardrl.options import STANDARD_STREAM, as_path, check_options, one_of, printable

if TYPE_CHECKING:
    from hardrl.envs.dynamics import Array

_SATISFIABLE, _UNSATISFIABLE = 10, 20
_LITERALS_A_LINE = 16


def solve(
    file: Annotated[
        Path,
        Argument(metavar="FILE", help="A DIMACS file, which may be compressed, or - for standard input."),
    ],
    agent: Annotated[
        str | None, Option(metavar="SPEC", help="By default resolution, or bilin-ucb with --via flip.")
    ] = None,
    via: Annotated[
        str, Option(metavar="assign|flip", help="The environment that the agent plays.")
    ] = "assign",
    budget: Annotated[str | None, Option(metavar="EPISODES", help="By default there is none.")] = None,
    seed: Annotated[int, Option(metavar="N", help="The agent's seed.")] = 0,
) -> None:
    """Use an agent as a SAT solver.

    Exits 10 if the formula is satisfiable, 20 if it is not, and 0 if the answer is unknown.
    """
    from hardrl.sat.dimacs import read_dimacs
    from hardrl.sweeps.request import agent_code
    from hardrl.tasks.decider import decide
    from hardrl.tasks.solving import answer_at_sight, solve_by_assigning

    flips = one_of("--via", via, ("assign", "flip")) == "flip"
    solver, agent = decide if flips else solve_by_assigning, agent or ("bilin-ucb" if flips else "resolution")
    episodes, code = parse_budget(budget) or limits.BUDGET, agent_code(agent)
    function, options = code.load()
    check_options(agent, function, 1, options)
    formula = read_dimacs(file)
    at_sight = answer_at_sight(formula)
    with nullcontext() if code.is_built_in else _crash_in_one_line(agent):
        answer = at_sight or solver(formula, partial(function, **options), budget=episodes, seed=seed)

    print(f"c failed attempts: {answer.failed_attempts}")
    if answer.assignment is not None:
        print("s SATISFIABLE")
        _print_values(answer.assignment)
        raise typer.Exit(_SATISFIABLE)
    # A refutation cannot be checked as an assignment can, so only that of a built-in agent is believed.
    if answer.refuted and (at_sight or code.is_built_in):
        print("s UNSATISFIABLE")
        raise typer.Exit(_UNSATISFIABLE)
    if answer.remark:
        print(f"c gave up: {printable(answer.remark)}")
    print("s UNKNOWN")


@contextmanager
def _crash_in_one_line(agent: str) -> Iterator[None]:
    """A user's agent plays in this process, where its own exit code could pass for an answer."""
    from hardrl.runners.code import one_line

    try:
        yield
    except InputError, MemoryError:
        raise
    except (Exception, SystemExit) as error:
        typer.echo(printable(f"{agent} crashed: {one_line(error)}"), err=True)
        raise typer.Exit(1) from None


def _print_values(assignment: Array) -> None:
    for first in range(0, len(assignment) + 1, _LITERALS_A_LINE):
        values = assignment[first : first + _LITERALS_A_LINE].tolist()
        literals = [str(n if value else -n) for n, value in enumerate(values, start=first + 1)]
        print(" ".join(["v", *[*literals, "0"][:_LITERALS_A_LINE]]))


def aggregate(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", parser=as_path, help="The parts, as DIMACS files.")
    ],
    out: Annotated[
        Path, Option(metavar="FILE", parser=as_path, help="Where to write; .gz, .xz and .bz2 compress.")
    ],
) -> None:
    """Join formulas into one that is solved when all are.

    The first variable of each part comes first, and the others follow part by part.
    """
    from hardrl.sat import aggregation
    from hardrl.sat.dimacs import read_dimacs, write_dimacs

    parts = {file: read_dimacs(file) for file in dict.fromkeys(files)}
    if os.path.exists(out) and any(file.exists() and out.samefile(file) for file in parts):
        raise InputError(f"--out would overwrite the part {out}; choose another name")
    formula = aggregation.aggregate([parts[file] for file in files])
    write_dimacs(formula, out, comments=["hardrl aggregate " + " ".join(file.name for file in files)])
    if out != STANDARD_STREAM:
        print(printable(f"{out}: {formula.num_vars:,} variables and {formula.num_clauses:,} clauses"))
