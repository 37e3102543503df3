"""Algorithms 1 and 2 on a list of Python functions."""

from collections.abc import Callable, Sequence

import numpy as np

from hardrl.agents.symbolic.attempts import draw_bit, play_attempt
from hardrl.envs.dynamics import FAILURE, Array
from hardrl.envs.noise import new_noise
from hardrl.errors import InputError
from hardrl.tasks.capabilities import GameTask
from hardrl.tasks.priors.keys import Prefix, State, UniversalFunction, ValueFunction
from hardrl.types import Function


def checked_functions(name: str, functions: object) -> Sequence[Callable[..., int]]:
    if not isinstance(functions, list | tuple) or not functions or not all(map(callable, functions)):
        raise InputError(f"{name} must be a list of one or more functions, not {functions!r:.60}")
    return functions


def evaluate(function: Function, *states: State) -> int:
    value = function(*states)
    if not (isinstance(value, int) or np.ndim(value) == 0) or value not in (0, 1):
        raise InputError(f"a value function must return 0 or 1, but one gave {value!r:.60} on {states!r:.60}")
    return int(value)


def reaches(function: UniversalFunction, state: State, goal: State) -> int:
    """v(state, goal), with v(s, s) = 1 (Definition 4.2) and nothing else reached from True or False."""
    return int(state == goal) if state == goal or isinstance(state, bool) else evaluate(function, state, goal)


def as_universal(value: ValueFunction) -> UniversalFunction:
    """`value` as a function that is only ever asked for the goal True."""
    function: Callable[..., int] = value
    return lambda state, goal: function(state)


def learn_listed(task: GameTask, functions: Sequence[UniversalFunction], hindsight: bool) -> Array:
    """Attempt until success or the end of the budget, and return the bits that were drawn last."""
    game, noise = task.game(), new_noise(task.seed)
    while True:
        task.record(functions_left=len(functions))
        attempt = _draw_attempt(functions, noise, task.horizon)
        bits = np.array(attempt, np.int8)
        if play_attempt(game, bits, len(bits)) != FAILURE:
            return bits
        prefixes = [attempt[:i] for i in range(1, len(attempt) + 1)]
        equations: list[tuple[Prefix, State]] = [(prefix, True) for prefix in prefixes]
        if hindsight:
            goals: list[State] = [*prefixes, False]
            equations += [(prefix, goal) for prefix in prefixes for goal in goals[len(prefix) :]]
        functions = [v for v in functions if all(_holds(v, *pair, len(attempt)) for pair in equations)]


def _draw_attempt(functions: Sequence[UniversalFunction], noise: Array, n: int) -> Prefix:
    prefix: Prefix = ()
    for _ in range(n):
        counts = (float(sum(evaluate(v, (*prefix, bit), True) for v in functions)) for bit in (0, 1))
        prefix += (draw_bit(noise, *counts),)
    return prefix


def _holds(v: UniversalFunction, state: Prefix, goal: State, n: int) -> bool:
    """v(a, b) = max(v(D(a, 0), b), v(D(a, 1), b)) on a failed attempt (equation 3; 1 for the goal True)."""
    children: list[State] = [(*state, 0), (*state, 1)] if len(state) < n else [False]
    return reaches(v, state, goal) == max(reaches(v, child, goal) for child in children)
