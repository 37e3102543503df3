"""Each command as a user runs it, in wall-clock seconds, with the compilation cache warm unless stated."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import hardrl
from benchmarks.harness import Row
from hardrl.sat.generators import random_cnf, unique_solution_cnf

HARDRL = Path(sys.executable).with_name("hardrl")


def seconds(command: str, folder: str, **variables: str) -> float:
    start = time.monotonic()
    done = subprocess.run(
        [HARDRL, *shlex.split(command)], cwd=folder, env=os.environ | variables, capture_output=True
    )
    assert done.returncode in (0, 10, 20), done.stdout + done.stderr
    return time.monotonic() - start


def seconds_to_interrupt(folder: str) -> float:
    Path(folder, "stuck.py").write_text(
        "import time\ndef train(task):\n    print(flush=True)\n    time.sleep(99)"
    )
    command = "sweep aggregate --agent random --agent stuck.py:train --sizes 2-9 --out cut"
    with subprocess.Popen([HARDRL, *command.split()], cwd=folder, stdout=subprocess.PIPE) as driver:
        driver.stdout.readline()
        start = time.monotonic()
        driver.send_signal(signal.SIGINT)
        driver.communicate()
    assert Path(folder, "cut", "report.html").exists()
    return time.monotonic() - start


def measure() -> Iterator[Row]:
    rng = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as folder:
        hardrl.write_dimacs(unique_solution_cnf(20, rng)[0], Path(folder, "small.cnf"))
        hardrl.write_dimacs(random_cnf(250_000, 1_000_000, rng), Path(folder, "large.cnf"))
        cache = {"NUMBA_CACHE_DIR": f"{folder}/cache"}
        yield Row("hardrl demo, compiling", seconds("demo --out first", folder, **cache), "s", at_most=6.5)
        yield Row("hardrl demo", seconds("demo --out second", folder, **cache), "s", at_most=15)
        for command in (
            "--help",
            "list",
            "report second",
            "solve small.cnf",
            "solve small.cnf --via flip --agent random",
            "aggregate small.cnf small.cnf --out both.cnf",
            "aggregate large.cnf large.cnf --out both.cnf",
        ):
            best = min(seconds(command, folder) for _ in range(3))
            yield Row(f"hardrl {command}", best, "s", at_most=0.3 if command == "--help" else None)
        yield Row("Ctrl-C until the report is written", seconds_to_interrupt(folder), "s", at_most=2)
        yield Row(
            "hardrl reproduce, compiling",
            seconds("reproduce --out claims", folder, **cache),
            "s",
            at_most=300,
        )
