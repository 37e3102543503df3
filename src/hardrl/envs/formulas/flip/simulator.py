"""All of the flip problem that does not depend on its solution. Nothing here calls a solver."""

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from hardrl.envs.dynamics import Array
from hardrl.envs.formulas.flip.assignments import checked_assignment, played_assignment
from hardrl.envs.formulas.flip.chance import uniform_chance
from hardrl.envs.formulas.flip.dynamics import (
    ANY,
    BINARY,
    BY_CLAUSE,
    CLAUSE,
    LEVEL,
    MID,
    NONE,
    FlipModel,
    appraise,
    locate,
    read,
)
from hardrl.envs.formulas.flip.features import Expansion
from hardrl.envs.formulas.flip.gram import gram
from hardrl.envs.formulas.flip.tables import tabulate
from hardrl.envs.problem import LinearProblem
from hardrl.errors import InputError
from hardrl.limits import check_bytes, whole_number
from hardrl.options import one_of
from hardrl.sat.cnf import Cnf
from hardrl.sat.dimacs import Source, as_cnf
from hardrl.sat.three_cnf import to_three_cnf
from hardrl.types import Observation

MOST_FLIPS = 2**61
MOST_DEGREE = 32  # binom(v, r + 1) then fits a float for every formula within the limits
_MOVES = {"any": ANY, "clause": BY_CLAUSE, "binary": BINARY}
STAY = np.array([NONE])
_ON_EVERY_RUNG = ("formula", "start_assignment", "flips", "moves", "assignment", "current_clause")
_ON_LINEAR_RUNGS = (*LinearProblem.offered, "kernel", "hypothesis_value", "hypothesis_q")


