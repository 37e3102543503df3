"""Peers live in virtual environments of their own, because their pins conflict with ours and each other's."""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from uv import find_uv_bin

HOME = Path(os.environ.get("HARDRL_PEERS", Path(__file__).parents[1] / ".venv-peers")).absolute()


def run_peer(
    name: str,
    requirements: Sequence[str],
    *arguments: object,
    python: str = "3.14",
    without: Sequence[str] = (),
) -> Any:
    """Run peer_scripts/NAME.py on one core, installed if need be.

    Args:
        name: The script, and its environment's folder.
        requirements: What to install there.
        arguments: The script's command line.
        python: The version that the peer supports. uv finds or fetches it.
        without: Dependencies that the script never uses, and that are not installed.

    Returns:
        The script's last line, read as JSON.
    """
    _install(HOME / name, requirements, python, without)
    core = min(os.sched_getaffinity(0))
    done = subprocess.run(
        [HOME / name / "bin" / "python", "-m", f"benchmarks.peer_scripts.{name}", *map(str, arguments)],
        cwd=Path(__file__).parents[1],
        check=True,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: os.sched_setaffinity(0, {core}),
    )
    return json.loads(done.stdout.splitlines()[-1])


def _install(folder: Path, requirements: Sequence[str], python: str, without: Sequence[str]) -> None:
    installed, wanted = folder / "installed.json", json.dumps([python, requirements, without])
    if installed.exists() and installed.read_text() == wanted:
        return
    uv = [find_uv_bin(), "--quiet"]
    subprocess.run([*uv, "venv", "--no-project", "--clear", "--python", python, folder], check=True)
    (excluded := folder / "excluded.txt").write_text("\n".join(without))
    subprocess.run(
        [*uv, "pip", "install", "--python", folder, "--excludes", excluded, *requirements], check=True
    )
    installed.write_text(wanted)
