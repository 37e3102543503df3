import functools
import tracemalloc

import gymnasium
import numpy as np
import pytest

from hardrl import InputError
from hardrl.envs.classical.gridworld import Gridworld, with_map_read
from hardrl.envs.planning import backward_induction
from hardrl.tasks.families import built_in_family

ROWS = ["S..X", ".#..", "X..G"]
TEXT = "\n".join(ROWS)


def test_moves_walls_pits_and_goals():
    env = gymnasium.make("hardrl/Gridworld-v0", map=ROWS, horizon=7, render_mode="ansi")

    def last(*actions):
        env.reset()
        observation, reward, ended, _, info = [env.step(action) for action in actions][-1]
        return observation.tolist(), reward, ended, info["is_success"]

    assert last(0, 3) == ([2, 0, 0], 0, False, False)
    assert last(2, 1) == ([2, 0, 1], 0, False, False)
    assert env.render() == "S@.X\n.#..\nX..G\nstep 2 of 7\n"
    assert last(1, 1) == ([2, 2, 0], -1, True, False)
    assert last(0, 0, 2, 2, 1, 1, 2) == ([7, 2, 3], 1, True, True)
    assert last(*[0] * 7) == ([7, 0, 0], 0, True, False)


@pytest.mark.parametrize("slip", [0, 0.3, 1])
def test_values_equal_those_of_plain_recursion(slip):
    world = Gridworld(map=ROWS, slip=slip, horizon=7)

    @functools.cache
    def q(level, row, column, action):
        total = 0
        for turn, odds in ((0, 1 - slip), (1, slip / 2), (-1, slip / 2)):
            down, right = [(0, -1), (1, 0), (0, 1), (-1, 0)][(action + turn) % 4]
            r, c = row + down, column + right
            if not (0 <= r < 3 and 0 <= c < 4) or ROWS[r][c] == "#":
                r, c = row, column
            if ROWS[r][c] in "GX":
                total += odds if ROWS[r][c] == "G" else -odds
            elif level < 6:
                total += odds * max(q(level + 1, r, c, a) for a in range(4))
        return total

    for level in range(7):
        for state in world.states(level).tolist():
            assert world.optimal_q(state) == pytest.approx([q(*state, action) for action in range(4)])


def tabular_process(world, slip):
    """Transitions [S·4, S] and rewards [S, 4] over the cells, written out one by one."""
    (rows, columns), cells = world.grid.shape, world.grid.size
    transitions, rewards = np.zeros((cells, 4, cells)), np.zeros((cells, 4))
    for (row, column), mark in np.ndenumerate(world.grid):
        for action in range(4 * (mark in "S.")):
            for turn, odds in ((0, 1 - slip), (1, slip / 2), (-1, slip / 2)):
                r, c = np.add((row, column), [(0, -1), (1, 0), (0, 1), (-1, 0)][(action + turn) % 4])
                if not (0 <= r < rows and 0 <= c < columns) or world.grid[r, c] == "#":
                    r, c = row, column
                transitions[row * columns + column, action, r * columns + c] += odds
                rewards[row * columns + column, action] += odds * {"G": 1, "X": -1}.get(world.grid[r, c], 0)
    return transitions.reshape(-1, cells), rewards


@pytest.mark.parametrize("slip", [0, 0.2])
@pytest.mark.parametrize(
    "options",
    [
        *({"size": 9, "instance": instance} for instance in range(4)),
        {"size": 9, "horizon": 16},
        {"map": "SG", "horizon": 1},
        {"map": [".X.....G", "X.X.S.#.", ".X#...X.", "G#..X..G"], "horizon": 5},  # with cells out of reach
    ],
    ids=str,
)
def test_values_of_every_cell_equal_those_of_backward_induction(options, slip):
    world = Gridworld(**options, slip=slip)
    q = backward_induction(*tabular_process(world, slip), world.horizon).q_values()
    q = q.reshape(world.horizon, *world.grid.shape, 4)
    np.testing.assert_allclose(world.optimal_q(world.start), q[tuple(world.start)], atol=1e-12)
    states = np.argwhere(np.broadcast_to(world.grid != "#", q.shape[:3]))
    np.testing.assert_allclose(world.optimal_q(states), q[tuple(states.T)], atol=1e-12)
    if not slip:
        transitions = tabular_process(world, 0)[0].reshape(world.grid.size, 4, -1).mean(axis=1)
        wander = backward_induction(
            transitions, transitions @ (world.grid == "G").reshape(-1, 1), world.horizon
        )
        assert world.chance() == pytest.approx(wander.values[0, (world.grid == "S").argmax()], rel=1e-9)


