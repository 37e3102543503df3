"""The prior of Theorems 3.6 and 4.6 of Pinon, Jungers and Delvenne: products of two functions a part.

Shape letters: K parts, n variables.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from hardrl import limits
from hardrl.envs.dynamics import Array
from hardrl.envs.formulas.aggregate import Aggregate
from hardrl.sat.aggregation import keys_first
from hardrl.sat.cnf import Cnf
from hardrl.sat.parts import KeyedPart

Prefix = tuple[int, ...]
State = Prefix | bool  # an attempt ends in True or False
ValueFunction = Callable[[Prefix], int]
UniversalFunction = Callable[[State, State], int]

_EXACT_VARIABLES = 10  # Up to here the right factor is V*.
_LISTED_PARTS = 16


@dataclass(frozen=True, eq=False)
class KeyPrior:
    """The prior of `aggregate`, from `task.prior("keys")`: 2^K value functions, one for each choice of keys.

    Each is a product of one factor a part, and memory grows only as the formula does. Factor (k, c) is 1 on
    the empty prefix and on the key c, and then until a clause of `beliefs[k]` is falsified. As universal
    functions, all products agree on the goals other than True:

        v(a, b) = [|a| ≤ |b|] · Π_i follows[i, a_i, b_i]        v(a, False) = Π_i may_fail[i, a_i]

    Attributes:
        parts: The formulas that are aggregated.
        beliefs: Each part's clauses, and more that keep the right key's factor on the way to a solution. That
            factor is V* on a part of up to 10 variables, and otherwise 1 on the prefixes of one solution.
        key_weights: A function from the weight on each right key to the weights on 0 and 1, [K, 2].
        follows: Whether a bit of a state can lead to a bit of a goal, bool [n, 2, 2].
        may_fail: Whether a bit leaves the goal False within reach, bool [n, 2].
    """

    parts: Sequence[Cnf]
    beliefs: Sequence[Cnf]
    key_weights: Callable[[float], Array]
    follows: Array
    may_fail: Array

    def factors(self) -> list[list[ValueFunction]]:
        """List the factors, as `check_assumptions` takes them.

        Returns:
            For each part, its functions for the keys 0 and 1. They take the part's own bits.
        """
        return [[cache(partial(_factor, list(belief), key)) for key in (0, 1)] for belief in self.beliefs]

    def listed(self) -> list[ValueFunction]:
        """Write out the prior for `bellman`, for up to 16 parts.

        Returns:
            Every product, as a function of a tuple of bits.
        """
        limits.whole_number("the number of parts of a listed prior", len(self.parts), most=_LISTED_PARTS)
        return products(self.factors(), keys_first([part.num_vars for part in self.parts]))

    def listed_universal(self) -> list[UniversalFunction]:
        """Write out the prior for `bellman-hindsight`, for up to 16 parts.

        Returns:
            Every product, as a function of a state and a goal.
        """
        return [partial(_universal, self.follows.tolist(), self.may_fail.tolist(), v) for v in self.listed()]


def key_prior(problem: Aggregate) -> KeyPrior:
    beliefs, n = cache(_beliefs), problem.horizon
    is_right = problem.keys[:, None] == np.arange(2)  # [K, 2]
    return KeyPrior(
        parts=[part.formula for part in problem.parts],
        beliefs=[beliefs(part) for part in problem.parts],
        key_weights=lambda weight: np.where(is_right, weight, 1 - weight),
        follows=np.tile(np.eye(2, dtype=np.bool_), (n, 1, 1)),  # assumption 6
        may_fail=np.ones((n, 2), np.bool_),  # assumption 7
    )


def products(
    factors: Sequence[Sequence[ValueFunction]], index_lists: Iterable[Iterable[int]]
) -> list[ValueFunction]:
    """v(x) = Π_k v_k(the bits of x in part k), for every choice of one factor a part (assumption 1)."""
    places = [sorted(int(variable) - 1 for variable in variables) for variables in index_lists]
    return [partial(_product, chosen, places) for chosen in itertools.product(*factors)]


def _product(factors: Sequence[ValueFunction], places: list[list[int]], x: Prefix) -> int:
    own_bits = (tuple(x[i] for i in own if i < len(x)) for own in places)
    return int(all(not bits or factor(bits) for factor, bits in zip(factors, own_bits, strict=True)))


def _factor(clauses: list[list[int]], key: int, x: Prefix) -> int:
    false = {-variable if bit else variable for variable, bit in enumerate(x, 1)}
    return int(not x or (x[0] == key and (len(x) == 1 or not any(map(false.issuperset, clauses)))))


def _universal(
    follows: list[list[list[bool]]], may_fail: list[list[bool]], value: ValueFunction, a: State, b: State
) -> int:
    if a == b or isinstance(a, bool):
        return int(a == b)
    if isinstance(b, bool):
        return value(a) if b else int(all(may_fail[i][bit] for i, bit in enumerate(a)))
    return int(len(a) <= len(b) and all(follows[i][bit][b[i]] for i, bit in enumerate(a)))


def _beliefs(part: KeyedPart) -> Cnf:
    """The part's clauses, and those that keep the factor of the right key on the way to a solution."""
    n, clauses = part.formula.num_vars, list(part.formula)
    key, *others = np.where(part.solution, 1, -1) * np.arange(1, n + 1)
    guides = _dead_ends(clauses, n) if n <= _EXACT_VARIABLES else [[-key, literal] for literal in others]
    # A factor is 1 on its key, so a clause on the key alone takes effect at the next variable.
    on_key = [clause for clause in clauses if n > 1 and max(map(abs, clause)) == 1]
    return Cnf(clauses + guides + [[*clause, literal] for clause in on_key for literal in (2, -2)], n)


def _dead_ends(clauses: list[list[int]], n: int) -> list[list[int]]:
    """A clause against each step, after the key, at which V* falls from 1 to 0."""
    extendable = np.ones((2,) * n, np.bool_)
    for clause in map(set, clauses):
        if not any(-literal in clause for literal in clause):
            falsifying = {abs(literal) - 1: int(literal < 0) for literal in clause}
            extendable[tuple(falsifying.get(i, slice(None)) for i in range(n))] = False
    found = []
    while extendable.ndim > 1:
        parents = extendable[..., :1] | extendable[..., 1:]
        found += ((1 - 2 * np.argwhere(parents & ~extendable)) * np.arange(1, extendable.ndim + 1)).tolist()
        extendable = parents[..., 0]
    return found
