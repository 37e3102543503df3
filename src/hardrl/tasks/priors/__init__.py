"""Priors: what a family declares about its instances beyond what an episode shows, as the sources do."""

from collections.abc import Callable
from typing import Any

from hardrl.envs.problem import Problem
from hardrl.options import load

# Problem class -> prior name -> a function of the problem.
PRIORS: dict[str, dict[str, str]] = {
    "Aggregate": {"keys": "hardrl.tasks.priors.keys:key_prior"},
}


def priors_of(problem: Problem | None) -> dict[str, Callable[[Any], Any]]:
    return {name: load(builder) for name, builder in PRIORS.get(type(problem).__name__, {}).items()}
