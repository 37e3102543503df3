"""The task of the run that this process is making, which `hardrl/Task-v0` stands for."""

from collections.abc import Iterator
from contextlib import contextmanager

from hardrl.envs import registry
from hardrl.errors import InputError
from hardrl.tasks.task import Task
from hardrl.types import Env, VectorEnv

_current: list[Task] = []


@contextmanager
def as_current(task: Task) -> Iterator[None]:
    def refuse_an_uncounted_start(name: str) -> None:
        if not (task.largest_batch or task.steps):
            raise InputError(
                f"{registry.gymnasium_id(name)} is not this run's problem, and its episodes would go "
                f"uncounted. Use task.make_env(), or the id {registry.TASK_ID}"
            )

    _current.append(task)
    registry.before_building.append(refuse_an_uncounted_start)
    try:
        yield
    finally:
        _current.pop()
        registry.before_building.pop()


def make_env(**options: object) -> Env:
    return _task().make_env(**options)


def make_vec(num_envs: int, **options: object) -> VectorEnv:
    return _task().make_vec(num_envs, **options)


def _task() -> Task:
    if not _current:
        raise InputError(
            f"{registry.TASK_ID} is the environment of a run, so it exists only inside a sweep. "
            "Give a spawned child task.make_env instead"
        )
    return _current[-1]
