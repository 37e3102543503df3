"""The worker process, which runs jobs one after another for as long as its parent lives."""

import faulthandler
import fcntl
import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection


def die_with_parent(lifeline: int) -> None:
    """Kill this process group, and so whatever an agent started, once the parent's end of the pipe closes."""
    if sys.platform == "linux":  # The kernel sends the signal, even while native code holds the interpreter.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def serve(channel_descriptor: int, lifeline: int, panel_descriptor: int, faults: int) -> None:
    die_with_parent(lifeline)
    faulthandler.enable(faults)
    from hardrl.sweeps.panel import Panel
    from hardrl.sweeps.trial import Trials

    channel, pid = Connection(channel_descriptor), os.getpid()
    with suppress(EOFError, ConnectionError):
        trials = Trials(channel.recv(), Panel(panel_descriptor))
        while True:
            run = trials.run(channel.recv())
            if os.getpid() != pid:  # The agent forked, and its child has returned here too.
                os._exit(0)
            with suppress(OSError, ValueError):
                sys.stdout.flush()
            channel.send(run)
