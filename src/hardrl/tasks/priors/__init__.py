"""Priors: what a family declares about its instances beyond what an episode shows, as the sources do."""

from collections.abc import Callable
from typing import Any

from hardrl.envs.problem import Problem
from hardrl.options import load

# Problem class -> prior name -> a function of the problem.
PRIORS: dict[str, dict[str, str]] = {
    "Aggregate": {"keys": "hardrl.tasks.priors.keys:key_prior"},
    "LinearMdp": {"hypotheses": "hardrl.tasks.priors.hypotheses:linear_mdp_class"},
    "LinearMixture": {"hypotheses": "hardrl.tasks.priors.hypotheses:linear_mixture_class"},
    "BlockMdp": {"hypotheses": "hardrl.tasks.priors.hypotheses:block_mdp_class"},
}


def priors_of(problem: Problem | None) -> dict[str, Callable[[Any], Any]]:
    return {name: load(builder) for name, builder in PRIORS.get(type(problem).__name__, {}).items()}
