"""`hardrl reproduce`."""

from typing import Annotated

import typer
from typer import Argument, Option

from hardrl import limits
from hardrl.cli.sweeps import Out
from hardrl.options import one_of, printable

_MOST_SEED = 100_000


def reproduce(
    out: Out,
    claims: Annotated[
        list[str] | None, Argument(metavar="[CLAIM...]", help="By default, all of them.")
    ] = None,
    jobs: Annotated[
        int | None, Option(metavar="N", help="Experiments at a time. By default, one for each core.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Another draws other instances.")] = 0,
) -> None:
    """Test the sources' claims by experiment.

    Exits 1 if one fails, or if its check does not reject its control.
    """
    from hardrl.claims.registry import CLAIMS
    from hardrl.claims.reproduce import run_claims
    from hardrl.records.store import storage_errors
    from hardrl.report.claims_report import check_holds_only_claims, write_claims_report
    from hardrl.report.terminal import new_console, print_finding

    names = [one_of("claim", name.lower(), CLAIMS) for name in dict.fromkeys(claims or CLAIMS)]
    if jobs is not None:
        limits.whole_number("jobs", jobs, most=limits.JOBS)
    limits.whole_number("seed", seed, least=0, most=_MOST_SEED)
    with storage_errors(out):
        out.mkdir(parents=True, exist_ok=True)
        check_holds_only_claims(out, names)
    findings, console = {}, new_console()
    for name, findings[name] in run_claims(names, jobs, seed):
        print_finding(name, findings[name], console)
    write_claims_report(findings, out)
    failed = [name for name, finding in findings.items() if not finding.holds]
    print(f"{len(names) - len(failed)} of {len(names)} claims hold.", *(f"{name} fails." for name in failed))
    print(f"Report: {printable(str(out / 'report.html'))}")
    raise typer.Exit(int(bool(failed)))
