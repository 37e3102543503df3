"""The problems by name. Importing this file loads none of them."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import gymnasium

from hardrl.envs.rendering import collected_mode, new_metadata
from hardrl.options import check_options, load
from hardrl.types import Env, Function, VectorEnv

if TYPE_CHECKING:
    from hardrl.envs.problem import Problem


FAMILIES = {
    "aggregate": "hardrl.envs.formulas.aggregate:Aggregate",
    "flip": "hardrl.envs.formulas.flip.problem:Flip",
    "needle": "hardrl.envs.classical.needle:Needle",
    "deep-sea": "hardrl.envs.classical.deep_sea:DeepSea",
    "gridworld": "hardrl.envs.classical.gridworld:Gridworld",
    "linear-tree": "hardrl.envs.linear.linear_tree:LinearTree",
    "linear-tree-by-dimension": "hardrl.envs.linear.linear_tree:LinearTreeByDimension",
    "amplifier": "hardrl.envs.linear.amplifier:Amplifier",
    "linear-mdp": "hardrl.envs.linear.linear_mdp:LinearMdp",
    "linear-mixture": "hardrl.envs.linear.linear_mixture:LinearMixture",
    "block-mdp": "hardrl.envs.linear.block_mdp:BlockMdp",
    "many-actions": "hardrl.envs.linear.many_actions:ManyActions",
    "few-actions": "hardrl.envs.linear.few_actions:FewActions",
    "directions": "hardrl.envs.linear.directions:Directions",
    "factored": "hardrl.envs.structured.factored:Factored",
    "regulator": "hardrl.envs.structured.regulator:Regulator",
    "feature-selection": "hardrl.envs.structured.feature_selection:FeatureSelection",
}
PROBLEMS = {"assign": "hardrl.envs.formulas.assign:Assign", **FAMILIES}
SHELL_OPTIONS = ("autoreset_mode", "copy", "render_mode")
TASK_ID = "hardrl/Task-v0"
before_building: list[Callable[[str], None]] = []  # Each may refuse a problem that is asked for by its id.


def gymnasium_id(name: str) -> str:
    return f"hardrl/{name.title().replace('-', '')}-v0"


def build_problem(name: str, **options: object) -> Problem:
    for refuse in before_building:
        refuse(name)
    problem_class = load(PROBLEMS[name])
    check_options(name, problem_class, 0, options)
    return problem_class(**options)


def pop_shell_options(options: dict[str, Any]) -> dict[str, Any]:
    """Remove and return the options that are the vector environment's and not the problem's."""
    return {name: options.pop(name) for name in SHELL_OPTIONS if name in options}


def with_metadata[Maker: Function](maker: Maker) -> Maker:
    """`gymnasium.make` reads the render modes here, and then offers "human" and the lists of frames too."""
    vars(maker)["metadata"] = new_metadata()
    return maker


@with_metadata
def make_env(problem: str, render_mode: str | None = None, **options: object) -> Env:
    from hardrl.envs.single import ProblemEnv

    return ProblemEnv(build_problem(problem, **options), render_mode)


def make_vec(
    problem: str,
    num_envs: int,
    max_episode_steps: int | None = None,
    disable_env_checker: bool | None = None,  # The checker wraps only single environments.
    **options: Any,
) -> VectorEnv:
    from hardrl.envs.vector import ProblemVectorEnv, stepped_in_turn

    if collected_mode(options.get("render_mode")):
        make = partial(gymnasium.make, gymnasium_id(problem), max_episode_steps)
        return stepped_in_turn(make, num_envs, **options)
    shell = pop_shell_options(options)
    built = build_problem(problem, **options)
    return ProblemVectorEnv(built, num_envs, max_episode_steps=max_episode_steps, **shell)


def register_with_gymnasium() -> None:
    entries = [(gymnasium_id(name), __name__, {"problem": name}) for name in PROBLEMS]
    for env_id, module, arguments in (*entries, (TASK_ID, "hardrl.tasks.current", {})):
        # The shell checks order and actions itself, in less time than Gymnasium's wrappers take.
        gymnasium.register(
            env_id,
            entry_point=f"{module}:make_env",
            vector_entry_point=f"{module}:make_vec",
            order_enforce=False,
            disable_env_checker=True,
            kwargs=arguments,
        )
