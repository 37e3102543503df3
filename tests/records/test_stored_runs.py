"""What a user has stored keeps opening, and is never mixed with runs that are played differently."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from helpers import write

import hardrl
from hardrl.records.runs import REVISION
from hardrl.records.schema import FORMAT_VERSION


@pytest.fixture
def format_1(tmp_path):
    """The rows of a database of format 1 in `tmp_path`."""
    with closing(sqlite3.connect(tmp_path / "runs.db")) as database:
        database.executescript(Path(__file__).with_name("format_1.sql").read_text(encoding="utf-8"))
        return database.execute("SELECT * FROM runs ORDER BY 1, 2, 3").fetchall()


def test_a_database_of_format_1_opens_whole(tmp_path, format_1):
    before, result = (tmp_path / "runs.db").read_bytes(), hardrl.load_result(tmp_path)
    assert sorted(map(tuple, result.runs.iloc[:, :7].values)) == [row[:7] for row in format_1]
    assert result.runs["crash"].dropna().tolist() == ["ZeroDivisionError: division by zero"] * 2
    assert result.runs["total_regret"].notna().sum() == len(format_1) - 2
    assert set(result.runs["cap"]) == {10_000}
    assert result.analysis.chance.costs == {2: 4, 3: 8}
    with pytest.raises(hardrl.InputError, match="runs of the family needle"):
        hardrl.sweep("aggregate", ["random"], out=tmp_path)
    assert (tmp_path / "runs.db").read_bytes() == before


def test_a_sweep_migrates_format_1_and_goes_on_from_its_runs(tmp_path, format_1):
    assert hardrl.sweep("needle", ["random"], out=tmp_path).growth["random"].verdict == "exponential"
    with closing(sqlite3.connect(tmp_path / "runs.db")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (FORMAT_VERSION,)
        assert {row[:14] for row in database.execute("SELECT * FROM runs")} > set(format_1)


def test_format_1_keeps_interruptions_and_a_recorded_cap(tmp_path, format_1):
    with closing(sqlite3.connect(tmp_path / "runs.db")) as database, database:
        database.execute(
            """UPDATE runs SET status = 'timeout', time_limit = 0, diagnostics = '{"cap": 7}'
            WHERE agent = 'random' AND size = 3"""
        )
    result = hardrl.load_result(tmp_path)
    assert result.runs.loc[1, ["status", "cap", "recorded_cap"]].tolist() == ["timeout", 10_000, 7]
    assert result.analysis.record.runs[1].status.runs_again


def test_a_users_agent_of_format_1_resumes_while_its_files_are_the_same(tmp_path, format_1, monkeypatch):
    labels = ["mine.py:train", "mine:train"]
    fingerprint = "d5911cd1c50e12c85e006309dd890d63c91def2632555ba92a70261e90fd61db"  # as 0.1.0 stored it
    with closing(sqlite3.connect(tmp_path / "runs.db")) as database, database:
        for label in labels:
            database.execute("REPLACE INTO agents VALUES (?, ?)", (label, fingerprint))
            row = (label, *next(row for row in format_1 if row[3] == "solved")[1:])
            database.execute(f"REPLACE INTO runs VALUES ({', '.join('?' * len(row))})", row)
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "mine.py", "import helper\ndef train(task): pass\n")
    write(tmp_path / "helper.py", "X = 22\n")
    with pytest.raises(hardrl.InputError, match="has changed since"):
        hardrl.sweep("needle", labels, sizes=[2], seeds=2, out=tmp_path)
    write(tmp_path / "helper.py", "X = 1\n")
    runs = hardrl.sweep("needle", labels, sizes=[2], seeds=2, out=tmp_path).runs
    assert (
        runs[runs["agent"].isin(labels) & (runs["size"] == 2)]["status"].tolist() == ["solved", "crashed"] * 2
    )


# Steps of seed 0. They are only a tripwire: if one changes on purpose, raise a revision.
PINNED = [
    ("aggregate", 8, "random", 11200),
    ("aggregate", 8, "bellman", 2912),
    ("aggregate,part=random", 8, "resolution", 807),
    ("aggregate,part=random", 8, "clause_values", 480),
    ("flip", 20, "random", 2371),
    ("needle", 8, "random", 7832),
    ("deep-sea", 8, "ucbvi", 184),
    ("gridworld", 6, "ucbvi", 143),
    ("linear-tree,noisy=False", 12, "elimination", 108),
    ("block-mdp", 10, "ucbvi", 872),
]


@pytest.mark.parametrize(("family", "size", "agent", "steps"), PINNED)
def test_runs_are_those_of_this_revision(family, size, agent, steps):
    task = hardrl.make_task(family, size, stops_on_success=True)
    getattr(hardrl.agents, agent)(task)
    assert (REVISION, task.solved, task.steps) == (1, True, steps)


def test_a_revised_agent_does_not_continue_its_earlier_runs(tmp_path, monkeypatch):
    def sweep(family):
        return hardrl.sweep(family, ["ucbvi"], sizes=[3], seeds=1, jobs=1, out=tmp_path / family)

    with monkeypatch.context() as earlier:
        earlier.setattr("hardrl.agents.registry._REVISIONS", {})
        sweep("gridworld"), sweep("needle")
    assert len(sweep("needle").runs) == 1
    with pytest.raises(hardrl.InputError, match="ucbvi"):
        sweep("gridworld")
