"""The tables of runs.db, and the migrations from earlier formats. `load_result` describes them."""

import json
import sqlite3
from contextlib import closing
from typing import Any

from hardrl.errors import InputError
from hardrl.records.runs import Run, RunSpec, Status
from hardrl.records.validation import Damaged, check_cells, parsed_run_fields

_APPLICATION_ID = int.from_bytes(b"hdrl")
_RUN_FIELDS = """
    agent TEXT NOT NULL, size INTEGER NOT NULL, seed INTEGER NOT NULL, status TEXT NOT NULL,
    episodes INTEGER NOT NULL, steps INTEGER NOT NULL, seconds REAL NOT NULL,
    time_limit REAL, chance_episodes REAL, chance_steps REAL,
    diagnostics TEXT NOT NULL, options TEXT NOT NULL, regret_curve TEXT NOT NULL, error TEXT NOT NULL"""
_KEY = "PRIMARY KEY (agent, size, seed)"
_SINCE_FORMAT_2 = (
    "cap INTEGER",
    "budget INTEGER NOT NULL DEFAULT 0",
    "read_budget INTEGER NOT NULL DEFAULT 1",
)

# The statements that turn format i into format i + 1. A new database takes the same path from 0.
_MIGRATIONS = (
    (
        f"PRAGMA application_id = {_APPLICATION_ID}",
        "CREATE TABLE settings (name TEXT PRIMARY KEY, json TEXT NOT NULL)",
        "CREATE TABLE agents (label TEXT UNIQUE NOT NULL, fingerprint TEXT NOT NULL)",
        f"CREATE TABLE runs ({_RUN_FIELDS}, {_KEY})",
    ),
    (
        # Format 1 did not note whether a run read its budget, so it is taken to have done so.
        *(f"ALTER TABLE runs ADD COLUMN {column}" for column in _SINCE_FORMAT_2),
        "UPDATE runs SET budget = (SELECT CAST(json AS INTEGER) FROM settings WHERE name = 'budget')",
        f"CREATE TABLE chance_runs ({_RUN_FIELDS}, {', '.join(_SINCE_FORMAT_2)}, {_KEY})",
        f"CREATE TABLE spare_runs ({_RUN_FIELDS}, {', '.join(_SINCE_FORMAT_2)})",
        "CREATE TABLE plans (agent TEXT PRIMARY KEY, json TEXT NOT NULL)",
        "ALTER TABLE agents ADD COLUMN command TEXT",
    ),
    (
        "CREATE TABLE inputs (owner TEXT, kind TEXT, name TEXT, digest TEXT, UNIQUE (owner, kind, name))",
        f"CREATE TABLE replaced_runs ({_RUN_FIELDS}, {', '.join(_SINCE_FORMAT_2)})",
    ),
    tuple(
        f"ALTER TABLE {table} ADD COLUMN {column}"
        for table in ("runs", "chance_runs", "spare_runs", "replaced_runs")
        for column in ("curves TEXT NOT NULL DEFAULT '{}'", "output TEXT NOT NULL DEFAULT ''")
    ),
)
FORMAT_VERSION = len(_MIGRATIONS)


def stored_format(database: sqlite3.Connection, path: object) -> int:
    """0 for an empty database. Another program's, or a newer hardrl's, is refused."""
    if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        return 0
    application, version = (
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
    )
    if application != _APPLICATION_ID:
        raise InputError(f"{path} is not a database of hardrl runs")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, from a newer hardrl. Upgrade hardrl to read it"
        )
    return int(version)


def migrate(database: sqlite3.Connection, version: int) -> None:
    """In a transaction that is left open, so that a sweep which is then refused changes nothing."""
    database.execute("BEGIN")
    for reached, statements in enumerate(_MIGRATIONS[version:], version + 1):
        for statement in (*statements, f"PRAGMA user_version = {reached}"):
            database.execute(statement)


def check_whole(database: sqlite3.Connection) -> None:
    """Refuse a database of the present format whose pages, tables or cells are damaged."""
    if (finding := database.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise Damaged(" ".join(finding.split()))
    with closing(sqlite3.connect(":memory:")) as new:
        migrate(new, 0)
        for (table,) in new.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            expected, found = (
                [column[1] for column in one.execute(f"PRAGMA table_info({table})")]
                for one in (new, database)
            )
            if found != expected:
                raise Damaged(f"the table {table} {'has other columns' if found else 'is missing'}")
            check_cells(database, table, expected)


def as_row(run: Run) -> tuple[object, ...]:
    time_limit = 0 if run.status is Status.INTERRUPTED else run.time_limit
    return (
        *run.spec[:3], run.status.shown, run.episodes, run.steps, run.seconds,
        time_limit, run.chance_episodes, run.chance_steps,
        *map(json.dumps, (run.diagnostics, run.options, run.regret_curve)),
        run.error.encode(errors="replace").decode(), run.spec.cap, run.budget, run.read_budget,
        json.dumps(run.curves, separators=(",", ":")), run.output,
    )  # fmt: skip


def as_run(row: tuple[Any, ...], measures_chance: bool = False) -> Run:
    agent, size, seed, status, episodes, steps, seconds, time_limit, chance_episodes, chance_steps = row[:10]
    error, cap, budget, read_budget, _, output = row[13:]
    diagnostics, options, regret_curve, curves = parsed_run_fields(row[:3], (*row[10:13], row[17]))
    return Run(
        RunSpec(agent, size, seed, cap, measures_chance),
        Status.INTERRUPTED if time_limit == 0 else Status(status),
        episodes, steps, max(seconds, 0.0), time_limit or None, chance_episodes, chance_steps,
        diagnostics, options, regret_curve, error, budget, bool(read_budget), curves, output,
    )  # fmt: skip
