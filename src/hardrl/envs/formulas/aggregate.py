"""K small formulas side by side, keys first: Bellman learners need 2^(K−1) attempts (Theorem 3.6)."""

import math
from collections.abc import Sequence
from os import PathLike

import numpy as np

from hardrl.envs.formulas.assign import Assign
from hardrl.envs.noise import instance_stream
from hardrl.errors import InputError
from hardrl.options import one_of
from hardrl.sat.aggregation import aggregate
from hardrl.sat.cnf import Cnf
from hardrl.sat.dimacs import Source, as_cnf
from hardrl.sat.parts import LOCK, KeyedPart, keyed, random_part


def draw_parts(size: int, instance: int, part: str, cnf: Source | Sequence[Source]) -> list[KeyedPart]:
    """The parts of one instance, each with its key negated by a fair coin."""
    rng = instance_stream("aggregate", size, instance)
    files = [cnf] if isinstance(cnf, Cnf | str | PathLike) else list(cnf)
    if one_of("part", part, ("lock", "random")) == "random":
        if files:
            raise InputError("part=random and CNF files both say what the parts are: give only one")
        kinds = [random_part(rng) for _ in range(size)]
    else:
        kinds = [keyed(as_cnf(file)) for file in files] or [LOCK]
    sides = [(kind, kind.negated()) for kind in kinds]
    return [sides[k % len(sides)][coin] for k, coin in enumerate(rng.integers(2, size=size).tolist())]


class Aggregate(Assign):
    """Independent SAT problems joined into one, with a reward only if all are solved."""

    size_name = "sub-problems K"
    size_limits = (1, 100_000)

    def __init__(
        self,
        size: int = 8,
        instance: int = 0,
        part: str = "lock",
        cnf: Source | Sequence[Source] = (),
        observation: str = "clauses",
        reward: str = "sparse",
        goal: str | None = None,
    ) -> None:
        """Each of K parts has a key, a variable with exactly one extendable value, which a fair coin picks.

        One wrong key loses the episode, and the reward does not say which. The keys are variables 1 to K, and
        the other variables follow part by part. Observation, actions and success are those of `assign`.

        Args:
            size: The number of parts K, from 1 to 100,000.
            instance: Picks the hidden parts, from 0.
            part: `"lock"` is (h ∨ y)(h ∨ ¬y), where only the key h matters, so chance is exactly 2^K
                episodes. `"random"` draws small satisfiable 3-CNFs.
            cnf: Your own parts, as formulas or DIMACS files, which repeat in turn to reach K. A backbone
                variable becomes the key, and a formula without one gets a lock. An unsatisfiable one is
                refused.
            observation: `"clauses"` shows each clause's status, and `"assignment"` hides it.
            reward: `"sparse"` pays only for a solution. `"clauses"` also charges 1/m for each of the m
                clauses as it is falsified.
            goal: `"state"` or `"clauses"` makes a goal environment. It does not go with `reward="clauses"`.

        A task offers:
            `formula`, `scopes`, and the prior `"keys"`, which is a `KeyPrior`.
        """
        self.parts = draw_parts(self.checked_size(size), instance, part, cnf)
        super().__init__(aggregate([part.formula for part in self.parts]), observation, reward, goal)
        self.keys = np.array([part.solution[0] for part in self.parts], np.int64)

    def chance(self) -> float | None:
        counts = [(part.count_solutions(), part.formula.num_vars) for part in self.parts]
        if any(count is None for count, _ in counts):
            return None
        return math.prod(math.ldexp(count or 0, -variables) for count, variables in counts)
