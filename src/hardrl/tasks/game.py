"""The counted step for agents that are compiled themselves.

    game = task.game()
    restart(game); reward, outcome = play(game, action)    # inside a Numba function

Compiled code cannot raise the exception that stops an agent, so `play` answers HALTED instead.
"""

from typing import Any, NamedTuple

import numpy as np

from hardrl.compiling import inline
from hardrl.envs.dynamics import ONGOING, SUCCESS, Array, observe, step
from hardrl.envs.problem import Problem
from hardrl.tasks.counting.layout import EPISODE, CounterArrays
from hardrl.tasks.counting.rules import admit, clear, count_step

HALTED = 3  # beside the outcomes ONGOING, FAILURE and SUCCESS: the run is over and no step was taken


class CompiledEnv(NamedTuple):
    """An agent reads only `num_actions` and `observation`. The rest is the environment's side."""

    num_actions: int
    observation: Array  # filled by `look`
    model: Any
    start: Array
    state: Array
    noise: Array
    lane: Array
    arrays: CounterArrays
    winning_observation: Array


def new_compiled_env(
    problem: Problem, noise: Array, arrays: CounterArrays, winning_observation: Array
) -> CompiledEnv:
    start, lane = problem.start, np.zeros(1, EPISODE)
    observation = np.zeros_like(winning_observation)
    return CompiledEnv(
        problem.num_actions, observation, problem.model, start, start.copy(), noise, lane, arrays,
        winning_observation,
    )  # fmt: skip


@inline
def restart(game: CompiledEnv) -> None:
    """Go back to the start state. An episode counts from its first step, so this is free."""
    for word in range(len(game.start)):
        game.state[word] = game.start[word]
    clear(game.lane[0])


@inline
def play(game: CompiledEnv, action: int) -> tuple[float, int]:
    """Take one counted step, and return (reward, outcome)."""
    episode = game.lane[0]
    if not admit(game.arrays, 1 - episode.begun):
        return 0.0, HALTED
    if episode.over or not 0 <= action < game.num_actions:
        raise ValueError("play needs an action in range, and a restart after each episode")
    reward, outcome, regret = step(game.model, game.state, action, game.noise)
    count_step(game.arrays, episode, action, reward, regret, outcome != ONGOING, outcome == SUCCESS)
    if outcome == SUCCESS:
        observe(game.model, game.state, game.winning_observation)
    return reward, outcome


@inline
def look(game: CompiledEnv) -> None:
    """Write the current observation into `game.observation`."""
    observe(game.model, game.state, game.observation)


@inline
def is_solved(game: CompiledEnv) -> bool:
    """`task.solved`, for compiled code."""
    return game.arrays.totals[0].solved != 0
