"""Every command, on odd arguments and damaged folders, gives a documented exit code and no traceback.

For a longer search: HARDRL_SEARCH=20 pytest tests/cli/test_odd_input.py --hypothesis-seed=1
"""

import errno
import io
import json
import os
import shutil
import sqlite3
import sys
import tempfile
import warnings
from contextlib import chdir, closing, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import pytest
from helpers import write
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import hardrl
from hardrl.cli import main
from hardrl.runners.worker import Worker

SEARCH = int(os.environ.get("HARDRL_SEARCH", "0"))
AGENTS = """
    import os, signal, hardrl

    def train(task):
        task.record(tokens=task.size)
        task.log(loss=0.5)
        hardrl.agents.resolution(task)

    def odd(task, records=None):
        task.record(**records)
        task.log(**{name: value for name, value in records.items() if type(value) is float})
        hardrl.agents.resolution(task)

    def mishaps(task):
        if task.size == 2:
            os.kill(os.getpid(), getattr(signal, "SIGRTMIN", signal.SIGUSR1) + 1)
        task.record(**{3: {"value_error": 10**400}, 4: {"x": 10**5000}}.get(task.size, {}))
        hardrl.agents.resolution(task)
"""
RESUME = "sweep aggregate --agent player.py:train --budget 40 --jobs 1 --total-time 20 --out swept"


def searching(examples):
    """Without shrinking, which would take minutes. The failing command line is short as it is."""
    return settings(
        max_examples=examples * (SEARCH or 1),
        derandomize=not SEARCH,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


def run(*arguments):
    """The command in this process: its exit code and what it wrote to standard error."""
    with (
        mock.patch.object(sys, "argv", ["hardrl", *arguments]),
        mock.patch.object(sys, "path", sys.path.copy()),  # `solve` adds the folder of its agent.
        mock.patch.object(warnings, "formatwarning"),
        warnings.catch_warnings(action="ignore"),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()) as errors,
        pytest.raises(SystemExit) as ending,
    ):
        main()
    return ending.value.code or 0, errors.getvalue()


def check(*arguments):
    code, errors = run(*arguments)
    assert code in ((0, 2, 10, 20) if arguments[:1] == ("solve",) else (0, 1, 2)), errors
    assert "Traceback" not in errors and "crashed" not in errors, errors
    if code == 2:
        assert errors.splitlines()[-1].startswith("error: "), errors
    if code == 1:
        assert "expected" in errors or "none of the three" in errors, errors
    return code, errors


@pytest.fixture(scope="module", autouse=True)
def quick_sweeps():
    """Starting a worker and drawing each plot three times would take most of the time."""
    idle = []

    class KeptWorker(Worker):
        def close(self):
            for process in filter(None, (self._shared, self._spare)):
                process.channel.close()
            self._shared = self._spare = None
            idle.append(self) if self.alive and self not in idle else Worker.close(self)

    with (
        mock.patch("hardrl.runners.pool.Worker", lambda *given: idle.pop() if idle else KeptWorker(*given)),
        mock.patch("hardrl.report.files._FORMATS", ("svg",)),
    ):
        yield
    for worker in idle:
        Worker.close(worker)


@pytest.fixture(scope="module")
def project(tmp_path_factory, quick_sweeps):
    """A function that enters a new copy of a folder with a sweep, a fit and files of every kind."""
    folder = tmp_path_factory.mktemp("project")
    write(folder / "player.py", AGENTS)
    write(folder / "a.cnf", "p cnf 2 2\n1 2 0\n1 -2 0\n")
    write(folder / "no.cnf", "p cnf 1 2\n1 0\n-1 0\n")
    write(folder / "empty", "")
    write(folder / "t.csv", "agent,size,episodes,solved\na,2,4,1\na,4,9,1\na,8,40,0\n")
    (folder / "binary.gz").write_bytes(bytes(range(256)))
    (folder / "loop.py").symlink_to("loop.py")
    with chdir(folder):
        assert run(*RESUME.split())[0] == run("fit", "t.csv", "--out", "fitted")[0] == 0

    @contextmanager
    def copy():
        with tempfile.TemporaryDirectory(dir=folder.parent) as new, chdir(new):
            shutil.copytree(folder, new, symlinks=True, dirs_exist_ok=True)
            yield

    return copy


