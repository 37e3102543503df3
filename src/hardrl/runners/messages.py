"""What a supervisor has heard from the process that does a job."""

from collections.abc import Mapping
from typing import Any

from hardrl.errors import InputError
from hardrl.records.inputs import ABSENT, FRESH, REWRITTEN, WRITTEN, Input, InputKind, Inputs
from hardrl.records.runs import Run
from hardrl.runners.config import Checked, SweepConfig
from hardrl.runners.digests import content_digest, file_digest
from hardrl.runners.preload import Preload


class Messages:
    def __init__(self, config: SweepConfig) -> None:
        self._config = config
        self.result: Run | Checked | InputError | None = None
        self.records: dict[str, object] = {}
        self.options: dict[str, object] = {}
        self.inputs: Inputs = {}
        self.libraries: set[str] = set()
        self.preloads: list[Preload] = []
        self.pid, self.has_children = 0, False
        # The supervisor finds these out for itself.
        self.cpu_seconds, self.childrens_seconds, self.death = 0.0, 0.0, ""

    def take(self, topic: str, content: Any) -> None:
        if topic in ("records", "options", "libraries"):
            getattr(self, topic).update(content)
        elif topic == "reads":
            self._take_read(*content)
        elif topic == "preload":
            self.preloads.append(content)
        elif topic in ("pid", "has_children", "result"):
            setattr(self, topic, content)

    def _take_read(self, read: Input, how: str, path: str) -> None:
        """Files are hashed here, where a digest serves every run and costs none of them any time."""
        if path and how not in (ABSENT, WRITTEN):
            served = None if how else self._config.served_texts.get(path)
            how += file_digest(path) if served is None else content_digest(path, served)
        earlier = self.inputs.get(read, FRESH)
        self.inputs[read] = REWRITTEN + earlier if how == WRITTEN and not earlier.startswith(FRESH) else how

    def add_libraries(self, agent: str, versions: Mapping[str, str]) -> None:
        self.inputs.update(
            {Input(agent, InputKind.LIBRARY, name): version for name, version in versions.items()}
        )
