"""The compiled contract between a problem and everything that plays it.

A problem's constants are a named tuple, its *model*, and its state is a row of int64. `step` and `observe`
pick the problem's own functions by the model's class at compile time, so one loop serves every problem.

Attributes:
    ONGOING: The outcome of a step after which the episode goes on.
    FAILURE: The outcome of a step that ends the episode without a success.
    SUCCESS: The outcome of a step that ends the episode with a success.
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
    """Advance a state in place. It runs only in compiled code.

    Args:
        model: The problem's constants.
        state: A nonterminal state, int64 [S].
        action: The action to take.
        noise: The random stream, for the draws of `hardrl.envs.noise`.

    Returns:
        The reward, the outcome and the regret. The regrets of an episode sum to that of V* − Q* along it, or
        are 0 where the problem tracks none.
    """
    raise TypeError("step runs only inside compiled code")


def observe(model: NamedTuple, state: Array, observation: Array) -> None:
    """Write every entry of a state's observation. It runs only in compiled code.

    Args:
        model: The problem's constants.
        state: The state, int64 [S].
        observation: The array to fill, of the shape and type of the problem's `raw_space`.
    """
    raise TypeError("observe runs only inside compiled code")


def is_special_case(model: NamedTuple, state_words: int, observation_length: int) -> bool:
    """Whether a batch runs in a copy of its loop that is compiled knowing this test. Compiled code only.

    The compiler drops from that copy each branch of `step` and `observe` that the test decides.
    """
    raise TypeError("is_special_case runs only inside compiled code")


def register_dynamics(
    model_class: type,
    problem_step: Function,
    problem_observe: Function,
    special_case: Function = lambda model, state_words, observation_length: False,
) -> None:
    """Give a problem its dynamics, which every environment and simulator then calls.

    Args:
        model_class: The named tuple of the problem's constants. Its name must be unique among models.
        problem_step: A plain, uncompiled function with the arguments and the result of `step`.
        problem_observe: The same for `observe`.
        special_case: A test of the model and the two lengths. Where it holds, a batch runs in a loop that is
            compiled knowing so, without the branches that it decides. It changes only the speed.
    """
    # They are kept on the class, so that they go along when it is pickled for a worker.
    functions = {"step": problem_step, "observe": problem_observe, "is_special_case": special_case}
    model_class.dynamics = functions  # type: ignore[attr-defined]


def _specialise(generic: Function) -> None:
    @overload(generic, jit_options={**KERNEL_OPTIONS, "forceinline": True}, strict=False)
    def choose(*argument_types: NamedTupleType) -> Function:
        return argument_types[0].instance_class.dynamics[generic.__name__]


_specialise(step)
_specialise(observe)
_specialise(is_special_case)