# No path leads out of the folder, and no word names a host or a program other than `true`.
NUMBERS = [
    "0",
    "-1",
    "1",
    "3",
    "1.5",
    "1e400",
    "nan",
    "1e-9",
    "9" * 30,
    "9" * 5000,
    "0x" + "f" * 5000,
    "²",
    "٣",
]
WORDS = ["", " ", "--", "-x", "1,024", "2-", "None", "%s{}", "$^$", "[/b]", "\udcff", "é\n\x1b[2J", "x" * 300]
PATHS = ["a.cnf", "no.cnf", "t.csv", "empty", "binary.gz", "loop.py", "swept", "swept/runs.db", "fitted", "."]
PATHS += ["gone/new", "a.cnf/new", "~nobody-here/new", "loop.py/new", "new.lzma"]
LITERALS = [
    "[1,2]",
    "{[]}",
    "{1}",
    "()",
    "1j",
    "b'a'",
    "...",
    "True",
    "(" * 300,
    "-" * 9000 + "1",
    "'\\0'",
    "1if",
]
odd = st.sampled_from([*NUMBERS, *WORDS, *PATHS]) | st.text("019,-.e%/=: aé", max_size=6).filter(
    lambda text: not text.startswith("/") and ".." not in text
)


def with_options(name, *options):
    values = odd | st.sampled_from(LITERALS)
    return st.builds(f"{name},{{}}={{}}".format, st.sampled_from([*options, "unknown"]), values)


references = st.builds(
    "{}:{}".format, odd | st.sampled_from(["player.py", "player", "builtins", "~nobody-here/a.py"]), odd
)
agents = odd | references | with_options("resolution", "memory") | with_options("bellman", "weight", "prior")
families = (
    odd
    | references
    | with_options("aggregate", "cnf", "part", "goal", "success_return")
    | with_options("flip", "formula", "cnf")
    | with_options("gridworld", "map")
)
commands = st.sampled_from(
    ["", "'", "true {nothing}", "true {env_id:a}", "true {env_id:x=\udcff}", "A=1 true", "./a.cnf"]
)
SWEEP = {
    "--agent": ("random", agents),
    "--budget": ("9", odd),
    "--jobs": ("1", st.sampled_from(["0", "-1", "1.5", "", "9" * 30])),
    "--out": ("new", odd),
}
LIMITS = {"--timeout": (None, odd), "--command": (None, commands), "--total-time": ("20", odd)}
# For each command and option: a good value or None, and the odd ones. Arguments have numbers for names.
COMMANDS = {
    "sweep": {
        0: ("aggregate", families),
        **SWEEP,
        **LIMITS,
        "--sizes": ("2", odd),
        "--seeds": ("1", odd),
        **dict.fromkeys(["--cnf", "--cost", "--until", "--success-return", "--expect"], (None, odd)),
        "--scheduler": (None, st.just("nonsense://")),
    },
    "profile": SWEEP | LIMITS | {"--total-time": ("0.01", st.sampled_from(["0", "-1", "nan", "x"]))},
    "demo": {"--out": (None, st.sampled_from(["fitted", "a.cnf", "loop.py/new", "x" * 300]))},
    "reproduce": {
        0: ("needle", odd),
        "--out": ("swept", st.sampled_from(["a.cnf", "x" * 300])),
        "--jobs": (None, odd),
    },
    "fit": {0: ("t.csv", odd), "--out": ("new", odd), "--cost": (None, odd), "--expect": (None, odd)},
    "report": {0: ("swept", odd), "--cost": (None, odd)},
    "solve": {
        0: ("a.cnf", odd),
        "--agent": (None, agents),
        **dict.fromkeys(["--via", "--budget", "--seed"], (None, odd)),
    },
    "aggregate": {0: ("a.cnf", odd), 1: ("no.cnf", odd), "--out": ("new.cnf", odd)},
    "list": {0: (None, odd)},
}


@st.composite
def command_lines(draw, command):
    options, words = COMMANDS[command], [command]
    changed = draw(st.lists(st.sampled_from(list(options)), min_size=1, max_size=2))
    for name, (good, odd_values) in options.items():
        value = draw(odd_values) if name in changed else good
        if value is not None:
            words += [value] if isinstance(name, int) else [name, value]
    return [word for word in words if word != "-"]  # Standard input is pytest's.


@pytest.mark.parametrize(
    ("command", "examples"),
    {
        "sweep": 80,
        "solve": 60,
        "aggregate": 30,
        "fit": 20,
        "report": 20,
        "profile": 10,
        "reproduce": 10,
        "demo": 2,
        "list": 3,
    }.items(),
)
def test_odd_arguments(project, command, examples):
    @searching(examples)
    @given(command_lines(command))
    def holds(words):
        with project():
            check(*words)

    holds()


