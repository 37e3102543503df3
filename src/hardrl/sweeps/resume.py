"""Keeping runs of different code or settings apart: when a sweep resumes, and while it runs."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from hardrl.errors import InputError
from hardrl.records.inputs import (
    ABSENT,
    FAMILY,
    FRESH,
    REWRITTEN,
    SEARCHED,
    SHARED,
    WRITTEN,
    Input,
    InputKind,
    Inputs,
)
from hardrl.records.runs import CARRIED_FILE, Run
from hardrl.records.store import Store
from hardrl.runners.config import SweepConfig
from hardrl.runners.digests import LibraryVersions, file_digest, text_digest

_CONTENTS_OF_A_CACHE = 3  # As first found, half written, and whole.


class KnownInputs:
    """What the stored runs of this sweep's family and agents have read."""

    def __init__(
        self, store: Store, config: SweepConfig, agents: Iterable[str], versions: LibraryVersions
    ) -> None:
        self._owners = {FAMILY, *agents}
        self._store, self._config, self._versions = store, config, versions
        self._known = self._stored()
        self._written: set[Input] = set()
        self._contents: dict[Input, set[str]] = {}  # the digests that runs have found
        self._searched: dict[Input, float] = {}  # when a run of an earlier sweep last searched a folder
        self._began = time.time()

    def changes(self, checked: Inputs) -> dict[str, str]:
        """By owner, what differs from its stored inputs. `checked` is what loading the code has just read."""
        found: dict[str, list[str]] = {}
        for owner, change in self._changes(self._known, checked):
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
            if (
                read.owner in owners
                and read.name.endswith(".py")
                and checked[read].isalnum()
                and checked[read] not in (ABSENT, WRITTEN)
            ):
                yield read.owner, f"it now reads {read.name}"
            elif read.owner in owners and read.kind is InputKind.SETTINGS and checked[read]:
                yield read.owner, read.describe_change("", checked[read])

    def start(self, checked: Inputs) -> None:
        """Once the store has taken on the sweep, and dropped the inputs of the runs that it set aside."""
        self._known = self._stored()
        self._searched = {read: float(when) for read, when in self._known.items() if read.name.endswith("/")}
        self._add(
            {read: REWRITTEN + ABSENT for read, digest in self._known.items() if digest.startswith(SHARED)}
        )
        self._add({read: digest for read, digest in checked.items() if read not in self._searched})

    def admit(self, run: Run) -> Run:
        """Note what a run read, or refuse it. A run that is no data binds nothing."""
        inputs = {read: digest for read, digest in run.inputs.items() if read.owner in self._owners}
        writes = {read: digest for read, digest in inputs.items() if digest.startswith((WRITTEN, REWRITTEN))}
        self._add(inputs if run.status.is_data else writes)
        carried = [
            read.name for read, digest in inputs.items() if digest != WRITTEN and self._carries_state(read)
        ]
        return replace(run, diagnostics={**run.diagnostics, CARRIED_FILE: carried[0]}) if carried else run

    def finish(self) -> None:
        """A file that runs wrote and read counts from now on, as only the user can change it next."""
        shared = [read for read in self._written & self._contents.keys() if not self._carries_state(read)]
        digests = {read[1:]: f"{SHARED}{self._present_digest(read)}" for read in shared}
        others = [read for read, digest in self._store.inputs().items() if digest.startswith(SHARED)]
        self._store.save_inputs(
            {read: digests[read[1:]] for read in (*shared, *others) if read[1:] in digests}
        )

    def _carries_state(self, read: Input) -> bool:
        """Whether runs keep finding something new in a file that they write, as in a checkpoint."""
        return len(self._contents.get(read, set()) - {ABSENT}) > _CONTENTS_OF_A_CACHE

    def _add(self, inputs: Inputs) -> None:
        for read, digest in inputs.items():
            if digest == SEARCHED:
                self._store.save_inputs({read: str(time.time())})
                continue
            if digest.startswith((WRITTEN, REWRITTEN)):
                self._written.add(read)
                if self._known.pop(read, None):
                    self._store.remove_input(read)
            if digest != WRITTEN and not digest.startswith(FRESH):
                self._contents.setdefault(read, set()).add(digest.removeprefix(REWRITTEN))
            if read not in self._written and self._known.get(read) != digest:
                self._add_new(read, digest)

    def _add_new(self, read: Input, digest: str) -> None:
        if read.kind is InputKind.VARIABLE and digest != self._present_digest(read):
            raise InputError(
                f"the environment variable {read.name} differs between this process and a worker"
            )
        owner, known = read.owner or "the family", self._known.get(read)
        if known is None and self._has_appeared(read):
            self._store.save_inputs({read: ABSENT})
            raise InputError(
                f"{owner} now reads {read.name}, which its stored runs did not find. Remove that file, "
                "or use a new label or --set-aside"
            )
        if known is not None and not _same(read, known, digest):
            raise InputError(
                f"{read.describe_change(known, digest)} during the sweep, and {owner} reads it. The "
                "earlier runs are kept. Undo the change, or use a new label or --set-aside"
            )
        if known is None and not digest.startswith(FRESH):
            self._known[read] = digest
            self._store.save_inputs({read: digest})

    def _has_appeared(self, read: Input) -> bool:
        """Whether a file came between sweeps, and stored runs looked for it or listed its folder."""
        folder = read._replace(name=os.path.dirname(read.name) or ".")
        times = [
            self._searched[key] for key in (read.as_searched, folder.as_searched) if key in self._searched
        ]
        with suppress(OSError):
            return bool(times) and min(times) < os.path.getctime(self._path(read)) < self._began
        return False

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
        return None if read.name.endswith("/") else file_digest(self._path(read))

    def _path(self, read: Input) -> str:
        start = self._config.code_of(read.owner) if read.kind is InputKind.PROJECT_FILE else self._config
        return os.path.normpath(os.path.join(start.folder, read.name))


def _same(read: Input, old: str, new: str) -> bool:
    old, new = old.removeprefix(SHARED), new.removeprefix(FRESH)
    if read.kind is InputKind.LIBRARY:  # 2.13.0+cpu and 2.13.0+cu128 are builds of one release.
        return [word.partition("+")[0] for word in old.split()] == [
            word.partition("+")[0] for word in new.split()
        ]
    return old == new
