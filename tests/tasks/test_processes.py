"""A task's count is exact, whichever processes take the steps."""

import gc
import multiprocessing
import os
import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import Corridor, is_gone, wait_until, write

import hardrl

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def play_until_stopped(env, log):
    """The independent tally: a line for each step that was taken, with 1 where it began an episode."""
    with open(log, "w", buffering=1) as tally:
        while True:
            env.reset()
            first, ended = 1, False
            while not ended:
                ended = env.step(env.action_space.sample())[2]
                tally.write(f"{first}\n")
                first = 0


@pytest.mark.parametrize(
    ("method", "family"), [("fork", "aggregate"), ("fork", Corridor), ("spawn", "aggregate")]
)
def test_processes_that_race_for_the_budget_are_counted_exactly(tmp_path, method, family):
    task = hardrl.make_task(family, 30, budget=1500)
    env, context = task.make_env(), multiprocessing.get_context(method)
    source = "from test_processes import play_until_stopped\nplay_until_stopped(env, log)"
    names = {"source": source, "folder": str(Path(__file__).parent)}
    run = "import sys; sys.path.insert(0, folder); exec(source)"
    children = [
        context.Process(target=exec, args=(run, names | {"env": env, "log": tmp_path / str(n)}))
        for n in range(3)
    ]
    for child in children:
        child.start()
    for child in children:
        child.join()
    tally = [int(line) for file in tmp_path.iterdir() for line in file.read_text().split()]
    assert (task.episodes, task.steps) == (sum(tally), len(tally)) and task.episodes == 1500
    assert [child.exitcode for child in children] == [0] * 3


def test_each_copy_draws_its_own_noise_and_the_same_in_every_repeat():
    def draws():
        task = hardrl.make_task("aggregate", 2)
        copies = [pickle.loads(pickle.dumps(task)) for _ in range(2)]
        return [one.make_env().np_random.random() for one in (task, *copies)]

    assert draws() == draws() and len(set(draws())) == 3


def test_an_episode_that_a_fork_or_a_pickle_continues_counts_as_one_more():
    task = hardrl.make_task("aggregate", 4)
    env, envs = task.make_env(), task.make_vec(2)
    env.reset(), envs.reset()
    env.step(0), envs.step(np.zeros(2, int))
    (child := multiprocessing.get_context("fork").Process(target=env.step, args=(0,))).start()
    child.join()
    pickle.loads(pickle.dumps(envs)).step(np.zeros(2, int))
    env.step(0)
    assert (task.episodes, task.steps) == (6, 7)


def test_the_simulator_and_the_text_view_count_in_a_copy_too():
    task = hardrl.make_task("aggregate", 2)
    start = task.make_env().reset()[0]
    task.simulate(start, 0)
    pickle.loads(pickle.dumps(task)).simulate(start, 0)
    pickle.loads(pickle.dumps(task.make_text())).reward(["", "0000"])
    assert (task.episodes, task.steps) == (2, 10)


def test_an_async_vector_environment_counts_as_one_in_this_process_does():
    counts = []
    for kind in (gymnasium.vector.AsyncVectorEnv, gymnasium.vector.SyncVectorEnv):
        task = hardrl.make_task("deep-sea", 5)
        envs = kind([task.make_env] * 2)
        envs.reset(seed=0)
        for _ in range(20):
            envs.step(np.zeros(2, int))
        envs.close()
        counts.append((task.episodes, task.steps))
    assert counts == [(8, 34)] * 2


def test_a_copy_that_outlives_its_task_is_refused_and_no_file_is_left():
    task = hardrl.make_task("aggregate", 2)
    pickled, path = pickle.dumps(task.make_env()), task._counter.path
    del task
    gc.collect()
    assert not os.path.exists(path)
    with pytest.raises(hardrl.InputError, match="run that is over"):
        pickle.loads(pickled)


def test_a_count_that_compiled_code_holds_is_not_split():
    task = hardrl.make_task("aggregate", 2)
    game, copy = task.game(), pickle.loads(pickle.dumps(task.make_env()))
    copy.reset()
    with pytest.raises(hardrl.InputError, match=r"made a game"):
        copy.step(0)
    assert game.arrays.totals is task._counter.arrays.totals


def records_everywhere(task):
    def child(name):
        for _ in range(50):
            task.record(**{name: "x" * 50_000}, last="child")

    children = [multiprocessing.get_context("fork").Process(target=child, args=name) for name in "abc"]
    for process in children:
        process.start()
    for process in children:
        process.join()
    task.record(last="parent")


def test_records_of_several_processes_arrive_whole_and_in_order():
    run = hardrl.sweep("aggregate", [records_everywhere], sizes=[2], seeds=1).runs.iloc[0]
    assert [len(run[name]) for name in "abc"] == [50_000] * 3 and run["last"] == "parent"


def test_a_fork_does_not_open_a_file_for_every_task():
    tasks = [hardrl.make_task("aggregate", 2) for _ in range(40)]
    (child := multiprocessing.get_context("fork").Process(target=int)).start()
    child.join()
    assert [bool(task._counter.path) for task in tasks] == [False] * 24 + [True] * 16


IN_SUBPROCESSES = """
    import functools, multiprocessing
    from stable_baselines3.common.vec_env import SubprocVecEnv

    def train(task, method):
        envs = SubprocVecEnv([functools.partial(task.make_env, reward="clauses")] * 2, method)
        task.record(children=[process.pid for process in envs.processes])
        envs.reset()
        for tally in range(10**6):
            task.record(tally=2 * tally)
            envs.step([0, 0])
"""


@pytest.mark.slow
def test_a_sweep_counts_a_subprocess_vector_environment_and_leaves_no_process(tmp_path, capfd):
    pytest.importorskip("stable_baselines3")
    file = write(tmp_path / "parallel.py", IN_SUBPROCESSES)
    agents = [f"{file}:train,method={method}" for method in ("fork", "spawn")]
    for run in hardrl.sweep("aggregate", agents, sizes=[20], seeds=1, budget=10).analysis.record.runs:
        assert (run.status, run.episodes, run.steps) == ("budget", 10, run.diagnostics["tally"]), run.error
        assert run.options == {"reward": "clauses"}
        assert wait_until(lambda run=run: all(map(is_gone, run.diagnostics["children"])), 5)
    assert "Traceback" not in capfd.readouterr().err
