"""A grid with walls, goals worth +1 and pits worth −1: few states, so tabular methods are polynomial."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from gymnasium import spaces
from scipy import sparse
from scipy.sparse import csgraph

from hardrl import limits
from hardrl.compiling import inline, kernel
from hardrl.envs.classical.grid_maps import FLOOR, GOAL, PIT, START, WALL, MapSource, draw_map, read_map
from hardrl.envs.classical.grid_values import Four, GridValues, highest, with_slip, worth_of_moves
from hardrl.envs.dynamics import FAILURE, ONGOING, SUCCESS, Array, register_dynamics
from hardrl.envs.levels import LEVEL, NEAR_OPTIMAL, Levelled, at_level, observe_state
from hardrl.envs.noise import instance_stream, uniform
from hardrl.errors import InputError
from hardrl.options import real_number
from hardrl.types import Options

ROW, COLUMN = 1, 2
_DIRECTIONS = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])  # left, down, right, up
_PAYOFF = 2


class GridworldModel(NamedTuple):
    moves: Array  # int64 [rows, columns, 4, 3]: the row and column that a direction leads to, and the reward
    # Without slip: the steps that a goal takes after each move [rows, columns, 4], which decide V*.
    steps_needed: Array
    layers: Array  # with slip: `GridValues.layers`
    horizon: int
    slip: float


@inline
def _q(model: GridworldModel, steps_left: int, row: int, column: int) -> Four:
    """Q* of an open cell, where `steps_left` follow this one."""
    if model.slip > 0:
        left, down, right, up = worth_of_moves(
            model.layers[steps_left], np.uint64(row + 1), np.uint64(column + 1)
        )
        return with_slip(left, down, right, up, model.slip)
    # Any move to an open cell can be undone, so only a move into a pit loses.
    needed, moves = model.steps_needed[row, column], model.moves[row, column]
    return (
        1.0 if needed[0] <= steps_left else min(moves[0, _PAYOFF], 0.0),
        1.0 if needed[1] <= steps_left else min(moves[1, _PAYOFF], 0.0),
        1.0 if needed[2] <= steps_left else min(moves[2, _PAYOFF], 0.0),
        1.0 if needed[3] <= steps_left else min(moves[3, _PAYOFF], 0.0),
    )


@kernel
def _write_q(model: GridworldModel, states: Array, q: Array) -> None:
    for i in range(len(states)):
        steps_left = model.horizon - 1 - states[i, LEVEL]
        q[i, 0], q[i, 1], q[i, 2], q[i, 3] = _q(model, steps_left, states[i, ROW], states[i, COLUMN])


def _step(model: GridworldModel, state: Array, action: int, noise: Array) -> tuple[float, int, float]:
    level, row, column, direction = state[LEVEL], state[ROW], state[COLUMN], action
    if model.slip > 0:
        draw = uniform(noise)
        if draw < model.slip:
            direction = (action + (1 if 2 * draw < model.slip else 3)) & 3
    move = model.moves[row, column, direction]
    state[LEVEL], state[ROW], state[COLUMN], payoff = level + 1, move[0], move[1], move[_PAYOFF]
    outcome = SUCCESS if payoff > 0 else FAILURE if payoff < 0 or level + 1 == model.horizon else ONGOING
    q = _q(model, model.horizon - 1 - level, row, column)
    return float(payoff), outcome, highest(q) - q[action]


register_dynamics(GridworldModel, _step, observe_state)


def _level_and_cell(observation: Array) -> tuple[int, Array]:
    return observation[LEVEL], np.asarray(observation)[ROW:]


class Gridworld(Levelled):
    """Walk around walls and pits to a goal, on a generated map or your own."""

    size_name = "side"
    size_limits = (3, 256)
    num_actions = 4
    fixed_length = False
    return_range = (-1.0, 1.0)
    stationary_dynamics = staticmethod(_level_and_cell)
    exposed = (*Levelled.exposed, "stationary_dynamics")

    def __init__(
        self,
        size: int = 10,
        instance: int = 0,
        map: MapSource | None = None,
        slip: float = 0.0,
        horizon: int | None = None,
    ) -> None:
        """A generated map has about 20% walls and 5% pits, and a clear shortest path from corner to corner.

        Args:
            size: The side N of a generated map, from 3 to 256. It is unused with `map`.
            instance: Picks the generated map, from 0.
            map: Your own map, as a text, a list of rows or the path of a UTF-8 file. It has one start `S` and
                at least one goal `G`, with pits `X`, walls `#` and floor `.`. FrozenLake's `F` and `H` work
                too. Blank lines, trailing spaces and common indentation are ignored.
            slip: The probability that a move veers to one side or the other.
            horizon: The most steps, which must suffice to reach a goal. The default is 4N, or on your own map
                twice the larger of rows + columns and the distance to a goal.

        Observation:
            `(level, row, column)`. It is terminal on a goal, on a pit and at the horizon.

        Actions:
            0 is left, 1 down, 2 right and 3 up. A move into a wall or off the map stays in place.

        Reward:
            +1 on entering a goal, and −1 on entering a pit.

        Success:
            Entering a goal, or low regret with `slip`.

        A task offers:
            `states`, and `split_clock`, as the dynamics are stationary.

        Ground truth:
            Without `slip`, distances give Q*. With it, the first step, or a query away from the start, builds
            a table of 8 bytes for each cell and level.
        """
        side, slip = self.checked_size(size), real_number("slip", slip, 0, 1)
        rng = instance_stream("gridworld", side, instance)
        self.grid = grid = draw_map(rng, side) if map is None else read_map(map)
        self._open, self._moves = np.isin(grid, (START, FLOOR)), _moves(grid)
        to_goal = self._distances(grid == GOAL)
        if np.isinf(nearest := to_goal[grid == START][0]):
            raise InputError("the map has no way from the start to a goal")
        shortest = int(nearest)
        # By default, about twice the steps that the goal needs.
        default = 2 * max(sum(grid.shape), shortest)
        self.horizon = horizon = default if horizon is None else limits.whole_number("horizon", horizon)
        if horizon < shortest:
            raise InputError(f"the nearest goal is {shortest} steps away, past the horizon of {horizon}")
        limits.check_bytes(
            f"the values of {grid.size:,} cells at {horizon:,} levels",
            8 * np.add(grid.shape, 2.0).prod() * horizon,
        )
        self._values = GridValues(grid, slip, horizon)
        steps_needed = to_goal[self._moves[..., 0], self._moves[..., 1]]
        self._bare_model = GridworldModel(self._moves, steps_needed, np.zeros((0, 0, 0)), horizon, slip)
        self.start = np.append(0, np.argwhere(grid == START)[0])
        self.raw_space = spaces.MultiDiscrete([horizon + 1, *grid.shape])
        self.low_regret = NEAR_OPTIMAL if slip else None

    @property
    def bare_model(self) -> GridworldModel:
        return self._bare_model

    @cached_property
    def model(self) -> GridworldModel:  # type: ignore[override]
        """With slip, the regret of a step needs V* of every cell and level."""
        bare = self.bare_model
        return bare._replace(layers=self._values.layers) if bare.slip else bare

    def _distances(self, sources: Array) -> Array:
        """The fewest steps [rows, columns] between each open cell and any of these cells."""
        targets = np.ravel_multi_index((self._moves[..., 0], self._moves[..., 1]), self.grid.shape)
        cells, directions = np.nonzero(self._open.ravel()[targets].reshape(-1, 4))
        links = np.ones(len(cells)), (cells, targets.reshape(-1, 4)[cells, directions])
        graph = sparse.csr_array(links, shape=(self.grid.size, self.grid.size))
        steps = csgraph.dijkstra(graph, indices=np.flatnonzero(sources), unweighted=True, min_only=True)
        return steps.reshape(self.grid.shape)

    @cached_property
    def _from_start(self) -> Array:
        return self._distances(self.grid == START)

    def decode(self, observations: Array) -> Array:
        if (self.grid[observations[:, ROW], observations[:, COLUMN]] == WALL).any():
            raise InputError("the observation lies in a wall")
        return observations

    def is_terminal(self, states: Array) -> Array:
        return super().is_terminal(states) | ~self._open[states[:, ROW], states[:, COLUMN]]

    def q_values(self, observations: Array) -> Array:
        is_live = ~self.is_terminal(self.decode(observations))
        states, q = observations[is_live], np.zeros((len(observations), 4))
        if self.bare_model.slip and (states == self.start).all():  # The start needs no table.
            model = self.bare_model._replace(layers=self._values.first_layer[None], horizon=1)
        else:
            model = self.model
        _write_q(model, states, live_q := np.empty((len(states), 4)))
        q[is_live] = live_q
        return q

    def count_states(self, level: int) -> int:
        return len(self.list_states(level))

    def list_states(self, level: int) -> Array:
        return at_level(level, np.argwhere(self._open & (self._from_start <= level)))

    def chance(self) -> float | None:
        return None if self.low_regret else self._values.chance()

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
