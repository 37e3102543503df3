"""Families: the ladder, budget, options and priors that belong to all instances of a problem."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from hardrl.envs.problem import Problem
from hardrl.envs.registry import FAMILIES
from hardrl.envs.single import ProblemEnv
from hardrl.errors import InputError
from hardrl.options import check_options, load, one_of, real_number
from hardrl.tasks.sources import EnvSource, ProblemSource, UserEnvSource
from hardrl.types import Function, Options

USUAL_LADDER = (2, 3, 4, 6, 8, 10, 12, 14, 16, 20, 24, 32, 48, 64)
SUCCESS_RETURN = "success_return"
_UPPER_RUNGS = (8, 12, 16, 24, 32, 48, 64, 96, 128)
_STATES = (10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000)
_LINEAR_BUDGET = 2_000_000  # Linear agents average over batches of thousands of episodes.


@dataclass(frozen=True)
class Family:
    """`build(size, instance, **options)` is a Problem class, or a user's function that returns an Env."""

    build: Function
    ladder: tuple[int, ...] = USUAL_LADDER  # the sizes that a grid climbs
    budget: int = 10_000
    planned_top: int = 128  # A sweep that plans itself continues the ladder this far.
    priors: Mapping[str, Function] = field(default_factory=dict)  # functions of an instance, by name
    bellman_bound: bool = False  # whether Theorem 3.6's bound of 2^(size − 1) attempts applies
    # Gives the options with files replaced by their content, and the only sizes that those files have.
    read_files: Callable[[Options], tuple[Options, tuple[int, ...]]] | None = None
    options: Options = field(default_factory=dict)
    file_sizes: tuple[int, ...] = ()
    success_return: float | Callable[[int], float] | None = None  # a number, or a function of the size

    def with_options(self, options: Options) -> Family:
        threshold, options = options.get(SUCCESS_RETURN), own_options(options)
        options, sizes = self.read_files(options) if self.read_files else (options, ())
        return replace(self, options=options, file_sizes=sizes, success_return=threshold)

    @property
    def problem_class(self) -> type[Problem]:
        """It states the limits of the size, and whether there is a verdict."""
        return self.build if isinstance(self.build, type) and issubclass(self.build, Problem) else Problem

    @property
    def grid_sizes(self) -> tuple[int, ...]:
        return self.file_sizes or self.ladder

    @property
    def planned_sizes(self) -> tuple[int, ...]:
        """The sizes that a sweep may choose when it plans itself."""
        if self.file_sizes or not self.problem_class.has_verdict:
            return self.grid_sizes
        rungs = {min(rung, self.planned_top, self.problem_class.size_limits[1]) for rung in _UPPER_RUNGS}
        return (*self.ladder, *sorted(rung for rung in rungs if rung > self.ladder[-1]))

    def source(self, size: int, instance: int) -> EnvSource:
        build = partial(self.build, size, instance, **self.options)
        built = build()
        if (threshold := self.success_return) is not None:
            threshold = real_number(SUCCESS_RETURN, threshold(size) if callable(threshold) else threshold)
        elif isinstance(built, Problem | ProblemEnv):
            return problem_source(built if isinstance(built, Problem) else built.problem)
        return UserEnvSource.probed(build, built, size, threshold)


def own_options(options: Options) -> Options:
    """Those that go to the function that builds a problem."""
    return {name: value for name, value in options.items() if name != SUCCESS_RETURN}


def _call(reference: str, argument: object) -> object:
    return load(f"hardrl.{reference}")(argument)


def _lazy(reference: str) -> Function:
    """So that using one family does not import the others."""
    return partial(_call, reference)


def _with_hypotheses(name: str) -> Family:
    return Family(
        Problem, _STATES, _LINEAR_BUDGET, priors={"hypotheses": _lazy(f"tasks.priors.hypotheses:{name}")}
    )


# By the names in `FAMILIES`, which gives the class that takes the place of `Problem`.
_DECLARED = {
    "aggregate": Family(Problem, priors={"keys": _lazy("tasks.priors.keys:key_prior")}, bellman_bound=True),
    "flip": Family(
        Problem,
        (4, 6, 8, 12, 16, 20, 24, 32, 40, 48, 56, 64, 80, 100),
        planned_top=100,  # Learners take exponential time here, and at 128 one run takes many minutes.
        read_files=_lazy("envs.formulas.flip.instances:with_formula_sizes"),
    ),
    "needle": Family(Problem, USUAL_LADDER[:-1]),
    "gridworld": Family(
        Problem, USUAL_LADDER[1:], read_files=_lazy("envs.classical.gridworld:with_map_read")
    ),
    "linear-tree": Family(Problem, USUAL_LADDER[:-1], _LINEAR_BUDGET),
    "linear-tree-by-dimension": Family(Problem, (2, 3, 4, 5, 7, 9, 11, 13), _LINEAR_BUDGET, planned_top=13),
    "amplifier": Family(Problem, (2, 4, 9, 16, 25), _LINEAR_BUDGET),
    "linear-mdp": _with_hypotheses("linear_mdp_class"),
    "linear-mixture": _with_hypotheses("linear_mixture_class"),
    "block-mdp": _with_hypotheses("block_mdp_class"),
    "many-actions": Family(Problem, (2, 4, 6, 8, 10, 12, 14, 16, 20, 24), _LINEAR_BUDGET),
    "few-actions": Family(
        Problem,
        tuple(range(6, 26, 2)),
        100_000,
        planned_top=24,
        priors={"secrets": _lazy("tasks.priors.hypotheses:few_actions_class")},
    ),
    "directions": Family(Problem, (2, 3, 4, 6, 8, 12, 16, 24), _LINEAR_BUDGET, planned_top=24),
    "factored": Family(Problem, (*range(2, 11), 12, 16, 24, 32, 48, 64), _LINEAR_BUDGET, planned_top=64),
    "regulator": Family(Problem, tuple(range(1, 11)), _LINEAR_BUDGET, planned_top=10),  # Planning takes 4^d.
    "feature-selection": replace(_with_hypotheses("feature_selection_class"), ladder=(3, *_STATES[:5])),
}
_BY_CLASS = {FAMILIES[name]: family for name, family in _DECLARED.items()}


def family_of(build: Function) -> Family:
    """A Problem class belongs to its base's family, and may state its own `ladder`, `budget` or `priors`."""
    problem_class = Family(build).problem_class
    bases = (_BY_CLASS.get(f"{base.__module__}:{base.__name__}") for base in problem_class.__mro__)
    stated = [name for name in ("ladder", "budget", "planned_top", "priors") if hasattr(problem_class, name)]
    declared = next(filter(None, bases), Family(build))
    return replace(declared, build=build, **{name: getattr(problem_class, name) for name in stated})


def built_in_family(name: str, options: Options) -> Family:
    problem_class = load(FAMILIES[one_of("family", name, FAMILIES)])
    if SUCCESS_RETURN in options:
        raise InputError(f"{name} defines success itself; a return that counts as one is for your own family")
    check_options(name, problem_class, 2, options)
    return family_of(problem_class).with_options(options)


def problem_source(problem: Problem) -> ProblemSource:
    return ProblemSource(problem, family_of(type(problem)).priors)
