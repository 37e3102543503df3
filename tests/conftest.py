from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def cnf_folder():
    """The public DIMACS files, which live beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "cnf"
    if not folder.is_dir():
        pytest.skip("the public DIMACS files are not beside this checkout")
    return folder
