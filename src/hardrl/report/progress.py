"""A sweep's progress on standard error: live in a terminal or notebook, and as plain lines elsewhere."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.live import Live
from rich.text import Text

from hardrl.growth.wording import duration, odds_text
from hardrl.options import printable
from hardrl.sweeps.driver import ShowProgress
from hardrl.sweeps.progress import Progress

_LINE_SECONDS = 10.0


@contextmanager
def progress_display(shown: bool) -> Iterator[ShowProgress | None]:
    console, started = Console(stderr=True), time.monotonic()
    if not shown:
        yield None
    elif console.is_terminal or console.is_jupyter:
        with Live(Text("starting"), console=console, transient=True) as live:
            yield lambda progress: live.update(
                Text("\n  ".join(_parts(progress, time.monotonic() - started)))
            )
    else:
        yield _PlainLines(started)


def _parts(progress: Progress, elapsed: float) -> list[str]:
    left = "" if progress.seconds_left is None else f", about {duration(max(progress.seconds_left, 1))} left"
    running = dict.fromkeys(
        f"{printable(spec.agent)[:40]} at size {spec.size:,}" for spec in progress.running
    )
    return [
        f"{int(elapsed // 60)}:{int(elapsed % 60):02} elapsed, {progress.finished:,} runs{left}",
        *(f"{printable(agent)}: odds {odds_text(odds)}" for agent, odds in progress.odds.items()),
        f"running {', '.join(list(running)[:3])}",
    ]


class _PlainLines:
    """A line when a plan can first guess its time, and then at intervals that grow with the sweep."""

    def __init__(self, started: float) -> None:
        self._started, self._due, self._has_printed = started, _LINE_SECONDS, False

    def __call__(self, progress: Progress) -> None:
        elapsed = time.monotonic() - self._started
        has_news = progress.is_planned and progress.seconds_left is not None and not self._has_printed
        if elapsed >= self._due or has_news:
            self._due, self._has_printed = elapsed + max(_LINE_SECONDS, elapsed / 20), True
            with suppress(OSError):  # A closed log is no reason to end a sweep.
                print("; ".join(_parts(progress, elapsed)), file=sys.stderr, flush=True)
