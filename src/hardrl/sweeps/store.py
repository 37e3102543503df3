"""runs.db, the record of a sweep. docs/sweeps.md describes the format."""

import fcntl
import json
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hardrl.errors import InputError
from hardrl.sweeps.runs import Job, Run

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"hdrl")
_COMMIT_SECONDS = 0.1
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE settings (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE agents (label TEXT UNIQUE NOT NULL, fingerprint TEXT NOT NULL);
CREATE TABLE runs (
    agent TEXT NOT NULL, size INTEGER NOT NULL, seed INTEGER NOT NULL, status TEXT NOT NULL,
    episodes INTEGER NOT NULL, steps INTEGER NOT NULL, seconds REAL NOT NULL,
    time_limit REAL, chance_episodes REAL, chance_steps REAL,
    diagnostics TEXT NOT NULL, options TEXT NOT NULL, regret_curve TEXT NOT NULL, error TEXT NOT NULL,
    PRIMARY KEY (agent, size, seed)
);
COMMIT;
"""


@dataclass(frozen=True)
class Record:
    """All that a sweep has stored. The runs are sorted by agent, size and seed."""

    settings: Mapping[str, Any]
    agents: list[str]  # in the order in which they were first named
    runs: list[Run]


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._committed = database, 0.0

    def adopt(self, settings: Mapping[str, Any], fingerprints: Mapping[str, str]) -> None:
        """Take on a sweep, unless its runs would not belong with those stored. Crashed runs bind nothing."""
        database, old = self._database, self._settings()
        with_data = {
            label
            for (label,) in database.execute("SELECT DISTINCT agent FROM runs WHERE status != 'crashed'")
        }
        stored = dict(database.execute("SELECT label, fingerprint FROM agents"))
        changed = [
            label for label in fingerprints if label in with_data and stored[label] != fingerprints[label]
        ]
        conflict = _conflict(old, settings) if old else None
        if conflict and not with_data:
            database.executescript("BEGIN; DELETE FROM runs; DELETE FROM agents;")
        elif conflict or changed:
            cause = conflict or f"the agent {changed[0]} has changed since its runs were stored"
            raise InputError(f"{cause}. Those runs are untouched; give this sweep a new folder")
        merged = {**settings, "commands": [*old.get("commands", []), settings["command"]][-100:]}
        database.executemany(
            "REPLACE INTO settings VALUES (?, ?)", [(k, json.dumps(v)) for k, v in merged.items()]
        )
        for label, fingerprint in fingerprints.items():
            if stored.get(label, fingerprint) != fingerprint:
                database.execute("DELETE FROM runs WHERE agent = ?", (label,))
            database.execute(
                "INSERT INTO agents VALUES (?1, ?2) ON CONFLICT DO UPDATE SET fingerprint = ?2",
                (label, fingerprint),
            )
        database.commit()

    def finished(self, timeout: float | None) -> dict[Job, str]:
        """The status of each run to keep: all but crashes, and time-outs under a shorter limit."""
        rows = self._database.execute(
            "SELECT agent, size, seed, status FROM runs "
            "WHERE status != 'crashed' AND (status != 'timeout' OR time_limit >= ?)",
            (timeout or float("inf"),),
        )
        return {Job(agent, size, seed): status for agent, size, seed, status in rows}

    def add(self, run: Run) -> None:
        counts = (
            run.status,
            run.episodes,
            run.steps,
            run.seconds,
            run.time_limit,
            run.chance_episodes,
            run.chance_steps,
        )
        texts = (
            *map(json.dumps, (run.diagnostics, run.options, run.regret_curve)),
            run.error.encode(errors="replace").decode(),
        )
        if (
            run.time_limit == 0
            and self._database.execute(
                "SELECT 1 FROM runs WHERE (agent, size, seed) = (?, ?, ?) AND time_limit >= 0 AND steps > ?",
                (*run.job, run.steps),
            ).fetchone()
        ):
            return  # An earlier try got further before it was cut short, and so says more.
        self._database.execute(
            f"REPLACE INTO runs VALUES ({', '.join('?' * 14)})", (*run.job, *counts, *texts)
        )

    def commit(self, at_once: bool = False) -> None:
        """Runs that take a millisecond share a commit, which takes several."""
        if self._database.in_transaction and (
            at_once or time.monotonic() > self._committed + _COMMIT_SECONDS
        ):
            self._database.commit()
            self._committed = time.monotonic()

    def read(self) -> Record:
        database = self._database
        agents = [label for (label,) in database.execute("SELECT label FROM agents ORDER BY rowid")]
        rows = database.execute(
            "SELECT runs.* FROM runs JOIN agents ON label = agent ORDER BY agents.rowid, size, seed"
        )
        runs = [Run(Job(*row[:3]), *row[3:10], *map(json.loads, row[10:13]), *row[13:]) for row in rows]
        return Record(self._settings(), agents, runs)

    def _settings(self) -> dict[str, Any]:
        return {name: json.loads(text) for name, text in self._database.execute("SELECT * FROM settings")}


def _conflict(old: Mapping[str, Any], new: Mapping[str, Any]) -> str | None:
    if old["family_fingerprint"] != new["family_fingerprint"]:
        if old["family"] == new["family"]:
            return (
                f"the code or the files of the family {new['family']} have changed since its runs were stored"
            )
        return f"this folder holds runs of the family {old['family']}, not {new['family']}"
    if old["budget"] != new["budget"]:
        return f"this folder holds runs with a budget of {old['budget']:,} episodes, not {new['budget']:,}"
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
        if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            database.executescript(_SCHEMA)
        _check_format(database, path)
        yield Store(database)


def read_record(folder: Path) -> Record:
    path = folder / "runs.db"
    with storage_errors(folder):
        if not path.is_file():
            raise InputError(f"{folder} holds no runs.db, so it is not the folder of a sweep")
        with closing(sqlite3.connect(path, timeout=60)) as database:
            _check_format(database, path)
            database.execute("BEGIN")  # One snapshot, although a sweep may be writing.
            record = Store(database).read()
    if not record.settings:
        raise InputError(f"{path} holds no sweep yet")
    return record


def _check_format(database: sqlite3.Connection, path: object) -> None:
    application, version = (
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
    )
    if application != _APPLICATION_ID:
        raise InputError(f"{path} is not a database of hardrl runs")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, from a newer hardrl. Upgrade hardrl to read it"
        )


@contextmanager
def storage_errors(folder: Path | None) -> Iterator[None]:
    """Report a full disk, an unwritable folder or a damaged database in one line."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise InputError(
            f"cannot use {folder or 'the temporary folder'}: {error}. Any runs stored so far are kept"
        ) from error
