"""What every benchmark shares: the row that it reports and the way that it times."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One figure. With a `peer`, the target applies to the ratio value / peer_value."""

    work: str
    value: float
    unit: str
    peer: str = ""
    peer_value: float | None = None
    at_least: float | None = None
    at_most: float | None = None

    @property
    def judged(self) -> float:
        return self.value if self.peer_value is None else self.value / self.peer_value

    @property
    def met(self) -> bool:
        return (self.at_least is None or self.judged >= self.at_least) and (
            self.at_most is None or self.judged <= self.at_most
        )


def best_seconds(*calls: Callable[[], object], rounds: int = 5, least: float = 0.05) -> list[float]:
    """CPU seconds of each call: the best of `rounds`, taken in turns so that drift hits all alike.

    Each is first called once untimed, to compile it, and then repeated for `least` seconds a round.
    """
    for call in calls:
        call()
    repeats = [_repeats_to_fill(call, least) for call in calls]
    timings = [[_seconds(call, n) / n for call, n in zip(calls, repeats, strict=True)] for _ in range(rounds)]
    return [min(column) for column in zip(*timings, strict=True)]


def _repeats_to_fill(call: Callable[[], object], least: float) -> int:
    repeats = 1
    while _seconds(call, repeats) < least:
        repeats *= 4
    return repeats


def _seconds(call: Callable[[], object], repeats: int) -> float:
    start = time.process_time()
    for _ in range(repeats):
        call()
    return time.process_time() - start


def peak_megabytes(code: str) -> float:
    """The peak resident memory of a new interpreter that runs `code`, imports included. Linux only."""
    report = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    done = subprocess.run([sys.executable, "-c", code + report], check=True, capture_output=True, text=True)
    return int(done.stdout.split()[-1]) / 1024
