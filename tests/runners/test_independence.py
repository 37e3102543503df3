"""Nothing passes from one run to the next, and what the caller has set reaches every run."""

import gzip
import importlib
import subprocess
import sys
from pathlib import Path

import gymnasium
import pandas as pd
import pytest
from helpers import untimed, write

import hardrl
from hardrl.runners.fingerprint import Fingerprint

LOCK = """
    import gymnasium, numpy as np

    class Lock(gymnasium.Env):
        action_space = gymnasium.spaces.Discrete(2)

        def __init__(self, size, instance):
            self.code, self.horizon = np.random.default_rng(size).integers(2, size=size), size
            self.observation_space = gymnasium.spaces.Discrete(size + 1)

        def reset(self, *, seed=None, options=None):
            self.guess = []
            return 0, {}

        def step(self, action):
            self.guess.append(action)
            won = np.array_equal(self.guess, self.code)
            return len(self.guess), float(won), len(self.guess) == self.horizon, False, {"is_success": won}
"""
GUESSER = """
    import json, numpy as np
    import helper

    def train(task):
        rng, env = np.random.default_rng(task.seed), task.make_env()
        memory = vars(json).setdefault("memory", helper.LAST)  # in a module of the user's, and in a library
        while True:
            env.reset()
            for action in memory.setdefault(task.size, rng.integers(2, size=task.size)):
                env.step(action)
            del memory[task.size]
"""


def test_a_guesser_gains_nothing_from_earlier_runs(tmp_path):
    write(tmp_path / "helper.py", "LAST = {}")
    family, agent = f"{write(tmp_path / 'lock.py', LOCK)}:Lock", f"{write(tmp_path / 'a.py', GUESSER)}:train"
    result = hardrl.sweep(family, [agent], sizes=range(2, 13))
    assert result.runs.query("size == 10")["episodes"].median() > 2**10 / 4
    assert result.growth[agent].verdict == "exponential"


def test_a_log_that_is_never_closed_and_an_exit_handler_get_their_lines(tmp_path):
    source = """
        import atexit
        LOG = open(__file__ + ".log", "a")

        def train(task):
            LOG.write("run ")
            atexit.register(LOG.write, "exit ")
    """
    hardrl.sweep("aggregate", [f"{write(tmp_path / 'a.py', source)}:train"], sizes=[2], seeds=2, jobs=1)
    assert (tmp_path / "a.py.log").read_text() == "run exit " * 2


PACKAGE = """
    import threading

    LR, CONFIG, LOCK = 1, {"depth": 1}, threading.Lock()

    class Defaults:
        width = 1

    def bonus():
        return 1
"""
AGENT = """
    def train(task):
        from {package} import tuning as t
        task.record(seen=f"{{t.LR}} {{t.CONFIG['depth']}} {{t.Defaults.width}} {{t.bonus()}}")
"""


@pytest.fixture(params=["project", "site-packages"])
def package(request, tmp_path, monkeypatch):
    """A package whose agent and settings this process has imported."""
    folder = tmp_path / request.param
    write(folder / "kit" / "__init__.py", "")
    write(folder / "kit" / "tuning.py", PACKAGE)
    write(folder / "kit" / "agent.py", AGENT.format(package="kit"))
    monkeypatch.syspath_prepend(folder)
    yield importlib.import_module("kit.agent").train, importlib.import_module("kit.tuning")
    for name in ("kit", "kit.agent", "kit.tuning"):
        del sys.modules[name]


def test_settings_changed_at_run_time_reach_the_run_and_bind_a_resume(tmp_path, package):
    (train, tuning), settings = package, {"sizes": [2], "seeds": 1, "out": tmp_path / "out"}
    tuning.LR, tuning.CONFIG["depth"], tuning.Defaults.width = 2, 3, 4
    tuning.bonus = eval("lambda: 5", {"__name__": "__main__"})  # As a script would.
    for _ in range(2):
        assert hardrl.sweep("aggregate", [train], **settings).runs["seen"][0] == "2 3 4 5"
    tuning.LR = 1
    with pytest.raises(hardrl.InputError, match=r"the value of kit\.tuning\.LR has changed"):
        hardrl.sweep("aggregate", [train], **settings)


@pytest.mark.parametrize("package", ["project"], indirect=True)
def test_what_cannot_reach_a_run_is_refused_by_name(package):
    def refused(agent, cause):
        with pytest.raises(hardrl.InputError, match=cause):
            hardrl.sweep("aggregate", [agent], sizes=[2], seeds=1)

    train, tuning = package
    tuning.LR = (step for step in range(3))
    refused(train, r"kit\.tuning\.LR .* cannot be sent")
    tuning.LR = 1
    write(Path(tuning.__file__), PACKAGE.replace("return 1", "return 22"))
    refused(train, r"kit\.tuning\.bonus .* Reload")
    write(Path(tuning.__file__), PACKAGE.replace("LOCK = 1", "LOCK = 22"))
    refused("kit.agent:train", r"kit\.tuning\.LR .* Reload")


