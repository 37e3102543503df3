"""UCBVI and LSVI-UCB beside rlberry-scool's, on the same slippery grid, horizon and number of episodes.

Both sides plan again after every episode, and both learned policies are scored exactly. What differs:

- rlberry pools its data over the levels, where hardrl keeps a model for each, and so needs more episodes
  for as good a policy. The bonuses differ too.
- rlberry's UCBVI sweeps a dense model. hardrl's reaches the values of a full sweep, to 1e-6 of the range of
  returns, by computing only those that changed.
- rlberry's LSVI-UCB loops over all past steps, so the ratio grows with the episodes. hardrl's merges equal
  states. Both get one-hot features of the cell and the action.
- rlberry takes one more step after reaching the goal.
"""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import gymnasium
import numpy as np

import hardrl
from benchmarks.harness import Row, best_seconds
from benchmarks.peers import run_peer

SLIP = 0.125
PEER = "rlberry-scool"
MOVES = ((0, -1), (1, 0), (0, 1), (-1, 0))


@dataclass(frozen=True)
class Grid:
    """An open square with the start in cell 0. Cells are numbered row by row."""

    side: int
    horizon: int
    goal: int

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

    def tabulate(self, policy: Callable[[np.ndarray], int]) -> np.ndarray:
        observations = np.ndindex(self.horizon, self.side, self.side)
        return np.reshape([policy(np.array(one)) for one in observations], (self.horizon, -1))


def ucbvi(grid: Grid, episodes: int) -> Callable[[np.ndarray], int]:
    return hardrl.agents.ucbvi(hardrl.make_task("gridworld", budget=episodes, **grid.options))


def lsvi_ucb(grid: Grid, episodes: int) -> Callable[[np.ndarray], int]:
    one_hot = np.eye(4 * grid.side**2).reshape(grid.side, grid.side, 4, -1)
    task = hardrl.Task.from_env(
        partial(gymnasium.make, "hardrl/Gridworld-v0", **grid.options),
        horizon=grid.horizon,
        budget=episodes,
        action_features=lambda observation: one_hot[observation[1], observation[2]],
    )
    return hardrl.agents.lsvi_ucb(task, staleness=0)


def compare(train: Callable, grid: Grid, episodes: int, longer: int, target: int) -> Iterator[Row]:
    """`longer` adds a run of hardrl alone, which would take the peer many minutes."""
    env = gymnasium.make("hardrl/Gridworld-v0", **grid.options).unwrapped
    assert np.isclose(env.optimal_value(env.reset()[0]), grid.value()), "the two sides' grids differ"
    name = train.__name__.replace("_", "-")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "grid.npz"
        np.savez(path, transitions=grid.transitions, goal=grid.goal)
        peer = run_peer("rlberry", ["rlberry-scool==0.7.3"], name, path, grid.horizon, episodes)
    work = f"`{name}`, {grid.side} × {grid.side}, horizon {grid.horizon}"
    uniform = np.linalg.matrix_power(grid.transitions.mean(axis=1), grid.horizon)[0, grid.goal]
    scale = f"uniform play {uniform:.2f}, optimal {grid.value():.2f}"
    label, peer_rate = f"{PEER}, {episodes} episodes", episodes / peer["seconds"]
    peer_value = grid.value(np.array(peer["actions"]))
    for count in (episodes, longer):
        (seconds,) = best_seconds(partial(train, grid, count), rounds=3)
        run, value = f"{work}, {count:,} episodes", grid.value(grid.tabulate(train(grid, count)))
        same_work = target if count == episodes else None
        yield Row(run, count / seconds, "episodes/s", label, peer_rate, at_least=same_work)
        yield Row(f"{run}: the policy ({scale})", value, "success rate", label, peer_value)


def measure() -> Iterator[Row]:
    yield from compare(ucbvi, Grid(side=10, horizon=40, goal=55), 300, longer=10_000, target=1000)
    yield from compare(lsvi_ucb, Grid(side=4, horizon=10, goal=15), 200, longer=1000, target=100)
