"""`TextView`: a task as a prompt and a checker, for language models. One answer is one episode."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from gymnasium import spaces

from hardrl import limits
from hardrl.errors import InputError
from hardrl.options import one_of
from hardrl.sat.cnf import Cnf
from hardrl.tasks.counting.counter import Counter
from hardrl.types import Env, Options

FEEDBACKS = ("pass", "count", "which")
Completion = str | Options | Sequence[Options]  # text, a chat message, or several
LONGEST_ANSWER, _DEEPEST_CHAT = 2**24, 16  # characters; levels of messages and their parts


class TextView:
    """A task as a prompt and a checker, from `Task.make_text`. One answer costs one episode.

    An answer holds one digit for each step. It is text, a chat message or a list of them, of up to 2²⁴
    characters. Of a chat, only the assistant's messages are read.

    Attributes:
        length: How many digits an answer has.
        digits: The digits that it may use, such as `"01"`.
        feedback: `"pass"`, `"count"` or `"which"`.
    """

    def __init__(
        self,
        env: Env,
        counter: Counter,
        length: int,
        formula: Cnf | None,
        feedback: str,
        show_formula: bool,
        note_batch: Callable[[Options, int], None],
    ) -> None:
        self.feedback, space = one_of("feedback", feedback, FEEDBACKS), env.action_space
        if not isinstance(space, spaces.Discrete) or space.start or not 2 <= int(space.n) <= 10:
            raise InputError(f"a text view needs 2 to 10 actions, one for each digit, not {space}")
        if formula is None and (feedback != "pass" or show_formula):
            raise InputError(
                "only a family with a formula has constraints to show or count; use feedback='pass'"
            )
        self.length, self.digits = length, "0123456789"[: int(space.n)]
        self._env, self._counter, self._formula, self._shows_formula = env, counter, formula, show_formula
        self._note_batch = note_batch
        digit = f"[{self.digits}]"  # A repeated group would take 100 bytes for each digit of a run.
        self._runs_of_digits = re.compile(rf"(?<!\d){digit}(?:[{self.digits} ,]*{digit})?(?!\d)")

    @property
    def prompt(self) -> str:
        """The text that asks for an answer. With `"which"`, it lists the digits of each constraint."""
        choices = "0 or 1" if len(self.digits) == 2 else f"from 0 to {self.digits[-1]}"
        lines = [f"Find a sequence of {self.length} digits, each {choices}, that passes a check."]
        if self._formula and self._shows_formula:
            lines.append("It passes if every one of these constraints holds:")
            lines += _numbered(
                " or ".join(f"digit {abs(literal)} is {int(literal > 0)}" for literal in clause) or "never"
                for clause in self._formula
            )
        elif self._formula and self.feedback != "pass":
            lines.append(f"It passes if all of {len(self._formula)} hidden constraints hold.")
            if self.feedback == "which":
                lines.append("Each depends on these digits, counted from 1:")
                lines += _numbered(
                    ", ".join(map(str, sorted(set(map(abs, clause))))) for clause in self._formula
                )
        return "\n".join([*lines, f"End your reply with the {self.length} digits."])

    def check(self, answer: Completion) -> tuple[float, str]:
        """Play one answer. A reply without an answer gets 0, and costs its episode too.

        Args:
            answer: The model's reply.

        Returns:
            The reward, from 0 to 1, and the feedback in words.

        Raises:
            Stop: The run is over.
        """
        return self._check_all([answer])[0]

    def reward(self, completions: Sequence[Completion], **ignored: object) -> list[float]:
        """Play a batch of answers, as TRL's trainers ask of a reward function. It costs its whole size.

        Args:
            completions: A list of replies.
            **ignored: Whatever else a trainer passes.

        Returns:
            The reward of each.

        Raises:
            Stop: The run is over.
        """
        if isinstance(completions, str | Mapping) or not isinstance(completions, Iterable):
            raise InputError("reward takes a list of completions; give a single one to check")
        return [reward for reward, _ in self._check_all(completions)]

    def parse(self, answer: Completion) -> list[int] | None:
        """Find the answer in a reply, without playing it. This is free.

        Args:
            answer: The model's reply.

        Returns:
            The last run of exactly `length` digits, which spaces and commas may separate, or None.
        """
        text = _text_of(answer)
        limits.whole_number("the number of characters in an answer", len(text), 0, LONGEST_ANSWER)
        for run in reversed(self._runs_of_digits.findall(text)):
            words = run.replace(",", " ").split()  # A number may stand beside the answer: "Try 1 0110".
            for digits in ("".join(words), *reversed(words)):
                if len(digits) == self.length:
                    return list(map(int, digits))
        return None

    def _check_all(self, answers: Sequence[Completion]) -> list[tuple[float, str]]:
        parsed = list(map(self.parse, answers))
        self._note_batch({}, len(parsed))
        with self._counter.locked(), self._counter.batch(len(parsed), self.length):
            return list(map(self._play, parsed))

    def _play(self, actions: list[int] | None) -> tuple[float, str]:
        if actions is None:
            self._counter.count_failure(self.length)
            return 0.0, f"That is no answer: it needs exactly {self.length} digits in a row."
        self._env.reset()
        for action in actions:
            _, _, terminated, truncated, info = self._env.step(action)
            if terminated or truncated:
                break
        if (terminated or truncated) and info.get("is_success"):
            return 1.0, "Pass."
        if not self._formula or self.feedback == "pass":
            return 0.0, "Fail."
        holds = self._formula.clauses_satisfied_by(np.array(actions))
        if self.feedback == "count":
            return float(holds.mean()), f"Fail. Constraints that hold: {holds.sum()} of {len(holds)}."
        failing = ", ".join(map(str, np.flatnonzero(~holds) + 1))
        return float(holds.mean()), f"Fail. Constraints that do not hold: {failing}."


def _numbered(lines: Iterable[str]) -> list[str]:
    return [f"Constraint {number}: {line}" for number, line in enumerate(lines, start=1)]


def _text_of(answer: object, depth: int = 0) -> str:
    """Of a chat, only what the assistant said: a tool's reply may hold digits too."""
    if isinstance(answer, str) or answer is None:
        return answer or ""
    if depth >= _DEEPEST_CHAT:
        raise InputError(f"an answer's messages nest past the limit of {_DEEPEST_CHAT} levels")
    if isinstance(answer, Mapping):
        is_assistants = answer.get("role", "assistant") == "assistant"
        return _text_of(answer.get("content", answer.get("text")), depth + 1) if is_assistants else ""
    if isinstance(answer, list | tuple) and all(isinstance(part, Mapping) for part in answer):
        return "\n".join(_text_of(part, depth + 1) for part in answer)
    raise InputError(f"an answer is a string or a list of chat messages, not {type(answer).__name__}")
