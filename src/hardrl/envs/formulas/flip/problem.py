"""The flip problem with its hidden solution: rewards and ground truth."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from hardrl import limits
from hardrl.envs.dynamics import Array
from hardrl.envs.formulas.flip.assignments import played_assignment
from hardrl.envs.formulas.flip.dynamics import DISTANCE, NONE
from hardrl.envs.formulas.flip.instances import draw_formula, given_formulas, pick_formula
from hardrl.envs.formulas.flip.nearby import NearbySolutions
from hardrl.envs.formulas.flip.simulator import STAY, FlipSimulator
from hardrl.errors import InputError
from hardrl.sat.dimacs import Source
from hardrl.sat.solver import solve

_DEFAULT_SIZE = 8


class Flip(FlipSimulator):
    """Flip variables until a formula holds. V* and Q* are linear, yet a good policy would decide SAT."""

    size_name = "variables v"
    size_limits = (1, limits.VARIABLES)
    tracks_regret = True
    win_needs_path = True

    def __init__(
        self,
        size: int | None = None,
        instance: int = 0,
        formula: Source | None = None,
        cnf: Source | Sequence[Source] = (),
        moves: str = "clause",
        degree: int | None = 2,
        horizon: int | None = None,
        solution: ArrayLike | None = None,
        start: ArrayLike | None = None,
    ) -> None:
        """The agent holds an assignment w of v variables, and C(w) is the first clause that it falsifies.

        An episode ends at any solution, or after H flips.

        Args:
            size: The number of variables v: 8, or the formula's. Without a formula, a random 3-CNF with
                exactly one solution is generated, of up to 250 variables.
            instance: Which formula is generated, or which of the `cnf` files of this size is played, in turn.
            formula: A `Cnf` or the path of a DIMACS file. It needs at least one clause, and no empty one.
            cnf: Several formulas. A sweep's sizes are then their variable counts.
            moves: `"any"`, `"clause"` or `"binary"`; see the actions below.
            degree: The degree r of the reward, from 1 to 32, or None for a reward of 1 at a solution and 0
                elsewhere.
            horizon: The most flips H, up to 2^61. The default is max(v^r, v + 1), or v + 1 without a degree.
                `task.horizon` counts steps, which are 2H with `moves="binary"`.
            solution: The hidden solution w*, which spares a call to the solver. A generated formula is made
                to have this solution.
            start: The first assignment, as booleans, 0 and 1, or −1 and +1. The default is all false.

        Observation:
            int8. It holds w as −1 and +1, then with `"binary"` a flag for the intermediate state, and then
            the flips so far, l, in binary with the lowest digit first.

        Actions:
            With `"any"`, action a flips variable a + 1. With `"clause"`, it flips the variable in position a
            of C(w); there are at least 3, and a short clause is padded with its last literal. With
            `"binary"`, clauses are first split to three variables (i, j, k). Action 1 then flips k, and
            action 0 leads to an intermediate state, where 0 flips i and 1 flips j.
            Splitting defines new variables, which count towards v. `start` and `solution` may leave them out.
            A repeated literal gives two equal actions.

        Reward:
            The last step pays 1 with probability (1 − (l + D) / (H + v))^r, where D is the Hamming distance
            from w to w*.
            Every solution ends the episode, and is measured against the same w*. An unsatisfiable formula
            never pays, and its values and weights are 0. If the start is a solution, any action ends the
            episode in place, with l = 0; the start is then w*, unless `solution` names another.

        Success:
            Reaching a solution, whatever the last step pays.

        Ground truth:
            V* is the probability above, g(l, w). At an intermediate state it is g(l + 2, w) if w already
            agrees with w* on both i and j. `env.unwrapped.solution` is w*, or None. Regret is exact on every
            step, except that without a degree an episode's whole regret falls on its last step.

        Features:
            There is one coordinate for each set S of at most r variables, or r + 1 with `"binary"`, ordered
            by size and then lexicographically. It is the product of w over S, times a coefficient that never
            depends on w*. Its weight, in V* and in Q*, is the product of w* over S. Features have a norm of
            at most 1.

        Offers:
            formula: The formula that is played. With `"binary"`, the variables that splitting adds come last.
            moves: The option of that name.
            flips: H.
            start_assignment: The first assignment, as booleans.
            assignment(obs): w, as booleans.
            current_clause(obs): The index of C(w) in the formula, or −1 at a solution.
            state_features(obs): With a degree, ψ [d], for up to 1,000,000 entries.
            action_features(obs): With a degree, φ [A, d].
            kernel(obs_a, obs_b): With a degree, ⟨ψ(s), ψ(s′)⟩, or a matrix for two batches. This and the next
                two build no vectors, and work at any size.
            hypothesis_value(u, obs): V if the assignment u were the solution.
            hypothesis_q(u, obs): Q [A] if u were the solution.
        """
        size = None if size is None else self.checked_size(size)
        instance = limits.whole_number("instance", instance, least=0)
        if formulas := given_formulas(formula, cnf):
            chosen = pick_formula(formulas, size, instance)
        else:
            chosen, solution = draw_formula(size or _DEFAULT_SIZE, instance, solution)
        super().__init__(chosen, moves, degree, horizon, start)
        self.solution = self._find_solution() if solution is None else self._checked_solution(solution)
        self.exposed += ("optimal_value", "optimal_q", "solution") + ("optimal_weights",) * bool(self.degree)
        if self.solution is None:
            return  # Without a solution, the simulator's rewards are the real ones: always 0.
        if self.degree:
            self.model = self._aimed_at(self.solution)
            self.start[DISTANCE] = np.count_nonzero(self.start_assignment != self.solution)
        else:
            self._nearby = NearbySolutions(self.formula, self.solution, is_unique=not formulas)
            can_win = self._nearby.within(self.start_assignment, self.flips)
            self.model = self.model._replace(best_return=float(can_win))

    def values(self, observations: Array) -> Array:
        return self._optimal(observations, STAY)[:, 0]

    def q_values(self, observations: Array) -> Array:
        return self._optimal(observations, self._actions)

    def optimal_weights(self) -> tuple[Array, Array]:
        """(w, θ), which are equal: θ_S = w*_S."""
        if self.solution is None:
            theta = np.zeros_like(self.expansion.weights(self.start_assignment))
        else:
            theta = self.expansion.weights(self.solution)
        return theta.copy(), theta

    def chance(self) -> float | None:
        return 0.0 if self.solution is None else super().chance()

    def _find_solution(self) -> Array | None:
        if self.starts_solved:
            return self.start_assignment
        found = solve(self.original)
        return None if found is None else self._checked_solution(found)

    def _checked_solution(self, values: ArrayLike) -> Array:
        solution = played_assignment("solution", values, self.original, self.formula)
        if not self.formula.satisfied_by(solution):
            raise InputError(f"the given solution does not satisfy {self.formula.name or 'the formula'}")
        return solution

    def _optimal(self, observations: Array, actions: Array) -> Array:
        """The optimal value [B, K] of where `actions` [K] lead, with the reward for getting there."""
        if self.model.degree:
            return self._appraised(self.model, observations, actions)
        points = self._points(self.decode(observations), actions)
        values = np.zeros(points.shape[:2])
        if self.solution is not None:
            for row in np.flatnonzero(points[:, 0, 0] != NONE):
                values[row] = self._can_win(observations[row, : self.formula.num_vars] > 0, points[row])
        return values

    def _can_win(self, assignment: Array, points: Array) -> Array | bool:
        """1[some solution has D ≤ H − l], on any rung: C(w) offers a flip towards every solution."""
        level, flipped, offers = points[0, 0], points[:, 1:2], points[:, 2:]
        flips_left = int(self.flips - level + (flipped[0, 0] != NONE))
        candidates = np.where(offers == NONE, flipped, offers)  # [K, 2]
        if candidates[0, 0] == NONE:
            return self._nearby.within(assignment, flips_left)
        wins = self._nearby.within_after_flip(assignment, candidates, flips_left - 1)
        return wins[:, 0] | wins[:, 1]
