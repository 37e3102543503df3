"""Algorithms 1 and 2 on a `KeyPrior`, whose products are never listed.

Once the keys are drawn, only the product with those keys is 1, so it alone guides the other bits. If the
attempt fails, that product is 1 on the full assignment or on a prefix whose children are both 0, and is
dropped. Any other is 1 up to its first differing key, where its other child is 1, and 0 afterwards, so it
keeps equation 1.
"""

from typing import NamedTuple

import numpy as np

from hardrl.agents.giving_up import giving_up_on
from hardrl.agents.symbolic.attempts import SLICE_WORK, draw_bit, play_attempt
from hardrl.agents.symbolic.nogoods import Nogoods, is_vetoed, nogoods_of
from hardrl.agents.symbolic.pairs import pairs_hold
from hardrl.agents.symbolic.survivors import (
    Survivors,
    all_products,
    any_left,
    draw_keys,
    has_room,
    rule_out,
    rule_out_all,
    with_room,
)
from hardrl.compiling import inline, kernel
from hardrl.envs.dynamics import FAILURE, Array
from hardrl.envs.noise import new_noise
from hardrl.sat.aggregation import aggregate
from hardrl.tasks.capabilities import GameTask
from hardrl.tasks.game import CompiledEnv
from hardrl.tasks.priors.keys import KeyPrior


class _Functions(NamedTuple):
    """What the products say after the keys."""

    beliefs: Nogoods
    follows: Array
    may_fail: Array
    hindsight: bool


def learn_implicit(task: GameTask, prior: KeyPrior, weight: float, hindsight: bool, memory: int) -> Array:
    """Attempt until success or the end of the budget, and return the bits that were drawn last."""
    game, noise, bits = task.game(), new_noise(task.seed), np.zeros(task.horizon, np.int8)
    beliefs, survivors = aggregate(prior.beliefs), all_products(prior.key_weights(weight))
    functions = _Functions(nogoods_of(beliefs), prior.follows, prior.may_fail, hindsight)
    work = len(bits) + beliefs.num_clauses + hindsight * len(bits) ** 2 // 128
    outcome = FAILURE
    with giving_up_on(task, MemoryError):
        while outcome == FAILURE:
            survivors = with_room(survivors, memory)
            outcome = _attempt_slice(game, survivors, functions, noise, bits, 1 + SLICE_WORK // work)
    return bits


@kernel
def _attempt_slice(
    game: CompiledEnv, survivors: Survivors, functions: _Functions, noise: Array, bits: Array, attempts: int
) -> int:
    """Return the outcome of the last attempt."""
    for _ in range(attempts):
        if not has_room(survivors):
            break
        _draw_attempt(survivors, functions.beliefs, noise, bits)
        outcome = play_attempt(game, bits, len(bits))
        if outcome != FAILURE:
            return outcome
        if any_left(survivors):
            rule_out(survivors, bits)
        if functions.hindsight and not pairs_hold(functions.follows, functions.may_fail, bits):
            rule_out_all(survivors)
    return FAILURE


@inline
def _draw_attempt(survivors: Survivors, beliefs: Nogoods, noise: Array, bits: Array) -> None:
    variable, guided = 0, any_left(survivors)
    if guided:
        draw_keys(survivors, noise, bits)
        variable = len(survivors.weights)
    while guided and variable < len(bits):
        value_0 = not is_vetoed(beliefs, bits, 2 * variable)
        value_1 = not is_vetoed(beliefs, bits, 2 * variable + 1)
        bits[variable] = draw_bit(noise, 1.0 * value_0, 1.0 * value_1)
        variable, guided = variable + 1, value_0 or value_1
    for unguided in range(variable, len(bits)):
        bits[unguided] = draw_bit(noise, 0.0, 0.0)
