"""Each example runs as a script, and by the command in its docstring."""

import ast
import importlib.util
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
WITH_TESTS_OF_THEIR_OWN = {
    "chat_player.py",
    "grpo.py",
    "rejax_ppo.py",
}  # They need a server, or start slowly.
AGENTS_PRINTED = {
    "compiled_family.py": ["in_order crossed"],
    "own_family.py": ["random", "listener"],
    "stable_baselines.py": ["train"],
    "study.py": ["The cost of scaled rate grows more slowly", "fixed rate & scaled rate & ", "figure.pdf"],
    "text_players.py": ["on_pass", "on_count", "on_which"],
    "vector_loop.py": ["cross_entropy", "with_clause_rewards"],
}


@pytest.fixture(params=sorted({path.name for path in EXAMPLES.glob("*.py")} - WITH_TESTS_OF_THEIR_OWN))
def example(request):
    if request.param == "stable_baselines.py" and not importlib.util.find_spec("stable_baselines3"):
        pytest.skip("the extra neural is not installed")
    return EXAMPLES / request.param


def run(folder, *arguments):
    (folder / "examples").symlink_to(EXAMPLES)
    environment = os.environ | {"TMPDIR": str(folder)}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_it_runs_as_a_script(example, tmp_path):
    printed = run(tmp_path, f"examples/{example.name}")
    assert all(agent in printed for agent in AGENTS_PRINTED[example.name])
    assert "crashed" not in printed


def test_its_command_runs(example, tmp_path):
    docstring = ast.get_docstring(ast.parse(example.read_text()))
    command = shlex.split(docstring[docstring.index("hardrl sweep") :].replace("\n", " "))
    brief = ["--sizes", "2", "--seeds", "1", "--jobs", "1"]
    run(tmp_path, "-c", "from hardrl.cli import main; main()", *command[1:], *brief)
    runs = pd.read_csv(tmp_path / command[command.index("--out") + 1] / "runs.csv")
    assert runs["status"].tolist() == ["solved"] * command.count("--agent")
