"""runs.db, the record of a sweep."""

import fcntl
import json
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from hardrl.errors import InputError
from hardrl.records.plans import Plan, Stage
from hardrl.records.runs import Run, RunSpec
from hardrl.records.schema import FORMAT_VERSION, as_row, as_run, migrate, stored_format

_COMMIT_SECONDS = 0.1
_TABLES_BY_AGENT = ("runs", "spare_runs", "plans")


class AgentEntry(NamedTuple):
    fingerprint: str
    command: str | None = None  # sweeps this agent alone, if a command line can name it


@dataclass(frozen=True)
class Record:
    """All that a sweep has stored. The runs are sorted by agent, size and seed."""

    settings: Mapping[str, Any]
    agents: list[str]  # in the order in which they were first named
    runs: list[Run]
    chance_runs: list[Run] = field(default_factory=list)
    plans: Mapping[str, Plan] = field(default_factory=dict)
    commands: Mapping[str, str | None] = field(default_factory=dict)
    set_aside: int = 0  # Runs from a smaller budget whose size and seed no plan has asked for since.


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._committed = database, 0.0

    def adopt(self, settings: Mapping[str, Any], agents: Mapping[str, AgentEntry]) -> None:
        """Take on a sweep, unless its runs would not belong with those stored. Crashed runs bind nothing."""
        database, old = self._database, self._settings()
        labels = "SELECT agent FROM {} WHERE status != 'crashed'"
        with_data = {
            row[0] for row in database.execute(" UNION ".join(map(labels.format, ("runs", "spare_runs"))))
        }
        stored = dict(database.execute("SELECT label, fingerprint FROM agents"))
        changed = [
            label for label, entry in agents.items() if stored.get(label, entry[0]) != entry.fingerprint
        ]
        conflict = _conflict(old, settings) if old else None
        if conflict and not with_data:
            for table in (*_TABLES_BY_AGENT, "chance_runs", "agents"):
                database.execute(f"DELETE FROM {table}")
        elif conflict or with_data.intersection(changed):
            cause = (
                conflict or f"the agent {min(with_data & {*changed})} has changed since its runs were stored"
            )
            raise InputError(f"{cause}. Those runs are untouched; give this sweep a new folder")
        merged = {**settings, "commands": [*old.get("commands", []), settings["command"]][-100:]}
        database.executemany(
            "REPLACE INTO settings VALUES (?, ?)", [(k, json.dumps(v)) for k, v in merged.items()]
        )
        for table in _TABLES_BY_AGENT:
            database.executemany(f"DELETE FROM {table} WHERE agent = ?", [(label,) for label in changed])
        # Random play is measured afresh under a larger budget, which allows it more episodes.
        database.execute("DELETE FROM chance_runs WHERE budget < ?", (settings["budget"],))
        database.executemany(
            "INSERT INTO agents VALUES (?1, ?2, ?3) "
            "ON CONFLICT(label) DO UPDATE SET fingerprint = ?2, command = ?3",
            [(label, *entry) for label, entry in agents.items()],
        )
        database.commit()

    def add(self, run: Run) -> None:
        row, table = as_row(run), "chance_runs" if run.spec.measures_chance else "runs"
        self._database.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", row)

    def remove(self, spec: RunSpec) -> None:
        self._database.execute("DELETE FROM runs WHERE (agent, size, seed) = (?, ?, ?)", spec[:3])

    def set_aside(self, agent: str) -> None:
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
            self._settings(),
            list(commands),
            list(map(as_run, rows)),
            [
                as_run(row, measures_chance=True)
                for row in query("SELECT * FROM chance_runs ORDER BY size, seed")
            ],
            {agent: _as_plan(json.loads(text)) for agent, text in query("SELECT * FROM plans")},
            commands,
            query(
                f"SELECT count(*) FROM ({keys.format('spare_runs')} EXCEPT {keys.format('runs')})"
            ).fetchone()[0],
        )

    def _settings(self) -> dict[str, Any]:
        return {name: json.loads(text) for name, text in self._database.execute("SELECT * FROM settings")}


def _as_plan(stored: dict[str, Any]) -> Plan:
    stored.update(stage=Stage(stored["stage"]), next_runs=tuple(map(tuple, stored["next_runs"])))
    return Plan(**stored)


def _conflict(old: Mapping[str, Any], new: Mapping[str, Any]) -> str | None:
    if old["family_fingerprint"] != new["family_fingerprint"]:
        if old["family"] == new["family"]:
            return (
                f"the code or the files of the family {new['family']} have changed since its runs were stored"
            )
        return f"this folder holds runs of the family {old['family']}, not {new['family']}"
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
            lock = os.open(folder, os.O_RDONLY)
            held.callback(os.close, lock)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"another sweep is running in {folder}; wait for it, or use another folder"
                ) from None
        path = ":memory:" if folder is None else folder / "runs.db"
        database = held.enter_context(closing(sqlite3.connect(path, timeout=60)))
        migrate(database, stored_format(database, path))
        yield Store(database)


def read_record(folder: Path) -> Record:
    path = folder / "runs.db"
    with storage_errors(folder):
        if not path.is_file():
            raise InputError(f"{folder} holds no runs.db, so it is not the folder of a sweep")
        with closing(sqlite3.connect(path, timeout=60)) as database, closing(sqlite3.connect("")) as copy:
            if (version := stored_format(database, path)) == FORMAT_VERSION:
                database.execute("BEGIN")  # One snapshot, although a sweep may be writing.
                record = Store(database).read()
            else:  # Reading leaves the file as it is.
                database.backup(copy)
                migrate(copy, version)
                record = Store(copy).read()
    if not record.settings:
        raise InputError(f"{path} holds no sweep yet")
    return record


@contextmanager
def storage_errors(folder: Path | None) -> Iterator[None]:
    """Report a full disk, an unwritable folder or a damaged database in one line."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise InputError(
            f"cannot use {folder or 'the temporary folder'}: {error}. Any runs stored so far are kept"
        ) from error
