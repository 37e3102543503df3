"""How an agent states what it needs of a task, so that a sweep can refuse a bad pairing before any run."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from gymnasium import spaces

from hardrl.errors import InputError
from hardrl.options import check_options
from hardrl.tasks.task import Task

Agent = TypeVar("Agent", bound=Callable[..., Any])


def needs(*required: str, check: Callable[..., object] | None = None) -> Callable[[Agent], Agent]:
    """Declare the names that `task.offers` must hold, or "discrete actions".

    `check(task, **options)` may refuse more with an InputError, and must take no step. The agent gains the
    attribute `check`, with the same signature, which also runs whenever it is called.
    """

    def decorate(agent: Agent) -> Agent:
        name = agent.__name__.replace("_", "-")

        def check_task(task: Task, **options: Any) -> None:
            check_options(name, agent, 1, options)
            require(name, task, *required)
            if check:
                check(task, **options)

        @functools.wraps(agent)
        def checked(task: Task, **options: Any) -> Any:
            check_task(task, **options)
            return agent(task, **options)

        vars(checked)["check"] = check_task
        return cast(Agent, checked)

    return decorate


def check_pairing(agent: Callable[..., Any], task: Task, options: Mapping[str, Any]) -> None:
    """Let an agent that has declared its needs refuse `task`. Any other is taken on trust."""
    if isinstance(agent, functools.partial) and not agent.args:
        check_pairing(agent.func, task, {**agent.keywords, **options})
    elif inspect.isfunction(agent) and hasattr(agent, "check"):
        agent.check(task, **options)


def require(agent: str, task: Task, *required: str) -> None:
    """Refuse `task`, naming each of `required` that it lacks."""
    offered = set(task.offers)
    if "discrete actions" in required and _counts_from_zero(task.action_space):
        offered.add("discrete actions")
    if missing := [name for name in required if name not in offered]:
        raise InputError(f"{agent} needs {' and '.join(missing)}, which this task does not offer")


def _counts_from_zero(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.Discrete) and space.start == 0
