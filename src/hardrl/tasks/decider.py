"""Any agent as a SAT solver, by Mahajan's reduction: run it in the simulator that knows no solution."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from hardrl.envs.dynamics import Array
from hardrl.envs.formulas.flip.simulator import FlipSimulator
from hardrl.errors import Stop
from hardrl.limits import whole_number
from hardrl.options import check_options
from hardrl.sat.dimacs import Source
from hardrl.tasks.playout import play_policy
from hardrl.tasks.solving import Answer
from hardrl.tasks.task import Task


def decide(
    formula: Source,
    agent: Callable[[Task], object],
    *,
    budget: int,
    seed: int = 0,
    rollouts: int = 32,
    **flip_options: Any,
) -> Answer:
    """Run `agent`, then the policy that it returns for up to `rollouts` episodes, all within `budget`.

    The first solution on the way is the answer. Finding none refutes nothing. The options are `moves`,
    `degree`, `horizon` and `start`.
    """
    check_options("the flip simulator", FlipSimulator, 1, flip_options)
    rollouts = whole_number("rollouts", rollouts, least=0)
    simulator = FlipSimulator(formula, **flip_options)
    settings = {"seed": seed, "size": simulator.original.num_vars, "stops_on_success": True}
    task = Task.from_problem(simulator, budget=budget, **settings)
    if simulator.starts_solved:
        return Answer(_checked(simulator, simulator.start_assignment), 0)

    with suppress(Stop):
        policy = agent(task)
        if trials := min(rollouts, task.remaining):
            play_policy(task, policy, simulator, trials)
    if task.solved:
        return Answer(_checked(simulator, simulator.assignment(task.winning_observation)), task.episodes - 1)
    return Answer(None, task.episodes)


def _checked(simulator: FlipSimulator, played: Array) -> Array | None:
    """The values of the formula's own variables, if they satisfy it. Those of a conversion come after."""
    assignment = played[: simulator.original.num_vars].copy()
    return assignment if simulator.original.satisfied_by(assignment) else None
