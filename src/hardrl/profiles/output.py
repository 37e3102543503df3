"""A profile's table, in a terminal and as files."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from rich.console import Console
from rich.text import Text

from hardrl.errors import InputError
from hardrl.options import printable
from hardrl.profiles.answers import DENSE_SIGNAL, FAILURE, QUESTIONS, Answer
from hardrl.records.store import storage_errors
from hardrl.report.files import refuse_to_overwrite, replace_file
from hardrl.report.pages import render
from hardrl.report.terminal import plain_table

Answers = Mapping[str, Mapping[str, Answer]]  # by agent, and then by question

PAGE, _DATA, _AUTHOR = "profile.html", "profile.json", "hardrl profile"
_KEY = (
    "Yes: the episodes to the first success grow polynomially with the size. No: they grow exponentially, "
    "even if they are far fewer than random play needs. Both describe only the sizes that were run."
)


def notes(answers: Mapping[str, Answer]) -> list[str]:
    """What one agent's row leaves unsaid."""
    said = [f"{q.heading}: {answers[q.name].note}" for q in QUESTIONS if answers[q.name].note]
    if answers[DENSE_SIGNAL.name].word == answers[FAILURE.name].word == "yes":
        said.append("It is polynomial without the dense signal too, so it may ignore that signal.")
    return [printable(sentence) for sentence in said]


def print_profile(answers: Answers, console: Console) -> None:
    rows = [
        [printable(label), *(f"{row[q.name].word}\n{row[q.name].evidence}" for q in QUESTIONS)]
        for label, row in answers.items()
    ]
    headings = [f"{q.heading}\n({q.family.replace(',', ', ')})" for q in QUESTIONS]  # The space lets it wrap.
    table = plain_table(["Agent", *headings], rows)
    table.leading = 1
    console.print(table)
    console.print(Text(f"\n{_KEY}", style="dim"))
    for label, row in answers.items():
        if said := notes(row):
            console.print(Text.assemble("\n", (printable(label), "bold"), *(f"\n  {note}" for note in said)))


def as_html(template: str, answers: Answers, linked: list[str]) -> str:
    """`linked` names the questions whose reports lie beside the page."""
    return render(template, answers=answers, questions=QUESTIONS, linked=linked, notes=notes, key=_KEY)


def write_profile(answers: Answers, folder: Path) -> None:
    agents = {label: {name: asdict(cell) for name, cell in row.items()} for label, row in answers.items()}
    with storage_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        replace_file(folder / _DATA, json.dumps({"written_by": _AUTHOR, "agents": agents}, indent=2))
        linked = [q.name for q in QUESTIONS if (folder / q.name / "report.html").is_file()]
        replace_file(folder / PAGE, as_html("profile.html", answers, linked))


def read_profile(folder: Path) -> Answers:
    """What an earlier profile wrote there. Anyone else's files of the same names are refused."""
    with storage_errors(folder):
        if not (folder / _DATA).is_file():
            refuse_to_overwrite(folder, [_DATA, PAGE])
            return {}
        content = (folder / _DATA).read_bytes()
    try:
        stored = json.loads(content)
        if stored["written_by"] == _AUTHOR:
            return {
                label: {q.name: Answer(**row[q.name]) for q in QUESTIONS}
                for label, row in stored["agents"].items()
            }
    except ValueError, KeyError, TypeError, AttributeError, RecursionError:
        pass
    raise InputError(f"the profile would overwrite {_DATA} in {folder}; choose another folder")
