"""What users wait for: the wall time from the command to a verdict on PPO, on two cores."""

import json
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import seconds
from benchmarks.harness import Row

EXAMPLES = Path(__file__).parents[1] / "examples"
FLAGS = "--env-id {env_id} --seed {seed} --total-timesteps {steps}"
SCRIPT = f"{shlex.join([sys.executable, str(EXAMPLES / 'scripts' / 'ppo.py')])} {FLAGS}"


def to_verdict(options: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        taken = seconds(f"sweep aggregate {options} --out swept", folder)
        (agent,) = json.loads(Path(folder, "swept", "summary.json").read_text())["agents"].values()
    assert agent["verdict"] == "exponential", agent["reason"]
    return taken


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:  # Compiles.
        seconds("sweep aggregate --agent ppo --sizes 2 --seeds 1 --out swept", folder)
    planned, grid = to_verdict("--agent ppo"), to_verdict("--agent ppo --seeds 20")
    yield Row("A verdict on `ppo`", planned, "s", "a grid of 20 seeds", grid, at_most=0.5)
    stock = shlex.quote(f"{EXAMPLES / 'stable_baselines.py'}:train")
    yield Row("A verdict on Stable-Baselines3's own PPO", to_verdict(f"--agent {stock}"), "s", at_most=600)
    yield Row("A verdict on a PPO script", to_verdict(f"--command {shlex.quote(SCRIPT)}"), "s", at_most=600)
