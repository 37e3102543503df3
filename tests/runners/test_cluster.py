"""A real scheduler and workers, on loopback."""

import logging
import logging.handlers
import shutil
import signal
import threading

import psutil
import pytest
from helpers import is_gone, start_cli, stored_count, untimed, wait_until, write

import hardrl

distributed = pytest.importorskip("distributed")

AGENT = """
    import time
    from tools.pace import PAUSE

    def train(task):
        time.sleep(PAUSE)
        task.record(hash=str(hash("a")))
        env = task.make_env()
        while True:
            env.reset()
            while not env.step(env.action_space.sample())[2]:
                pass
"""
STUCK = """
    import os, time

    def train(task, marks):
        env = task.make_env()
        env.reset()
        env.step(0)
        open(f"{marks}/stuck-{os.getpid()}", "w").close()
        time.sleep(1000)
"""


@pytest.fixture
def client():
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.slow
def test_a_cluster_without_the_files_and_with_a_killed_worker_gives_the_same_runs(tmp_path, client):
    project, out = tmp_path / "project", tmp_path / "out"
    write(project / "tools" / "pace.py", "PAUSE = 0.05")
    agents = [f"{write(project / 'mine.py', AGENT)}:train", "random"]
    settings = {"cnf": [write(project / "part.cnf", "p cnf 2 2\n1 2 0\n-2 0\n")], "seeds": 12, "budget": 40}
    one, two = (hardrl.sweep("aggregate", agents, jobs=jobs, **settings) for jobs in (1, 2))
    victim, killed_at = min(client.run(lambda: psutil.Process().pid).values()), []

    def disturb():
        wait_until(lambda: (out / "runs.db").exists())
        shutil.rmtree(project)  # The driver has read the files, and no worker has started.
        killed_at.append(wait_until(lambda: stored_count(out) >= 10 and stored_count(out)))
        psutil.Process(victim).kill()

    threading.Thread(target=disturb).start()
    remote = hardrl.sweep("aggregate", agents, scheduler=client, out=out, **settings)
    assert killed_at[0] < len(remote.runs)
    assert untimed(one) == untimed(two) == untimed(remote)


def test_a_plan_on_a_cluster_gives_the_same_clean_runs_and_logs_no_error(tmp_path, client, monkeypatch):
    handler = logging.handlers.BufferingHandler(10**6)
    monkeypatch.setattr(logging.getLogger("distributed"), "handlers", [handler])
    write(tmp_path / "memory.py", "CALLS = []")
    source = """
        import hardrl, memory

        def train(task):
            memory.CALLS.append(1)
            task.record(calls=len(memory.CALLS))
            hardrl.agents.resolution(task)
    """
    agents = [f"{write(tmp_path / 'mine.py', source)}:train"]
    remote = hardrl.sweep("aggregate", agents, scheduler=client)
    assert untimed(remote) == untimed(hardrl.sweep("aggregate", agents))
    assert set(remote.runs["calls"]) == {1} and remote.growth[agents[0]].verdict == "polynomial"
    assert not [entry for entry in handler.buffer if entry.levelno >= logging.ERROR]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_remote_runs_end_with_their_driver(tmp_path, client, ending):
    agent = f"{write(tmp_path / 'stuck.py', STUCK)}:train,marks={tmp_path}"
    address, out = client.scheduler.address, tmp_path / "out"
    driver = start_cli(
        "sweep", "aggregate", "--agent", agent, "--sizes", 3, "--scheduler", address, "--out", out
    )
    wait_until(lambda: len(list(tmp_path.glob("stuck-*"))) == 2)
    driver.send_signal(ending)
    output, _ = driver.communicate()
    wait_until(lambda: all(is_gone(int(file.name[6:])) for file in tmp_path.glob("stuck-*")), 40)
    if ending == signal.SIGINT:
        assert hardrl.load_result(out).runs[["status", "episodes"]].values.tolist() == [["timeout", 1]] * 2, (
            output
        )
