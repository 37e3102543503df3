"""Operations on arrays that several agents share."""

import numpy as np

from hardrl.envs.dynamics import Array


def padded(array: Array, *lengths: int) -> Array:
    """A copy whose first axes have these lengths. Unlike with `np.pad`, unused zeros take no memory."""
    larger = np.zeros((*lengths, *array.shape[len(lengths) :]), array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


def distinct_rows(batch: Array) -> tuple[Array, Array]:
    """The distinct rows, and the place of each row among them. Bytes sort faster than numbers do."""
    flat = np.ascontiguousarray(batch).reshape(len(batch), -1)
    keys = flat.view(f"V{flat[0].nbytes}").ravel()
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return batch[firsts], places
