"""runs.db, the record of a sweep."""

import json
import os
import sqlite3
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from hardrl.errors import InputError, InputWarning
from hardrl.locking import file_lock
from hardrl.options import valid_text
from hardrl.records.criteria import same_criterion
from hardrl.records.inputs import FAMILY, Input, InputKind, Inputs
from hardrl.records.plans import Plan
from hardrl.records.runs import NO_DATA, Run, RunSpec
from hardrl.records.schema import FORMAT_VERSION, as_row, as_run, check_whole, migrate, stored_format
from hardrl.records.validation import Damaged, parsed_input_name, parsed_plan, parsed_settings
from hardrl.types import Options

_COMMIT_SECONDS = 0.1
_TABLES_BY_AGENT = ("runs", "spare_runs", "plans")


class AgentEntry(NamedTuple):
    fingerprint: str
    command: str | None = None  # sweeps this agent alone, if a command line can name it
    name: str = ""  # of its code, for messages


@dataclass(frozen=True)
class Record:
    """All that a sweep has stored. The runs are sorted by agent, size and seed."""

    settings: Options
    agents: list[str]  # in the order in which they were first named
    runs: list[Run]
    chance_runs: list[Run] = field(default_factory=list)
    plans: Mapping[str, Plan] = field(default_factory=dict)
    commands: Mapping[str, str | None] = field(default_factory=dict)
    spare: int = 0  # Runs from a smaller budget whose size and seed no plan has asked for since.
    libraries: Mapping[str, str] = field(default_factory=dict)  # The versions that the runs imported.

    @property
    def table(self) -> str | None:
        """The name of the table that `hardrl fit` read, if the runs were made elsewhere."""
        return self.settings.get("table")


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._committed = database, 0.0

    def adopt(
        self,
        settings: Options,
        agents: Mapping[str, AgentEntry],
        changes: Mapping[str, str] | None = None,
        set_aside: bool = False,
    ) -> None:
        """Take on a sweep, unless its runs would not belong with those stored. Crashed runs bind nothing.

        `changes` says what has changed among the inputs of an agent or of the family.
        """
        database, old = self._database, self.settings()
        if "table" in old:
            raise InputError("this folder holds a table that `hardrl fit` read; give the sweep a new folder")
        labels = "SELECT agent FROM {} WHERE status NOT IN " + f"({', '.join(map(repr, NO_DATA))})"
        with_data = {
            row[0] for row in database.execute(" UNION ".join(map(labels.format, ("runs", "spare_runs"))))
        }
        stored, changes = dict(database.execute("SELECT label, fingerprint FROM agents")), dict(changes or {})
        for label, entry in agents.items():
            if label in stored and stored[label] != valid_text(entry.fingerprint):
                changes.setdefault(label, f"{entry.name or label}, or a value that it uses, is not the same")
        if conflict := _conflict(old, settings, changes.pop(FAMILY, "")) if old else None:
            if with_data and not (set_aside and _can_start_over(old, settings)):
                or_else = ", or set them all aside with --set-aside" if _can_start_over(old, settings) else ""
                raise InputError(
                    f"{conflict}. Those runs are untouched; give this sweep a new folder{or_else}"
                )
            for label in sorted(with_data):
                self._set_aside(label)
            changes = {}
            for table in (*_TABLES_BY_AGENT, "chance_runs", "agents", "inputs"):
                database.execute(f"DELETE FROM {table}")
        for label in sorted(changes):
            if label in with_data and not set_aside:
                raise InputError(
                    f"the agent {label} has changed since its runs were stored: {changes[label]}. Those "
                    "runs are untouched. Give the agent a new label, or set them aside with --set-aside"
                )
            if label in with_data:
                self._set_aside(label)
            for table in _TABLES_BY_AGENT:
                database.execute(f"DELETE FROM {table} WHERE agent = ?", (label,))
            database.execute("DELETE FROM inputs WHERE owner = ?", (label,))
        merged = {**settings, "commands": [*old.get("commands", []), settings["command"]][-100:]}
        database.executemany(
            "REPLACE INTO settings VALUES (?, ?)", [(k, json.dumps(v)) for k, v in merged.items()]
        )
        # Random play is measured afresh under a larger budget, which allows it more episodes.
        database.execute("DELETE FROM chance_runs WHERE budget < ?", (settings["budget"],))
        database.executemany(
            "INSERT INTO agents VALUES (?1, ?2, ?3) "
            "ON CONFLICT(label) DO UPDATE SET fingerprint = ?2, command = ?3",
            [
                (label, valid_text(entry.fingerprint), entry.command and valid_text(entry.command))
                for label, entry in agents.items()
            ],
        )
        database.commit()
        database.execute("PRAGMA journal_mode = WAL")  # From now on, no reader can hold up a sweep.

    def _set_aside(self, agent: str) -> None:
        copy = "INSERT INTO replaced_runs SELECT * FROM {} WHERE agent = ?"
        count = sum(
            self._database.execute(copy.format(table), (agent,)).rowcount for table in ("runs", "spare_runs")
        )
        warnings.warn(f"the {count:,} earlier runs of {agent} are set aside", InputWarning, stacklevel=1)

    def rename_fingerprint(self, owner: str, old: str, new: str) -> None:
        if owner == FAMILY:
            update = "UPDATE settings SET json = ? WHERE json = ?"
            self._database.execute(update, (json.dumps(new), json.dumps(old)))
        else:
            update = "UPDATE agents SET fingerprint = ? WHERE (label, fingerprint) = (?, ?)"
            self._database.execute(update, (valid_text(new), owner, old))

    def inputs(self) -> Inputs:
        rows = self._database.execute("SELECT * FROM inputs")
        return {
            Input(owner, InputKind(kind), parsed_input_name(name)): digest
            for owner, kind, name, digest in rows
        }

    def save_inputs(self, inputs: Inputs) -> None:
        rows = [(*_as_key(read), valid_text(digest)) for read, digest in inputs.items()]
        self._database.executemany("REPLACE INTO inputs VALUES (?, ?, ?, ?)", rows)

    def remove_input(self, read: Input) -> None:
        self._database.execute("DELETE FROM inputs WHERE (owner, kind, name) = (?, ?, ?)", _as_key(read))

    def add(self, run: Run) -> None:
        row, table = as_row(run), "chance_runs" if run.spec.measures_chance else "runs"
        self._database.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", row)

    def remove(self, spec: RunSpec) -> None:
        self._database.execute("DELETE FROM runs WHERE (agent, size, seed) = (?, ?, ?)", spec[:3])

    def make_spare(self, agent: str) -> None:
        """Take an agent's runs out of the results, and keep them for a plan that asks for them again."""
        self._database.execute("INSERT INTO spare_runs SELECT * FROM runs WHERE agent = ?", (agent,))
        self._database.execute("DELETE FROM runs WHERE agent = ?", (agent,))

    def spare_runs(self, agent: str) -> list[Run]:
        return list(map(as_run, self._database.execute("SELECT * FROM spare_runs WHERE agent = ?", (agent,))))

    def save_plan(self, agent: str, plan: Plan | None) -> None:
        if plan is None:
            self._database.execute("DELETE FROM plans WHERE agent = ?", (agent,))
        else:
            self._database.execute("REPLACE INTO plans VALUES (?, ?)", (agent, json.dumps(asdict(plan))))

    def commit(self, at_once: bool = False) -> None:
        """Runs that take a millisecond share a commit, which takes several."""
        if self._database.in_transaction and (
            at_once or time.monotonic() > self._committed + _COMMIT_SECONDS
        ):
            self._database.commit()
            self._committed = time.monotonic()

    def read(self) -> Record:
        query = self._database.execute
        keys = "SELECT agent, size, seed FROM {}"
        commands = dict(query("SELECT label, command FROM agents ORDER BY rowid"))
        rows = query("SELECT runs.* FROM runs JOIN agents ON label = agent ORDER BY agents.rowid, size, seed")
        return Record(
            self.settings(),
            list(commands),
            list(map(as_run, rows)),
            [
                as_run(row, measures_chance=True)
                for row in query("SELECT * FROM chance_runs ORDER BY size, seed")
            ],
            {agent: parsed_plan(agent, text) for agent, text in query("SELECT * FROM plans")},
            commands,
            query(
                f"SELECT count(*) FROM ({keys.format('spare_runs')} EXCEPT {keys.format('runs')})"
            ).fetchone()[0],
            {read.name: version for read, version in self.inputs().items() if read.kind is InputKind.LIBRARY},
        )

    def settings(self) -> Options:
        return parsed_settings(self._database.execute("SELECT * FROM settings"))


