"""How an agent states what it needs of a task, so that a sweep can refuse a bad pairing before any run."""

import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Concatenate, cast

from gymnasium import spaces

from hardrl.errors import InputError
from hardrl.options import check_options, keyword_options, signature_of
from hardrl.tasks.capabilities import required_names
from hardrl.tasks.task import Task
from hardrl.types import Function, Options, Space


def needs[Result](
    *names: str, check: Function | None = None
) -> Callable[[Callable[..., Result]], Callable[Concatenate[Task, ...], Result]]:
    """Declare what an agent needs, so that a sweep refuses a bad pairing before any run.

    The agent then also refuses a task that lacks a capability in the annotation of its first parameter; see
    `hardrl.tasks.capabilities`.

    Args:
        *names: Further names that `task.offers` must hold, such as `"prior:keys"`, or `"discrete actions"`.
        check: A function `(task, **options)` that may refuse more with an `InputError`. It gets every option,
            defaults included, and must take no step.

    Returns:
        A decorator. The agent gains the attribute `check`, which takes what the agent takes and runs whenever
        the agent is called.
    """

    def decorate(agent: Callable[..., Result]) -> Callable[Concatenate[Task, ...], Result]:
        name, kind, defaults = (
            agent.__name__.replace("_", "-"),
            _annotated_task(agent),
            keyword_options(agent, 1),
        )

        def check_task(task: Task, **options: object) -> None:
            if options or any(default is inspect.Parameter.empty for default in defaults.values()):
                check_options(name, agent, 1, options)
            require(name, task, kind, *names)
            if check:
                check(task, **defaults | options)

        @functools.wraps(agent)
        def checked(task: Task, **options: object) -> Result:
            check_task(task, **options)
            return agent(task, **options)

        vars(checked)["check"] = check_task
        return checked

    return decorate


def check_pairing(agent: Function, task: Task, options: Options) -> None:
    """Let an agent that has declared its needs refuse `task`. Any other is taken on trust."""
    if isinstance(agent, functools.partial) and not agent.args:
        check_pairing(agent.func, task, {**agent.keywords, **options})
    elif inspect.isfunction(agent) and hasattr(agent, "check"):
        agent.check(task, **options)


def require[Capable](agent: str, task: Task, kind: Callable[..., Capable], *names: str) -> Capable:
    """`task` as the type `kind`, or a refusal that lists what it lacks of that and of `names`."""
    offered = set(task.offers)
    if "discrete actions" in names and _counts_from_zero(task.action_space):
        offered.add("discrete actions")
    if missing := [name for name in dict.fromkeys([*required_names(kind), *names]) if name not in offered]:
        raise InputError(f"{agent} needs {' and '.join(missing)}, which this task does not offer")
    return cast(Capable, task)


def _annotated_task(agent: Function) -> type[Task]:
    """The annotation of the first parameter. The others may name what exists only for a type checker."""
    kind = next(iter(signature_of(agent).parameters.values())).annotation
    if isinstance(kind, str):
        with suppress(NameError):
            kind = eval(kind, getattr(inspect.unwrap(agent), "__globals__", {}))
    return kind if isinstance(kind, type) and issubclass(kind, Task) else Task


def _counts_from_zero(space: Space) -> bool:
    return isinstance(space, spaces.Discrete) and space.start == 0
