"""The rows of the continuous class at single states, and Equation (B) as the rule for cutting and branching.

Here the parameters y are whitened, and a point is in the task's own units divided by `unit`.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from hardrl.agents.linear.bilin.pool import Pool
from hardrl.agents.linear.bilin.regression import Fit
from hardrl.agents.linear.program import Program, Row, Undecided, worst
from hardrl.envs.dynamics import Array

# A row's key is (kind, state, action). The kinds are V − Q ≥ 0, which a commitment makes = 0; Q ≥ low;
# V ≤ high; and the fitted residual's being near 0.
_GAP, _FLOOR, _CEILING, _FIT = range(4)
Key = tuple[int, int, int]
# In shares of ε: the slack of all rows along an episode, the error of a row that is let pass, and the
# largest V − max Q that is let pass along an episode.
_SLACK, _CUT, _EXCESS = 0.02, 0.1, 0.15
_ROUNDS = 4


@dataclass(frozen=True)
class Scale:
    """What is known of the values, in the task's own units."""

    lowest: float  # of a return
    highest: float
    unit: float
    epsilon: float
    horizon: int
    error: float = 0.0  # η, by which each row at a state may be off


class Relaxation:
    """lowest − paid ≤ Q(s, a) ≤ V(s) ≤ highest − paid, and Equation (A) as fitted, on the pool.

    Each may be off by the scale's `error`.
    """

    def __init__(self, pool: Pool, bases: tuple[Array, Array], fit: Fit, scale: Scale, z: float) -> None:
        self._pool, self._fit, self._epsilon = pool, fit, scale.epsilon / scale.unit
        self._error, self._split = scale.error / scale.unit, bases[0].shape[1]
        self._slack = _SLACK * self._epsilon / scale.horizon
        # Actions first, as NumPy reduces over a short leading axis much faster than over a short last one.
        self._phi, self._psi = pool.phi.swapaxes(0, 1) @ bases[0], pool.psi @ bases[1]
        self._low = (scale.lowest - scale.error - pool.paid[:, 1]) / scale.unit
        self._high = np.minimum(scale.highest + scale.error - pool.paid[:, 0], pool.ceilings) / scale.unit
        # These rows are many, so they get one more standard error. σ is half the range.
        deviation, self._unit = (scale.highest - scale.lowest) / scale.unit / 2, scale.unit
        noise = 1.25 * z * deviation * np.linalg.norm(self._phi @ fit.errors, axis=2)
        self._widths = noise + self._slack + self._error

    def row(self, key: Key) -> Row:
        kind, state, action = key
        phi, psi, slack = self._phi[action, state], self._psi[state], self._slack
        if kind == _GAP:
            width = slack + self._error
            return Row(np.concatenate([-phi, psi]), (-width, np.inf), (-width, width))
        if kind == _FLOOR:
            return Row(np.concatenate([phi, 0 * psi]), (self._low[state] - slack, np.inf))
        if kind == _CEILING:
            return Row(np.concatenate([0 * phi, psi]), (-np.inf, self._high[state] + slack))
        centre, width = phi @ self._fit.offsets / self._unit, self._widths[action, state]
        return Row(phi @ self._fit.slopes, (centre - width, centre + width))

    def inspect(self, point: Array, from_start: bool = False) -> tuple[Sequence[Key], Sequence[Key]]:
        broken = self._broken(point)
        return broken, [] if broken else self._alternatives(point, from_start)

    def _values(self, point: Array) -> tuple[Array, Array]:
        """Q [A, N] and V [N]."""
        return self._phi @ point[: self._split], self._psi @ point[self._split :]

    def _broken(self, point: Array) -> list[Key]:
        q, v = self._values(point)
        residuals = self._phi @ (self._fit.slopes @ point - self._fit.offsets / self._unit)
        errors = np.stack(
            [q - v - self._error, self._low - q, np.full_like(q, -1.0), np.abs(residuals) - self._widths]
        )
        errors[_CEILING, 0] = v - self._high
        places = (divmod(index, len(v)) for index in worst(errors.max(axis=1).ravel(), _CUT * self._epsilon))
        return [(kind, state, int(errors[kind, :, state].argmax())) for kind, state in places]

    def _alternatives(self, point: Array, from_start: bool) -> list[Key]:
        """Branch only if V exceeds max Q along some batch's episodes: only that can inflate V(s₀)."""
        pool, (q, v) = self._pool, self._values(point)
        excess = np.maximum(v - q.max(axis=0) - self._error, 0)
        blame = pool.visits * excess[pool.members]
        if np.bincount(pool.batches, blame).max() <= _EXCESS * self._epsilon:
            return []
        blame = np.bincount(pool.members, blame)
        if from_start:
            # A choice lowers the bound only if the policy gets there, and earlier choices are made.
            own = pool.occupancy(q.argmax(axis=0)) * excess
            (levels,) = np.nonzero(np.bincount(pool.levels, own) > _CUT * self._epsilon)
            blame = own * (pool.levels == levels[0]) if len(levels) else blame
        state = int(blame.argmax())
        return [(_GAP, state, action) for action in np.argsort(-q[:, state]).tolist()]

    def lower_ceilings(self, program: Program, solves: int) -> None:
        """Bound each much visited V(s) by the most that any action can make it, from the last level back.

        The tree would otherwise rediscover the same bound on a late state under every early choice.
        """
        objective, actions = program.objective, range(len(self._phi))
        for state in self._pool.most_visited(solves // len(actions)):
            program.aim_at(self.row((_CEILING, state, 0)).coefficients)
            ceiling = -np.inf
            for action in actions:
                if ceiling < self._high[state]:
                    ceiling = max(ceiling, self._bound(program, (_GAP, state, action), ceiling))
            if -np.inf < ceiling < self._high[state]:
                self._high[state], self._pool.ceilings[state] = ceiling, ceiling * self._unit
                program.renew((_CEILING, state, 0))
        program.aim_at(objective)

    def _bound(self, program: Program, commitment: Key, enough: float) -> float:
        """A bound on the objective under one commitment. Every round of cuts gives a valid one."""
        program.commit([commitment])
        bound = np.inf
        with suppress(Undecided):
            for _ in range(_ROUNDS):
                if (point := program.solve()) is None:
                    return -np.inf
                bound = float(program.objective @ point)
                if bound <= enough or not program.include(self._broken(point)):
                    break
        return bound
