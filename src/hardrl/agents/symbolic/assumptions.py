"""Which assumptions of Theorems 3.6 and 4.6 (Pinon, Jungers and Delvenne) a small instance and prior meet.

Each assumption is a generator of witnesses against it, which tries every state. In witnesses, parts count
from 1 as in the paper, and functions by their index in your lists.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

from hardrl.agents.symbolic.listed import checked_functions, evaluate, reaches
from hardrl.errors import InputError
from hardrl.sat.aggregation import aggregate, keys_first
from hardrl.sat.cnf import Cnf
from hardrl.tasks.priors.keys import Prefix, State, UniversalFunction, ValueFunction, products

Factors = Sequence[Sequence[ValueFunction]]
IndexLists = Sequence[Sequence[int]]

_MOST_EVALUATED_EPISODES = 2**22
_STATEMENTS = {
    1: "the prior is the set of products of the factors",
    2: "exactly one value of each key extends to a solution",
    3: "each factor is 1 on exactly one value of its key",
    4: "the factors do not favour the right key",
    5: "each function is monotonic",
    6: "each function knows which prefixes lead to which",
    7: "each function is 1 for the goal False wherever that can be reached",
}


@dataclass(frozen=True)
class Assumptions:
    """Which of a theorem's assumptions hold. It is true if all do, and its `str` has a line for each.

    1. The prior is the set of products of the factors.
    2. Exactly one value of each key extends to a solution.
    3. Each factor is 1 on exactly one value of its key.
    4. The factors do not favour the right key.
    5. Each function is monotonic: once 0, it stays 0.
    6. For Theorem 4.6, each function knows which prefixes lead to which.
    7. For Theorem 4.6, each function is 1 for the goal False wherever that can be reached.

    Attributes:
        theorem: `"3.6"` or `"4.6"`.
        witnesses: By each assumption's number, a counterexample in words, or None where it is met.
    """

    theorem: str
    witnesses: Mapping[int, str | None]

    @property
    def missed(self) -> list[int]:
        """The numbers of the assumptions that do not hold."""
        return [number for number, witness in self.witnesses.items() if witness]

    def __bool__(self) -> bool:
        """Whether all are met."""
        return not self.missed

    def __str__(self) -> str:
        lines = (
            f"{number}. {_STATEMENTS[number]}: " + (f"MISSED, as {witness}" if witness else "met")
            for number, witness in self.witnesses.items()
        )
        return "\n".join([f"Theorem {self.theorem}", *lines])


def check_assumptions(
    parts: Sequence[Cnf],
    factors: Factors,
    prior: Sequence[ValueFunction] | None = None,
    index_lists: IndexLists | None = None,
) -> Assumptions:
    """Check the assumptions of Theorem 3.6, on `bellman`, by trying every state of a small aggregate.

    Args:
        parts: The formulas that are aggregated.
        factors: For each part, a list of value functions. They take that part's bits in the order in which
            they are set.
        prior: The list that `bellman` would get. The default is all products of the factors.
        index_lists: Each part's variables in the aggregate, as in `hardrl.aggregate`.

    Returns:
        `Assumptions` 1 to 5, with a witness for each that is missed.

    Raises:
        InputError: With n variables and F functions, F·2^(n+1) is past 2²².
    """
    formula, lists = _instance(parts, factors, index_lists)
    _check_work(formula.num_vars + 1, factors, () if prior is None else checked_functions("prior", prior))
    factored, prefixes = products(factors, lists), _prefixes(formula.num_vars)
    values = factored if prior is None else prior
    rises = (_rises(f"function {index}", partial(evaluate, v), prefixes) for index, v in enumerate(values))
    searches = [
        _unfactored(values, factored, prefixes),
        *_key_searches(parts, factors),
        (witness for search in rises for witness in search),
    ]
    return _first_witnesses("3.6", searches)


def check_hindsight_assumptions(
    parts: Sequence[Cnf],
    factors: Factors,
    prior: Sequence[UniversalFunction],
    index_lists: IndexLists | None = None,
) -> Assumptions:
    """Check the assumptions of Theorem 4.6, on `bellman-hindsight`, in the same way.

    Args:
        parts: The formulas that are aggregated.
        factors: For each part, a list of value functions for the goal True.
        prior: The list that `bellman-hindsight` would get.
        index_lists: Each part's variables in the aggregate, as in `hardrl.aggregate`.

    Returns:
        `Assumptions` 1 to 7, with a witness for each that is missed.

    Raises:
        InputError: With n variables and F functions, F·4^(n+1) is past 2²².
    """
    formula, lists = _instance(parts, factors, index_lists)
    _check_work(2 * formula.num_vars + 2, factors, checked_functions("prior", prior))
    prefixes = _prefixes(formula.num_vars)
    goals: list[State] = [True, False, *prefixes]
    rises = (
        _rises(f"for the goal {goal}, function {index}", _towards(goal, v), prefixes)
        for (index, v), goal in product(enumerate(prior), goals)
    )
    searches = [
        _unfactored([_towards(True, v) for v in prior], products(factors, lists), prefixes),
        *_key_searches(parts, factors),
        (witness for search in rises for witness in search),
        _wrong_reaches(prior, prefixes),
        _unforeseen_failures(prior, formula),
    ]
    return _first_witnesses("4.6", searches)


def _instance(
    parts: Sequence[Cnf], factors: Factors, index_lists: IndexLists | None
) -> tuple[Cnf, IndexLists]:
    formula = aggregate(parts, index_lists)
    if index_lists is None:
        index_lists = [names.tolist() for names in keys_first([part.num_vars for part in parts])]
    for k, names in enumerate(index_lists, 1):
        if list(names[:1]) != [k]:
            raise InputError(f"the theorems need the first variable of part {k} to be variable {k}")
    if not isinstance(factors, Sequence) or len(factors) != len(parts):
        raise InputError(f"factors must hold one list of functions for each of the {len(parts)} parts")
    for k, functions in enumerate(factors):
        checked_functions(f"factors[{k}]", functions)
    return formula, index_lists


def _check_work(exponent: int, factors: Factors, prior: Sequence[object]) -> None:
    """Refuse to evaluate every function on 2^exponent arguments if that takes too long."""
    if max(len(prior), math.prod(map(len, factors))) << exponent > _MOST_EVALUATED_EPISODES:
        raise InputError(
            f"the checker tries each function on 2^{exponent} arguments, and is limited to "
            f"{_MOST_EVALUATED_EPISODES:,} evaluations in all. Use fewer or smaller parts"
        )


def _first_witnesses(theorem: str, searches: list[Iterator[str]]) -> Assumptions:
    return Assumptions(theorem, {number: next(search, None) for number, search in enumerate(searches, 1)})


def _prefixes(n: int) -> list[Prefix]:
    """Those of lengths 1 to n, over which the assumptions range."""
    return [x for length in range(1, n + 1) for x in product((0, 1), repeat=length)]


def _towards(goal: State, v: UniversalFunction) -> ValueFunction:
    return lambda x: reaches(v, x, goal)


def _unfactored(
    values: Sequence[ValueFunction], factored: Sequence[ValueFunction], prefixes: list[Prefix]
) -> Iterator[str]:
    """Assumption 1. A function that is listed twice has twice the weight, so the counts must agree too."""
    given, expected = ([bytes(evaluate(v, x) for x in prefixes) for v in side] for side in (values, factored))
    times_given, times_expected = Counter(given), Counter(expected)
    for index, table in enumerate(given):
        if table not in times_expected:
            yield f"function {index} is no product of the factors"
    for index, table in enumerate(expected):
        if times_given[table] * len(expected) != times_expected[table] * len(given):
            yield (
                f"product {index} is {times_expected[table]} of the {len(expected)} products, "
                f"but {times_given[table]} of the prior's {len(given)} functions"
            )


def _key_searches(parts: Sequence[Cnf], factors: Factors) -> list[Iterator[str]]:
    """Assumptions 2, 3 and 4."""
    extendable = [{x[0] for x in _assignments(part, satisfying=True)} for part in parts]
    on_keys = [[(evaluate(v, (0,)), evaluate(v, (1,))) for v in functions] for functions in factors]
    loose_keys = (
        f"{'both values extend' if keys else 'neither value extends'} in part {k}"
        for k, keys in enumerate(extendable, 1)
        if len(keys) != 1
    )
    undecided_factors = (
        f"factor {index} of part {k} is {on_0} on both"
        for k, values in enumerate(on_keys, 1)
        for index, (on_0, on_1) in enumerate(values)
        if on_0 == on_1
    )
    return [loose_keys, undecided_factors, _favoured_keys(extendable, on_keys)]


def _favoured_keys(extendable: list[set[int]], on_keys: list[list[tuple[int, int]]]) -> Iterator[str]:
    for k, (keys, values) in enumerate(zip(extendable, on_keys, strict=True), 1):
        key, counts = int(0 not in keys), [sum(column) for column in zip(*values, strict=True)]
        if counts[key] > counts[1 - key]:
            yield f"part {k} draws the key {key} with probability {counts[key] / sum(counts):.3g}"


def _rises(name: str, v: ValueFunction, prefixes: list[Prefix]) -> Iterator[str]:
    """Assumption 5: v(x≤i) ≥ v(x≤j) for i < j."""
    for x in prefixes:
        if len(x) > 1 and v(x) and not v(x[:-1]):
            yield f"{name} is 0 on {x[:-1]} and 1 on {x}"


def _wrong_reaches(prior: Sequence[UniversalFunction], prefixes: list[Prefix]) -> Iterator[str]:
    """Assumption 6: v(a, b) = [a is a prefix of b] for |a| ≤ |b|."""
    for (index, v), a, b in product(enumerate(prior), prefixes, prefixes):
        if len(a) <= len(b) and (value := reaches(v, a, b)) != (b[: len(a)] == a):
            yield f"function {index} is {value} from {a} to {b}"


def _unforeseen_failures(prior: Sequence[UniversalFunction], formula: Cnf) -> Iterator[str]:
    """Assumption 7."""
    failing = _assignments(formula, satisfying=False)
    risky = sorted({x[:length] for x in failing for length in range(len(x) + 1)})
    for (index, v), x in product(enumerate(prior), risky):
        if not reaches(v, x, False):
            yield f"function {index} is 0 from {x} to False"


def _assignments(formula: Cnf, satisfying: bool) -> list[Prefix]:
    return [x for x in product((0, 1), repeat=formula.num_vars) if formula.satisfied_by(x) == satisfying]
