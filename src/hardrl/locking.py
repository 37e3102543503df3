"""A lock between processes."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path


@contextmanager
def file_lock(path: Path, timeout: float) -> Iterator[None]:
    """It ends with its process. SQLite's lock works on file systems that have no `flock`."""
    with closing(sqlite3.connect(path, timeout=timeout)) as database:
        try:
            database.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise TimeoutError(f"{path} is locked") from None
            raise
        yield
