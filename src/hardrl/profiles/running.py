"""`profile()` and its `Profile`."""

import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path

from hardrl.api import Interrupted, Result, load_result, sweep
from hardrl.errors import InputError, Refusal
from hardrl.options import as_path, real_number
from hardrl.profiles.answers import DENSE_SIGNAL, EXPLORATION, FAILURE, QUESTIONS, Answer, answer, refused
from hardrl.profiles.output import Answers, as_html, print_profile, read_profile, write_profile
from hardrl.report.files import check_holds_no_other_report
from hardrl.report.terminal import new_console
from hardrl.sweeps.request import Spec, label_agents

# Agents tend to get furthest on the last, which so inherits the time that the others leave.
_ORDER = (FAILURE, EXPLORATION, DENSE_SIGNAL)


@dataclass(frozen=True, repr=False)
class Profile:
    """Which kinds of hardness stop each agent. `print` shows the table.

    The questions are `"exploration"`, `"dense-signal"` and `"failure"`.

    Attributes:
        answers: The table's cells: `answers[agent][question]` is an `Answer`.
        results: `results[question]` is the `Result` of that question's sweep, if it ran.
        cut_short: Whether `total_time` or Ctrl-C ended a sweep early.
    """

    answers: Answers
    results: Mapping[str, Result]
    cut_short: bool = False

    def __repr__(self) -> str:
        console = new_console()
        with console.capture() as captured:
            print_profile(self.answers, console)
        return captured.get()

    def _repr_html_(self) -> str:
        return as_html("profile-table.html", self.answers, [])


class ProfileInterrupted(KeyboardInterrupt):
    """Ctrl-C during a profile, raised once everything is stored. `result` holds the answers so far."""

    def __init__(self, result: Profile) -> None:
        super().__init__("the profile was interrupted; its answers so far are in this exception's `result`")
        self.result = result


def profile(
    agents: Spec | Iterable[Spec] | Mapping[str, Spec],
    *,
    out: str | PathLike[str] | None = None,
    budget: int | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    total_time: float | None = None,
    set_aside: bool = False,
    progress: bool = True,
) -> Profile:
    """Say whether each agent can explore deeply, use a dense signal, and learn from failure alone.

    Each question is one sweep that plans itself: on `deep-sea`, on `aggregate,reward=clauses` and on
    `aggregate`.

    Args:
        agents: One agent, a list of them, or a dict from labels to agents, as in `sweep`.
        out: A folder for the table and the three sweeps. A repeated call runs only what is missing, and the
            result covers the whole folder.
        budget: The episodes that one run may use, by default 10,000.
        jobs: How many runs go on at once. The default is one for each core.
        timeout: The wall-clock seconds that one run may take.
        total_time: The seconds for all three sweeps. Each gets an equal share of the time that is left.
        set_aside: Lets an agent that has changed since its runs were stored start over.
        progress: Whether to show progress on standard error.

    Returns:
        A `Profile` with an answer for each agent and question.

    Raises:
        InputError: As in `sweep`, or no agent runs on any of the three families.
        KeyboardInterrupt: On Ctrl-C, once everything is stored. Its attribute `result` holds the answers so
            far.
    """
    labelled = label_agents(agents)
    seconds = None if total_time is None else real_number("total_time", total_time, least=1e-3)
    deadline = None if seconds is None else time.monotonic() + seconds
    folder = None if out is None else as_path(out).absolute()
    earlier = _open(folder) if folder else {}

    results: dict[str, Result] = {}
    refusals = {q.name: _earlier_refusals(earlier, q.name, labelled) for q in QUESTIONS}
    interrupted = False
    for number, question in enumerate(_ORDER):
        if progress:
            print(f"Sweep {number + 1} of {len(_ORDER)}: {question.family}", file=sys.stderr, flush=True)
        run = partial(
            sweep, question.family, out=folder and folder / question.name, budget=budget, jobs=jobs,
            timeout=timeout, set_aside=set_aside, progress=progress,
        )  # fmt: skip
        until = deadline and time.monotonic() + (deadline - time.monotonic()) / (len(_ORDER) - number)
        try:
            if result := _sweep_the_willing(run, labelled, until, refusals[question.name]):
                results[question.name] = result
        except KeyboardInterrupt as interruption:
            results |= {question.name: interruption.result} if isinstance(interruption, Interrupted) else {}
            interrupted = True
            break
    if not results and not interrupted:
        causes = dict.fromkeys(refusals[q.name][label].note for label in labelled for q in QUESTIONS)
        raise InputError(f"no agent runs on any of the three families. {' '.join(causes)}")

    cut_short = interrupted or any(result.cut_short for result in results.values())
    for question in QUESTIONS:
        if folder and question.name not in results and (folder / question.name / "report.html").is_file():
            results[question.name] = load_result(folder / question.name, "episodes")
    analyses = {name: result.analysis for name, result in results.items()}
    answers = {
        label: {
            q.name: refusals[q.name].get(label) or answer(q, analyses.get(q.name), label) for q in QUESTIONS
        }
        for label in (*earlier, *labelled)
    }
    if folder:
        write_profile(answers, folder)
    if interrupted:
        raise ProfileInterrupted(Profile(answers, results, cut_short))
    return Profile(answers, results, cut_short)


def _open(folder: Path) -> Answers:
    """Refuse the folder now, and not after the first sweep, if someone else's files are in the way."""
    for question in QUESTIONS:
        check_holds_no_other_report(folder / question.name)
    return read_profile(folder)


def _earlier_refusals(earlier: Answers, question: str, named: Mapping[str, Spec]) -> dict[str, Answer]:
    """A refusal leaves no run behind, so for agents that are not asked again it comes from the last table."""
    cells = {label: row[question] for label, row in earlier.items() if label not in named}
    return {label: cell for label, cell in cells.items() if cell.word == "refused"}


def _sweep_the_willing(
    run: Callable[..., Result], agents: Mapping[str, Spec], until: float | None, refusals: dict[str, Answer]
) -> Result | None:
    """Sweep the agents that take the family, if any does, and add the others to `refusals`."""
    while willing := {label: spec for label, spec in agents.items() if label not in refusals}:
        try:
            return run(willing, total_time=until and max(until - time.monotonic(), 1e-3))
        except Refusal as refusal:
            refusals[refusal.agent] = refused(str(refusal))
    return None
