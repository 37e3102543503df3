"""The problems by name. Importing this file loads none of them."""

from typing import Any

import gymnasium

from hardrl.options import check_options, load

FAMILIES = {
    "aggregate": "hardrl.envs.formulas.aggregate:Aggregate",
    "flip": "hardrl.envs.formulas.flip.problem:Flip",
    "needle": "hardrl.envs.classical.needle:Needle",
    "deep-sea": "hardrl.envs.classical.deep_sea:DeepSea",
    "gridworld": "hardrl.envs.classical.gridworld:Gridworld",
    "linear-tree": "hardrl.envs.linear.linear_tree:LinearTree",
    "amplifier": "hardrl.envs.linear.amplifier:Amplifier",
    "linear-mdp": "hardrl.envs.linear.linear_mdp:LinearMdp",
    "linear-mixture": "hardrl.envs.linear.linear_mixture:LinearMixture",
    "block-mdp": "hardrl.envs.linear.block_mdp:BlockMdp",
    "many-actions": "hardrl.envs.linear.many_actions:ManyActions",
}
PROBLEMS = {"assign": "hardrl.envs.formulas.assign:Assign", **FAMILIES}
SHELL_OPTIONS = ("autoreset_mode", "copy", "render_mode")


def gymnasium_id(name: str) -> str:
    return f"hardrl/{name.title().replace('-', '')}-v0"


def build_problem(name: str, **options: Any) -> Any:
    problem_class = load(PROBLEMS[name])
    check_options(name, problem_class, 0, options)
    return problem_class(**options)


def pop_shell_options(options: dict[str, Any]) -> dict[str, Any]:
    """Remove and return the options that are the vector environment's and not the problem's."""
    return {name: options.pop(name) for name in SHELL_OPTIONS if name in options}


def make_env(problem: str, render_mode: str | None = None, **options: Any) -> Any:
    from hardrl.envs.single import ProblemEnv

    return ProblemEnv(build_problem(problem, **options), render_mode)


def make_vec(problem: str, num_envs: int, **options: Any) -> Any:
    from hardrl.envs.vector import ProblemVectorEnv

    shell = pop_shell_options(options)
    return ProblemVectorEnv(build_problem(problem, **options), num_envs, **shell)


def register_with_gymnasium() -> None:
    for name in PROBLEMS:
        # The shell checks order and actions itself, in less time than Gymnasium's wrappers take.
        gymnasium.register(
            gymnasium_id(name),
            entry_point=f"{__name__}:make_env",
            vector_entry_point=f"{__name__}:make_vec",
            order_enforce=False,
            disable_env_checker=True,
            kwargs={"problem": name},
        )
