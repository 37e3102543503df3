"""The compiled contract between a problem and everything that plays it.

A problem's constants are a named tuple, its *model*, and its state is a row of int64. `step` and `observe`
pick the problem's own functions by the model's class at compile time, so one loop serves every problem.
"""

from typing import Any, NamedTuple

from numba.extending import overload
from numba.types import NamedTuple as NamedTupleType
from numpy.typing import NDArray

from hardrl.compiling import KERNEL_OPTIONS
from hardrl.types import Function

type Array = NDArray[Any]

# The outcome of a step.
ONGOING, FAILURE, SUCCESS = 0, 1, 2


def step(model: NamedTuple, state: Array, action: int, noise: Array) -> tuple[float, int, float]:
    """Advance a nonterminal `state` in place, and return (reward, outcome, regret). Compiled code only.

    The regrets of an episode sum to that of V* − Q* along it, or are 0 where the problem tracks none.
    """
    raise TypeError("step runs only inside compiled code")


def observe(model: NamedTuple, state: Array, observation: Array) -> None:
    """Write every entry of the observation of `state`. Compiled code only."""
    raise TypeError("observe runs only inside compiled code")


def register_dynamics(model_class: type, problem_step: Function, problem_observe: Function) -> None:
    """Make `step` and `observe` call these plain, uncompiled functions for models of `model_class`."""
    # They are kept on the class, so that they go along when it is pickled for a worker.
    model_class.dynamics = {"step": problem_step, "observe": problem_observe}  # type: ignore[attr-defined]


def _specialise(generic: Function) -> None:
    @overload(generic, jit_options={**KERNEL_OPTIONS, "forceinline": True}, strict=False)
    def choose(*argument_types: NamedTupleType) -> Function:
        return argument_types[0].instance_class.dynamics[generic.__name__]


_specialise(step)
_specialise(observe)