DEEP = "[" * 5000 + "]" * 5000
json_values = st.sampled_from(
    [None, True, False, 0, -1, 1, 7, 0.5, 1e-300, 1e299, 10**15, 10**30, 10**400, float("inf"), float("nan"),
     "", "x", "$\udcff\0", "open", "tokens", [], [[]], [0], [[0, 0]],
     [[9, 1e308], [1, -1e308]], [[5, 0, 1]], {}, {"a": None}]
)  # fmt: skip
cells = json_values.map(json.dumps) | st.sampled_from(
    [
        None,
        -1,
        0,
        1,
        10**12,
        2**63 - 1,
        0.5,
        1e-300,
        1e99,
        float("inf"),
        b"\xff",
        "",
        "{",
        "crashed",
        "timeout",
        DEEP,
    ]
)
KEYS = [
    "value_error",
    "keys_right",
    "keys_gain",
    "new_attempts",
    "late_new_attempts",
    "carried_file",
    "table",
]
KEYS += ["evaluated_episodes", "cut_episodes", "agent", "self", "cap", "recorded_cap", "success", "\udcff"]


def damage_a_cell(draw, database, table):
    rows = database.execute(f"SELECT rowid, * FROM {table}")
    names, row = [column[0] for column in rows.description], draw(st.sampled_from(rows.fetchall() or [None]))
    if row is None:
        return
    place = draw(st.integers(1, len(names) - 1))
    if str(row[place]).startswith("{") and draw(st.integers(0, 3)):
        content = json.loads(row[place])
        value = json.dumps(content | {draw(st.sampled_from([*content, *KEYS])): draw(json_values)})
    else:
        value = draw(cells)
    where = draw(st.sampled_from([f"rowid = {row[0]}", "1"])) if "runs" in table else f"rowid = {row[0]}"
    database.execute(f"UPDATE OR IGNORE {table} SET {names[place]} = ? WHERE {where}", (value,))


def damage(draw, folder):
    path, kind = folder / "runs.db", draw(st.sampled_from(["cell"] * 7 + ["statement", "bytes", "file"]))
    if kind == "bytes":
        content = path.read_bytes()
        start = draw(st.integers(0, len(content) // 4096 - 1)) * 4096 + draw(st.integers(0, 4095))
        garbage = draw(st.binary(min_size=1, max_size=8))
        path.write_bytes(
            content[:start] + draw(st.sampled_from([b"", garbage + content[start + len(garbage) :]]))
        )
    elif kind == "file":
        names = [
            "runs.db",
            "runs.db-wal",
            "runs.db-journal",
            ".lock",
            "summary.json",
            "runs.csv",
            "report.html",
        ]
        (path := folder / draw(st.sampled_from([*names, "growth.svg", "table.tex"]))).unlink(missing_ok=True)
        draw(st.sampled_from([Path.mkdir, Path.touch, write_garbage, link_to_itself]))(path)
    else:
        with closing(sqlite3.connect(path)) as database, database:
            table = draw(st.sampled_from(["runs", "runs", "settings", "plans", "agents", "inputs"]))
            if kind == "cell":
                damage_a_cell(draw, database, table)
            else:
                database.execute(draw(st.sampled_from(STATEMENTS)).format(table, draw(st.integers(-1, 15))))


STATEMENTS = [
    "DROP TABLE {0}",
    "DELETE FROM {0}",
    "DELETE FROM {0} WHERE rowid = {1}",
    "ALTER TABLE {0} ADD COLUMN mine",
    "PRAGMA user_version = {1}",
]


def write_garbage(path):
    path.write_bytes(b"{\xff" * 99)


def link_to_itself(path):
    path.symlink_to(path.name)


@pytest.mark.parametrize(
    ("line", "examples"),
    [("report swept", 35), ("report fitted", 10), (RESUME, 10), ("fit t.csv --out fitted", 4)],
)
def test_damaged_folders(project, line, examples):
    @searching(examples)
    @given(st.data())
    def holds(data):
        with project():
            damage(data.draw, Path(line.split()[-1]))
            check(*line.split())

    holds()


@searching(4)
@given(
    st.dictionaries(
        st.sampled_from(["value_error", "tokens", "cap", "recorded_cap", "until", "", "$\udcff", "success"]),
        st.sampled_from(
            [-1, 0, 1e-300, 1e299, 1.7e308, 10**30, 10**308, "x\udcff", None, True, [1, 2], {"a": 1}]
        ),
        min_size=3,
    )
)
def test_whatever_a_run_records_can_be_reported(project, records):
    with project():
        line = [
            "sweep",
            "aggregate",
            "--agent",
            f"player.py:odd,records={records}",
            "--sizes",
            "2-4",
            "--seeds",
            "2",
        ]
        assert check(*line, "--jobs", "1", "--out", "new")[0] == 0
        check("report", "new", "--cost", next(iter(records)))


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("UPDATE runs SET diagnostics = '{'", "column diagnostics of the run of player.py:train at size 2"),
        (
            "UPDATE runs SET episodes = 'many' WHERE rowid = 2",
            "row 2 of the table runs has an impossible episodes",
        ),
        ("UPDATE runs SET curves = '{\"loss\": [1]}'", "column curves"),
        ("UPDATE runs SET size = 0 WHERE rowid = 1", "impossible size"),
        ("DELETE FROM agents", "impossible agent"),
        ("DELETE FROM settings WHERE name = 'budget'", "setting budget is missing"),
        ("UPDATE plans SET json = json_set(json, '$.top', 'high')", "top in the plan of player.py:train"),
        ("DROP TABLE inputs", "table inputs is missing"),
    ],
)
def test_damage_is_named_in_one_line(project, statement, cause):
    with project():
        with closing(sqlite3.connect("swept/runs.db")) as database, database:
            database.execute(statement)
        for line in ("report swept", RESUME):
            code, errors = run(*line.split())
            assert (code, errors.count("\n")) == (2, 1) and "is damaged" in errors and cause in errors


