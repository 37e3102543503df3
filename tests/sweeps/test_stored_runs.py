"""What a user has stored keeps opening, and is never mixed with runs that are played differently."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import hardrl
from hardrl.records.runs import REVISION


def test_a_database_of_format_1_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "runs.db")) as database:
        database.executescript(Path(__file__).with_name("format_1.sql").read_text(encoding="utf-8"))
        stored = database.execute(
            "SELECT agent, size, seed, status, episodes, steps, seconds FROM runs"
        ).fetchall()
    result = hardrl.load_result(tmp_path)
    assert sorted(map(tuple, result.runs.iloc[:, :7].values)) == sorted(stored)
    assert result.runs["crash"].dropna().tolist() == ["ZeroDivisionError: division by zero"] * 2
    assert result.runs["total_regret"].notna().sum() == len(stored) - 2
    assert result.analysis.chance.costs == {2: 4, 3: 8}


# Steps of seed 0 at revision 1. They are only a tripwire: if one changes on purpose, raise REVISION.
PINNED = [
    ("aggregate", 8, "random", 11200),
    ("aggregate", 8, "bellman", 2912),
    ("aggregate,part=random", 8, "resolution", 807),
    ("aggregate,part=random", 8, "clause_values", 480),
    ("flip", 20, "random", 2371),
    ("needle", 8, "random", 7832),
    ("deep-sea", 8, "ucbvi", 184),
    ("gridworld", 6, "ucbvi", 5542),
    ("linear-tree,noisy=False", 12, "elimination", 108),
    ("block-mdp", 10, "ucbvi", 872),
]


@pytest.mark.parametrize(("family", "size", "agent", "steps"), PINNED)
def test_runs_are_those_of_this_revision(family, size, agent, steps):
    task = hardrl.make_task(family, size, stops_on_success=True)
    getattr(hardrl.agents, agent)(task)
    assert (REVISION, task.solved, task.steps) == (1, True, steps)
