"""How a run ends, whatever its agent does. One sweep holds all the agents, as each needs a worker."""

import atexit
import ctypes
import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import suppress

import gymnasium
import numba
import numpy as np
import pytest
from helpers import Corridor, is_gone, wait_until, write

import hardrl
from hardrl.runners.worker import Worker
from hardrl.sat.solver import solve

SIZE, BUDGET = 16, 30


def fail(task, episodes):
    env = task.make_env()
    for _ in range(episodes):
        env.reset()
        for _ in range(task.horizon):
            env.step(0)


def solving_policy(task):
    solution = solve(task.formula)
    return lambda observation: int(solution[np.count_nonzero(observation[: task.horizon])])


def raises(task):
    fail(task, 2)
    raise ZeroDivisionError("on purpose")


def exits(task):
    sys.exit(0)


def exits_at_once(task):
    fail(task, 2)
    os._exit(3)


def segfaults(task):
    fail(task, 2)
    ctypes.string_at(0)


def is_killed(task):
    os.kill(os.getpid(), signal.SIGKILL)


def hangs_in_native_code(task):
    fail(task, 3)
    ctypes.PyDLL(None).sleep(1000)  # Holds the interpreter's lock throughout.


def is_slow(task):
    while True:
        fail(task, 1)
        time.sleep(0.4)


def spins(task):
    while True:
        pass


def swallows_every_stop(task):
    while True:
        with suppress(BaseException):
            fail(task, 1)


def fails_while_unwinding(task):
    try:
        fail(task, 1000)
    finally:
        raise RuntimeError


def returns_nothing(task):
    fail(task, 1)
    task.record(note="=1+1", loss=np.float32(0.5), threads=os.environ["VECLIB_MAXIMUM_THREADS"])


def uses_the_budget_and_returns(task):
    fail(task, BUDGET)


def returns_a_poor_policy(task):
    return lambda observation: 0


def returns_a_policy_under_its_options(task):
    task.make_env(goal="clauses")
    policy = solving_policy(task)
    return lambda observation: policy(observation["observation"])


def leaves_a_child(task):
    task.record(child=subprocess.Popen(["sleep", "1000"]).pid)


def compiles(task):
    started = time.process_time()
    numba.njit(lambda x: np.sort(x).sum())(np.ones(3))
    task.record(compiling=time.process_time() - started)


def records_and_hangs(task):
    task.make_env(reward="clauses")
    task.record(x=1)
    time.sleep(30)


def forks_and_hangs(task):
    if os.fork() == 0:
        sys.exit()
    time.sleep(30)


BURN = "import time\nwhile time.process_time() < 0.3: pass\nprint(flush=True)\n"


def waits_for_a_busy_child(task):
    subprocess.run([sys.executable, "-c", BURN], stdout=subprocess.DEVNULL)


def leaves_a_busy_child(task):
    command = [sys.executable, "-c", f"{BURN}time.sleep(1000)"]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
    child.stdout.readline()
    task.record(child=child.pid)


def closes_its_output(task):
    print(task.make_env())
    sys.stdout.close()


def makes_its_own_problem(task):
    gymnasium.make("hardrl/Aggregate-v0")


def plays_the_task_by_its_id(task):
    env = gymnasium.make("hardrl/Task-v0", reward="clauses")
    env.reset()
    env.step(0)


def stops_just_short_of_the_budget(task):
    fail(task, BUDGET - 2)
    return lambda observation: 0


def stops_when_no_batch_fits(task):
    envs = task.make_vec(16)
    envs.reset()
    envs.step(np.zeros(16, int))


# Agent -> status, episodes, and a part of the error.
EXPECTED = {
    raises: ("crashed", 2, "ZeroDivisionError: on purpose"),
    exits: ("crashed", 0, "SystemExit"),
    exits_at_once: ("crashed", 2, "exited with code 3"),
    segfaults: ("crashed", 2, "in segfaults"),
    is_killed: ("crashed", 0, "memory runs out"),
    hangs_in_native_code: ("timeout", 3, ""),
    is_slow: ("timeout", None, ""),
    spins: ("timeout", 0, ""),
    swallows_every_stop: ("budget", BUDGET, ""),
    fails_while_unwinding: ("budget", BUDGET, ""),
    returns_nothing: ("gave-up", 1, ""),
    uses_the_budget_and_returns: ("budget", BUDGET, ""),
    returns_a_poor_policy: ("gave-up", 20, ""),
    returns_a_policy_under_its_options: ("solved", 1, ""),
    leaves_a_child: ("gave-up", 0, ""),
    compiles: ("gave-up", 0, ""),
    records_and_hangs: ("timeout", 0, ""),
    forks_and_hangs: ("timeout", 0, ""),
    makes_its_own_problem: ("crashed", 0, "Use task.make_env(), or the id hardrl/Task-v0"),
    plays_the_task_by_its_id: ("gave-up", 1, ""),
    stops_just_short_of_the_budget: ("budget", BUDGET, ""),
    stops_when_no_batch_fits: ("budget", 16, ""),
}


