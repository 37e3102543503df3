import os
import shutil
import subprocess
import sys
from pathlib import Path

import hardrl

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
