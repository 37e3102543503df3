"""The task of the run that this process belongs to, which `hardrl/Task-v0` stands for."""

import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium

from hardrl.envs import registry
from hardrl.envs.vector import stepped_in_turn
from hardrl.errors import InputError
from hardrl.tasks.flat import FLAT
from hardrl.tasks.task import Task
from hardrl.types import Env, Options, VectorEnv

TASK_FILE = "HARDRL_TASK"  # The variable that leads a program to the pickle of its run's `Current`.


class Current(NamedTuple):
    task: Task
    view: Options  # the options that the id stands for
    folders: Sequence[str] = ()  # where another process finds the modules that a user's family imports late
    on_load: Callable[[], None] | None = None  # called in that process


_current: list[Current] = []
inherited: list[bytes] = []  # The pickle that a spawned child got from its parent, loaded on first use.


@contextmanager
def as_current(task: Task, view: Options | None = None) -> Iterator[None]:
    def refuse_an_uncounted_start(name: str) -> None:
        if not (task.largest_batch or task.steps):
            raise InputError(
                f"{registry.gymnasium_id(name)} is not this run's problem, and its episodes would go "
                f"uncounted. Use task.make_env(), or the id {registry.TASK_ID} ({{env_id}} in a command)"
            )

    _current.append(Current(task, view or {}))
    registry.before_building.append(refuse_an_uncounted_start)
    try:
        yield
    finally:
        _current.pop()
        registry.before_building.pop()


@registry.with_metadata
def make_env(**options: object) -> Env:
    return current().task.make_env(**_with_view(options))


def make_vec(
    num_envs: int,
    max_episode_steps: int | None = None,
    disable_env_checker: bool | None = None,
    **options: Any,
) -> VectorEnv:
    if max_episode_steps not in (None, -1):
        # The limit stands outside the count, for which a truncated episode is an abandoned one.
        make = partial(gymnasium.make, registry.TASK_ID, max_episode_steps, disable_env_checker)
        return stepped_in_turn(make, num_envs, **options)
    return current().task.make_vec(num_envs, **_with_view(options))


def current() -> Current:
    if not _current:
        _current.append(_load())
    return _current[-1]


def _with_view(options: dict[str, object]) -> Options:
    return {FLAT: True, **current().view, **options}


def _load() -> Current:
    if not (inherited or TASK_FILE in os.environ):
        raise InputError(
            f"{registry.TASK_ID} is the environment of a run, so it exists only inside a sweep. Start a "
            "program that uses it with --command, or with hardrl.command(...)(task)"
        )
    loaded: Current | Exception = pickle.loads(
        inherited[0] if inherited else Path(os.environ[TASK_FILE]).read_bytes()
    )
    if isinstance(loaded, Exception):
        raise loaded
    sys.path += [folder for folder in loaded.folders if folder not in sys.path]
    if loaded.on_load:
        loaded.on_load()
    if not inherited:
        loaded.task._counter.join()
    return loaded
