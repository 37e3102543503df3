"""Any agent as a SAT solver, by Mahajan's reduction: run it in the simulator that knows no solution."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from hardrl.envs.dynamics import Array
from hardrl.envs.flip.instances import Source
from hardrl.envs.flip.simulator import FlipSimulator
from hardrl.envs.single import ProblemEnv
from hardrl.errors import Stop
from hardrl.limits import whole_number
from hardrl.options import check_options
from hardrl.tasks.families import agent_seed
from hardrl.tasks.task import Policy, Task


@dataclass(frozen=True)
class Decision:
    """`assignment`, bool [n], satisfies the formula. None does not prove that no assignment does."""

    assignment: Array | None
    failed_attempts: int


class _WitnessTask(Task):
    """Any solution decides the formula, even one that was simulated from a state that no path had reached."""

    def _follow_paths(self, observations: Any, successors: Any, ended: Array, won: Array) -> int | None:
        return int(won.argmax()) if won.any() else None


def decide(
    formula: Source,
    agent: Callable[[Task], Any],
    *,
    budget: int,
    seed: int = 0,
    rollouts: int = 32,
    **flip_options: Any,
) -> Decision:
    """Give `agent` up to `budget` episodes, then play the policy that it returns `rollouts` times more.

    The first solution on the way ends both. The options are `moves`, `degree`, `horizon` and `start`.
    """
    check_options("the flip simulator", FlipSimulator, 1, flip_options)
    seed, rollouts = whole_number("seed", seed, least=0), whole_number("rollouts", rollouts, least=0)
    simulator = FlipSimulator(formula, **flip_options)
    size = simulator.original.num_vars
    task = _WitnessTask.from_problem(
        simulator, budget=budget, seed=agent_seed(size, seed), size=size, stops_on_success=True
    )
    if simulator.starts_solved:
        return Decision(_checked(simulator, simulator.start_assignment), 0)

    played, last = 0, None
    with suppress(Stop):
        policy = agent(task)
        while callable(policy) and played < rollouts and last is None and not task.solved:
            played += 1
            last = _winning_observation(simulator, policy)
    if task.solved:
        last = task.winning_observation
    if last is None:
        return Decision(None, task.episodes + played)
    return Decision(_checked(simulator, simulator.assignment(last)), task.episodes + played - 1)


def _winning_observation(simulator: FlipSimulator, policy: Policy) -> Array | None:
    """The last observation of one episode under `policy`, if that is a solution."""
    env, ended = ProblemEnv(simulator), False
    observation, info = env.reset(seed=0)
    while not ended:
        observation, _, ended, _, info = env.step(policy(observation))
    return observation if info["is_success"] else None


def _checked(simulator: FlipSimulator, played: Array) -> Array:
    """The values of the formula's own variables, which come before any that conversion added."""
    assignment = played[: simulator.original.num_vars].copy()
    if not simulator.original.satisfied_by(assignment):
        raise RuntimeError("the flip simulator took an assignment for a solution that is none")
    return assignment
