"""The rules of the count, compiled once for environments, simulators and compiled agents alike."""

from typing import Any

import numpy as np

from hardrl.compiling import inline, kernel
from hardrl.envs.dynamics import Array
from hardrl.envs.noise import scramble
from hardrl.tasks.counting.layout import (
    EARLY_EPISODES,
    LOG_LENGTH,
    LOST,
    OUT_OF_BUDGET,
    OUT_OF_TIME,
    RUNNING,
    SOLVED,
    WON,
    CounterArrays,
)

_UNITS = 2**24  # in one tolerance
_MOST_TOLERANCES = 2.0**20  # One such episode spoils any window, and a window of them fits an int64.


@inline
def clear(episode: Any) -> None:
    episode.begun = episode.over = episode.length = episode.trace = episode.hits = 0
    episode.regret = episode.reward = 0.0


@inline
def admit(arrays: CounterArrays, new_episodes: int) -> bool:
    """Whether the run may take steps that begin this many episodes. A refusal is final.

    A batch may overshoot the cap, so that a cap never hides what one more batch would have found.
    """
    totals = arrays.totals[0]
    if totals.halt == RUNNING:
        if totals.episodes + new_episodes > totals.budget or (new_episodes and totals.episodes >= totals.cap):
            totals.halt = OUT_OF_BUDGET
        elif totals.expired:
            totals.halt = OUT_OF_TIME
    return totals.halt == RUNNING


@inline
def succeed(arrays: CounterArrays) -> None:
    totals = arrays.totals[0]
    totals.solved = 1
    if totals.stops_on_success:
        totals.halt = SOLVED


@inline
def _begin(arrays: CounterArrays) -> int:
    """Enter a new episode, and return its number."""
    totals = arrays.totals[0]
    entry = arrays.log[totals.played & (LOG_LENGTH - 1)]
    entry.number, entry.over = totals.played, 0
    totals.episodes += 1
    totals.played += 1
    return entry.number


@inline
def count_step(
    arrays: CounterArrays, episode: Any, action: int, reward: float, regret: float, ended: bool, won: bool
) -> None:
    """Enter one admitted step of `episode`."""
    totals = arrays.totals[0]
    if not episode.begun:
        episode.begun, episode.number = 1, _begin(arrays)
    totals.steps += 1
    is_key = episode.length < len(arrays.keys)
    if is_key:
        episode.hits += action == arrays.keys[episode.length]
    if is_key or episode.hits == len(arrays.keys):  # After a wrong key, no other choice matters.
        episode.trace = scramble(np.uint64(episode.trace + action + 1))
    episode.length += 1
    episode.reward += reward
    episode.regret += regret
    if ended:
        _finish(arrays, episode, won)


@kernel
def _finish(arrays: CounterArrays, episode: Any, won: bool) -> None:
    totals = arrays.totals[0]
    won = episode.regret < totals.tolerance if totals.window else won
    episode.over = WON if won else LOST
    if episode.number < EARLY_EPISODES and not won:
        totals.early_failures += 1
        totals.early_hits += episode.hits
    arrays.log[episode.number & (LOG_LENGTH - 1)] = episode
    totals.wins += won
    totals.reward += episode.reward
    totals.regret += episode.regret
    _extend_curve(arrays)
    if totals.solved:
        return
    if totals.until_span:
        # A failure matters only in that it may complete the first window.
        may_pass = totals.wins >= totals.until_wins and (won or totals.finished <= totals.until_span)
        won = may_pass and _in_successful_window(arrays, episode.number)
    elif totals.window:
        won = _in_good_window(arrays, episode.number)
    if won:
        succeed(arrays)


@inline
def _extend_curve(arrays: CounterArrays) -> None:
    totals = arrays.totals[0]
    totals.finished += 1
    if totals.curve_points == 0 or totals.finished >= 1.25 * arrays.curve[totals.curve_points - 1, 0]:
        point = arrays.curve[totals.curve_points]
        point[0], point[1], point[2], point[3] = totals.finished, totals.regret, totals.wins, totals.reward
        totals.curve_points += 1


@inline
def _is_over(arrays: CounterArrays, number: int) -> bool:
    entry = arrays.log[number & (LOG_LENGTH - 1)]
    return 0 <= number < arrays.totals[0].played and entry.number == number and entry.over != 0


@inline
def _rounded_regret(arrays: CounterArrays, number: int) -> int:
    """An episode's regret rounded down to whole units, whose sums can slide without drift."""
    tolerances = arrays.log[number & (LOG_LENGTH - 1)].regret / arrays.totals[0].tolerance
    return int(np.floor(_UNITS * (tolerances if tolerances < _MOST_TOLERANCES else _MOST_TOLERANCES)))


