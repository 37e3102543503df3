import subprocess
import sys
import tomllib
from pathlib import Path

import hardrl

ROOT = Path(__file__).parents[1]


def modules_after(code):
    done = subprocess.run(
        [sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"], capture_output=True, check=True
    )
    return set(done.stdout.decode().split())


def test_help_loads_nothing_heavy():
    assert not modules_after("import hardrl.cli") & {"numba", "pandas", "matplotlib", "scipy", "rich"}


def test_the_base_install_needs_no_extra():
    loaded = modules_after("import hardrl.api, hardrl.cli.listing as listing; listing.list_all()")
    assert not loaded & {"torch", "stable_baselines3", "distributed", "dask"}


def test_a_task_needs_no_posix():
    without = "import os, sys; del os.fork, os.register_at_fork; sys.modules['fcntl'] = None"
    play = "import hardrl; hardrl.make_task('needle', 2).make_env().reset()"
    assert "hardrl.tasks.task" in modules_after(f"{without}\n{play}")


def test_every_public_name_loads_and_the_versions_agree():
    assert all(getattr(hardrl, name) for name in hardrl.__all__)
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"] == hardrl.__version__
    assert f"\nversion: {hardrl.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")


def test_no_module_hides_an_agent():
    assert all(callable(getattr(hardrl.agents, name)) for name in dir(hardrl.agents))
