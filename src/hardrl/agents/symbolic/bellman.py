"""Algorithms 1 and 2 of Pinon, Jungers and Delvenne: sample from a set of value functions, and prune it."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from hardrl.agents.needs import needs, require
from hardrl.agents.symbolic.attempts import AssignTask, check_assigns, following
from hardrl.agents.symbolic.implicit import learn_implicit
from hardrl.agents.symbolic.listed import as_universal, checked_functions, learn_listed
from hardrl.agents.symbolic.memory import DEFAULT_MEMORY, check_memory
from hardrl.errors import InputError
from hardrl.options import real_number, signature_of
from hardrl.tasks.priors.keys import KeyPrior, UniversalFunction, ValueFunction
from hardrl.tasks.task import Task
from hardrl.types import Policy

_EVEN = 0.5
_LEAST_WEIGHT = 1e-6  # At 0 the right product would never be drawn.


def _check(
    name: str, arguments: tuple[str, ...], task: AssignTask, weight: float, prior: object, memory: int
) -> None:
    real_number("weight", weight, _LEAST_WEIGHT, 1 - _LEAST_WEIGHT)
    check_memory(task, memory)
    check_assigns(name, task)
    if prior is None:
        require(f"{name}, unless given a list of functions as its prior,", task, Task, "prior:keys")
    elif isinstance(prior, KeyPrior):
        _check_fits(prior, weight, task.horizon)
    else:
        if weight != _EVEN:
            raise InputError(
                "weight applies to the family's prior; in a list, repeat a function to weight it"
            )
        for function in checked_functions("prior", prior):
            _check_signature(name, function, arguments)


def _check_fits(prior: KeyPrior, weight: float, n: int) -> None:
    widths = [part.num_vars for part in prior.beliefs]
    sizes = (sum(widths), prior.follows.shape, prior.may_fail.shape)
    if sizes != (n, (n, 2, 2), (n, 2)) or not all(widths):
        raise InputError(f"the prior does not fit this task's {n:,} variables")
    weights = prior.key_weights(weight)
    if weights.shape != (len(widths), 2) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"the prior's key weights must be probabilities [{len(widths):,}, 2], a row a part")


def _check_signature(name: str, function: Callable[..., int], arguments: tuple[str, ...]) -> None:
    try:
        signature_of(function).bind(*arguments)
    except TypeError as error:
        raise InputError(f"{name} calls each function as v({', '.join(arguments)}): {error}") from None
    except ValueError:  # Some built-in functions have no signature.
        pass


@needs(check=partial(_check, "bellman", ("prefix",)))
def bellman(
    task: AssignTask,
    *,
    weight: float = _EVEN,
    prior: KeyPrior | Sequence[ValueFunction] | None = None,
    memory: int = DEFAULT_MEMORY,
) -> Policy:
    """Algorithm 1: samples from a set of value functions, and drops those that break Bellman's equation.

    It draws each bit in proportion to how many functions give that child 1, or evenly if none does. After a
    failure it drops those that give the full assignment 1, or that break v(x) = max(v(x, 0), v(x, 1)) on one
    of its nonempty prefixes. The algorithms' numbers are those of Pinon, Jungers and Delvenne.

    Args:
        task: It must set a formula's variables in order, and offer `"prior:keys"` unless you give a `prior`.
        weight: The weight that the family's prior puts on each right key, from 10⁻⁶ to 1 − 10⁻⁶.
        prior: Your own list of functions from a tuple of bits to 0 or 1. To weight one, repeat it. The
            default is the family's `KeyPrior`, that of Theorem 3.6.
        memory: The size in MiB that a table of what it learned may reach, at most 4,096. A table briefly
            takes up to twice that while it grows. Past the limit, the agent gives up.

    Returns:
        A policy that replays its solution, if it found one.

    Records:
        functions_left: With a list as the prior, how many of its functions remain.
    """
    if isinstance(prior, Sequence):
        return following(learn_listed(task, [as_universal(value) for value in prior], hindsight=False))
    return following(learn_implicit(task, prior or task.prior("keys"), weight, False, memory))


@needs(check=partial(_check, "bellman-hindsight", ("state", "goal")))
def bellman_hindsight(
    task: AssignTask,
    *,
    weight: float = _EVEN,
    prior: KeyPrior | Sequence[UniversalFunction] | None = None,
    memory: int = DEFAULT_MEMORY,
) -> Policy:
    """Algorithm 2: bellman with hindsight, which also takes every later state of an attempt as a goal.

    Its functions v(state, goal) say whether the goal can be reached. A state is a tuple of bits, and a goal
    is a tuple, or True or False, where an attempt ends. It aims for True. It takes v(s, s) = 1, and v = 0
    from True or False to anything else, without calling your function.

    Args:
        task: It must be as for `bellman`.
        weight: The weight that the family's prior puts on each right key, from 10⁻⁶ to 1 − 10⁻⁶.
        prior: Your own list of functions v(state, goal). The default is the family's `KeyPrior`, that of
            Theorem 4.6.
        memory: The size in MiB that a table may reach, as for `bellman`.

    Returns:
        A policy that replays its solution, if it found one.

    Records:
        functions_left: With a list as the prior, how many of its functions remain.
    """
    if isinstance(prior, Sequence):
        return following(learn_listed(task, prior, hindsight=True))
    return following(learn_implicit(task, prior or task.prior("keys"), weight, True, memory))
