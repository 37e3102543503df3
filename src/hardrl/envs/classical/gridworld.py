"""A grid with walls, goals worth +1 and pits worth −1: few states, so tabular methods are polynomial."""

from typing import NamedTuple

import numpy as np
from gymnasium import spaces
from scipy import sparse
from scipy.sparse import csgraph

from hardrl import limits
from hardrl.envs.classical.grid_maps import FLOOR, GOAL, PIT, START, WALL, MapSource, draw_map, read_map
from hardrl.envs.dynamics import FAILURE, ONGOING, SUCCESS, Array, register_dynamics
from hardrl.envs.levels import LEVEL, NEAR_OPTIMAL, Levelled, at_level, gap, observe_state
from hardrl.envs.noise import instance_stream, uniform
from hardrl.envs.planning import backward_induction
from hardrl.errors import InputError
from hardrl.options import real_number
from hardrl.types import Options

ROW, COLUMN = 1, 2
_DIRECTIONS = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])  # left, down, right, up
_PAYOFF = 2


class GridworldModel(NamedTuple):
    moves: Array  # int64 [rows, columns, 4, 3]: the row and column that a direction leads to, and the reward
    q: Array  # [H, rows, columns, 4]
    slip: float


def _step(model: GridworldModel, state: Array, action: int, noise: Array) -> tuple[float, int, float]:
    level, row, column, direction = state[LEVEL], state[ROW], state[COLUMN], action
    if model.slip > 0:
        draw = uniform(noise)
        if draw < model.slip:
            direction = (action + (1 if 2 * draw < model.slip else 3)) & 3
    move = model.moves[row, column, direction]
    state[LEVEL], state[ROW], state[COLUMN], payoff = level + 1, move[0], move[1], move[_PAYOFF]
    outcome = SUCCESS if payoff > 0 else FAILURE if payoff < 0 or level + 1 == len(model.q) else ONGOING
    return float(payoff), outcome, gap(model.q[level, row, column], action)


register_dynamics(GridworldModel, _step, observe_state)


