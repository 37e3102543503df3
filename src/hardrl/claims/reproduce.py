"""Running the experiments of claims, several at a time."""

import os
import traceback
from collections.abc import Iterator, Sequence
from functools import partial
from multiprocessing import get_context
from typing import Any

from threadpoolctl import threadpool_limits

from hardrl.claims.claim import Experiment
from hardrl.claims.registry import load_claim
from hardrl.report.findings import Evidence, Finding, Outcome

_SEEDS_APART = 10_000
_Job = tuple[str, int, bool]  # a claim, one of its experiments, and whether to run the control


def run_claims(names: Sequence[str], jobs: int | None = 1, seed: int = 0) -> Iterator[tuple[str, Finding]]:
    """Run each experiment on its subject and on its control.

    Args:
        names: Keys of `CLAIMS`.
        jobs: The processes to use, or None for one a core.
        seed: Another one draws other instances and other noise.

    Returns:
        Each claim's name and finding, in order, as soon as it is known.
    """
    # An experiment that two claims share runs once, at the turn of the first.
    places = {one: (name, n) for name in names for n, one in enumerate(load_claim(name).experiments)}
    work = [(*place, is_control) for place in places.values() for is_control in (False, True)]
    run, jobs = partial(_run, seed), min(jobs or os.process_cpu_count() or 1, len(work))
    if jobs == 1:
        yield from _findings(names, map(run, work))
        return
    with get_context("spawn").Pool(jobs) as pool:
        yield from _findings(names, pool.imap(run, work))


def _run(seed: int, job: _Job) -> Evidence | str:
    """The evidence, or a traceback: a crash fails its claim, and the others still run."""
    name, index, is_control = job
    experiment = load_claim(name).experiments[index]
    _, case = experiment.control if is_control else experiment.subject
    try:
        with threadpool_limits(1):
            return experiment.check(case, range(seed * _SEEDS_APART, (seed + 1) * _SEEDS_APART))
    except Exception:
        return traceback.format_exc()


def _findings(names: Sequence[str], results: Iterator[Evidence | str]) -> Iterator[tuple[str, Finding]]:
    known: dict[Experiment[Any], tuple[Evidence | str, Evidence | str]] = {}
    for name in names:
        claim, outcomes, errors = load_claim(name), [], []
        for one in claim.experiments:
            if one not in known:
                known[one] = next(results), next(results)
            subject, control = known[one]
            if isinstance(subject, Evidence) and isinstance(control, Evidence):
                outcomes.append(Outcome(one.subject[0], one.control[0], one.breaks, subject, control))
            errors += [result for result in (subject, control) if isinstance(result, str)]
        texts = claim.title, claim.source, claim.statement
        yield name, Finding(*texts, outcomes, claim.correction, claim.caveat, errors)
