import os
import random
import resource
import shutil
import signal
import sqlite3
import time
from contextlib import closing

import psutil
import pytest
from helpers import is_gone, run_cli, start_cli, stored_count, untimed, wait_until, write

import hardrl
from benchmarks.simulation import PLANNED, settings_of
from hardrl import InputError
from hardrl.records.store import AgentEntry, open_store

GUESSER = """
    import random, time
    import settings

    calls = []

    def train(task, log=None, pause=0):
        calls.append(1)
        task.record(calls=len(calls))
        if log:
            open(log, "a").write(".")
        time.sleep(pause)
        env = task.make_env()
        while True:
            env.reset()
            while not env.step(random.random() < settings.BIAS)[2]:
                pass
"""


@pytest.fixture
def guesser(tmp_path):
    """An agent that leans on global state, which must not leak from one run into the next."""
    write(tmp_path / "settings.py", "BIAS = 0.5")
    return f"{write(tmp_path / 'mine.py', GUESSER)}:train"


def test_a_sweep_extends_and_never_mixes(tmp_path, guesser):
    log, out, cnf = tmp_path / "log", tmp_path / "out", write(tmp_path / "part.cnf", "p cnf 1 1\n1 0\n")
    agent = f"{guesser},log={log}"

    def sweep(family="aggregate", agents=(agent,), **changes):
        return hardrl.sweep(
            family, agents, **{"sizes": [2], "seeds": 2, "cnf": [cnf], "out": out, "jobs": 1} | changes
        )

    first = sweep()
    extended = sweep(agents=[agent, "random"], sizes=[2, 3], seeds=3)
    assert (len(log.read_text()), len(extended.runs)) == (6, 12)
    assert extended.runs["seconds"][:2].tolist() == first.runs["seconds"].tolist()

    with pytest.raises(InputError, match="budget of 10,000 episodes, not 50"):
        sweep(budget=50)
    with pytest.raises(InputError, match="runs of the family aggregate"):
        sweep("aggregate,observation=assignment")
    for file, edit, cause in [
        (tmp_path / "mine.py", "\nLR = 1\n", "mine.py has changed.*new label.*--set-aside"),
        (tmp_path / "settings.py", "\nBIAS = 0.6\n", "the file settings.py has changed"),
        (cnf, "-1 1 0\n", "files of the family .* have changed"),
    ]:
        original = file.read_text()
        file.write_text(original.replace("cnf 1 1", "cnf 1 2") + edit)
        with pytest.raises(InputError, match=cause):
            sweep()
        file.write_text(original)
    assert sweep("aggregate,part=lock").runs.equals(extended.runs)
    assert len(log.read_text()) == 6


def test_crashes_and_shorter_time_limits_are_tried_again(tmp_path):
    file = write(tmp_path / "mine.py", "def train(task): 1 / 0")
    agents, settings = [f"{file}:train"], {"sizes": [2], "seeds": 1, "out": tmp_path / "out"}
    assert hardrl.sweep("aggregate", agents, **settings).runs["status"][0] == "crashed"
    write(file, "import time\ndef train(task): task.make_env(), time.sleep(0.4)")
    timed_out = hardrl.sweep("aggregate", agents, timeout=0.2, **settings).runs
    assert timed_out["status"][0] == "timeout"
    assert hardrl.sweep("aggregate", agents, timeout=0.2, **settings).runs.equals(timed_out)
    assert hardrl.sweep("aggregate", agents, **settings).runs["status"][0] == "gave-up"


@pytest.mark.slow
def test_a_driver_killed_at_random_moments_resumes_to_the_same_result(tmp_path, guesser):
    agents, out, rng = [f"{guesser},pause=0.04", "random"], tmp_path / "out", random.Random(0)
    command = ["sweep", "aggregate", "--agent", agents[0], "--agent", agents[1], "--out", out]
    for _ in range(3):
        driver, before = start_cli(*command, "--seeds", 16, "--budget", 30, "--jobs", 2), stored_count(out)
        wait_until(lambda before=before: stored_count(out) > before)
        time.sleep(rng.uniform(0, 0.3))
        workers = psutil.Process(driver.pid).children(recursive=True)
        driver.kill()
        driver.communicate()
        assert workers and wait_until(
            lambda workers=workers: all(is_gone(worker.pid) for worker in workers), 5
        )
    stored = stored_count(out)
    resumed = hardrl.sweep("aggregate", agents, seeds=16, budget=30, out=out, jobs=2)
    shutil.rmtree(out)
    whole = hardrl.sweep("aggregate", agents, seeds=16, budget=30, out=out, jobs=1)
    assert stored < len(whole.runs)
    assert untimed(resumed) == untimed(whole)
    assert resumed.summary()["agents"] == whole.summary()["agents"]
    assert whole.runs["calls"].max() == 1


