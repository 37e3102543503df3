"""Keeping runs of different code or settings apart: when a sweep resumes, and while it runs."""

import os
from collections.abc import Iterable, Iterator

from hardrl.errors import InputError
from hardrl.records.inputs import ABSENT, FAMILY, FRESH, SHARED, WRITTEN, Input, InputKind, Inputs
from hardrl.records.runs import Run, Status
from hardrl.records.store import Store
from hardrl.runners.config import SweepConfig
from hardrl.runners.digests import LibraryVersions, file_digest, text_digest


class KnownInputs:
    """What the stored runs of this sweep's family and agents have read."""

    def __init__(
        self, store: Store, config: SweepConfig, agents: Iterable[str], versions: LibraryVersions
    ) -> None:
        self._owners = {FAMILY, *agents}
        self._store, self._config, self._versions = store, config, versions
        self._known: Inputs = {}
        self._written: set[Input] = set()
        self._read: set[Input] = set()

    def changes(self, checked: Inputs) -> dict[str, str]:
        """By owner, what differs from its stored inputs. `checked` is what loading the code has just read."""
        found: dict[str, list[str]] = {}
        for owner, change in self._changes(self._stored(), checked):
            found.setdefault(owner, []).append(change)
        return {owner: " and ".join(listed[:3]) for owner, listed in found.items()}

    def _changes(self, stored: Inputs, checked: Inputs) -> Iterator[tuple[str, str]]:
        for read, old in stored.items():
            new = checked.get(read) if read.kind is InputKind.SETTINGS else None
            new = self._present_digest(read) if new is None else new
            is_deleted_cache = old.startswith(SHARED) and new == ABSENT
            if new is not None and not _same(read, old, new) and not is_deleted_cache:
                yield read.owner, read.describe_change(old, new)
        owners = {read.owner for read in stored}
        for read in sorted(checked.keys() - stored.keys()):
            if read.owner in owners and read.name.endswith(".py") and checked[read] != WRITTEN:
                yield read.owner, f"it now imports {read.name}"
            elif read.owner in owners and read.kind is InputKind.SETTINGS and checked[read]:
                yield read.owner, read.describe_change("", checked[read])

    def start(self, checked: Inputs) -> None:
        """Once the store has taken on the sweep."""
        self._known = self._stored()
        self._read = {read for read, digest in self._known.items() if digest.startswith(SHARED)}
        self._add(dict.fromkeys(self._read, WRITTEN))
        self._add(checked)

    def admit(self, run: Run) -> None:
        """Note what a run read, or refuse it. A crashed run is no data, so it binds nothing."""
        is_data = run.status is not Status.CRASHED
        inputs = {read: digest for read, digest in run.inputs.items() if read.owner in self._owners}
        self._add({read: digest for read, digest in inputs.items() if is_data or digest == WRITTEN})

    def finish(self) -> None:
        """A file that one run wrote for others counts from now on, as only the user can change it next."""
        self._store.save_inputs(
            {read: f"{SHARED}{self._present_digest(read)}" for read in self._written & self._read}
        )

    def _add(self, inputs: Inputs) -> None:
        for read, digest in inputs.items():
            known = self._known.get(read)
            if read.kind is InputKind.VARIABLE and digest != self._present_digest(read):
                raise InputError(
                    f"the environment variable {read.name} differs between this process and a worker"
                )
            if digest == WRITTEN:
                self._written.add(read)
                if self._known.pop(read, None):
                    self._store.remove_input(read)
                continue
            self._read.add(read)
            if read in self._written or known == digest:
                continue
            if known is not None and not _same(read, known, digest):
                owner = "the family" if read.owner == FAMILY else read.owner
                raise InputError(
                    f"{read.describe_change(known, digest)} during the sweep, and {owner} reads it. The "
                    "earlier runs are kept. Undo the change, or use a new label or --set-aside"
                )
            if known is None and not digest.startswith(FRESH):
                self._known[read] = digest
                self._store.save_inputs({read: digest})

    def _stored(self) -> Inputs:
        return {read: digest for read, digest in self._store.inputs().items() if read.owner in self._owners}

    def _present_digest(self, read: Input) -> str | None:
        """None if only a run could tell."""
        config = self._config
        if read.kind is InputKind.SETTINGS:
            return None if read.name in config.settings else ""
        if read.kind is InputKind.VARIABLE:
            return text_digest({**os.environ, **config.environment}.get(read.name))
        if read.kind is InputKind.LIBRARY:
            return None if self._versions[read.name] == ABSENT else self._versions[read.name]
        folder = config.code_of(read.owner).folder if read.kind is InputKind.PROJECT_FILE else config.folder
        return file_digest(os.path.normpath(os.path.join(folder, read.name)))


def _same(read: Input, old: str, new: str) -> bool:
    old, new = old.removeprefix(SHARED), new.removeprefix(FRESH)
    if read.kind is InputKind.LIBRARY:  # 2.13.0+cpu and 2.13.0+cu128 are builds of one release.
        return [word.partition("+")[0] for word in old.split()] == [
            word.partition("+")[0] for word in new.split()
        ]
    return old == new
