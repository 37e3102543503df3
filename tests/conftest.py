import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def one_worker_a_sweep():
    """Unless its test asks for more. The cores are busy already, and a worker takes a second to start."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHON_CPU_COUNT", "1")
        patch.setattr(os, "process_cpu_count", lambda: 1)
        yield


@pytest.fixture(scope="session")
def cnf_folder():
    """The public DIMACS files, which live beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "cnf"
    if not folder.is_dir():
        pytest.skip("the public DIMACS files are not beside this checkout")
    return folder
