"""TensorPlan (Weisz, Amortila, Janzer, Abbasi-Yadkori, Jiang and Szepesvári, 2021), for linear V* alone.

Some action has Δ_a(s, θ*) = 0 at every state, so Π_a Δ_a = 0, which is linear in the tensor (1, θ)^⊗A.
Without noise, at most binom(d + A, A) states can therefore each rule out a θ that the earlier ones allowed.
A bound on the product is fragile under noise, so its zero set is kept as min_a |Δ_a| ≤ τ, by branching.
"""

from collections.abc import Hashable, Sequence
from contextlib import closing, suppress
from copy import deepcopy
from math import inf

import numpy as np

from hardrl import limits
from hardrl.agents.linear.branching import Tree
from hardrl.agents.linear.consistency import (
    ConsistentPolicy,
    Differences,
    PlanningTask,
    Simulator,
    Unaffordable,
)
from hardrl.agents.linear.program import MOST_COLUMNS, Program, Row
from hardrl.agents.linear.states import key_of
from hardrl.agents.linear.whitening import Whitening
from hardrl.agents.needs import needs
from hardrl.agents.observations import count_actions, require_arrays
from hardrl.envs.dynamics import Array
from hardrl.errors import Stop
from hardrl.tasks.task import Task
from hardrl.types import Observation, Policy

_DRAWS, _LEAST_DRAWS = 10_000, 16
_STATES_TO_AFFORD = 50  # whose every draw ends an episode
_SOLVES_PER_STEP = 2000
_MOST_LOSS = 0.05  # of the range of returns, for a plan that is recorded as optimistic
_ROUNDING = 1e-9


def _check(task: PlanningTask, *, draws: int | None, rollouts: int, solves: int) -> None:
    require_arrays("tensorplan", task)
    limits.whole_number("draws", _DRAWS if draws is None else draws, most=10**9)
    limits.whole_number("rollouts", rollouts, most=limits.BATCH)
    limits.whole_number("solves", solves)
    with closing(task.make_env()) as env:
        dimension = len(task.state_features(env.reset()[0]))
    limits.whole_number("the dimension of state_features", dimension, most=MOST_COLUMNS)


@needs("discrete actions", check=_check)
def tensorplan(
    task: PlanningTask, *, draws: int | None = None, rollouts: int = 60, solves: int = 20_000
) -> Policy:
    """Finds an optimistic linear V* that some action bears out at every state. It simulates when acting too.

    It takes the most optimistic θ for which, at every stored state, some action has r + θ·ψ(s′) − θ·ψ(s)
    within τ of 0 on average. It follows those actions, stores the first state that has none, and starts
    again. A poor policy's value can be consistent too, so trust a plan only if it is also `optimistic`.

    Args:
        task: It must have discrete actions and observations that are not `Dict` or `Tuple`, and offer
            `simulate` and up to 2,000 `state_features`.
        draws: The most samples of an action at a state, up to 10⁹. It sets the tolerance τ = 2/√draws of the
            range of returns, or 0.02/H for an action whose draws all agree. The default is max(10,000,
            256H²), and less on a short budget.
        rollouts: The episodes that must meet no inconsistent state before a θ is accepted.
        solves: The most linear programs in the whole run.

    Returns:
        A policy that simulates once for each new state, out of the task's budget. Once that is spent, it acts
        as at the known state with the nearest features, which carries no guarantee.

    Records:
        consistent: Whether θ passed its rollouts.
        optimistic: Whether it proved that no other θ promises τ more, and τ and the shortfall together lose
            at most 0.05 of the range of returns. Unless `task.feature_error` is 0, the plan must also earn
            nearly the top of the range.
        misspecified: Whether no θ fits the stored states.
        stored_states: How many states it stored.
        value_estimate: Its estimate of the start's value.
        shortfall: The measured sum of the errors along an episode. The policy may earn that much less than
            the estimate.
        draws: The number of draws that it used.
    """
    planner = _Planner(Simulator(task, int(draws or _fitted_draws(task))), int(rollouts), int(solves))
    try:
        with suppress(Stop, Unaffordable):
            planner.plan()
    finally:
        planner.record()
    return planner.policy


def _fitted_draws(task: Task) -> int:
    """Enough for τ ≤ 1/8H, as errors add up along an episode, unless the budget is short of that."""
    affordable = task.remaining // (_STATES_TO_AFFORD * count_actions(task))
    return max(_LEAST_DRAWS, min(max(_DRAWS, (16 * task.horizon) ** 2), affordable))


