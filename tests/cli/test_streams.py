"""The command under a shell's redirections and limits, which only a process of its own can show."""

import io
import os
import shlex
import subprocess
import sys

import pytest
from helpers import HARDRL, write

import hardrl
from hardrl.cli.streams import GuardedStream

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and Linux's limits")


@pytest.fixture
def shell(tmp_path):
    write(tmp_path / "a.cnf", "p cnf 2 2\n1 2 0\n1 -2 0\n")

    def run(line, stdout=subprocess.PIPE):
        command = ["bash", "-c", line.replace("hardrl", shlex.join(HARDRL))]
        return subprocess.run(command, cwd=tmp_path, stdout=stdout, stderr=subprocess.PIPE, text=True)

    return run


def test_a_dash_is_the_standard_stream(shell):
    done = shell("hardrl aggregate - --out - < a.cnf")
    assert (done.returncode, done.stderr) == (0, "") and done.stdout.endswith("p cnf 2 2\n1 2 0\n1 -2 0\n")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("hardrl solve a.cnf > /dev/full", "standard output: No space left"),
        (
            "ulimit -d 600000; printf 'p cnf 50000000 1\\n1 0' | OPENBLAS_NUM_THREADS=1 hardrl solve -",
            "not enough memory",
        ),
    ],
)
def test_a_machine_at_its_limits_gives_one_line(shell, line, cause):
    done = shell(line)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and cause in done.stderr


@pytest.fixture
def unread():
    """A pipe whose reader has left, as `head` does."""
    read_end, write_end = os.pipe()
    os.close(read_end)
    with open(write_end, "w") as pipe:
        yield pipe


def test_a_reader_that_leaves_is_no_error(shell, unread):
    done = shell("hardrl --help", stdout=unread)
    assert (done.returncode, done.stderr) == (0, "")


def test_runs_do_not_depend_on_closed_or_unread_streams(shell, unread, tmp_path):
    source = """
        import sys, hardrl
        def train(task):
            for stream in (sys.stdout, sys.stderr):
                print("word " * 30_000, file=stream)
            hardrl.agents.random(task)
    """
    write(tmp_path / "mine.py", source)
    line = "hardrl sweep aggregate --agent mine.py:train --sizes 2 --seeds 3 --jobs 1 --out out"
    assert shell(f"{line} 2>&1 <&- >&-", stdout=unread).returncode == 0
    result = hardrl.load_result(tmp_path / "out")
    assert list(result.runs["status"]) == ["solved"] * 3
    assert result.output("mine.py:train", 2, 2).startswith("word word")


def test_a_character_that_the_terminal_lacks_is_escaped():
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    print("2×", file=GuardedStream(stream), flush=True)
    assert stream.buffer.getvalue() == b"2\\xd7\n"
