"""Tables that grow with what an agent has learned, up to its option `memory`."""

import numpy as np

from hardrl import limits
from hardrl.agents.arrays import padded
from hardrl.compiling import inline
from hardrl.envs.dynamics import Array
from hardrl.tasks.task import Task

DEFAULT_MEMORY = 1024  # MiB


def check_memory(task: Task, memory: int) -> None:
    limits.whole_number("memory (in MiB)", memory, most=limits.ARRAY_BYTES // 2**20)


@inline
def cell(table: Array, place: int) -> int:
    """`table[place]` as an int64, so that callees keep one signature, with no test for a negative index."""
    return int(np.int64(table[np.uint64(place)]))


def grown(table: Array, rows: int, memory: int) -> Array:
    """`table` if it has that many rows, or else a longer copy whose new rows are zero."""
    if rows <= len(table):
        return table
    most = int(memory) * 2**20 // table[:1].nbytes
    if rows > most:
        raise MemoryError(f"what it learned outgrew memory={memory} MiB")
    return padded(table, min(max(rows, 2 * len(table)), most))