class _Planner:
    def __init__(self, simulator: Simulator, rollouts: int, solves: int) -> None:
        self._simulator, self._task, self._solves = simulator, simulator.task, solves
        with closing(self._task.make_env()) as env:
            self._starts = [deepcopy(env.reset()[0]) for _ in range(rollouts)]
        psi = simulator.features.states(self._starts).psi
        self._start, self._seen = psi.mean(axis=0), Whitening(psi.shape[1])
        self._seen.add(np.unique(psi, axis=0))
        self._stored: dict[Hashable, Differences] = {}
        self._tree, self._consistent, self._most_paid = Tree(), False, 0.0
        self._shortfall = 0.0  # by how much the consistent θ's policy may miss its promise
        self._floor = -inf  # what a θ must promise to replace the consistent one, in ranges of returns
        self.policy = ConsistentPolicy(simulator, np.zeros_like(self._start), self._stored)

    def plan(self) -> None:
        """A poor policy's value is consistent too, so go on until no θ promises more than the one passed."""
        while self._solves > 0 and (theta := self._optimistic()) is not None:
            policy = ConsistentPolicy(self._simulator, theta, self._stored)
            if not self._consistent:
                self.policy = policy
            if (observation := self._inconsistent_state(policy)) is None:
                self.policy, self._consistent = policy, True
                self._floor = (self._start @ theta + self._simulator.tolerance) / self._simulator.spread
            else:
                # Fresh draws, since those that singled the state out are biased against θ.
                self._stored[key_of(observation)] = self._simulator.differences(observation, self._seen)

    def record(self) -> None:
        simulator, is_best = self._simulator, self._tree.bound <= self._floor + _ROUNDING
        promise = self._start @ self.policy.theta
        # Errors in the features can rule out the true θ, and then only the range of returns bounds V*.
        missed = inf if self._task.feature_error else simulator.tolerance
        loss = min(missed, self._task.return_range[1] - promise) + self._shortfall
        self._task.record(
            consistent=self._consistent,
            optimistic=self._consistent and is_best and loss <= _MOST_LOSS * simulator.spread,
            shortfall=self._shortfall,
            misspecified=not self._consistent and self._tree.bound == -inf,
            stored_states=len(self._stored),
            value_estimate=promise,
            draws=self._simulator.draws,
        )

    def _inconsistent_state(self, policy: ConsistentPolicy) -> Observation | None:
        """The first state on the policy's rollouts at which no action is consistent, or None."""
        errors = 0.0
        for observation in self._starts:
            paid = 0.0
            for _ in range(self._task.horizon):
                action, consistent, error = policy.decide(observation)
                errors += error
                if not consistent:
                    return observation
                successors, rewards, ended = self._simulator.step(np.array([observation]), np.array([action]))
                observation, paid = successors[0], paid + rewards[0]
                self._most_paid = max(self._most_paid, abs(paid))
                if ended[0]:
                    break
        self._shortfall = errors / len(self._starts)
        return None

    def _optimistic(self) -> Array | None:
        """The θ of the highest θ·ψ(s₀), to within τ, that is consistent at every stored state."""
        basis, unit = self._seen.basis(), self._simulator.spread
        tolerance, shape = self._simulator.tolerance / unit, (len(self._stored), self._simulator.num_actions)
        rewards = np.reshape([stored.rewards for stored in self._stored.values()], shape) / unit
        slopes = np.reshape([stored.slopes for stored in self._stored.values()], (*shape, len(basis))) @ basis

        widths = np.reshape([stored.tolerances for stored in self._stored.values()], shape) / unit

        def row(pair: tuple[int, int]) -> Row:
            return Row(slopes[pair], tight=(-rewards[pair] - widths[pair], -rewards[pair] + widths[pair]))

        def inspect(point: Array) -> tuple[Sequence[Hashable], Sequence[Hashable]]:
            errors = np.abs(rewards + slopes @ point)
            (broken,) = np.nonzero((errors > 1.01 * widths).all(axis=1))
            if not len(broken):
                return [], []
            state = int(broken[0])  # States stored early lie near the start, and bear most on the bound.
            return [], [(state, action) for action in np.argsort(errors[state]).tolist()]

        low, high = np.array(self._task.return_range)[:, None] / unit
        box = max(-low[0], high[0]) + max(1.0, self._most_paid / unit)  # V* is a return less what was paid.
        program = Program(self._start @ basis, box, self._start[None] @ basis, low, high, row)
        point = self._tree.search(
            program, inspect, self._floor, min(self._solves, _SOLVES_PER_STEP), gain=tolerance
        )
        if point is None:
            point = self._tree.search(program, inspect, self._floor, self._solves - program.solves)
        self._solves -= program.solves
        return None if point is None else basis @ point * unit