def test_a_stored_number_that_no_float_holds_is_reported_as_infinite(project):
    with project():
        with closing(sqlite3.connect("swept/runs.db")) as database, database:
            database.execute("UPDATE runs SET diagnostics = ?", (json.dumps({"value_error": 10**400}),))
        assert set(hardrl.load_result("swept").runs["value_error"]) == {float("inf")}


@pytest.mark.parametrize(
    "stored",
    [
        '{"new_attempts": "x"}',
        '{"new_attempts": 0.5, "keys_gain": 0.9}',
        '{"new_attempts": 0.5, "keys_right": NaN}',
    ],
)
def test_diagnostics_that_cannot_be_hardrls_give_no_diagnosis_of_keys(project, stored):
    with project():
        with closing(sqlite3.connect("swept/runs.db")) as database, database:
            unsolved = "status = 'budget', episodes = 40, cap = NULL"
            database.execute(f"UPDATE runs SET {unsolved}, diagnostics = ?", (stored,))
        assert "keys" not in hardrl.load_result("swept").analysis.agents[0].diagnosis


def test_agents_are_compared_on_a_cost_past_numpys_integers(project):
    with project():
        agents = {
            label: f"player.py:odd,records={{'tokens': {n * 10**30}}}" for label, n in (("a", 2), ("b", 1))
        }
        result = hardrl.sweep("aggregate", agents, sizes=[2], seeds=8, cost="tokens", jobs=1)
    assert result.compare("a", "b").ratio == pytest.approx(2, rel=1e-3)


@pytest.mark.parametrize(
    "content", ["{", "[]", '{"written_by": "hardrl profile", "agents": 1}', DEEP], ids=len
)
def test_a_damaged_profile_is_refused(project, content):
    with project():
        write(Path("new/profile.json"), content)
        assert check("profile", "--agent", "random", "--out", "new")[0] == 2


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EROFS])
def test_a_full_or_read_only_disk_leaves_the_last_report(project, number):
    with project(), mock.patch.object(Path, "write_bytes", side_effect=OSError(number, os.strerror(number))):
        before = {path.name: path.read_bytes() for path in Path("swept").iterdir()}
        code, errors = check("report", "swept")
        assert code == 2 and os.strerror(number) in errors
        assert {path.name: path.read_bytes() for path in Path("swept").iterdir()} == before


def test_one_bad_run_costs_only_itself_whatever_its_file_is_called(project):
    with project():
        os.rename("player.py", "\udcff.py")
        line = (
            "sweep aggregate,cnf=None --agent \udcff.py:mishaps --sizes 2-5 --seeds 1 --jobs 1 --out \udcfe"
        )
        assert [run(*words.split())[0] for words in (line, line, "report \udcfe")] == [1, 1, 0]
        runs = hardrl.load_result("\udcfe").runs
    assert set(runs["agent"]) == {"\\udcff.py:mishaps"} and list(runs["status"]) == ["crashed"] * 3 + [
        "solved"
    ]
    assert "was ended by" in runs["crash"][0] and all(
        "cannot record" in crash for crash in runs["crash"][1:3]
    )


def test_cnf_none_is_as_if_omitted(project):
    with project():
        assert check(*RESUME.replace("aggregate", "aggregate,cnf=None").split())[0] == 0
