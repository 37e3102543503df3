"""`Command`: a program as an agent. It trains on `hardrl/Task-v0`, and need know nothing else of hardrl."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import dropwhile

from hardrl.errors import InputError
from hardrl.runners import program_reads
from hardrl.runners.failures import RunFailed, how_it_ended
from hardrl.runners.handover import task_file
from hardrl.runners.placeholders import filled, is_fixed, view_options
from hardrl.runners.script import as_script, is_python, is_this_python
from hardrl.tasks import current
from hardrl.tasks.task import Task


class Command:
    def __init__(self, line: str | Sequence[str | os.PathLike[str]]) -> None:
        try:
            self.words = (
                shlex.split(line.replace("\\\n", " "))
                if isinstance(line, str)
                else [os.fspath(word) for word in line]
            )
        except (TypeError, ValueError) as error:
            raise InputError(f"the command {line!r} cannot be split into words: {error}") from None
        if not self.words or any("\0" in word for word in self.words):
            raise InputError(f"{line!r} is no command")
        self.text = self.__name__ = line.strip() if isinstance(line, str) else shlex.join(self.words)
        self.view = view_options(self.words)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Command) and self.words == other.words

    def __hash__(self) -> int:
        return hash(tuple(self.words))

    def __repr__(self) -> str:
        return f"hardrl.command({self.text!r})"

    @property
    def folder(self) -> str:
        """The one that holds its code."""
        scripts = [word for word in self.words if word.endswith(".py") and os.path.isfile(word)]
        return os.path.dirname(os.path.realpath(scripts[0])) if scripts else os.getcwd()

    def check(self, task: Task) -> None:
        """Refuse a command that could not even start."""
        words = _after_env(self.words)
        program = filled(words, task)[0]
        if not (path := shutil.which(program)):
            raise InputError(_why_missing(program))
        if is_python(path):
            script = next((word for word in words[1:] if not word.startswith("-")), "")
            if script.endswith(".py") and is_fixed(script) and not os.path.isfile(script):
                raise InputError(f"the script {script} does not exist in {os.getcwd()}")
            if not is_this_python(path):
                _check_has_hardrl(path)
        with current.as_current(task, self.view):
            current.make_env().close()

    def __call__(self, task: Task) -> None:
        words, is_run = filled(self.words, task), program_reads.watched_run is not None
        with current.as_current(task, self.view), task_file(task) as handover:
            variables = {**handover, **program_reads.variables(), "PYTHONUNBUFFERED": "1"}
            with _with_variables(variables):
                if is_run and (script := as_script(words)):
                    code = script.run()
                else:
                    code = subprocess.run(words, stderr=subprocess.STDOUT if is_run else None).returncode
        if code and not task.stopped:
            raise RunFailed(f"The command {how_it_ended(code)}.")


def command(line: str | Sequence[str | os.PathLike[str]]) -> Command:
    """Make an agent of a program, such as `python ppo.py --env-id {env_id} --seed {seed}`.

    The program needs no change, and runs in the folder where you started the sweep. Its Python must have
    hardrl. It sees flat float32 observations, one-hot where they are discrete, though a view with goals stays
    a `Dict`.

    Placeholders:
        {env_id}: `hardrl:hardrl/Task-v0`, the id of the run's counted environment.
        {env_id:reward=clauses}: The same with options of `Task.make_env`, separated by commas.
            `flat_observations=False` gives the family's own observations.
        {seed}: The agent's seed. Pass it, or every run may start from the program's default seed.
        {steps}: Enough steps to use the whole budget: budget × (horizon + 1) + 2,048.
        {size}: The problem's size.
        {horizon}: The most steps in an episode.
        {budget}: The episodes allowed.
        {{seed}}: The text `{seed}` itself.

    Args:
        line: The command, or a list of its words. A line is split as a shell would split it, but no shell
            runs it, so `>`, `&&` and `$HOME` are plain text. Set variables with `env LR=0.1 python ...`.

    Returns:
        An agent for `sweep` or `profile`, whose label is the command as typed.

    Raises:
        InputError: The line is empty, cannot be split into words, or has a misspelt placeholder.
    """
    return Command(line)


@contextmanager
def _with_variables(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})


def _after_env(words: list[str]) -> list[str]:
    """The command that `env A=1 ...` starts, unless `env` changes where it or its modules are found."""
    rest = list(dropwhile(lambda word: "=" in word and "PATH=" not in word, words[1:]))
    return rest if words[0] == "env" and rest and not re.match(r"-|\w+=", rest[0]) else words


def _why_missing(program: str) -> str:
    if re.match(r"\w+=", program):
        return f"no shell runs a command, so {program} sets no variable. Begin the command with `env`"
    if os.path.isfile(program):
        advice = (
            f"Write `python {program}`"
            if program.endswith(".py")
            else f"Write ./{program}, or its interpreter first"
        )
        return f"{program} is no program that can be started. {advice}"
    hint = f". This Python is {sys.executable}" if is_python(program) else ""
    return f"the program {program} was not found{hint}"


def _check_has_hardrl(python: str) -> None:
    done = subprocess.run([python, "-c", "import hardrl"], capture_output=True, text=True, errors="replace")
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise InputError(
            f"{python} cannot import hardrl ({cause}). Install hardrl there, or start the command with "
            f"{sys.executable}"
        )
