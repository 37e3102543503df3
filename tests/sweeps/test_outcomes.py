"""How a run ends, whatever its agent does. One sweep holds all the agents, as each needs a worker."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numba
import numpy as np
import pytest
from helpers import is_gone

import hardrl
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
    task.record(note="=1+1", loss=np.float32(0.5), threads=os.environ["OMP_NUM_THREADS"])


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


def keeps_an_old_environment(task):
    env = vars(os).setdefault("kept_environment", task.make_env())
    env.reset()
    env.step(0)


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


def test_an_environment_kept_from_an_earlier_run_is_refused():
    runs = hardrl.sweep("aggregate", [keeps_an_old_environment], sizes=[4], seeds=2, jobs=1).runs
    assert runs["status"].tolist() == ["gave-up", "crashed"]
    assert "run that is over" in runs["crash"][1]
