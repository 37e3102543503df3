"""Peers live in virtual environments of their own, because their pins conflict with ours and each other's."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

HOME = Path(os.environ.get("HARDRL_PEERS", Path(__file__).parents[1] / ".venv-peers"))


def run_peer(name: str, requirements: Sequence[str], *arguments: object) -> Any:
    """Run peer_scripts/NAME.py on one core, installed if need be, and return its last line as JSON."""
    python, installed = HOME / name / "bin" / "python", HOME / name / "requirements.txt"
    if not installed.exists() or installed.read_text().split() != list(requirements):
        subprocess.run([sys.executable, "-m", "venv", "--clear", HOME / name], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        installed.write_text("\n".join(requirements))
    core = min(os.sched_getaffinity(0))
    done = subprocess.run(
        [python, "-m", f"benchmarks.peer_scripts.{name}", *map(str, arguments)],
        cwd=Path(__file__).parents[1],
        check=True,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: os.sched_setaffinity(0, {core}),
    )
    return json.loads(done.stdout.splitlines()[-1])