@inline
def _in_good_window(arrays: CounterArrays, number: int) -> bool:
    """Whether a window of finished episodes around `number` has a low mean regret.

    Windows follow the order in which episodes began. By the order of their ends, the short, lucky
    episodes of a large batch would fill a window of their own.
    """
    window, before = arrays.totals[0].window, arrays.log[(number - 1) & (LOG_LENGTH - 1)]
    streak, total = (before.streak, before.streak_regret) if _is_over(arrays, number - 1) else (0, 0)
    last = number
    while last < number + window and _is_over(arrays, last):
        streak, total = streak + 1, total + _rounded_regret(arrays, last)
        if streak > window and _is_over(arrays, last - window):
            streak, total = window, total - _rounded_regret(arrays, last - window)
        elif streak > window:  # The log has lost the episode that leaves the window.
            streak = total = 0
            while streak < window and _is_over(arrays, last - streak):
                streak, total = streak + 1, total + _rounded_regret(arrays, last - streak)
        entry = arrays.log[last & (LOG_LENGTH - 1)]
        entry.streak, entry.streak_regret = streak, total
        # The rounded sum is a lower bound, so it rules out nearly every window that the true one does.
        if streak == window and total <= _UNITS * window and _is_good_window(arrays, last):
            return True
        last += 1
    return False


@inline
def _is_good_window(arrays: CounterArrays, last: int) -> bool:
    totals, total = arrays.totals[0], 0.0
    for number in range(last - totals.window + 1, last + 1):
        if not _is_over(arrays, number):
            return False
        total += arrays.log[number & (LOG_LENGTH - 1)].regret
    return total < totals.tolerance * totals.window


@inline
def _has_won(arrays: CounterArrays, number: int) -> bool:
    return _is_over(arrays, number) and arrays.log[number & (LOG_LENGTH - 1)].over == WON


@inline
def _in_successful_window(arrays: CounterArrays, number: int) -> bool:
    """Whether enough of some consecutive episodes around `number` succeeded. An abandoned one has not."""
    totals, wins = arrays.totals[0], 0
    first = max(number - totals.until_span + 1, 0)
    for last in range(first, min(number + totals.until_span, totals.played)):
        wins += _has_won(arrays, last)
        if last - first >= totals.until_span:
            wins -= _has_won(arrays, last - totals.until_span)
        if last - first >= totals.until_span - 1 and wins >= totals.until_wins:
            return True
    return False


@kernel
def count_unplayed(arrays: CounterArrays) -> None:
    """Enter an admitted episode that failed before its first step."""
    totals, number = arrays.totals[0], _begin(arrays)
    _extend_curve(arrays)
    if number == totals.until_span - 1 and _in_successful_window(arrays, number):
        succeed(arrays)


@kernel
def admit_batch(arrays: CounterArrays, episodes: int) -> bool:
    return admit(arrays, episodes)


@kernel
def admit_lanes(arrays: CounterArrays, lanes: Array) -> bool:
    """Whether every lane may take its next step. A lane holds the episode of one environment."""
    new_episodes = 0
    for i in range(len(lanes)):
        new_episodes += not lanes[i].begun and not lanes[i].over
    return admit(arrays, new_episodes)


@kernel
def count_one(
    arrays: CounterArrays, lanes: Array, action: int, reward: float, regret: float, ended: bool, won: bool
) -> int:
    count_step(arrays, lanes[0], action, reward, regret, ended, won)
    return arrays.totals[0].halt


@kernel
def count_lanes(
    arrays: CounterArrays,
    lanes: Array,
    actions: Array,
    rewards: Array,
    regrets: Array,
    ended: Array,
    won: Array,
    same_step: bool,
) -> int:
    """Enter one step of a vector environment. A lane that was over only restarts, which is no step."""
    for i in range(len(lanes)):
        restarts = lanes[i].over != 0
        if not restarts:
            count_step(arrays, lanes[i], actions[i], rewards[i], regrets[i], ended[i], won[i])
        if restarts or (same_step and ended[i]):
            clear(lanes[i])
    return arrays.totals[0].halt


@kernel
def count_simulated(arrays: CounterArrays, steps: int, endings: int, won: bool) -> bool:
    """Enter simulated transitions, of which `endings` ended an episode. False if they are refused."""
    if not admit(arrays, endings):
        return False
    totals = arrays.totals[0]
    totals.steps += steps
    totals.episodes += endings
    if won and not totals.until_span:  # A share of successes is one of real episodes.
        succeed(arrays)
    return True
