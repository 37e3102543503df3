"""What the runs of one worker print. It is read as it comes, so that a kill loses none."""

import os
from contextlib import suppress

KEPT_FIRST, KEPT_LAST = 4_000, 12_000  # bytes of a run's output
_PIPE_BYTES = 2**20  # One read empties a pipe.


class Output:
    def __init__(self) -> None:
        pipes = os.pipe(), os.pipe()
        self.write_ends = [end for _, end in pipes]  # for standard output and standard error
        self.streams = {end: stream for stream, (end, _) in enumerate(pipes, start=1)}  # by the end to read
        self.is_shown = True  # whether it also goes to this process's own streams
        self._kept, self._total = bytearray(), 0
        for end in self.streams:
            os.set_blocking(end, False)

    def read(self) -> None:
        """Errors are read first and kept last, so that what was printed before one never comes after it."""
        chunks = {}
        for end, stream in reversed(self.streams.items()):
            with suppress(BlockingIOError):
                chunks[stream] = os.read(end, _PIPE_BYTES)
        for stream, chunk in sorted(chunks.items()):
            self._total += len(chunk)
            self._kept += chunk
            del self._kept[KEPT_FIRST:-KEPT_LAST]
            with suppress(OSError):  # Our own stream is closed.
                while chunk and self.is_shown:
                    chunk = chunk[os.write(stream, chunk) :]

    def take(self) -> str:
        """All since the last call, or else its beginning and its end."""
        self.read()
        kept, left_out = self._kept, self._total - len(self._kept)
        self._kept, self._total = bytearray(), 0
        if left_out:
            kept[KEPT_FIRST:KEPT_FIRST] = f"\n[{left_out:,} bytes left out]\n".encode()
        return kept.decode(errors="replace")

    def close(self) -> None:
        while self.streams:
            os.close(self.streams.popitem()[0])
        while self.write_ends:
            os.close(self.write_ends.pop())
