"""Whether observations show the level. If not, V* depends on the time left, which no feature can hold."""

from collections.abc import Hashable

import numpy as np

from hardrl.agents.linear.bilin.episodes import Batch

_MOST_STATES = 100_000  # to remember between batches


class ClockCheck:
    """`shows_level` holds until one observation has been met at two levels."""

    def __init__(self) -> None:
        self.shows_level = True
        self._levels: dict[Hashable, int] = {}

    def add(self, batch: Batch) -> None:
        states, levels = batch.at[batch.alive], np.nonzero(batch.alive)[1]
        level_of = np.zeros(len(batch.states), int)
        level_of[states] = levels
        found = dict(zip(batch.states.keys, level_of.tolist(), strict=True))
        has_moved = any(found[key] != self._levels[key] for key in found.keys() & self._levels.keys())
        self.shows_level &= not has_moved and bool((level_of[states] == levels).all())
        if len(self._levels) < _MOST_STATES:
            self._levels |= found