STUCK = """
    import ctypes, os, pathlib

    def train(task):
        env = task.make_env()
        env.reset()
        env.step(0)
        here = pathlib.Path(__file__).parent
        if not (here / "fixed").exists():
            (here / f"stuck-{os.getpid()}").touch()
            ctypes.PyDLL(None).sleep(1000)
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_runs_in_flight_are_censored_and_no_worker_outlives_the_driver(tmp_path, ending):
    agent, out = f"{write(tmp_path / 'stuck.py', STUCK)}:train", tmp_path / "out"
    driver = start_cli(
        "sweep", "aggregate", "--agent", agent, "--sizes", 3, "--seeds", 3, "--jobs", 2, "--out", out
    )
    wait_until(lambda: len(list(tmp_path.glob("stuck-*"))) == 2)
    driver.send_signal(ending)
    output, _ = driver.communicate()
    wait_until(lambda: all(is_gone(int(file.name[6:])) for file in tmp_path.glob("stuck-*")), 5)
    if ending != signal.SIGKILL:
        assert (driver.returncode, "Traceback" in output, (out / "report.html").exists()) == (
            130,
            False,
            True,
        )
        runs = hardrl.load_result(out).runs
        assert runs[["status", "episodes"]].values.tolist() == [["timeout", 1]] * 2
    (tmp_path / "fixed").touch()
    assert (
        hardrl.sweep("aggregate", [agent], sizes=[3], seeds=3, out=out).runs["status"].tolist()
        == ["gave-up"] * 3
    )


def test_a_sweep_cut_short_by_the_total_time_is_balanced(guesser):
    agents = [f"{guesser},pause=0.02", f"{guesser},pause=0.03"]
    hardrl.sweep("aggregate", agents, sizes=[2], seeds=1)  # Compiles.
    result = hardrl.sweep("aggregate", agents, sizes=[2, 3], seeds=10_000, total_time=8)
    counts = result.runs.groupby(["agent", "size"]).size()
    assert result.cut_short and len(counts) == 4 and counts.max() - counts.min() <= 2


def test_a_folder_that_cannot_be_used_is_refused_and_left_alone(tmp_path):
    def sweep(folder):
        hardrl.sweep("aggregate", ["random"], sizes=[2], seeds=1, out=folder, jobs=1)

    with open_store(tmp_path), pytest.raises(InputError, match="another sweep is running"):
        sweep(tmp_path)
    sweep(tmp_path)
    with closing(sqlite3.connect(tmp_path / "runs.db")) as database:
        database.execute("PRAGMA user_version = 99")
    for opening in (sweep, hardrl.load_result):
        with pytest.raises(InputError, match="format version 99, from a newer hardrl"):
            opening(tmp_path)
    (tmp_path / "runs.db").write_text("someone's notes, and long enough to be no database")
    with pytest.raises(InputError, match="not a database"):
        sweep(tmp_path)
    assert (tmp_path / "runs.db").read_text().startswith("someone's")
    with pytest.raises(InputError, match=r"cannot use .*Not a directory"):
        sweep(tmp_path / "runs.db" / "unwritable")


def test_a_full_disk_loses_no_stored_run(tmp_path):
    file = write(
        tmp_path / "wordy.py",
        "import time\ndef train(task): time.sleep(0.05); task.record(words='x' * 100_000)",
    )
    command = [
        "sweep",
        "aggregate",
        "--agent",
        f"{file}:train",
        "--sizes",
        2,
        "--seeds",
        40,
        "--out",
        tmp_path / "out",
    ]
    full = run_cli(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000,) * 2))
    assert (full.returncode, len(full.stderr.splitlines())) == (2, 1), full.stderr
    assert 0 < len(hardrl.load_result(tmp_path / "out").runs) < 40
    assert run_cli(*command).returncode == 0
    assert stored_count(tmp_path / "out") == 40


@pytest.mark.parametrize("name", ["summary.json", "runs.csv", "report.html", "growth.png"])
def test_a_users_file_in_the_folder_is_never_overwritten(tmp_path, name):
    write(tmp_path / name, "mine")
    with pytest.raises(InputError, match=f"would overwrite {name}"):
        hardrl.sweep("aggregate", ["random"], out=tmp_path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "mine")]


def test_claims_do_not_overwrite_a_users_file_either(tmp_path):
    write(tmp_path / "summary.json", "{}")
    refused = run_cli("reproduce", "--out", tmp_path)
    assert refused.returncode == 2 and "would overwrite summary.json" in refused.stderr


def test_a_reader_never_holds_up_a_sweep(tmp_path):
    hardrl.sweep("aggregate", ["random"], sizes=[2], seeds=5, out=tmp_path)
    with closing(sqlite3.connect(tmp_path / "runs.db")) as reader:
        half_read = reader.execute("SELECT * FROM runs")
        half_read.fetchone()
        assert len(hardrl.sweep("aggregate", ["random"], sizes=[2], seeds=9, out=tmp_path).runs) == 9
        assert len(half_read.fetchall()) == 4
    assert stored_count(tmp_path) == 9


WITHOUT_FLOCK = """
    import errno, fcntl

    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    fcntl.flock = flock
"""


def test_a_sweep_and_its_workers_need_no_flock_and_the_folder_is_still_locked(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(write(tmp_path / "sitecustomize.py", WITHOUT_FLOCK).parent)}
    command = ["sweep", "aggregate", "--agent", "random", "--sizes", 2, "--out", tmp_path / "out"]
    assert run_cli(*command, env=environment, timeout=120).returncode == 0
    with open_store(tmp_path / "out"):
        assert "another sweep is running" in run_cli(*command, env=environment).stderr


def test_no_statement_needs_a_conflict_clause_without_a_target():
    """SQLite has that only since 3.35."""
    statements = []
    with open_store(None) as store:
        store._database.set_trace_callback(statements.append)
        store.adopt(settings_of(PLANNED), {"agent": AgentEntry("")})
    upserts = [statement for statement in statements if "ON CONFLICT" in statement]
    assert upserts and all("ON CONFLICT(label)" in statement for statement in upserts)
