import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import run_cli, write

import hardrl
from hardrl.compiling import kernel

PLAY = """
import gymnasium, hardrl
from hardrl.envs.single import _advance
env = gymnasium.make("hardrl/Assign-v0", formula=hardrl.Cnf([[1]]))
env.reset()
print(env.step(1)[1], len(_advance.stats.cache_hits), _advance.stats.cache_path is not None)
"""


def copy_of_package(folder):
    shutil.copytree(
        Path(hardrl.__file__).parent, folder / "hardrl", ignore=shutil.ignore_patterns("__pycache__")
    )
    return folder / "hardrl"


def play(folder, copies=1, **variables):
    variables = os.environ | {"NUMBA_CACHE_DIR": ""} | variables
    command = [sys.executable, "-c", PLAY]
    started = [
        subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE) for _ in range(copies)
    ]
    return [process.communicate()[0].decode().split() for process in started]


def test_workers_share_a_cold_cache_and_an_edited_step_is_recompiled(tmp_path):
    dynamics = copy_of_package(tmp_path) / "envs" / "formulas" / "assign_dynamics.py"
    assert [reward for reward, *_ in play(tmp_path, copies=3)] == ["1.0"] * 3
    assert play(tmp_path) == [["1.0", "1", "True"]]
    dynamics.write_text(dynamics.read_text().replace("(1.0, SUCCESS", "(7.0, SUCCESS"))
    assert play(tmp_path) == [["7.0", "0", "True"]]


def zeroed_block(data):
    return data[: len(data) // 3] + bytes(64) + data[len(data) // 3 + 64 :]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_file_is_replaced(tmp_path, suffix):
    source = write(tmp_path / "doubling.py", "def double(x):\n    return 2 * x\n")

    def loads_from_cache():
        function = kernel(runpy.run_path(str(source), run_name=__name__)["double"])
        assert function(21) == 42
        return bool(function.stats.cache_hits), Path(function.stats.cache_path)

    was_cached, folder = loads_from_cache()
    assert not was_cached
    for damage in (lambda data: b"", lambda data: data[:-9], lambda data: data[::-1], zeroed_block):
        (file,) = folder.glob(f"*.{suffix}")
        file.write_bytes(damage(file.read_bytes()))
        assert [loads_from_cache()[0] for _ in range(2)] == [False, True]


def test_a_disabled_compiler_is_refused_in_one_line(tmp_path):
    arguments = "sweep", "needle", "--agent", "random", "--out", tmp_path
    done = run_cli(*arguments, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "NUMBA_DISABLE_JIT" in done.stderr


OWN_MODEL = """
import typing
from hardrl.envs.dynamics import register_dynamics
from hardrl.envs.single import _advance
import numpy as np
class OwnModel(typing.NamedTuple):
    unused: int
register_dynamics(OwnModel, lambda model, state, action, noise: ({}, 1, 0.0), lambda model, state, seen: None)
print(_advance(OwnModel(0), np.zeros(1), 0, np.zeros(1), np.zeros(1))[0])
"""


def test_a_step_from_outside_the_package_is_never_stale():
    for reward in ("1.0", "2.0"):
        output = subprocess.check_output([sys.executable, "-c", OWN_MODEL.format(reward)], text=True)
        assert output.strip() == reward


def test_a_read_only_install_without_any_cache_works(tmp_path):
    # A file where each cache folder would go stops even root from writing one.
    package = copy_of_package(tmp_path)
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    nowhere = str(package / "__pycache__")
    assert play(tmp_path, HOME=nowhere, XDG_CACHE_HOME=nowhere) == [["1.0", "0", "False"]]
