"""Satisfiability as a sequence of decisions: step i sets variable i (Pinon, Jungers and Delvenne, §3.1)."""

import copy
from functools import cached_property
from typing import Self

import numpy as np

from hardrl.envs.dynamics import Array
from hardrl.envs.formulas.assign_dynamics import (
    NEXT,
    AssignModel,
    falsified_clauses,
    replay,
    tabulate,
    write_signs,
)
from hardrl.envs.formulas.goals import GOALS, signs
from hardrl.envs.problem import Problem
from hardrl.errors import InputError
from hardrl.options import one_of
from hardrl.sat.dimacs import Source, as_cnf
from hardrl.sat.maxsat import fewest_falsified
from hardrl.sat.prefixes import QUERIES_AT_ONCE, PrefixOracle
from hardrl.types import Observation, Options

_INT8 = np.dtype(np.int8)


class Assign(Problem):
    """Set the variables of a formula in order; the last step pays 1 if every clause holds."""

    offered = ("formula", "scopes")
    num_actions = 2
    tracks_regret = False
    model: AssignModel

    def __init__(
        self,
        formula: Source,
        observation: str = "clauses",
        reward: str = "sparse",
        goal: str | None = None,
    ) -> None:
        """This plays one formula of n variables, so it is an environment and no family to sweep.

        An agent may choose the last three arguments itself, through `task.make_env`.

        Args:
            formula: A `Cnf` or the path of a DIMACS file, with at least one variable.
            observation: `"clauses"` shows each clause's status, and `"assignment"` hides it.
            reward: `"sparse"` pays only for a solution. `"clauses"` also charges 1/m for each of the m
                clauses as it is falsified.
            goal: `"state"` or `"clauses"` makes a goal environment. It does not go with `reward="clauses"`.

        Observation:
            int8 [n + m]. First comes each variable (−1 false, 0 unset, +1 true), and then each clause (−1
            falsified, 0 open, +1 satisfied). `observation="assignment"` keeps the first n.

        Goals:
            With a `goal`, the observation is a dict of `observation`, `achieved_goal` and `desired_goal`, and
            the environment has a batched `compute_reward`. A `"state"` goal [n + 1] is the prefix, and then
            +1 for True, −1 for False or 0 before the end; the desired one is True with no prefix, which any
            solution reaches. A `"clauses"` goal [m] is 0 until the end, and then each clause's status; the
            desired one is all +1.

        Actions:
            Step i sets variable i, to false with 0 and to true with 1.

        Success:
            Every clause holds.

        A task offers:
            `formula` and `scopes`.
        """
        self.formula = cnf = as_cnf(formula)
        if cnf.num_vars == 0:
            raise InputError(f"{cnf.name or 'the formula'} has no variables, so it has no environment")
        self.horizon = cnf.num_vars
        self.model, self.start = tabulate(cnf)
        self._set_view(observation, reward, goal)

    def _set_view(self, observation: str, reward: str, goal: str | None) -> None:
        n, m = self.formula.num_vars, self.formula.num_clauses
        self._view = {
            "observation": one_of("observation", observation, ("clauses", "assignment")),
            "reward": one_of("reward", reward, ("sparse", "clauses")),
            "goal": one_of("goal", goal, (None, *GOALS)),
        }
        charged, shown = reward == "clauses", n + m if observation == "clauses" else n
        self._shown = (shown,)
        self.model = self.model._replace(charge=1 / m if charged and m else 0.0)
        self.return_range = (-1.0 if charged else 0.0, 1.0)
        self.exposed = (*Problem.exposed, "formula")
        if goal is None:
            self.observation_space = self.raw_space = signs(shown)
            self.present = None
            return
        if charged:
            raise InputError("a goal sets the reward itself, so it cannot be combined with reward='clauses'")
        if goal == "clauses" and m == 0:
            raise InputError("goal='clauses' needs a formula with clauses")
        goals = GOALS[goal](n, m, shown)
        self.observation_space, self.raw_space = goals.space(), signs(n + m)
        self.present, self.compute_reward = goals.present, goals.compute_reward
        self.exposed += ("compute_reward",)

    def view(self, **options: object) -> Self:
        if not options:
            return self
        for option in options:
            one_of("environment option", option, self._view)
        viewed = copy.copy(self)
        chosen: Options = {**self._view, **options}
        viewed._set_view(**chosen)
        return viewed

    @cached_property
    def scopes(self) -> list[list[int]]:
        """The variables that each clause mentions, sorted and without their signs."""
        return [sorted({abs(literal) for literal in clause}) for clause in self.formula]

    def assignment(self, observation: Array | dict[str, Array]) -> Array:
        """bool [n], of the last observation of an episode under any view."""
        flat = observation["observation"] if isinstance(observation, dict) else observation
        return flat[: self.horizon] > 0

    def as_batch(self, observation: Observation) -> tuple[Array, bool]:
        observations, single = super().as_batch(observation)
        is_set = observations[:, : self.horizon] != 0
        if np.count_nonzero(is_set[:, 1:] > is_set[:, :-1]):
            raise InputError("the observation sets a variable after an unset one, which no episode does")
        return observations, single

    def decode(self, observations: Array) -> Array:
        states = self.start[None].repeat(len(observations), axis=0)
        replay(self.model, np.ascontiguousarray(observations[:, : self.horizon]), states)
        return states

    def is_terminal(self, states: Array) -> Array:
        return states[:, NEXT] == len(self.model.effects)

    def values(self, observations: Array) -> Array:
        if self.model.charge:
            return super().values(observations)
        prefixes = observations[:, : self.horizon]
        return (self._oracle.extendable(prefixes) & (prefixes[:, -1] == 0)).astype(np.float64)

    def optimal_q(self, observation: Observation) -> Array:
        # On few observations, NumPy's checks cost several times what the search does, which has its own.
        if type(observation) is np.ndarray and observation.dtype is _INT8 and not self.model.charge:
            if observation.shape == self._shown:
                if self._oracle.search.answer_children(np.ascontiguousarray(observation), q := np.empty(2)):
                    return q
            elif observation.shape[1:] == self._shown and (count := len(observation)) <= QUERIES_AT_ONCE:
                q = np.empty((count, 2))
                if self._oracle.search.answer(np.ascontiguousarray(observation), True, q) == count:
                    return q
        return super().optimal_q(observation)

    def q_values(self, observations: Array) -> Array:
        prefixes = observations[:, : self.horizon]
        q = self._oracle.extendable_children(prefixes).astype(np.float64)
        if self.model.charge:
            # Where no solution remains, the best return comes from falsifying the fewest further clauses.
            states = self.decode(observations)
            for i, action in np.argwhere((q == 0) & ~self.is_terminal(states)[:, None]):
                child = np.append(prefixes[i, prefixes[i] != 0] > 0, bool(action))
                q[i, action] = self.model.charge * (
                    falsified_clauses(self.model.clause_bits, states[i])
                    - fewest_falsified(self.formula, child)
                )
        return q

    @cached_property
    def _oracle(self) -> PrefixOracle:
        return PrefixOracle(self.formula)

    def render(self, state: Array) -> str:
        marks = np.empty(self.horizon + self.formula.num_clauses, np.int8)
        write_signs(state, marks)
        variables = "".join(".10"[mark] for mark in marks[: self.horizon])
        clauses = "".join(".+x"[mark] for mark in marks[self.horizon :])
        return f"variables {variables}\nclauses   {clauses}\n"