def _as_key(read: Input) -> tuple[str, str, str]:
    return read.owner, read.kind.value, json.dumps(read.name)  # A file's name may be no valid text.


def _can_start_over(old: Options, new: Options) -> bool:
    """Another family or criterion, or a smaller budget, is more likely a slip than a wish to start over."""
    is_same_goal = old["family"] == new["family"] and same_criterion(old.get("until"), new.get("until"))
    return bool(is_same_goal and old["budget"] <= new["budget"])


def _conflict(old: Options, new: Options, change: str) -> str | None:
    if change or old["family_fingerprint"] != new["family_fingerprint"]:
        if old["family"] != new["family"]:
            return f"this folder holds runs of the family {old['family']}, not {new['family']}"
        cause = f"the code or the files of the family {new['family']} have changed since its runs were stored"
        return f"{cause}: {change}" if change else cause
    if not same_criterion(old.get("until"), new.get("until")):
        stored, asked = (one.get("until") or "the first success" for one in (old, new))
        return f"this folder holds runs that went on until {stored}, not until {asked}"
    if old["budget"] > new["budget"]:
        return (
            f"this folder holds runs with a budget of {old['budget']:,} episodes, not {new['budget']:,}, "
            "and a budget can only be raised"
        )
    if old["revision"] != new["revision"]:
        return f"this folder holds runs of hardrl {old['versions']['hardrl']}, which played differently"
    return None


