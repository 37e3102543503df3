"""The optimistic step over all (w, θ), for linear Q* and V*. It needs no bound on the parameters."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import inf

import numpy as np
from scipy.linalg import block_diag

from hardrl.agents.linear.bilin.episodes import Batch, Player
from hardrl.agents.linear.bilin.least_squares import LeastSquares
from hardrl.agents.linear.bilin.parts import Hypothesis, Optimism, Proposal, linear_hypothesis
from hardrl.agents.linear.bilin.pool import Pool
from hardrl.agents.linear.bilin.regression import Regression
from hardrl.agents.linear.bilin.relaxation import Relaxation, Scale
from hardrl.agents.linear.bilin.slabs import Slabs, total_deviation
from hardrl.agents.linear.bilin.starts import Starts
from hardrl.agents.linear.branching import Inspection, Tree
from hardrl.agents.linear.confidence import LIKELY_Z, Estimate, radius
from hardrl.agents.linear.program import Program
from hardrl.agents.linear.states import States
from hardrl.agents.linear.whitening import Whitening
from hardrl.envs.dynamics import Array

# In solves: a search that counts as stalled, a pass over the ceilings, and each search after it.
_STALL, _CEILINGS, _SEARCH = 300, 300, 800
_STALLS_PER_PASS = 3
# Inexact features seldom allow a certificate, so a class is left once this share of `solves` has found no
# better policy.
_PATIENCE = 1 / 15
_ROUNDING = 1e-6


class Continuous(Optimism):
    """Equation (A) is linear in (w, θ), and (B) is left to branch and bound."""

    allows_errors = True

    def __init__(self, player: Player, epsilon: float, solves: int) -> None:
        start, (lowest, highest) = player.start(), player.task.return_range
        self._scale = Scale(lowest, highest, highest - lowest, epsilon, player.task.horizon)
        self._split, width = start.phi.shape[2], start.phi.shape[2] + start.psi.shape[1]
        self._pool, self._regression = Pool(start.psi, start.phi, player.rng), Regression(width)
        self._least_squares = LeastSquares(self._pool, self._regression, most=width)
        self._starts = Starts(start, lambda states: np.pad(states.psi, ((0, 0), (self._split, 0))))
        self._whitenings = Whitening(self._split), Whitening(width - self._split)
        self._seen: set[Hashable] = set()  # states, for as long as their features could be independent
        self._actions, self._is_inexact = player.num_actions, player.task.feature_error > 0
        self._earned, self._patience = -inf, solves * _PATIENCE  # the best likely value of a policy played
        self._excused = -inf  # the most that a policy played can promise through the errors allowed
        self._whiten(start)
        self._slabs: list[Slabs] = []
        self._tree, self._z, self._solves, self._most_paid = Tree(), 0.0, solves, 0.0
        self._stalls = self._idle_solves = 0
        self.batches = min(width, 40) / 8

    def allow(self, error: float) -> None:
        self._scale, self._idle_solves = replace(self._scale, error=error), 0
        self.excusable = 2 * self._scale.horizon * error
        self._forget_bounds()

    def resolution(self, estimate: Estimate, value: float, z: float) -> float:
        deviation = total_deviation(estimate, value, self._scale.highest)
        return float(radius(deviation, estimate.episodes, z, estimate.spread))

    def constrain(self, batches: Sequence[Batch], played: Hypothesis) -> None:
        (batch,) = batches
        estimate = Estimate.of(batch.returns, self._scale.unit)
        value = max(
            self._starts.mean @ np.concatenate(played.parameters), estimate.mean + self._scale.epsilon
        )
        self._slabs.append(Slabs.of(batch, estimate, value))
        if self._scale.error:
            self._excused = max(self._excused, estimate.mean + self._excuse(batch, played))
        if estimate.lower(LIKELY_Z) > self._earned + self._scale.epsilon / 2:
            self._idle_solves = 0
        self._earned = max(self._earned, estimate.lower(LIKELY_Z))
        self._whiten(batch.states)
        self._pool.add(batch, played)
        self._regression.add(batch)
        self._most_paid = max(self._most_paid, np.abs(batch.paid_before).max())
        self._starts.add(batch)
        if self._starts.varies:
            self._tree = Tree()  # The objective has moved.
        self._cover(batch.returns)

    def propose(self, lower: float, z: float) -> Proposal:
        if z != self._z:
            self._z = z
            self._forget_bounds()
        scale, bases = self._scale, (self._whitenings[0].basis(), self._whitenings[1].basis())
        if self._is_inexact and self._slabs:
            floor = self._earned + scale.epsilon / 2
            if (fitted := self._least_squares.suggest(bases, scale, self._starts.mean, floor)) is not None:
                return self._proposal(scale.highest, fitted)
        basis, margin = block_diag(*bases), self._starts.radius(z, scale.highest - scale.lowest)
        relaxation = Relaxation(self._pool, bases, self._regression.fit(*bases), scale, z)
        program = self._program(basis, relaxation, z)
        floor = max(lower, self._excused) + scale.epsilon - margin
        point = self._search(program, relaxation, floor / scale.unit)
        if point is None:
            # A class that holds the truth has a member worth `lower`. Proving that it has none exposes it.
            self._tree.search(program, relaxation.inspect, (lower - margin) / scale.unit, _STALL)
        self._solves, self._idle_solves = self._solves - program.solves, self._idle_solves + program.solves
        upper = min(self._tree.bound * scale.unit + margin, scale.highest)
        return Proposal(upper) if point is None else self._proposal(upper, basis @ point * scale.unit)

    def _proposal(self, upper: float, parameters: Array) -> Proposal:
        hypothesis = linear_hypothesis(parameters[: self._split], parameters[self._split :])
        return Proposal(upper, hypothesis, float(self._starts.mean @ parameters))

    def _search(self, program: Program, relaxation: Relaxation, floor: float) -> Array | None:
        if self._solves <= 0 or floor * self._scale.unit >= self._scale.highest:
            return None
        if self._is_inexact and self._idle_solves > self._patience:
            return None
        for tree, inspect, solves in self._attempts(program, relaxation):
            point = tree.search(program, inspect, floor, solves)
            if point is not None:
                return point
            if tree.bound <= floor:
                self._tree = tree
                return None
        return self._tree.last_point  # It breaks (B), but its episodes still shrink the class.

    def _attempts(self, program: Program, relaxation: Relaxation) -> Iterator[tuple[Tree, Inspection, int]]:
        """The kept tree first. Neither rule of branching wins everywhere, so a stall tries the other one."""
        yield self._tree, relaxation.inspect, _STALL
        self._stalls += 1
        if self._stalls % _STALLS_PER_PASS:
            return  # Episodes are often the cheaper cure.
        relaxation.lower_ceilings(program, _CEILINGS)
        yield Tree(), partial(relaxation.inspect, from_start=True), _SEARCH
        yield self._tree, relaxation.inspect, _SEARCH

    def _program(self, basis: Array, relaxation: Relaxation, z: float) -> Program:
        scale, start = self._scale, self._starts.mean
        parts = [slabs.rows(z, scale.lowest, scale.highest, scale.error) for slabs in self._slabs]
        parts.append((start[None], np.array([-inf]), np.array([scale.highest + scale.error])))
        rows, low, high = (np.concatenate(column) for column in zip(*parts, strict=True))
        box = 1.01 * (max(-scale.lowest, scale.highest) + self._most_paid + scale.error) / scale.unit
        return Program(start @ basis, box, rows @ basis, low / scale.unit, high / scale.unit, relaxation.row)

    def _whiten(self, states: States) -> None:
        self._whitenings[0].add(states.phi.reshape(-1, self._split))
        self._whitenings[1].add(states.psi)
        if len(self._seen) <= self._split:
            self._seen.update(states.keys)
        # One-hot features, for instance, however they are turned or perturbed.
        pairs, (phi, psi) = self._actions * len(self._seen), self._whitenings
        self.fits_any_values = pairs <= self._split and (phi.rank, psi.rank) == (pairs, len(self._seen))

    def _excuse(self, batch: Batch, played: Hypothesis) -> float:
        """How much of its promise a hypothesis may fail to keep on this batch and blame on the features."""
        error, slabs = self._scale.error, self._slabs[-1]
        gaps = played.v(batch.states) - played.q(batch.states).max(axis=1)
        residuals = slabs.features @ np.concatenate(played.parameters) - slabs.rewards
        from_b = np.minimum(gaps, error)[batch.at[batch.alive]].sum() / len(batch)
        return float(np.minimum(residuals, error * slabs.reached).sum() + from_b)

    def _cover(self, returns: Array) -> None:
        """Widen the stated range to any return outside it, as noise or a wrong range can cause."""
        scale = self._scale
        if max(scale.lowest - returns.min(), returns.max() - scale.highest) > _ROUNDING * scale.unit:
            self._scale = replace(
                scale, lowest=min(scale.lowest, returns.min()), highest=max(scale.highest, returns.max())
            )
            self._forget_bounds()

    def _forget_bounds(self) -> None:
        """The constraints have loosened, so what was derived from them is void."""
        self._tree, self._pool.ceilings[:] = Tree(), inf
