"""UCBVI (Azar, Osband and Munos, 2017): optimism, dynamic programming and a bonus."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from hardrl import limits
from hardrl.agents.giving_up import OUT_OF_MEMORY, give_up
from hardrl.agents.needs import needs
from hardrl.agents.observations import as_vector, count_actions
from hardrl.agents.tabular.model import (
    NONE,
    SLICE_BACKUPS,
    Model,
    bytes_needed,
    choose,
    drop_bonus,
    fingerprint,
    has_room,
    induct,
    learn,
    new_model,
    packed,
    visit,
    with_room,
)
from hardrl.agents.tabular.pooled_ucbvi import pooled_ucbvi
from hardrl.compiling import ZERO, kernel
from hardrl.envs.dynamics import ONGOING, Array
from hardrl.envs.noise import new_noise
from hardrl.errors import Stop
from hardrl.options import real_number
from hardrl.tasks.capabilities import GameTask, StationaryTask, has
from hardrl.tasks.game import HALTED, CompiledEnv, look, play, restart
from hardrl.tasks.task import Task
from hardrl.types import Env, Observation, Policy, Space


def _check(task: Task, *, bonus: float) -> None:
    real_number("bonus", bonus, least=1e-9, most=1e9)


@needs("discrete actions", "known horizon", check=_check)
def ucbvi(task: Task, *, bonus: float = 0.15) -> Policy:
    """Plans optimistically in a table of the states seen; its cost is polynomial in their number.

    For a pair with n draws of r + V(s′), of mean m and variance σ², it plans with

        Q = m + min(U − m, √(2σ²L/n) + (U − m)·L/(n + L)),    L = bonus · ln(1 + visits of the state)

    U is the highest return less the reward collected on the way. An action that is untried, or tried fewer
    than ln(visits / 10A) times, is worth U. Where the task declares stationary dynamics, all levels pool
    their counts. Otherwise the level is part of the state.

    When it pools, U is the highest return plus the least cost paid on the way to the state. A new count then
    changes every level, so it solves the whole model less often as the data grow.

    Args:
        task: It must have discrete actions and a known horizon, and its `return_range` must hold every
            return.
        bonus: Scales L, from 10⁻⁹ to 10⁹. The default is far below what the proofs need, so raise it if
            rewards are noisier than `return_range` says.

    Returns:
        The best policy in the empirical model, without any bonus. It takes action 0 in a state that it never
        saw.

    Records:
        states: How many states it has seen.
        value_estimate: Its estimate of the start's value.
        pooled: True if the levels shared their counts.
    """
    if has(task, StationaryTask):
        return pooled_ucbvi(task, bonus)
    model = new_model(task.horizon, count_actions(task), bonus, task.return_range)
    noise, play_some = new_noise(task.seed), _player(task)
    with suppress(Stop):
        while not task.stopped:
            if bytes_needed(model) > limits.ARRAY_BYTES:
                give_up(task, OUT_OF_MEMORY)
                break
            model = packed(with_room(model))
            play_some(model, noise)
    actions = np.zeros(model.head[0]["states"] + 1, np.int64)
    drop_bonus(model, noise, actions)
    states = model.states[: len(actions)]
    starts = states[1:][states["level"][1:] == 0]
    if len(starts):
        task.record(
            states=len(states) - 1, value_estimate=np.average(starts["value"], weights=starts["visits"])
        )
    return _table_policy(task.observation_space, states, actions)


def _player(task: Task) -> Callable[[Model, Array], None]:
    if has(task, GameTask) and task.observation_space.shape is not None:
        game = task.game()
        return partial(_play_game, game, game.observation.reshape(-1).view(np.uint8))
    return partial(_play_env, task.make_env())


@kernel
def _play_game(game: CompiledEnv, seen: Array, model: Model, noise: Array) -> None:
    """Play episodes for a moment. `seen` is a view of the bytes that `look` writes."""
    pause = model.head[0].backups + SLICE_BACKUPS
    while has_room(model) and model.head[0].backups < pause:
        restart(game)
        look(game)
        state, collected = visit(model, seen, ZERO, 0.0), 0.0
        for level in range(1, len(model.stale) + 1):
            action = choose(model, state, noise)
            reward, outcome = play(game, action)
            if outcome == HALTED:
                return
            look(game)
            collected += reward
            state = _follow(model, state, action, reward, seen, level, collected, outcome != ONGOING)
            if state == NONE:
                break


def _play_env(env: Env, model: Model, noise: Array) -> None:
    """Play one episode."""
    space, collected = env.observation_space, 0.0
    state = visit(model, _bytes(space, env.reset()[0]), 0, collected)
    for level in range(1, len(model.stale) + 1):
        action = choose(model, state, noise)
        observation, reward, terminated, truncated, _ = env.step(action)
        collected += float(reward)
        seen, ended = _bytes(space, observation), bool(terminated or truncated)
        state = _follow(model, state, action, float(reward), seen, level, collected, ended)
        if state == NONE:
            break


@kernel
def _follow(
    model: Model,
    state: int,
    action: int,
    reward: float,
    seen: Array,
    level: int,
    collected: float,
    ended: bool,
) -> int:
    """Learn from a step that led to `level`, and return the next state. After the last step, plan anew."""
    successor = NONE if ended or level == len(model.stale) else visit(model, seen, level, collected)
    learn(model, state, action, reward, successor)
    if successor == NONE:
        induct(model)
    return successor


def _bytes(space: Space, observation: Observation) -> Array:
    return as_vector(space, observation).view(np.uint8)


def _table_policy(space: Space, states: Array, actions: Array) -> Policy:
    """An observation met at several levels acts as at the most visited. An unknown one takes action 0."""
    order = np.lexsort((-states["visits"], states["key"]))
    keys, actions = states["key"][order], actions[order]

    def policy(observation: Observation) -> int:
        key = np.uint64(fingerprint(_bytes(space, observation)))
        row = np.searchsorted(keys, key)
        return int(actions[row]) if row < len(keys) and keys[row] == key else 0

    return policy