class FlipSimulator(LinearProblem):
    """The moves and features of `Flip`. It pays 1 at a solution, and 0 where the flips run out."""

    fixed_length = False
    tracks_regret = False
    win_needs_path = False  # Any solution decides the formula, wherever it was simulated from.
    model: FlipModel

    def __init__(
        self,
        formula: Source,
        moves: str = "clause",
        degree: int | None = 2,
        horizon: int | None = None,
        start: ArrayLike | None = None,
    ) -> None:
        self.moves = one_of("moves", moves, _MOVES)
        self.degree = None if degree is None else whole_number("degree", degree, most=MOST_DEGREE)
        self.original = _playable(as_cnf(formula))
        self.formula = to_three_cnf(self.original) if moves == "binary" else self.original
        v, steps_a_flip = self.formula.num_vars, 2 if moves == "binary" else 1
        self.flips = _checked_flips(horizon, v, self.degree or 1)
        self.horizon = steps_a_flip * self.flips
        given = np.zeros(self.original.num_vars, bool) if start is None else start
        self.start_assignment = played_assignment("start", given, self.original, self.formula)
        self.model, self.start = tabulate(self.formula, self.start_assignment, _MOVES[moves], self.flips)

        widest = int(np.diff(self.formula.offsets).max())
        self.num_actions = {"any": v, "clause": max(widest, 3), "binary": 2}[moves]
        self._actions = np.arange(self.num_actions)
        low = np.repeat(np.array([-1, 0], np.int8), [v, self.horizon.bit_length()])
        self.raw_space = spaces.Box(low, np.ones_like(low), dtype=np.int8)
        self.offered = _ON_EVERY_RUNG + (_ON_LINEAR_RUNGS if self.degree else ())
        self.exposed = ("horizon", *self.offered)
        self._expansion = None
        if self.degree:
            self._expansion = Expansion(v, self.flips, self.degree, min(self.degree + steps_a_flip - 1, v))

    @property
    def starts_solved(self) -> bool:
        return bool(self.start[CLAUSE] == NONE)

    @property
    def expansion(self) -> Expansion:
        if self._expansion is None:
            raise InputError("the 0/1 reward (degree=None) has no features: its values are not linear")
        return self._expansion

    def assignment(self, observation: Observation) -> Array:
        """w, bool [v], of one observation, or [B, v] of a batch."""
        return self.for_each(lambda batch: batch[:, : self.formula.num_vars] > 0, observation)

    def current_clause(self, observation: Observation) -> int | Array:
        """The index of C(w) in `formula`, or −1 at a solution. [B] of a batch."""
        return self.for_each(lambda batch: self.decode(batch)[:, CLAUSE], observation)

    def hypothesis_value(self, assignment: ArrayLike, observation: Observation) -> float | Array:
        """⟨θ(u), ψ(s)⟩, which is V*(s) if the assignment u is the solution. [B] of a batch."""
        model = self._aimed_at(assignment)
        return self.for_each(lambda batch: self._appraised(model, batch, STAY)[:, 0], observation)

    def hypothesis_q(self, assignment: ArrayLike, observation: Observation) -> Array:
        """⟨θ(u), φ(s, ·)⟩ [A] for the assignment u, or [B, A] of a batch."""
        model = self._aimed_at(assignment)
        return self.for_each(lambda batch: self._appraised(model, batch, self._actions), observation)

    def kernel(self, observation: Observation, other: Observation) -> float | Array:
        """⟨ψ(s), ψ(s′)⟩ at any dimension. A batch on either side adds its axis, so two give [B, B′]."""
        (ones, one_is_single), (others, other_is_single) = self.as_batch(observation), self.as_batch(other)
        points, other_points = (self._points(self.decode(batch), STAY) for batch in (ones, others))
        products = gram(self.expansion, ones, points, others, other_points)
        return products[0 if one_is_single else slice(None), 0 if other_is_single else slice(None)]

    def psi(self, observations: Array) -> Array:
        return self._features(observations, STAY)[:, 0]

    def phi(self, observations: Array) -> Array:
        return self._features(observations, self._actions)

    def decode(self, observations: Array) -> Array:
        return self._read(self.model, observations)

    def is_terminal(self, states: Array) -> Array:
        return self._points(states, STAY)[:, 0, 0] == NONE

    def chance(self) -> float | None:
        if self.starts_solved:
            return 1.0
        return uniform_chance(self.formula, self.start_assignment, self.moves, self.flips, self.num_actions)

    def render(self, state: Array) -> str:
        words = state[self.model.assignment_at : self.model.counts_at].astype("<i8")
        bits = np.unpackbits(words.view(np.uint8), count=self.formula.num_vars, bitorder="little")
        clause, falsified = state[CLAUSE], "nothing"
        if clause != NONE:
            literals = self.formula.literals[self.formula.offsets[clause] : self.formula.offsets[clause + 1]]
            falsified = f"clause {clause + 1}: {' '.join(map(str, literals))}"
        choosing = ", choosing between the clause's first two variables" if state[MID] else ""
        return (
            f"flips     {state[LEVEL]} of {self.flips}{choosing}\n"
            f"variables {''.join(map(str, bits))}\nfalsified {falsified}\n"
        )

    def _aimed_at(self, assignment: ArrayLike) -> FlipModel:
        """The model whose graded reward takes `assignment` for the solution."""
        target = checked_assignment("a hypothesis", assignment, self.formula.num_vars)
        return self.model._replace(target=target, degree=self.expansion.degree)

    def _read(self, model: FlipModel, observations: Array) -> Array:
        check_bytes("the states of this batch", len(observations) * self.start.nbytes)
        states = np.empty((len(observations), len(self.start)), np.int64)
        if not read(model, self.start, observations, states):
            raise InputError(
                "the observation shows no state: a variable is 0, the flips are past the horizon, "
                "or a finished episode is in the middle of a choice"
            )
        return states

    def _appraised(self, model: FlipModel, observations: Array, actions: Array) -> Array:
        values = np.zeros((len(observations), len(actions)))
        appraise(model, self._read(model, observations), actions, values)
        return values

    def _points(self, states: Array, actions: Array) -> Array:
        points = np.full((len(states), len(actions), 4), NONE)
        locate(self.model, states, actions, points)
        return points

    def _features(self, observations: Array, actions: Array) -> Array:
        self.expansion.check_room(len(observations) * len(actions))
        return self.expansion.features(observations, self._points(self.decode(observations), actions))


def _playable(formula: Cnf) -> Cnf:
    name, widths = formula.name or "the formula", np.diff(formula.offsets)
    if not len(widths):
        raise InputError(f"{name} has no clauses, so there is nothing to flip towards")
    if not widths.all():
        raise InputError(f"clause {widths.argmin() + 1} of {name} is empty, so no flip could satisfy it")
    return formula


def _checked_flips(horizon: int | None, v: int, degree: int) -> int:
    if horizon is not None:
        return whole_number("horizon", horizon, most=MOST_FLIPS)
    if v**degree > MOST_FLIPS:
        raise InputError(f"the default horizon, {v:,}^{degree}, is past the limit of 2^61: give a horizon")
    return max(v**degree, v + 1)
