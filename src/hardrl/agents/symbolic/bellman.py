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

    `prior` is a list of functions from a tuple of bits to 0 or 1. The default is the prior of Theorem 3.6,
    with `weight` on each right key. It gives up when its record of failures outgrows `memory` MiB.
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

    `prior` is a list of functions v(state, goal), where a goal is a tuple of bits, True or False. The default
    is the prior of Theorem 4.6. The other options are those of `bellman`.
    """
    if isinstance(prior, Sequence):
        return following(learn_listed(task, prior, hindsight=True))
    return following(learn_implicit(task, prior or task.prior("keys"), weight, True, memory))
