"""The compiled contract between a problem and everything that plays it.

A problem's constants are a named tuple, its *model*, and its state is a row of int64. `step` and `observe`
pick the problem's own functions by the model's class at compile time, so one loop serves every problem.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from numba.extending import overload
from numpy.typing import NDArray

from hardrl.compiling import KERNEL_OPTIONS

Array: TypeAlias = NDArray[Any]

# The outcome of a step.
ONGOING, FAILURE, SUCCESS = 0, 1, 2


def step(model: Any, state: Array, action: int, noise: Array) -> tuple[float, int, float]:
    """Advance a nonterminal `state` in place, and return (reward, outcome, regret). Compiled code only.

    The regrets of an episode sum to that of V* − Q* along it, or are 0 where the problem tracks none.
    """
    raise TypeError("step runs only inside compiled code")


def observe(model: Any, state: Array, observation: Array) -> None:
    """Write every entry of the observation of `state`. Compiled code only."""
    raise TypeError("observe runs only inside compiled code")


def register_dynamics(
    model_class: type, problem_step: Callable[..., Any], problem_observe: Callable[..., Any]
) -> None:
    """Make `step` and `observe` call these plain, uncompiled functions for models of `model_class`."""
    for generic, specific in ((step, problem_step), (observe, problem_observe)):
        _specialise(generic, model_class, specific)


def _specialise(generic: Callable[..., Any], model_class: type, specific: Callable[..., Any]) -> None:
    @overload(generic, jit_options={**KERNEL_OPTIONS, "forceinline": True}, strict=False)
    def choose(*argument_types: Any) -> Callable[..., Any] | None:
        return specific if getattr(argument_types[0], "instance_class", None) is model_class else None
