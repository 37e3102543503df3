"""The rules of the count, compiled once for environments, simulators and compiled agents alike."""

from typing import Any

import numpy as np

from hardrl.compiling import inline, kernel
from hardrl.envs.dynamics import Array
from hardrl.envs.noise import scramble
from hardrl.tasks.sheet import (
    EARLY_EPISODES,
    LOG_LENGTH,
    LOST,
    OUT_OF_BUDGET,
    OUT_OF_TIME,
    RUNNING,
    SOLVED,
    WON,
    Books,
)


@inline
def clear(episode: Any) -> None:
    episode.begun = episode.over = episode.length = episode.trace = episode.hits = 0
    episode.regret = 0.0


@inline
def admit(books: Books, new_episodes: int) -> bool:
    """Whether the run may take steps that begin this many episodes. A refusal is final.

    A batch may overshoot the cap, so that a cap never hides what one more batch would have found.
    """
    head = books.head[0]
    if head.halt == RUNNING:
        if head.episodes + new_episodes > head.budget or (new_episodes and head.episodes >= head.cap):
            head.halt = OUT_OF_BUDGET
        elif head.expired:
            head.halt = OUT_OF_TIME
    return head.halt == RUNNING


@inline
def succeed(books: Books) -> None:
    head = books.head[0]
    head.solved = 1
    if head.stops_on_success:
        head.halt = SOLVED


@inline
def count_step(books: Books, episode: Any, action: int, regret: float, ended: bool, won: bool) -> None:
    """Enter one admitted step of `episode`."""
    head = books.head[0]
    if not episode.begun:
        episode.begun, episode.number = 1, head.played
        head.episodes += 1
        head.played += 1
        entry = books.log[episode.number & (LOG_LENGTH - 1)]
        entry.number, entry.over = episode.number, 0
    head.steps += 1
    is_key = episode.length < len(books.keys)
    if is_key:
        episode.hits += action == books.keys[episode.length]
    if is_key or episode.hits == len(books.keys):  # After a wrong key, no other choice matters.
        episode.trace = scramble(np.uint64(episode.trace + action + 1))
    episode.length += 1
    episode.regret += regret
    if ended:
        _finish(books, episode, won)


@kernel
def _finish(books: Books, episode: Any, won: bool) -> None:
    head = books.head[0]
    episode.over = WON if won else LOST
    if episode.number < EARLY_EPISODES and not won:
        head.early_failures += 1
        head.early_hits += episode.hits
    books.log[episode.number & (LOG_LENGTH - 1)] = episode
    head.finished += 1
    head.regret += episode.regret
    if head.curve_points == 0 or head.finished >= 1.25 * books.curve[head.curve_points - 1, 0]:
        books.curve[head.curve_points, 0], books.curve[head.curve_points, 1] = head.finished, head.regret
        head.curve_points += 1
    if not head.solved and (_in_good_window(books, episode.number) if head.window else won):
        succeed(books)


@inline
def _is_over(books: Books, number: int) -> bool:
    entry = books.log[number & (LOG_LENGTH - 1)]
    return 0 <= number < books.head[0].played and entry.number == number and entry.over != 0


@inline
def _in_good_window(books: Books, number: int) -> bool:
    """Whether a window of finished episodes around `number` has a low mean regret.

    Windows follow the order in which episodes began. By the order of their ends, the short, lucky
    episodes of a large batch would fill a window of their own.
    """
    head, first, total = books.head[0], number, 0.0
    while first > number - head.window + 1 and _is_over(books, first - 1):
        first -= 1
    for last in range(first, number + head.window):
        if not _is_over(books, last):
            break
        total += books.log[last & (LOG_LENGTH - 1)].regret
        if last - first >= head.window:
            total -= books.log[(last - head.window) & (LOG_LENGTH - 1)].regret
        if last - first >= head.window - 1 and total < head.tolerance * head.window:
            return True
    return False


@kernel
def admit_lanes(books: Books, lanes: Array) -> bool:
    """Whether every lane may take its next step. A lane holds the episode of one environment."""
    new_episodes = 0
    for i in range(len(lanes)):
        new_episodes += not lanes[i].begun and not lanes[i].over
    return admit(books, new_episodes)


@kernel
def count_one(books: Books, lanes: Array, action: int, regret: float, ended: bool, won: bool) -> int:
    count_step(books, lanes[0], action, regret, ended, won)
    return books.head[0].halt


@kernel
def count_lanes(
    books: Books, lanes: Array, actions: Array, regrets: Array, ended: Array, won: Array, same_step: bool
) -> int:
    """Enter one step of a vector environment. A lane that was over only restarts, which is no step."""
    for i in range(len(lanes)):
        restarts = lanes[i].over != 0
        if not restarts:
            count_step(books, lanes[i], actions[i], regrets[i], ended[i], won[i])
        if restarts or (same_step and ended[i]):
            clear(lanes[i])
    return books.head[0].halt


@kernel
def count_simulated(books: Books, steps: int, endings: int, won: bool) -> bool:
    """Enter simulated transitions, of which `endings` ended an episode. False if they are refused."""
    if not admit(books, endings):
        return False
    head = books.head[0]
    head.steps += steps
    head.episodes += endings
    if won:
        succeed(books)
    return True