def test_each_fault_costs_one_run_and_keeps_its_count():
    result = hardrl.sweep(
        "aggregate", [*EXPECTED, "resolution"], sizes=[SIZE], seeds=1, budget=BUDGET, timeout=1.5
    )
    runs = {run.spec.agent: run for run in result.analysis.record.runs}
    for agent, (status, episodes, error) in EXPECTED.items():
        run = runs[agent.__name__]
        assert (agent, run.status) == (agent, status)
        assert episodes in (None, run.episodes), run
        assert error in run.error and bool(error) == bool(run.error), run
    assert runs["resolution"].status == "solved"
    assert 1 <= runs["is_slow"].episodes <= 5
    assert runs["hangs_in_native_code"].steps == 3 * 2 * SIZE
    assert runs["hangs_in_native_code"].diagnostics["new_attempts"] == pytest.approx(1 / 3)
    assert runs["hangs_in_native_code"].seconds < runs["spins"].seconds
    assert (
        runs["returns_nothing"].diagnostics.items() >= {"note": "=1+1", "loss": 0.5, "threads": "1"}.items()
    )
    assert runs["returns_a_policy_under_its_options"].options == {"goal": "clauses"}
    assert runs["compiles"].seconds < runs["compiles"].diagnostics["compiling"] / 2
    assert is_gone(runs["leaves_a_child"].diagnostics["child"])
    hung = runs["records_and_hangs"]
    assert (hung.diagnostics, hung.options) == ({"x": 1}, {"reward": "clauses"})
    assert 0 <= runs["forks_and_hangs"].seconds < 0.5


def test_the_time_of_child_processes_counts(monkeypatch):
    end = Worker._end
    # On a busy machine, the run may be over well before its supervisor looks.
    monkeypatch.setattr(Worker, "_end", lambda *arguments: time.sleep(0.3) or end(*arguments))
    runs = hardrl.sweep("aggregate", [waits_for_a_busy_child, leaves_a_busy_child], sizes=[2], seeds=1).runs
    assert runs["seconds"].between(0.27, 1).all(), runs
    assert wait_until(lambda: is_gone(int(runs["child"][1])), 5)


def test_closing_the_output_does_not_affect_later_runs():
    runs = hardrl.sweep("aggregate", [closes_its_output], sizes=[2], seeds=3, jobs=1).runs
    assert runs["status"].tolist() == ["gave-up"] * 3


def records_at_exit(task):
    task.record(early=1)
    atexit.register(task.record, late=2)


def kills_its_template(task):
    pickle.loads(pickle.dumps(task)).record(early=1)
    os.kill(os.getppid(), signal.SIGKILL)
    os._exit(1)


def test_records_outlast_the_agent_and_the_template():
    runs = hardrl.sweep("aggregate", [records_at_exit, kills_its_template], sizes=[2], seeds=2, jobs=1).runs
    assert runs["early"].tolist() == [1] * 4 and runs["late"][:2].tolist() == [2, 2]


def test_imports_are_off_the_clock_unless_they_play(tmp_path):
    burn = "import time\nend = time.process_time() + 0.3\nwhile time.process_time() < end: pass\n"
    write(tmp_path / "slow.py", burn)
    play = "import gymnasium\nenv = gymnasium.make('hardrl/Task-v0')\nenv.reset()\nenv.step(0)\n"
    write(tmp_path / "script.py", play + burn)
    file = write(tmp_path / "mine.py", "def train(task, module): __import__(module)")
    agents = [f"{file}:train,module={name}" for name in ("slow", "script")]
    slow, script = hardrl.sweep("aggregate", agents, sizes=[2], seeds=1).runs["seconds"]
    assert slow < 0.1 and script >= 0.3


def test_the_task_id_exists_only_inside_a_run():
    with pytest.raises(hardrl.InputError, match="only inside a sweep"):
        gymnasium.make("hardrl/Task-v0")


class MayWait(Corridor):
    def step(self, action):
        return super().step(action) if action else (self.guess.copy(), 0.0, False, False, {})


def waits(task):
    env = task.make_env()
    while True:
        env.reset()
        while not any(env.step(0)[2:4]):
            pass


def test_an_endless_episode_is_cut_and_the_report_says_so():
    result = hardrl.sweep(MayWait, [waits], sizes=[2], seeds=1, budget=5)
    assert result.runs.loc[0, ["status", "episodes", "cut_episodes"]].tolist() == ["budget", 5, 5]
    assert "did not end were cut off" in result.summary()["agents"]["waits"]["diagnosis"]


class WideLock(gymnasium.Env):
    """Every random episode ends at its first step."""

    action_space = gymnasium.spaces.Discrete(1000)

    def __init__(self, size, instance):
        self.size, self.observation_space = size, gymnasium.spaces.Discrete(size + 1)

    def reset(self, *, seed=None, options=None):
        self.position = 0
        return 0, {}

    def step(self, action):
        self.position += (right := action == 999)
        won = self.position == self.size
        return self.position, float(won), won or not right, False, {"is_success": won}


def test_a_measured_horizon_is_a_guess():
    with pytest.raises(hardrl.InputError, match="ucbvi needs known horizon"):
        hardrl.sweep(WideLock, ["ucbvi"], sizes=[120], seeds=1)
    perfect = hardrl.sweep(WideLock, [lambda task: lambda observation: 999], sizes=[120], seeds=1).runs
    assert perfect.loc[0, ["status", "steps"]].tolist() == ["solved", 120]


def test_the_total_time_covers_a_family_that_is_slow_to_build(tmp_path):
    def never_built(size, instance):
        time.sleep(1000)

    result = hardrl.sweep(never_built, ["random"], total_time=3, out=tmp_path)
    assert result.cut_short and result.runs.empty and (tmp_path / "report.html").exists()