@contextmanager
def open_store(folder: Path | None) -> Iterator[Store]:
    """The store of a sweep, which no second sweep can open meanwhile. Without a folder, it is in memory."""
    with storage_errors(folder), ExitStack() as held:
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
            try:
                held.enter_context(file_lock(folder / ".lock", timeout=0))
            except TimeoutError:
                raise InputError(
                    f"another sweep is running in {folder}; wait for it, or use another folder"
                ) from None
            held.callback((folder / ".lock").unlink, missing_ok=True)
        path = ":memory:" if folder is None else folder / "runs.db"
        database = held.enter_context(closing(sqlite3.connect(path, timeout=10)))
        with _schema_as_text():
            migrate(database, stored_format(database, path))
            check_whole(database)
        yield Store(database)


def read_record(folder: Path) -> Record:
    path = folder / "runs.db"
    with storage_errors(folder):
        if not path.is_file():
            raise InputError(f"{folder} holds no runs.db, so it is not the folder of a sweep")
        # SQLite cannot keep its index of the log in a folder that is read-only.
        is_frozen = not os.access(folder, os.W_OK) and not (folder / "runs.db-wal").exists()
        address = f"{path.absolute().as_uri()}?immutable={int(is_frozen)}"
        with (
            closing(sqlite3.connect(address, timeout=60, uri=True)) as database,
            closing(sqlite3.connect("")) as copy,
            _schema_as_text(),
        ):
            if (version := stored_format(database, path)) == FORMAT_VERSION:
                database.execute("BEGIN")  # One snapshot, although a sweep may be writing.
            else:  # Reading leaves the file as it is.
                database.backup(copy)
                migrate(copy, version)
            check_whole(current := database if version == FORMAT_VERSION else copy)
            record = Store(current).read()
    if not record.settings:
        raise InputError(f"{path} holds no sweep yet")
    return record


@contextmanager
def _schema_as_text() -> Iterator[None]:
    """SQLite quotes a damaged schema in its message, which Python then fails to decode."""
    try:
        yield
    except UnicodeDecodeError:
        raise Damaged("its schema is no text") from None


def _damaged(folder: Path | None, error: Exception) -> InputError:
    return InputError(f"runs.db in {folder} is damaged: {error}. Repair or restore it, or use another folder")


@contextmanager
def storage_errors(folder: Path | None) -> Iterator[None]:
    """Report a full disk, an unwritable folder or a damaged database in one line."""
    try:
        yield
    except Damaged as error:
        raise _damaged(folder, error) from None
    except (OSError, sqlite3.Error) as error:
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY:
            raise InputError(
                f"another program is writing to runs.db in {folder}, or is reading it while it needs an "
                "upgrade. Close that program, and try again"
            ) from error
        if getattr(error, "sqlite_errorcode", 0) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise _damaged(folder, error) from None
        raise InputError(
            f"cannot use {folder or 'the temporary folder'}: {error}. Any runs stored so far are kept"
        ) from error
