"""Regression chaining (Mahajan's talk, part 1): a linear Q* is carried from landmark to landmark.

Shape letters: S states of a level, A actions, d features, r landmarks, B draws in a batch.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from hardrl import limits
from hardrl.agents.arrays import distinct_rows
from hardrl.agents.giving_up import OUT_OF_MEMORY, give_up, giving_up_on
from hardrl.agents.linear.blocks import MOST_DRAWS, SHARE_OF_BUDGET, chain_blocks
from hardrl.agents.linear.levels import LevelFit, LevelledPolicy
from hardrl.agents.linear.spanner import barycentric_spanner
from hardrl.agents.needs import needs, require
from hardrl.agents.observations import as_key, count_actions, require_arrays
from hardrl.envs.dynamics import Array
from hardrl.errors import InputError, Stop
from hardrl.tasks.capabilities import ActionFeatureTask, HasSimulator, HasStates
from hardrl.tasks.task import Task
from hardrl.types import Policy

_BATCH = 2**14
_BATCH_ENTRIES = 2**22  # of the features that are computed at once


class _ListedTask(ActionFeatureTask, HasSimulator, HasStates): ...


def _without_blocks(task: Task) -> _ListedTask:
    listed = require("chaining without blocks", task, _ListedTask)
    require_arrays("chaining without blocks", task)
    return listed


def _check(task: Task, *, draws: int | None, blocks: bool | int) -> None:
    if draws is not None:
        limits.whole_number("draws", draws, most=limits.BUDGET)
    if blocks is False:
        _without_blocks(task)
    elif blocks is not True:
        limits.whole_number("blocks", blocks)


@needs("discrete actions", check=_check)
def chaining(task: ActionFeatureTask, *, draws: int | None = None, blocks: bool | int = False) -> Policy:
    """Regresses a linear Q* level by level on a few landmarks; its error may grow d-fold a level.

    From the last level to the first, it picks landmarks among the level's pairs, samples r + V(s′) at each,
    and interpolates. Values are not clipped, so the growth of the error shows.

    Its policy finds the level of a new observation as that of `lsvi-ucb` does.

    Args:
        task: It must have discrete actions and offer `action_features`, stacked by level or not. Without
            `blocks`, it must also offer `simulate` and `states`.
        draws: The samples of each landmark, or with `blocks` of each reward. The default is as many as 80% of
            the budget allows, up to 10,000. Use 1 where nothing is random.
        blocks: True searches ⌈√H⌉ levels in full between regressions, and a number gives another length. That
            form needs deterministic transitions, as it reaches a state by replaying its actions.

    Returns:
        The greedy policy of its fitted values.

    Records:
        value_estimate: Its estimate of the start's value.
        fewest_draws: Without `blocks`, the fewest samples that any landmark got.
    """
    draws = None if draws is None else int(draws)
    if blocks:
        length = math.ceil(math.sqrt(task.horizon)) if blocks is True else int(blocks)
        return chain_blocks(task, length, draws)
    task = _without_blocks(task)
    fits: dict[int, LevelFit] = {}
    reserve = (1 - SHARE_OF_BUDGET) * task.remaining
    with suppress(Stop), giving_up_on(task, MemoryError):
        for level in reversed(range(task.horizon)):
            try:
                states = task.states(level)
            except InputError as refusal:  # A level of a large tree is too long to list.
                give_up(task, f"{refusal}; blocks=True lists no states")
                break
            if len(states):
                # Each draw at the deepest level ends an episode, and its errors are amplified the most.
                allowance = (task.remaining - reserve) / (level + 1 if fits else min(2, level + 1))
                fits[level] = _fit_level(task, states, fits.get(level + 1), draws, allowance)
        if 0 in fits:
            start = np.asarray(task.make_env().reset()[0])[None]
            task.record(value_estimate=_values(task, fits[0], start)[0])
    return LevelledPolicy(task, fits)


def _fit_level(
    task: _ListedTask, states: Array, following: LevelFit | None, draws: int | None, allowance: float
) -> LevelFit:
    """The shortest ŵ with ŵ·φ(s, a) = the mean of r + max_a′ ŵ′·φ(s′, a′) at every landmark (s, a)."""
    columns, features = _nonzero_features(task, states)
    landmarks, _ = barycentric_spanner(features)
    rows, actions = np.divmod(landmarks, count_actions(task))
    weights = np.zeros(len(columns))
    if len(landmarks):
        labels = _labels(task, states[rows], actions, following, draws, allowance)
        scales = np.abs(features).max(axis=0)
        weights = np.linalg.lstsq(features[landmarks] / scales, labels)[0] / scales
    keys = [as_key(task.observation_space, state) for state in states]
    return LevelFit(keys, columns, partial(np.inner, weights))


def _labels(
    task: _ListedTask,
    states: Array,
    actions: Array,
    following: LevelFit | None,
    draws: int | None,
    allowance: float,
) -> Array:
    """[r]. Without `draws`, sampling stops short of ending more than `allowance` episodes."""
    count, totals, made = len(actions), np.zeros(len(actions)), 0
    last_episode = task.episodes + allowance
    while True:
        rounds = min((draws or MOST_DRAWS) - made, max(1, _BATCH // count))
        if draws is None:
            rounds = min(rounds, max(int((last_episode - task.episodes) / count), 0 if made else 1))
        if rounds == 0:
            task.record(fewest_draws=min(made, task.records.get("fewest_draws", made)))
            return totals / made
        landmark = np.tile(np.arange(count), rounds)
        successors, targets, ended = task.simulate(states[landmark], actions[landmark])
        if following and not ended.all():
            targets[~ended] += _values(task, following, successors[~ended])
        totals += targets.reshape(rounds, count).sum(axis=0)
        made += rounds


def _values(task: ActionFeatureTask, fit: LevelFit, observations: Array) -> Array:
    """max_a ŵ·φ(s, a) [B], with the features of each distinct state computed once."""
    distinct, inverse = distinct_rows(observations)
    values = [fit.q_values(part[..., fit.columns]).max(axis=1) for part in _features(task, distinct)]
    return np.concatenate(values)[inverse]


def _features(task: ActionFeatureTask, observations: Array) -> Iterator[Array]:
    """φ [B, A, d], a batch at a time."""
    first = task.action_features(observations[:1])
    yield first
    length = max(1, _BATCH_ENTRIES // max(1, first.size))
    for start in range(1, len(observations), length):
        yield task.action_features(observations[start : start + length])


def _nonzero_features(task: ActionFeatureTask, states: Array) -> tuple[Array, Array]:
    """The columns that are not 0 throughout the level, and φ [S·A, d] in those: stacking is then free."""
    columns, parts = np.zeros(0, np.int64), []
    pairs = len(states) * count_actions(task)
    for features in _features(task, states):
        used = np.flatnonzero(features.any(axis=(0, 1)))
        columns = np.append(columns, np.setdiff1d(used, columns))
        if 8 * pairs * len(columns) > limits.ARRAY_BYTES:
            raise MemoryError(OUT_OF_MEMORY)
        parts.append(features.reshape(-1, features.shape[-1])[:, columns])
    # `np.pad` keeps them in column order, in which the spanner is quicker.
    return columns, np.concatenate(
        [np.pad(part, ((0, 0), (0, len(columns) - part.shape[1]))) for part in parts]
    )
