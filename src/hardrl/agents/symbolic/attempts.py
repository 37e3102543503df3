"""Playing an assignment through the counted game. `bits` is int8 [n] in all of this package."""

import numpy as np

from hardrl.agents.observations import count_actions
from hardrl.agents.symbolic.memory import cell
from hardrl.compiling import inline, kernel
from hardrl.envs.dynamics import ONGOING, Array
from hardrl.envs.noise import uniform
from hardrl.errors import InputError
from hardrl.tasks.capabilities import GameTask, HasFormula
from hardrl.tasks.game import CompiledEnv, play, restart
from hardrl.types import Observation, Policy

# Compiled loops return to Python after about this many elementary steps.
SLICE_WORK = 2**22


class AssignTask(GameTask, HasFormula):
    """A task whose episodes assign the variables of a formula in order."""


def check_assigns(agent: str, task: AssignTask) -> None:
    """Other tasks offer a formula too, and compiled code would index its variables by their steps."""
    if "flips" in task.offers or (task.horizon, count_actions(task)) != (task.formula.num_vars, 2):
        raise InputError(f"{agent} needs a task, such as aggregate, whose step i sets variable i")


@inline
def draw_bit(noise: Array, mass_0: float, mass_1: float) -> int:
    """P(0) = V_0 / (V_0 + V_1), or 1/2 if both are 0 (Definition 3.3). It always takes one draw."""
    u, total = uniform(noise), mass_0 + mass_1
    return int(u * total >= mass_0) if total > 0 else int(u >= 0.5)


@kernel
def play_attempt(game: CompiledEnv, bits: Array, steps: int) -> int:
    """Play the first `steps` bits as one episode, and return the last outcome."""
    restart(game)
    for variable in range(steps):
        _, outcome = play(game, cell(bits, variable))
        if outcome != ONGOING:
            return outcome
    return ONGOING


def following(bits: Array) -> Policy:
    """The policy that plays `bits`."""

    def policy(observation: Observation) -> int:
        flat = observation["observation"] if isinstance(observation, dict) else observation
        return int(bits[np.count_nonzero(np.asarray(flat)[: len(bits) - 1])])

    return policy
