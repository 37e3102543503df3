"""What the tests of sweeps and commands share."""

import sqlite3
import subprocess
import sys
import textwrap
import time
from contextlib import closing, suppress

import gymnasium
import numpy as np
import psutil

HARDRL = [sys.executable, "-m", "hardrl"]


def run_cli(*arguments, **settings):
    return subprocess.run([*HARDRL, *map(str, arguments)], capture_output=True, text=True, **settings)


def start_cli(*arguments):
    command = [*HARDRL, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def write(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source))
    return path


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def is_gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def stored_count(folder):
    if (folder / "runs.db").exists():
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(folder / "runs.db")) as database:
            return database.execute("SELECT count(*) FROM runs").fetchone()[0]
    return 0


def untimed(result):
    return result.runs.drop(columns="seconds").to_csv()


class Corridor(gymnasium.Env):
    """A user's own problem: guess `size` hidden bits, with a reward only if all are right."""

    def __init__(self, size, instance=0):
        self.secret = np.random.default_rng([size, instance]).integers(2, size=size)
        self.observation_space = gymnasium.spaces.Box(-1, 1, (size,), np.int8)
        self.action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.guess, self.level = np.zeros(len(self.secret), np.int8), 0
        return self.guess.copy(), {}

    def step(self, action):
        self.guess[self.level] = 2 * action - 1
        self.level += 1
        ended = self.level == len(self.secret)
        won = ended and bool(np.array_equal(self.guess > 0, self.secret))
        return self.guess.copy(), float(won), ended, False, {"is_success": won} if ended else {}
