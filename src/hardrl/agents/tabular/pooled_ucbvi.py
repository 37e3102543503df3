"""UCBVI where the dynamics are stationary."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from hardrl import limits
from hardrl.agents.giving_up import OUT_OF_MEMORY, give_up
from hardrl.agents.observations import count_actions
from hardrl.agents.pooling import solve, split
from hardrl.agents.tabular import pooled_model
from hardrl.agents.tabular.model import NONE, SLICE_BACKUPS, fingerprint, has_room
from hardrl.agents.tabular.pooled_model import PooledModel, choose, induct, is_due, learn, visit
from hardrl.compiling import ZERO, kernel
from hardrl.envs.dynamics import ONGOING, Array
from hardrl.envs.noise import new_noise
from hardrl.errors import Stop
from hardrl.tasks.capabilities import GameTask, StationaryTask, has
from hardrl.tasks.game import HALTED, CompiledEnv, look, play, restart
from hardrl.tasks.task import Task
from hardrl.types import Env, Observation, Policy


def pooled_ucbvi(task: StationaryTask, bonus: float) -> Policy:
    model = pooled_model.new_model(task.horizon, count_actions(task), bonus, task.return_range)
    noise, (play_some, first) = new_noise(task.seed), _player(task)
    has_clock = split(task, first)[0] is not None
    with suppress(Stop):
        while not task.stopped:
            if pooled_model.bytes_needed(model) > limits.ARRAY_BYTES:
                give_up(task, OUT_OF_MEMORY)
                break
            model = pooled_model.with_room(model)
            play_some(model, noise)
    count, (low, high) = model.table.head[0]["states"] + 1, task.return_range
    if count == 1:
        return lambda observation: 0
    backup = pooled_model.empirical_backup(model, floor=min(low, 0) - max(high, 0))
    solution = solve(backup, task.horizon, model.starts[:count], has_clock)
    task.record(states=count - 1, value_estimate=solution.start_value, pooled=True)
    numbers = dict(zip(model.table.states["key"][1:count].tolist(), range(1, count), strict=True))

    def policy(observation: Observation) -> int:
        level, state = split(task, observation)
        s = numbers.get(int(fingerprint(state.view(np.uint8))), NONE)
        return int(solution.actions[solution.fixed_level if level is None else level, s])

    return policy


def _player(task: StationaryTask) -> tuple[Callable[[PooledModel, Array], None], Observation]:
    """What plays some episodes, and an observation. Compiled code needs the state as a slice of that."""
    offered: Task = task
    if has(offered, GameTask) and task.observation_space.shape is not None:
        game = offered.game()
        state = task.split_clock(game.observation)[1]
        if (
            isinstance(state, np.ndarray)
            and state.flags.c_contiguous
            and np.shares_memory(state, game.observation)
        ):
            return partial(_play_game, game, state.reshape(-1).view(np.uint8)), game.observation
    env = task.make_env()
    return partial(_play_env, task, env), env.reset()[0]


@kernel
def _play_game(game: CompiledEnv, seen: Array, model: PooledModel, noise: Array) -> None:
    """Play episodes for a moment. `seen` is a view of the state's bytes among those that `look` writes."""
    head = model.table.head[0]
    pause = head.backups + SLICE_BACKUPS
    while has_room(model.table) and head.backups < pause:
        restart(game)
        look(game)
        state, collected = visit(model, seen, ZERO, 0.0), 0.0
        for level in range(len(model.values)):
            action = choose(model, level, state, noise)
            reward, outcome = play(game, action)
            if outcome == HALTED:
                return
            look(game)
            collected += reward
            state = _follow(model, level, state, action, reward, seen, collected, outcome != ONGOING)
            if state == NONE:
                break
        _plan(model)


def _play_env(task: StationaryTask, env: Env, model: PooledModel, noise: Array) -> None:
    """Play one episode."""
    seen, collected = split(task, env.reset()[0], 0)[1].view(np.uint8), 0.0
    state = visit(model, seen, 0, collected)
    for level in range(task.horizon):
        action = choose(model, level, state, noise)
        observation, reward, terminated, truncated, _ = env.step(action)
        collected += float(reward)
        if not (ended := bool(terminated) or level + 1 == task.horizon):
            seen = split(task, observation, level + 1)[1].view(np.uint8)
        state = _follow(model, level, state, action, float(reward), seen, collected, ended)
        if ended or truncated:
            break
    _plan(model)


@kernel
def _follow(
    model: PooledModel,
    level: int,
    state: int,
    action: int,
    reward: float,
    seen: Array,
    collected: float,
    ended: bool,
) -> int:
    """Learn from the step at `level`, and return the next state."""
    successor = NONE if ended or level + 1 == len(model.values) else visit(model, seen, level + 1, collected)
    learn(model, level, state, action, reward, successor)
    return successor


@kernel
def _plan(model: PooledModel) -> None:
    if is_due(model):
        induct(model)
