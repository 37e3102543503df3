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
    """Use any agent as a SAT solver, by running it in the simulator of `flip`, which knows no solution.

    The first solution on the way is the answer. Finding none refutes nothing.

    Args:
        formula: A `Cnf` or the path of a DIMACS file.
        agent: A function of a `Task`.
        budget: The episodes for the agent and its policy together.
        seed: The agent's seed.
        rollouts: The most episodes for which the policy that the agent returns is played.
        **flip_options: The options `moves`, `degree`, `horizon` and `start` of `flip`.

    Returns:
        An answer whose `assignment` is a checked solution, bool [n], or None, and whose `failed_attempts`
        counts the episodes that found none.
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
