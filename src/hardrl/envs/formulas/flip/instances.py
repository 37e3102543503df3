"""Which formula an instance of the family plays."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from hardrl.envs.dynamics import Array
from hardrl.envs.formulas.flip.assignments import checked_assignment
from hardrl.envs.noise import instance_stream
from hardrl.errors import InputError
from hardrl.sat.cnf import Cnf
from hardrl.sat.dimacs import Source, as_cnf
from hardrl.sat.generators import unique_solution_cnf
from hardrl.types import Options

MOST_GENERATED_VARIABLES = 250  # Proving a solution unique takes exponential time.


def given_formulas(formula: Source | None, cnf: Source | Sequence[Source]) -> list[Cnf]:
    """The formulas that the two options name."""
    sources = list(cnf) if isinstance(cnf, Sequence) and not isinstance(cnf, str | bytes) else [cnf]
    if formula is not None and sources:
        raise InputError("formula and CNF files both say what to play: give only one")
    return [as_cnf(source) for source in (sources if formula is None else [formula])]


def pick_formula(formulas: list[Cnf], size: int | None, instance: int) -> Cnf:
    """Instances take turns among the formulas of `size` variables, or among all if it is None."""
    fitting = [formula for formula in formulas if size in (None, formula.num_vars)]
    if not fitting:
        sizes = ", ".join(map(str, sorted({formula.num_vars for formula in formulas})))
        raise InputError(f"size is {size}, but no given formula has that many variables. They have: {sizes}")
    return fitting[instance % len(fitting)]


def draw_formula(size: int, instance: int, solution: ArrayLike | None) -> tuple[Cnf, Array]:
    """A random 3-CNF and its only solution, which is `solution` unless that is None."""
    if size > MOST_GENERATED_VARIABLES:
        raise InputError(
            f"size is {size:,}, but formulas with one solution are generated only up to "
            f"{MOST_GENERATED_VARIABLES} variables: give a formula"
        )
    formula, planted = unique_solution_cnf(size, instance_stream("flip", size, instance))
    if solution is None:
        return formula, planted
    wanted = checked_assignment("solution", solution, size)
    signs = np.where(wanted == planted, 1, -1)[np.abs(formula.literals) - 1]
    return Cnf.from_arrays(formula.literals * signs, formula.offsets, size), wanted


def with_formula_sizes(options: Options) -> tuple[Options, tuple[int, ...]]:
    """The options, and the sizes of the formulas that they give."""
    formulas = given_formulas(options.get("formula"), options.get("cnf", ()))
    return options, tuple(sorted({formula.num_vars for formula in formulas}))
