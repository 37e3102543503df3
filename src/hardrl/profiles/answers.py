"""The three questions of a profile, and what one agent's runs answer to each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from hardrl.analysis.diagnosis import DENSE_OPTIONS
from hardrl.analysis.summary import AgentSummary, Analysis
from hardrl.errors import InputError
from hardrl.growth import Growth
from hardrl.records.runs import Run, last_line
from hardrl.report.text import chance_text, growth_text
from hardrl.tasks.task import NotOffered

Word = Literal["yes", "no", "undecided", "refused"]

# Options by which an agent picks the sparse reward itself, whatever the family's default is.
_SPARSE = ("reward=sparse", "feedback=pass")
# How the last line of a traceback names an error by which a task turns down what an agent asks of it.
_BAD_INPUT, _NOT_OFFERED = (f"{kind.__module__}.{kind.__name__}" for kind in (InputError, NotOffered))
_WORDS: dict[str, Word] = {"polynomial": "yes", "exponential": "no", "inconclusive": "undecided"}


class Question(NamedTuple):
    name: str  # also that of its sweep's folder
    heading: str
    family: str
    evaded_by: tuple[str, ...] = ()  # Runs with one of these options did not face the question.


EXPLORATION = Question("exploration", "Explores deeply", "deep-sea")
DENSE_SIGNAL = Question("dense-signal", "Uses a dense signal", "aggregate,reward=clauses", _SPARSE)
FAILURE = Question("failure", "Learns from failure alone", "aggregate", DENSE_OPTIONS)
QUESTIONS = (EXPLORATION, DENSE_SIGNAL, FAILURE)


@dataclass(frozen=True)
class Answer:
    """One cell of a profile: what one agent's runs say to one question.

    Runs did not face the question in two cases, and the cell then still shows their verdict:

    - The agent chose the other reward itself. That is `reward="clauses"` or the text feedback `count` or
      `which` where failure alone is asked about. It is `reward="sparse"` or the feedback `pass` where the
      dense signal is.
    - The verdict is polynomial, but most solved runs at the largest solved size won their first episode, as
      when an agent hands `task.formula` to a SAT solver.

    Attributes:
        word: `"yes"` if the verdict is polynomial, and `"no"` if it is exponential. It is `"refused"` if the
            agent needs what the family lacks. It is `"undecided"` if the verdict is inconclusive, there are
            no runs, every run crashed, or the runs did not face the question.
        evidence: The verdict and its figures, or why there is none.
        verdict: The verdict of the sweep, or None.
        note: Why the word is not simply yes or no.
        crashes: How many of the runs crashed.
    """

    word: Word
    evidence: str
    verdict: str | None = None
    note: str = ""
    crashes: int = 0


def refused(cause: str) -> Answer:
    return Answer("refused", "no verdict", note=f"{cause.rstrip('.')}.")


def answer(question: Question, analysis: Analysis | None, label: str) -> Answer:
    agent = next((agent for agent in analysis.agents if agent.label == label), None) if analysis else None
    if analysis is None or agent is None or agent.growth is None:
        return Answer("undecided", "no runs yet")
    runs, growth = [run for run in analysis.record.runs if run.spec.agent == label], agent.growth
    errors = Counter(last_line(run.error) for run in runs if not run.status.is_data)
    crashes, commonest = errors.total(), max(errors, key=errors.__getitem__, default="")[:400]
    kinds = {error.partition(": ")[0] for error in errors}
    # A lucky run may end before the agent asks for what the family lacks.
    if kinds == {_NOT_OFFERED} or (crashes == len(runs) and kinds <= {_NOT_OFFERED, _BAD_INPUT}):
        return refused(f"The task turned down what it asked for: {commonest.partition(': ')[2]}")
    if crashes == len(runs):
        return Answer("undecided", "every run crashed", note=commonest, crashes=crashes)
    doubt = _doubt(question, agent, runs)
    notes = [doubt or (agent.finding if growth.verdict == "inconclusive" else "")]
    notes += [f"{crashes:,} of its runs crashed: {commonest}"] if crashes else []
    word = "undecided" if doubt else _WORDS[growth.verdict]
    return Answer(word, _evidence(growth), growth.verdict, " ".join(filter(None, notes)), crashes)


def _doubt(question: Question, agent: AgentSummary, runs: Sequence[Run]) -> str:
    """Why the verdict does not answer the question, if so."""
    if chosen := [option for option in agent.options if option in question.evaded_by]:
        return f"It chose {chosen[0]} itself, so its runs had another reward than this question is about."
    largest = [run for run in runs if run.solved and run.spec.size == agent.largest_solved]
    at_once = 2 * sum(run.episodes <= 1 for run in largest) > len(largest)
    if at_once and agent.growth and agent.growth.verdict == "polynomial":
        return (
            f"At size {agent.largest_solved:,} most of its runs won their first episode, so it did not learn "
            "from episodes. It may work the answer out from the formula, a prior or the simulator."
        )
    return ""


def _evidence(growth: Growth) -> str:
    law, chance = growth_text(growth), chance_text(growth).replace("×", "× chance")
    return ", ".join(part for part in (growth.verdict, law, chance) if part != "–")