@pytest.mark.slow
def test_the_examples_problem_class_works_as_an_object_and_by_name(tmp_path):
    example = Path(__file__).parents[2] / "examples" / "compiled_family.py"
    source, _ = example.read_text(encoding="utf-8").split('if __name__ == "__main__":')
    sweep = "import hardrl; print(hardrl.sweep({}, ['random'], sizes=[4], seeds=2).runs.iloc[:, 1:6])"
    write(tmp_path / "rope.py", source)
    scripts = source + sweep.format("Tightrope"), sweep.format("'rope.py:Tightrope'")
    as_object, by_name = (
        subprocess.check_output([sys.executable, write(tmp_path / "s.py", script)], cwd=tmp_path, text=True)
        for script in scripts
    )
    assert as_object == by_name and as_object.count("solved") == 2


def test_torch_is_seeded_and_off_the_clock_although_only_the_first_run_imports_it(tmp_path):
    pytest.importorskip("torch")
    source = "def train(task):\n import torch\n task.record(draw=torch.rand(1).item())"
    agents = [f"{write(tmp_path / 'a.py', source)}:train"]
    one, two = (hardrl.sweep("aggregate", agents, sizes=[2], seeds=3, jobs=jobs) for jobs in (1, 2))
    assert untimed(one) == untimed(two) and one.runs["draw"].nunique() == 3
    assert one.runs["seconds"].max() < 0.2
    assert one.summary()["versions"]["torch"] == importlib.metadata.version("torch")


RESEARCH = """
    import enum, math, random, time
    from os import environ
    from os.path import exists
    from random import randint

    Mode = enum.Enum("Mode", "A")
    STEP, schedule = 1, lambda: CONFIG["rate"] / STEP

    STAMP = time.strftime("%H%M%S") + str(time.time())
    FOLDER = f"logs/{STAMP}"
    RNG, CONFIG, backend = random.Random(), {"rate": 1, "mode": Mode.A}, math

    class Optimizer:
        _epsilon = 1

        def __init__(self, weights):
            self.weights = weights

    WEIGHTS = [0]
    OPTIMIZER = Optimizer(WEIGHTS)

    def train(task, config=CONFIG):
        global STEP
        OPTIMIZER.weights[0] += 1
        STEP = 4
        seen = WEIGHTS[0], schedule(), config is CONFIG, Optimizer._epsilon, backend.__name__
        task.record(seen=str(seen), draw=RNG.random(), seeded=randint(0, 2**40))
"""
RESEARCH_SCRIPT = """
    import cmath, sys
    import hardrl, research as r

    r.WEIGHTS[0], r.CONFIG["rate"], r.Optimizer._epsilon, r.backend = 10, 2, 3, cmath
    runs = hardrl.sweep("aggregate", [r.train], sizes=[2], seeds=int(sys.argv[1]), out="out").runs
    print(*set(runs["seen"]), min(runs[["draw", "seeded"]].nunique()))
"""


def test_shared_objects_stay_shared_and_time_stamps_and_generators_bind_nothing(tmp_path):
    write(tmp_path / "research.py", RESEARCH)
    script = write(tmp_path / "script.py", RESEARCH_SCRIPT)
    for seeds in "23":
        said = subprocess.check_output([sys.executable, script, seeds], cwd=tmp_path, text=True)
        assert said == f"(11, 0.5, True, 3, 'cmath') {seeds}\n"


def test_a_library_that_the_script_has_patched_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(gymnasium.Wrapper, "step", eval("lambda *_: None", {"__name__": "__main__"}))
    with pytest.raises(hardrl.InputError, match=r"Wrapper\.step was replaced"):
        hardrl.sweep("aggregate", [lambda task: gymnasium.Wrapper])


def test_an_agents_file_may_spawn_processes_and_leave_a_compressed_log_open(tmp_path):
    source = """
        import gzip, multiprocessing

        def double(number):
            return 2 * number

        def train(task):
            global LOG
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                (LOG := gzip.open(__file__ + ".gz", "wt")).write(str(pool.apply(double, [2])))
    """
    hardrl.sweep(
        "aggregate", [f"{write(tmp_path / 'spawning.py', source)}:train"], sizes=[2], seeds=1, timeout=60
    )
    assert gzip.decompress((tmp_path / "spawning.py.gz").read_bytes()) == b"4"


def test_global_generators_that_a_script_imported_by_name_follow_the_seed():
    from random import random as draw

    from numpy.random import rand

    draws = {"a": draw, "b": rand}
    agents = [lambda task: task.record(**{name: one() for name, one in draws.items()})]
    runs = hardrl.sweep("aggregate", agents, sizes=[2], seeds=3).runs
    assert runs["a"].nunique() == runs["b"].nunique() == 3


def test_a_tables_labels_are_part_of_its_fingerprint():
    one, other = (Fingerprint().of(pd.Series([1, 2], index=list(labels))) for labels in ("ab", "ba"))
    assert one != other
