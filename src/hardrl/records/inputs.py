"""What a run read, apart from its task. Runs whose inputs differ never share a label."""

from enum import StrEnum
from typing import NamedTuple

FAMILY = ""  # The owner of what was read while the family was loaded or built. Other owners are agents.
# In place of a digest: the file did not exist, the run wrote it, or the run searched this path.
ABSENT, WRITTEN, SEARCHED = "absent", "written", "searched"
# Before a file's digest: it changed while the run was under way; the run read it and then wrote it; or it is
# one that runs both write and read.
FRESH, REWRITTEN, SHARED = "fresh ", "rewritten ", "shared "


class InputKind(StrEnum):
    PROJECT_FILE = "project file"  # named from the folder of its owner's code, so that a project may move
    FILE = "file"  # named in full, or from the working folder
    LIBRARY = "library"
    SETTINGS = "settings"  # a module's values that the caller changed after importing it
    VARIABLE = "variable"  # of the environment


class Input(NamedTuple):
    owner: str
    kind: InputKind
    name: str

    @property
    def as_searched(self) -> Input:
        """The same path, as a folder that a run listed or a file that it did not find."""
        return self._replace(name=f"{self.name}/")

    def describe_change(self, old: str, new: str) -> str:
        if self.kind is InputKind.SETTINGS:
            names = sorted({setting.partition("=")[0] for setting in {*old.split()} ^ {*new.split()}})
            return " and ".join(f"the value of {self.name}.{name} has changed" for name in names[:3])
        if self.kind is InputKind.LIBRARY:
            return f"the library {self.name} has changed from {old} to {new}"
        if self.kind is InputKind.VARIABLE:
            return f"the environment variable {self.name} has changed"
        return f"the file {self.name} {'is gone' if new == ABSENT else 'has changed'}"


Inputs = dict[Input, str]  # the digest of each
