"""Families: the ladder, budget, options and priors that belong to all instances of a problem."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from hardrl.envs.classical.deep_sea import DeepSea
from hardrl.envs.classical.gridworld import Gridworld, with_map_read
from hardrl.envs.classical.needle import Needle
from hardrl.envs.formulas.aggregate import Aggregate
from hardrl.envs.formulas.flip.instances import with_formula_sizes
from hardrl.envs.formulas.flip.problem import Flip
from hardrl.envs.linear.amplifier import Amplifier
from hardrl.envs.linear.block_mdp import BlockMdp
from hardrl.envs.linear.linear_mdp import LinearMdp
from hardrl.envs.linear.linear_mixture import LinearMixture
from hardrl.envs.linear.linear_tree import LinearTree
from hardrl.envs.linear.many_actions import ManyActions
from hardrl.envs.problem import Problem
from hardrl.envs.registry import FAMILIES
from hardrl.envs.single import ProblemEnv
from hardrl.options import check_options, load, one_of
from hardrl.tasks.priors.hypotheses import block_mdp_class, linear_mdp_class, linear_mixture_class
from hardrl.tasks.priors.keys import key_prior
from hardrl.tasks.sources import EnvSource, ProblemSource, UserEnvSource
from hardrl.types import Function, Options

USUAL_LADDER = (2, 3, 4, 6, 8, 10, 12, 14, 16, 20, 24, 32, 48, 64)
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

    def with_options(self, options: Options) -> "Family":
        options, sizes = self.read_files(options) if self.read_files else (options, ())
        return replace(self, options=options, file_sizes=sizes)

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
        if isinstance(built, Problem | ProblemEnv):
            return problem_source(built if isinstance(built, Problem) else built.problem)
        return UserEnvSource.probed(build, built, size)


_DECLARED = (
    Family(Aggregate, priors={"keys": key_prior}, bellman_bound=True),
    # Learners take exponential time on flip, and at 128 one run takes many minutes.
    Family(
        Flip,
        (4, 6, 8, 12, 16, 20, 24, 32, 40, 48, 56, 64, 80, 100),
        planned_top=100,
        read_files=with_formula_sizes,
    ),
    Family(Needle, USUAL_LADDER[:-1]),
    Family(DeepSea),
    Family(Gridworld, USUAL_LADDER[1:], read_files=with_map_read),
    Family(LinearTree, USUAL_LADDER[:-1], _LINEAR_BUDGET),
    Family(Amplifier, (2, 4, 9, 16, 25), _LINEAR_BUDGET),
    Family(LinearMdp, _STATES, _LINEAR_BUDGET, priors={"hypotheses": linear_mdp_class}),
    Family(LinearMixture, _STATES, _LINEAR_BUDGET, priors={"hypotheses": linear_mixture_class}),
    Family(BlockMdp, _STATES, _LINEAR_BUDGET, priors={"hypotheses": block_mdp_class}),
    Family(ManyActions, (2, 4, 6, 8, 10, 12, 14, 16, 20, 24), _LINEAR_BUDGET),
)


def family_of(build: Function) -> Family:
    """A Problem class belongs to its base's family, and may state its own `ladder`, `budget` or `priors`."""
    problem_class = Family(build).problem_class
    base = next((one for one in _DECLARED if issubclass(problem_class, one.problem_class)), Family(build))
    stated = [name for name in ("ladder", "budget", "planned_top", "priors") if hasattr(problem_class, name)]
    return replace(base, build=build, **{name: getattr(problem_class, name) for name in stated})


def built_in_family(name: str, options: Options) -> Family:
    problem_class = load(FAMILIES[one_of("family", name, FAMILIES)])
    check_options(name, problem_class, 2, options)
    return family_of(problem_class).with_options(options)


def problem_source(problem: Problem) -> ProblemSource:
    return ProblemSource(problem, family_of(type(problem)).priors)
