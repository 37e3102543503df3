"""The counted step for agents that are compiled themselves.

Get a game from `task.game()`, and pass it to this module's functions inside a Numba function. Of its fields,
an agent reads only `num_actions` and `observation`.

Attributes:
    HALTED: The outcome of `play` once the run is over, as compiled code cannot raise `Stop`.
"""

from typing import Any, NamedTuple

import numpy as np

from hardrl.compiling import inline
from hardrl.envs.dynamics import ONGOING, SUCCESS, Array, observe, step
from hardrl.envs.problem import Problem
from hardrl.tasks.counting.layout import EPISODE, CounterArrays
from hardrl.tasks.counting.rules import admit, clear, count_step

HALTED = 3  # the next number after ONGOING, FAILURE and SUCCESS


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
    """Go back to the start state. An episode counts from its first step, so this is free.

    Args:
        game: The result of `task.game()`.
    """
    for word in range(len(game.start)):
        game.state[word] = game.start[word]
    clear(game.lane[0])


@inline
def play(game: CompiledEnv, action: int) -> tuple[float, int]:
    """Take one counted step.

    Args:
        game: The result of `task.game()`, restarted after each episode.
        action: A number below `game.num_actions`.

    Returns:
        The reward and the outcome, which is `ONGOING`, `FAILURE`, `SUCCESS`, or `HALTED` if no step was
        taken.
    """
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
    """Write the current observation into `game.observation`.

    Args:
        game: The result of `task.game()`.
    """
    observe(game.model, game.state, game.observation)


@inline
def is_solved(game: CompiledEnv) -> bool:
    """Read `task.solved` from compiled code.

    Args:
        game: The result of `task.game()`.

    Returns:
        Whether the run has met its criterion of success.
    """
    return game.arrays.totals[0].solved != 0