@pytest.mark.parametrize("slip", [0, 0.1])
def test_the_value_of_the_start_takes_memory_in_proportion_to_the_cells(slip):
    def peak_bytes(side):
        tracemalloc.start()
        env = gymnasium.make("hardrl/Gridworld-v0", size=side, slip=slip)
        assert env.optimal_value(env.reset()[0]) > 0
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(4)  # It compiles.
    assert peak_bytes(253) < 15 * peak_bytes(80)


@pytest.mark.parametrize("side", [3, 4, 10, 24])
def test_generated_maps_are_solvable_by_a_shortest_path(side):
    worlds = [Gridworld(side, instance, horizon=2 * side - 2) for instance in range(12)]
    assert all(world.optimal_value(world.start) == 1 for world in worlds)
    assert len({world.grid.tobytes() for world in worlds}) > 6
    assert Gridworld(side).horizon == 4 * side


def test_the_default_horizon_suffices_for_a_winding_map():
    snake = ["S" + "." * 11, *["#" * 11 + ".", "." * 12, "." + "#" * 11, "." * 12] * 3, "#" * 11 + "G"]
    world = Gridworld(map=snake)
    assert world.optimal_value(world.start) == 1


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace("\n", "\r\n") + "\r\n",
        TEXT.replace("\n", "\r"),
        "\ufeff" + TEXT,
        "\n" + TEXT.replace("\n", " \t\n") + "\n\n  \n",
        "\n    " + TEXT.replace("\n", "\n    ") + "\n    ",
        TEXT.replace(".", "F").replace("X", "H"),
    ],
    ids=["plain", "crlf", "cr", "bom", "blanks", "indented", "frozen-lake"],
)
def test_a_map_reads_alike_however_it_was_saved(text, tmp_path):
    (path := tmp_path / "maze.txt").write_bytes(text.encode())
    for source in (text, path, str(path), text.splitlines()):
        assert with_map_read({"map": source})[0] == {"map": ROWS}


def test_a_map_has_one_size():
    assert built_in_family("gridworld", {"map": ROWS}).grid_sizes == (4,)
    assert Gridworld(map="S.G").grid.shape == (1, 3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"map": "\nS..\n..\n..G"}, "line 3: the row has 2 cells, but the first has 3"),
        ({"map": "S..\n.?G"}, r"line 2: '\?' is no cell"),
        ({"map": "S..\n. G"}, "line 2: ' ' is no cell"),
        ({"map": "S.G\n..S"}, "line 2: a second start"),
        ({"map": "...\n..G"}, "no start"),
        ({"map": "S..\n..."}, "no goal"),
        ({"map": "S#G\n.X."}, "no way"),
        ({"map": " \n"}, "empty"),
        ({"map": "missing.txt"}, "cannot read the map file missing.txt"),
        ({"map": 3}, "a text, a list of rows or a path"),
        ({"map": "S" + "." * 2**21 + "G"}, "longer than the limit"),
        ({"map": ROWS, "horizon": 4}, "5 steps away"),
        ({"horizon": 10**9}, "GiB"),
        ({"slip": 1.5}, "slip"),
    ],
)
def test_bad_input_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        Gridworld(**options)


def test_a_file_that_is_no_text_is_refused(tmp_path):
    (path := tmp_path / "maze.png").write_bytes(b"\x89PNG\r\n")
    with pytest.raises(InputError, match=r"maze\.png is not a text file"):
        Gridworld(map=path)


def test_a_wall_is_no_state():
    with pytest.raises(InputError, match="wall"):
        Gridworld(map=ROWS).optimal_q(np.array([2, 1, 1]))
