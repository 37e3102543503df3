"""A formula in conjunctive normal form.

Shape letters in this package: n variables, m clauses, L literals, k solutions, B queries.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, pairwise
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hardrl import limits
from hardrl.errors import InputError

Integers = NDArray[np.integer]

_CLAUSES_AT_ONCE = 4096


class Cnf:
    """An immutable formula in conjunctive normal form, with n variables and m clauses.

    It keeps its clauses as written, with duplicates, tautologies and empty clauses. Iterating gives them as
    lists, and `len` counts them. Formulas compare, hash and pickle by content. The limits are 50 million
    variables, 100 million clauses and 500 million literals.

    Args:
        clauses: Lists of literals. Literal v says that variable v is true and -v that it is false, counting
            from 1.
        num_vars: The number of variables, by default the highest one used. Unused variables are free.
        name: A label for messages, such as the file's name. It plays no part in equality.

    Attributes:
        num_vars: The number of variables.
        literals: All literals in a row, as a read-only int32 array.
        offsets: A read-only int64 array [m + 1]. Clause j is `literals[offsets[j]:offsets[j + 1]]`.
        name: The label, or `""`.

    Raises:
        InputError: A literal is 0, no integer or above `num_vars`, or the formula is past the limits.
    """

    __slots__ = ("_content", "literals", "name", "num_vars", "offsets")

    num_vars: int
    literals: NDArray[np.int32]  # [L]
    offsets: NDArray[np.int64]  # [m + 1]
    name: str
    _content: tuple[int, bytes, bytes]

    def __init__(self, clauses: Iterable[Iterable[int]], num_vars: int | None = None, name: str = "") -> None:
        if isinstance(clauses, Cnf) and num_vars is None:
            num_vars = clauses.num_vars
        self._fill(*_flatten(clauses), num_vars, name)

    @classmethod
    def from_arrays(
        cls, literals: ArrayLike, offsets: ArrayLike, num_vars: int | None = None, name: str = ""
    ) -> Cnf:
        """Build a formula from flat arrays, which it copies.

        Args:
            literals: All literals in a row.
            offsets: Where each clause starts, and where the last one ends.
            num_vars: The number of variables, by default the highest one used.
            name: A label for messages.

        Returns:
            The formula.
        """
        flat, bounds = _integer_vector("literals", literals), _integer_vector("offsets", offsets)
        if not len(bounds) or bounds[0] != 0 or bounds[-1] != len(flat) or (bounds[1:] < bounds[:-1]).any():
            raise InputError(f"offsets must rise from 0 to the number of literals, {len(flat):,}")
        formula = cls.__new__(cls)
        formula._fill(flat, bounds, num_vars, name)
        return formula

    def _fill(self, literals: Integers, offsets: Integers, num_vars: int | None, name: str) -> None:
        check_size(len(offsets) - 1, len(literals))
        num_vars = _checked_num_vars(literals, offsets, num_vars)
        # Arrays that view bytes cannot be made writable again, and bytes remember their hash.
        flat = literals.astype("<i4", copy=False).tobytes()
        bounds = offsets.astype("<i8", copy=False).tobytes()
        object.__setattr__(self, "_content", (num_vars, flat, bounds))
        object.__setattr__(self, "num_vars", num_vars)
        object.__setattr__(self, "literals", np.frombuffer(flat, "<i4"))
        object.__setattr__(self, "offsets", np.frombuffer(bounds, "<i8"))
        object.__setattr__(self, "name", name)

    @property
    def num_clauses(self) -> int:
        """The number of clauses."""
        return len(self.offsets) - 1

    def digest(self) -> str:
        """Identify the formula in a way that is the same in every process.

        Returns:
            The SHA-256 of the variable count and the clauses, in hexadecimal.
        """
        num_vars, flat, bounds = self._content
        digest = hashlib.sha256(b"%d %d\n" % (num_vars, self.num_clauses))
        digest.update(bounds)
        digest.update(flat)
        return digest.hexdigest()

    def satisfied_by(self, assignment: ArrayLike) -> bool:
        """Check an assignment.

        Args:
            assignment: Each variable's value, bool [n].

        Returns:
            Whether every clause holds.
        """
        return bool(self.clauses_satisfied_by(assignment).all())

    def clauses_satisfied_by(self, assignment: ArrayLike) -> NDArray[np.bool_]:
        """Check an assignment clause by clause.

        Args:
            assignment: Each variable's value, bool [n].

        Returns:
            Whether each clause holds, bool [m].
        """
        values = np.asarray(assignment)
        if values.shape != (self.num_vars,) or not ((values == 0) | (values == 1)).all():
            raise InputError(f"an assignment must hold {self.num_vars:,} values, each True or False")
        holds = values[np.abs(self.literals) - 1] == (self.literals > 0)  # [L]
        # The last entry keeps an empty last clause within bounds.
        return np.logical_or.reduceat(np.append(holds, False), self.offsets[:-1]) & (
            np.diff(self.offsets) > 0
        )

    def __len__(self) -> int:
        return self.num_clauses

    def __iter__(self) -> Iterator[list[int]]:
        for first in range(0, self.num_clauses, _CLAUSES_AT_ONCE):
            bounds = self.offsets[first : first + _CLAUSES_AT_ONCE + 1]
            flat = self.literals[bounds[0] : bounds[-1]].tolist()
            yield from [flat[start:end] for start, end in pairwise((bounds - bounds[0]).tolist())]

    def __eq__(self, other: object) -> bool:
        return self._content == other._content if isinstance(other, Cnf) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._content)

    def __repr__(self) -> str:
        name = f"{self.name!r}, " if self.name else ""
        return f"Cnf({name}{self.num_vars} variables, {self.num_clauses} clauses)"

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a Cnf is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("a Cnf is immutable")

    def __reduce__(self) -> tuple[Callable[..., Cnf], tuple[object, ...]]:
        return Cnf.from_arrays, (self.literals, self.offsets, self.num_vars, self.name)

    def __deepcopy__(self, memo: object) -> Cnf:
        return self


def check_size(num_clauses: int, num_literals: int) -> None:
    """Refuse a formula past the limits. Call this before building its arrays."""
    limits.whole_number("the number of clauses", num_clauses, 0, limits.CLAUSES)
    limits.whole_number("the number of literals", num_literals, 0, limits.LITERALS)


def offsets_of(widths: ArrayLike) -> NDArray[np.int64]:
    """Where each run starts, and the last one ends, when runs of these widths lie end to end."""
    return np.concatenate(([0], np.cumsum(widths, dtype=np.int64)))


def _flatten(clauses: Iterable[Iterable[int]]) -> tuple[Integers, Integers]:
    if isinstance(clauses, np.ndarray) and clauses.ndim == 2:
        check_size(len(clauses), clauses.size)
        return _integer_vector("literals", clauses.ravel()), np.arange(len(clauses) + 1) * clauses.shape[1]
    if isinstance(clauses, str | bytes) or not isinstance(clauses, Iterable):
        raise InputError(f"clauses must be lists of integers, not {clauses!r:.60}; read_dimacs reads a file")
    flat: list[int] = []
    offsets = [0]
    for clause in islice(clauses, limits.CLAUSES + 1):
        try:
            flat.extend(clause)
        except TypeError:
            raise InputError(
                f"clause {len(offsets)} must be a list of integers, not {clause!r:.60}"
            ) from None
        offsets.append(len(flat))
    for kind in set(map(type, flat)):
        if kind is bool or not issubclass(kind, int | np.integer):
            place = next(place for place, literal in enumerate(flat) if type(literal) is kind)
            raise InputError(f"{_clause_at(place, offsets)} holds {flat[place]!r:.60}, which is no integer")
    try:
        return np.array(flat, np.int64), np.array(offsets, np.int64)
    except OverflowError:
        raise InputError(f"a literal is past the limit of {limits.VARIABLES:,} variables") from None


def _integer_vector(name: str, values: ArrayLike) -> Integers:
    vector = np.asarray(values)
    if vector.ndim != 1 or (vector.size and vector.dtype.kind not in "iu"):
        raise InputError(f"{name} must be a flat array of integers, not {vector.dtype} {list(vector.shape)}")
    return vector


def _checked_num_vars(literals: Integers, offsets: Integers, num_vars: int | None) -> int:
    if not literals.all():
        place = int(np.argmax(literals == 0))
        raise InputError(f"{_clause_at(place, offsets)} holds 0, but variables count from 1")
    highest = max(int(literals.max(initial=0)), -int(literals.min(initial=0)))
    stated = highest if num_vars is None else num_vars
    count = limits.whole_number("the number of variables", stated, 0, limits.VARIABLES)
    if highest > count:
        raise InputError(f"a clause uses variable {highest:,}, but num_vars is {count:,}")
    return count


def _clause_at(place: int, offsets: ArrayLike) -> str:
    return f"clause {np.searchsorted(offsets, place, side='right')}"
