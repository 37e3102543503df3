"""`hardrl list`."""

import inspect
import textwrap

from hardrl.options import keyword_options, load
from hardrl.types import Function


def list_all() -> None:
    """List the families, agents and claims, with their options."""
    from hardrl.agents.registry import AGENTS
    from hardrl.claims.registry import CLAIMS, load_claim
    from hardrl.envs.registry import FAMILIES, gymnasium_id
    from hardrl.tasks.families import built_in_family

    print("Families")
    for name in FAMILIES:
        family = built_in_family(name, {})
        ladder, size_name = ", ".join(map(str, family.planned_sizes)), family.problem_class.size_name
        facts = f"{gymnasium_id(name)}; size is {size_name}; budget {family.budget:,}; ladder {ladder}"
        _entry(name, _summary(family.build), facts, _options(family.build, 2))
    print("\nAgents")
    for name, reference in AGENTS.items():
        _entry(name, _summary(load(reference)), _options(load(reference), 1))
    print("\nClaims")
    for name in CLAIMS:
        _entry(name, load_claim(name).title)


def _options(function: Function, leading: int) -> str:
    options = [f"{name}={default}" for name, default in keyword_options(function, leading).items()]
    return f"options: {', '.join(options)}" if options else ""


def _summary(documented: object) -> str:
    return (inspect.getdoc(documented) or "").partition("\n")[0]


def _entry(name: str, summary: str, *details: str) -> None:
    for number, line in enumerate([summary, *filter(None, details)]):
        indent = f"  {'' if number else name:<24} "
        print(textwrap.fill(line, 110, initial_indent=indent, subsequent_indent=" " * 29) or indent)
