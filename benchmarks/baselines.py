"""UCBVI and LSVI-UCB beside rlberry-scool's: the CPU time to a policy that is within 0.01 of the best.

Both sides run with their default options on the same slippery grid, and pool their data over the levels.
Their policies are scored exactly after the same numbers of episodes, and the first good one stops the clock.
Building the environment and the agent counts; imports, compilation and scoring do not. A run of the peer
that reaches its limit of episodes or seconds counts with the time that it took, which understates the ratio.
What differs:

- rlberry plans after every episode, on a dense model or over all past steps. hardrl plans on a sparse model
  or on merged states, and less often as the data grow. The bonuses differ too.
- rlberry takes one more step after reaching the goal. Its discount is set to 1, since the score has none.

Both LSVI-UCBs get one-hot features of the cell and the action.
"""

from collections.abc import Callable, Iterator
from dataclasses import astuple
from functools import partial

import gymnasium
import numpy as np

import hardrl
from benchmarks.harness import Row, best_seconds
from benchmarks.open_grid import TOLERANCE, Grid
from benchmarks.peers import run_peer

PEER = "rlberry-scool"
SEEDS, PEER_SEEDS = 20, 3
# rlberry's pins hold it to Python 3.11. Left out: its Atari packages, which fetch games, and one for plots.
run_rlberry = partial(
    run_peer,
    "rlberry",
    ["rlberry-scool==0.7.3", "rlberry==0.7.3"],
    python="3.11",
    without=["autorom", "shimmy", "scikit-fda"],
)
Policy = Callable[[np.ndarray], int]
Trainer = Callable[[Grid, int, int], Policy]


def ucbvi(grid: Grid, episodes: int, seed: int) -> Policy:
    return hardrl.agents.ucbvi(hardrl.make_task("gridworld", seed=seed, budget=episodes, **grid.options))


def lsvi_ucb(grid: Grid, episodes: int, seed: int) -> Policy:
    one_hot = np.eye(4 * grid.side**2).reshape(grid.side, grid.side, 4, -1)
    task = hardrl.Task.from_env(
        partial(gymnasium.make, "hardrl/Gridworld-v0", **grid.options),
        horizon=grid.horizon,
        budget=episodes,
        seed=seed,
        action_features=lambda observation: one_hot[observation[1], observation[2]],
    )
    return hardrl.agents.lsvi_ucb(task)


def tabulate(grid: Grid, policy: Policy) -> np.ndarray:
    observations = np.ndindex(grid.horizon, grid.side, grid.side)
    return np.reshape([policy(np.array(one)) for one in observations], (grid.horizon, -1))


def first_good_policy(train: Trainer, grid: Grid, seed: int) -> tuple[float, float]:
    """Its episodes and seconds."""
    for episodes in grid.rungs:
        if grid.is_good(tabulate(grid, train(grid, episodes, seed))):
            return episodes, best_seconds(partial(train, grid, episodes, seed), rounds=2, least=0.01)[0]
    return np.inf, np.inf


def compare(train: Trainer, grid: Grid, most_peer_seconds: int, target: int) -> Iterator[Row]:
    env = gymnasium.make("hardrl/Gridworld-v0", **grid.options).unwrapped
    assert np.isclose(env.optimal_value(env.reset()[0]), grid.value()), "the two sides' grids differ"
    name = train.__name__.replace("_", "-")
    peer_runs = run_rlberry(name, *astuple(grid), PEER_SEEDS, most_peer_seconds)
    peer_episodes, peer_seconds, is_good = np.transpose(peer_runs)
    episodes, seconds = np.transpose([first_good_policy(train, grid, seed) for seed in range(SEEDS)])
    work = f"`{name}`, {grid.side} × {grid.side}, horizon {grid.horizon}"
    peer = f"{PEER}, {PEER_SEEDS} seeds ({np.sum(is_good == 0)} stopped before a good policy)"
    for which, ours, label, theirs in (
        (f"median of {SEEDS} seeds", np.median(seconds), peer, np.median(peer_seconds)),
        ("slowest seed", seconds.max(), "its fastest", peer_seconds.min()),
    ):
        yield Row(f"{work}: {which}", 1 / ours, "good policies/s", label, 1 / theirs, at_least=target)
    yield Row(f"{work}: median", np.median(episodes), "episodes", peer, np.median(peer_episodes), at_most=1)
    values = [grid.value(tabulate(grid, train(grid, grid.most_episodes, seed))) for seed in range(SEEDS)]
    for which, value in (("median", np.median(values)), ("worst", min(values))):
        run = f"{work}: the {which} policy after {grid.most_episodes} episodes"
        yield Row(run, value, "success rate", "optimal", grid.value(), at_least=1 - TOLERANCE)


def measure() -> Iterator[Row]:
    yield from compare(ucbvi, Grid(side=10, horizon=40, goal=55, most_episodes=300), 60, target=1000)
    yield from compare(lsvi_ucb, Grid(side=4, horizon=10, goal=15, most_episodes=200), 40, target=100)
