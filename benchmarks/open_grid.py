"""The slippery grid on which the baselines and their peer are scored. The peer imports it too."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

SLIP = 0.125
MOVES = ((0, -1), (1, 0), (0, 1), (-1, 0))
TOLERANCE = 0.01  # A policy is good if it loses no more than this.


@dataclass(frozen=True)
class Grid:
    """An open square with the start in cell 0. Cells are numbered row by row."""

    side: int
    horizon: int
    goal: int
    most_episodes: int

    @property
    def rungs(self) -> list[int]:
        """The episodes after which a policy is scored: 10, 13, 16, 20, 25 and so on."""
        count = round(3 * np.log2(self.most_episodes / 10))
        return [*(round(10 * 2 ** (rung / 3)) for rung in range(count)), self.most_episodes]

    @property
    def options(self) -> dict[str, object]:
        marks = "S" + "." * (self.goal - 1) + "G" + "." * (self.side**2 - self.goal - 1)
        rows = [marks[start : start + self.side] for start in range(0, len(marks), self.side)]
        return {"size": self.side, "map": rows, "slip": SLIP, "horizon": self.horizon}

    @cached_property
    def transitions(self) -> np.ndarray:
        """[S, A, S], with the goal absorbing."""
        table = np.zeros((self.side**2, 4, self.side**2))
        for cell, action in np.ndindex(table.shape[:2]):
            for turn, odds in ((0, 1 - SLIP), (1, SLIP / 2), (3, SLIP / 2)):
                row, column = np.add(divmod(cell, self.side), MOVES[(action + turn) % 4]).clip(
                    0, self.side - 1
                )
                table[cell, action, cell if cell == self.goal else row * self.side + column] += odds
        return table

    def value(self, actions: np.ndarray | None = None) -> float:
        """The chance of reaching the goal with `actions` [H, S], or with the best ones."""
        cells = np.arange(self.side**2)
        values = (cells == self.goal).astype(float)
        for level in reversed(range(self.horizon)):
            q = self.transitions @ values
            values = q.max(axis=1) if actions is None else q[cells, actions[level]]
        return values[0]

    def is_good(self, actions: np.ndarray) -> bool:
        return self.value(actions) >= self.value() - TOLERANCE
