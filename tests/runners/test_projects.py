"""Code as people really write it: packages, command lines, wrappers and settings."""

import dataclasses
import functools
import re
import sys
from contextlib import closing
from typing import NamedTuple

import gymnasium
import pytest
from helpers import Corridor, run_cli, write

import hardrl
from hardrl.records.runs import RunSpec
from hardrl.runners import worker
from hardrl.runners.code import from_function
from hardrl.runners.pool import WorkerPool
from hardrl.sweeps.request import make_request

FILES = {
    "family/maze.py": """
        def build(size, instance):
            import late
            return late.Corridor(size, instance)
    """,
    "family/late.py": "from helpers import Corridor",
    "kit/__init__.py": "from .agent import train",
    "kit/word.txt": "packaged",
    "kit/agent.py": """
        import importlib.resources
        from . import other

        def train(task):
            task.record(said=(importlib.resources.files("kit") / "word.txt").read_text())
    """,
    "kit/other.py": "",
    "script/main.py": """
        import argparse, os, random
        import seeds

        os.chdir(os.path.dirname(__file__))
        parser = argparse.ArgumentParser()
        parser.add_argument("--word", default="parsed")
        arguments = parser.parse_args()

        def train(task):
            task.record(said=arguments.word, seeded=random.random() == random.Random(task.seed).random())

        def quits(task):
            import hardrl
            task.make_env()
            raise hardrl.Stop
    """,
    "script/seeds.py": "import random; random.seed(0)",
}
VERSION = """
    import os, sys
    sys.path.append(os.path.join(os.path.dirname(__file__), "lib"))
    import extra
    from models.net import NAME

    def train(task):
        task.record(said=NAME + extra.NAME)
"""


def write_version(folder):
    write(folder / "models" / "__init__.py", "")
    write(folder / "models" / "net.py", f"NAME = {folder.name!r}")
    write(folder / "lib" / "extra.py", f"NAME = {folder.name!r}")
    return f"{write(folder / 'agent.py', VERSION)}:train"


def test_ordinary_projects_run_their_own_code(tmp_path, monkeypatch):
    for name, source in FILES.items():
        write(tmp_path / name, source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["hardrl", "sweep", "--seeds", "2"])
    script, path = tmp_path / "script" / "main.py", list(sys.path)
    agents = ["kit.agent:train", *(write_version(tmp_path / name) for name in "ab"), f"{script}:train"]
    runs = hardrl.sweep(
        "family/maze.py:build", [*agents, f"{script}:quits"], sizes=[2], seeds=2, jobs=1, out="out"
    ).runs
    assert runs["status"].tolist() == ["gave-up"] * 10, runs.get("crash")
    assert runs["said"][:8:2].tolist() == ["packaged", "aa", "bb", "parsed"]
    assert runs["seeded"].dropna().tolist() == [True, True]
    assert (tmp_path / "out" / "runs.db").exists()
    assert sys.path == path and not {"kit", "models.net", "extra"} & sys.modules.keys()


def test_a_module_behind_sys_path_is_compared(tmp_path):
    agents, settings = [write_version(tmp_path / "a")], {"sizes": [2], "seeds": 1, "out": tmp_path / "out"}
    hardrl.sweep("aggregate", agents, **settings)
    write(tmp_path / "a" / "lib" / "extra.py", "NAME = 'changed'")
    with pytest.raises(hardrl.InputError, match=r"lib/extra\.py has changed"):
        hardrl.sweep("aggregate", agents, **settings)


def test_a_solver_may_import_its_neighbour_late(tmp_path):
    write(tmp_path / "neighbour.py", "WORD = 'tired'")
    file = write(tmp_path / "a.py", "def f(task):\n import neighbour\n task.record(gave_up=neighbour.WORD)")
    done = run_cli("solve", write(tmp_path / "f.cnf", "p cnf 1 1\n1 0\n"), "--agent", f"{file}:f")
    assert "gave up: tired" in done.stdout


def decorated(function, setting=None):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments), setting

    return wrapper


@dataclasses.dataclass
class Trainer:
    rate: float

    @decorated
    def train(self, task):
        pass


class Repeating:
    def __init__(self, function, times):
        functools.update_wrapper(self, function)
        self.times = times

    def __call__(self, task):
        pass


def with_attribute(setting):
    def train(task):
        return train.setting

    train.setting = setting
    return train


def as_named_tuple(setting):
    class Agent(NamedTuple):
        def __call__(self, task):
            return setting

    return Agent()


@pytest.mark.parametrize(
    "build",
    [
        lambda x: Trainer(x).train,
        lambda x: functools.update_wrapper(functools.partial(decorated, setting=x), decorated),
        lambda x: decorated(hardrl.agents.random, x),
        lambda x: Repeating(decorated, x),
        lambda x: functools.partial(decorated, setting=re.compile(str(x))),
        with_attribute,
        as_named_tuple,
    ],
)
def test_no_wrapping_hides_a_changed_setting(build):
    first, again, other = (from_function("agent", build(x), {}).fingerprint for x in (1, 1, 2))
    assert first == again != other


def test_a_family_is_the_same_after_use_and_in_another_process():
    def define():
        @dataclasses.dataclass
        class Settings:
            schedule: object = lambda step: step  # Its address differs each time.

        class Shared(Corridor):
            action_space, settings = gymnasium.spaces.Discrete(2), Settings

        return Shared

    used, fresh = define(), define()
    used.action_space.sample()
    assert from_function("f", used, {}).fingerprint == from_function("f", fresh, {}).fingerprint


def test_a_set_up_that_hangs_is_a_time_out_and_is_not_repeated_for_ever(monkeypatch):
    monkeypatch.setattr(worker, "_SET_UP_ALLOWANCE", 0.0)  # No worker starts this quickly.
    with closing(WorkerPool(make_request("aggregate", "random", [2], 1, None, 0.001, {}).config)) as pool:
        run = pool.run(RunSpec("random", 2, 0))
    assert (run.status, run.time_limit) == ("timeout", 0.001)
