"""What a supervisor has heard from the process that does a job."""

import bisect
import os
from collections.abc import Mapping
from typing import Any

from hardrl.errors import InputError
from hardrl.records.inputs import ABSENT, FRESH, REWRITTEN, WRITTEN, Input, InputKind, Inputs
from hardrl.records.runs import Curve, Run
from hardrl.runners.config import Checked, SweepConfig
from hardrl.runners.digests import content_digest, file_digest, text_digest
from hardrl.runners.failures import how_it_ended
from hardrl.runners.preload import Preload


class Messages:
    def __init__(self, config: SweepConfig) -> None:
        self._config = config
        self.result: Run | Checked | InputError | None = None
        self.records: dict[str, object] = {}
        self.options: dict[str, object] = {}
        self.curves: dict[str, Curve] = {}
        self.inputs: Inputs = {}
        self.libraries: set[str] = set()
        self.preloads: list[Preload] = []
        self.pid, self.has_children, self.finished = 0, False, False
        # The supervisor finds these out for itself.
        self.cpu_seconds, self.childrens_seconds, self.output = 0.0, 0.0, ""
        self.exit_code, self.stack = 0, ""  # of a process that gave no result

    def death(self, who: str) -> str:
        return f"{self.stack}The {who} {how_it_ended(self.exit_code)}."

    def take(self, topic: str, content: Any) -> None:
        if topic in ("records", "options", "libraries"):
            getattr(self, topic).update(content)
        elif topic == "points":
            for name, (episodes, value) in content.items():
                bisect.insort(self.curves.setdefault(name, []), (episodes, value))
        elif topic == "program_reads":
            self._take_read_of_a_program(*content)
        elif topic == "reads":
            self._take_read(*content)
        elif topic == "preload":
            self.preloads.append(content)
        elif topic in ("pid", "has_children", "result", "finished"):
            setattr(self, topic, content)

    def _take_read(self, read: Input, how: str, path: str) -> None:
        """Files are hashed here, where a digest serves every run and costs none of them any time."""
        if path and how not in (ABSENT, WRITTEN):
            served = None if how else self._config.served_texts.get(path)
            how += file_digest(path) if served is None else content_digest(path, served)
        earlier = self.inputs.get(read, FRESH)
        self.inputs[read] = REWRITTEN + earlier if how == WRITTEN and not earlier.startswith(FRESH) else how

    def _take_read_of_a_program(self, owner: str, kind: str, name: str, how: str) -> None:
        if kind == InputKind.VARIABLE:  # What the command itself assigns is part of the command.
            how = text_digest({**os.environ, **self._config.environment}.get(name))
        self._take_read(Input(owner, InputKind(kind), name), how, "")

    def add_libraries(self, agent: str, versions: Mapping[str, str]) -> None:
        self.inputs.update(
            {Input(agent, InputKind.LIBRARY, name): version for name, version in versions.items()}
        )