class Gridworld(Levelled):
    """Walk around walls and pits to a goal, on a generated map or your own."""

    size_name = "side"
    size_limits = (3, 256)
    num_actions = 4
    fixed_length = False
    return_range = (-1.0, 1.0)
    model: GridworldModel

    def __init__(
        self,
        size: int = 10,
        instance: int = 0,
        map: MapSource | None = None,
        slip: float = 0.0,
        horizon: int | None = None,
    ) -> None:
        side, slip = self.checked_size(size), real_number("slip", slip, 0, 1)
        rng = instance_stream("gridworld", side, instance)
        self.grid = grid = draw_map(rng, side) if map is None else read_map(map)
        self._open, self._start_cell = np.isin(grid, (START, FLOOR)), (grid == START).argmax()
        self._moves = moves = _moves(grid)
        self._distances, shortest = self._search()
        # By default, about twice the steps that the goal needs.
        default = 2 * max(sum(grid.shape), shortest)
        self.horizon = horizon = default if horizon is None else limits.whole_number("horizon", horizon)
        if horizon < shortest:
            raise InputError(f"the nearest goal is {shortest} steps away, past the horizon of {horizon}")
        limits.check_bytes(
            f"the values of {grid.size:,} cells at {horizon:,} levels", 44 * grid.size * horizon
        )
        veer = np.roll(np.eye(4), 1, axis=1)
        odds = (1 - slip) * np.eye(4) + slip / 2 * (veer + veer.T)
        plan = backward_induction(*self._process(odds, moves[..., _PAYOFF]), horizon)
        self.model = GridworldModel(moves, plan.q_values().reshape(horizon, *grid.shape, 4), slip)
        self.start = np.append(0, np.argwhere(grid == START)[0])
        self.raw_space = spaces.MultiDiscrete([horizon + 1, *grid.shape])
        self.low_regret = NEAR_OPTIMAL if slip else None

    def _process(self, odds: Array, payoffs: Array) -> tuple[sparse.csr_array, Array]:
        """Transitions and rewards over the cells, if action a goes in direction b with `odds[a, b]`."""
        cells, is_open = self.grid.size, self._open.ravel()
        targets = np.ravel_multi_index((self._moves[..., 0], self._moves[..., 1]), self.grid.shape)
        by_direction = sparse.eye_array(cells, format="csr")[targets.ravel()]
        mixing = sparse.kron(sparse.diags_array(is_open.astype(float)), sparse.csr_array(odds), format="csr")
        return mixing @ by_direction, (mixing @ payoffs.ravel()).reshape(cells, -1)

    def _wander(self) -> tuple[sparse.csr_array, Array]:
        """The process of uniform play, which pays 1 for reaching a goal."""
        return self._process(np.full((1, 4), 0.25), self._moves[..., _PAYOFF] > 0)

    def _search(self) -> tuple[Array, int]:
        """The fewest steps from the start to each cell [rows, columns], and to a goal."""
        steps = csgraph.dijkstra(self._wander()[0], indices=self._start_cell, unweighted=True)
        distances = steps.reshape(self.grid.shape)
        shortest = distances[self.grid == GOAL].min()
        if np.isinf(shortest):
            raise InputError("the map has no way from the start to a goal")
        return distances, int(shortest)

    def decode(self, observations: Array) -> Array:
        if (self.grid[observations[:, ROW], observations[:, COLUMN]] == WALL).any():
            raise InputError("the observation lies in a wall")
        return observations

    def is_terminal(self, states: Array) -> Array:
        return super().is_terminal(states) | ~self._open[states[:, ROW], states[:, COLUMN]]

    def q_values(self, observations: Array) -> Array:
        levels, rows, columns = self.decode(observations).T
        return self.model.q[levels % self.horizon, rows, columns] * (levels < self.horizon)[:, None]

    def count_states(self, level: int) -> int:
        return len(self.list_states(level))

    def list_states(self, level: int) -> Array:
        return at_level(level, np.argwhere(self._open & (self._distances <= level)))

    def chance(self) -> float | None:
        if self.low_regret:
            return None
        return float(backward_induction(*self._wander(), self.horizon).values[0, self._start_cell])

    def shades(self, observation: Array) -> Array:
        """The map, above a bar of the steps taken."""
        cells = np.select([self.grid == mark for mark in (PIT, WALL, GOAL)], [0.0, 0.3, 0.7], 0.5)
        cells[observation[ROW], observation[COLUMN]] = 1.0
        taken = np.clip(observation[LEVEL] * cells.shape[1] / self.horizon - np.arange(cells.shape[1]), 0, 1)
        return np.vstack([cells, np.where(taken > 0, 0.5 - taken / 2, np.nan)])

    def render(self, state: Array) -> str:
        picture = self.grid.copy()
        picture[state[ROW], state[COLUMN]] = "@"
        return "".join("".join(row) + "\n" for row in picture) + f"step {state[LEVEL]} of {self.horizon}\n"


def _moves(grid: Array) -> Array:
    """A move into a wall or off the map stays in place."""
    here = np.moveaxis(np.indices(grid.shape), 0, -1)[:, :, None]
    ahead = here + _DIRECTIONS
    marks = np.pad(grid, 1, constant_values=WALL)[ahead[..., 0] + 1, ahead[..., 1] + 1][..., None]
    payoffs = (marks == GOAL).astype(np.int64) - (marks == PIT)
    return np.ascontiguousarray(np.concatenate([np.where(marks == WALL, here, ahead), payoffs], axis=-1))


def with_map_read(options: Options) -> tuple[Options, tuple[int, ...]]:
    """The options with a map's rows in place of its path, and the one size that the map has."""
    if options.get("map") is None:
        return options, ()
    grid = read_map(options["map"])
    side = int(np.clip(max(grid.shape), *Gridworld.size_limits))
    return {**options, "map": ["".join(row) for row in grid]}, (side,)
