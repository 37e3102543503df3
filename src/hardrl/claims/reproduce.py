"""Running claims, several at a time."""

import os
import traceback
from collections.abc import Iterator, Sequence
from multiprocessing import get_context

from threadpoolctl import threadpool_limits

from hardrl.claims.registry import CLAIMS
from hardrl.options import load
from hardrl.report.findings import Check, Finding


def run_claim(name: str) -> Finding:
    """A claim that crashes has failed, and the others still run."""
    try:
        claim = load(CLAIMS[name])
        with threadpool_limits(1):
            return claim()
    except Exception:
        cause = traceback.format_exc()
        return Finding(
            name, "hardrl", cause, [Check("the experiment", "runs", cause.splitlines()[-1], False)], []
        )


def run_claims(names: Sequence[str], jobs: int | None) -> Iterator[tuple[str, Finding]]:
    jobs = min(jobs or os.cpu_count() or 1, len(names))
    if jobs == 1:
        yield from zip(names, map(run_claim, names), strict=True)
        return
    with get_context("spawn").Pool(jobs) as pool:
        yield from zip(names, pool.imap(run_claim, names), strict=True)
