"""From what the user asked for to a checked request. Everything that can be refused is refused here."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from typing import Any

from hardrl import limits
from hardrl.agents.needs import check_pairing
from hardrl.agents.registry import load_agent
from hardrl.errors import InputError
from hardrl.growth.verdict import LEAST_SIZES
from hardrl.options import check_options, keyword_options, parse_spec, real_number
from hardrl.records.runs import UNIFORM_AGENT
from hardrl.sat.cnf import Cnf
from hardrl.sat.dimacs import as_cnf
from hardrl.sweeps.code import IMPORTING, Code, from_function, from_reference
from hardrl.sweeps.config import SweepConfig
from hardrl.sweeps.fingerprint import Fingerprint
from hardrl.sweeps.study import Design
from hardrl.tasks.families import Family, built_in_family, family_of
from hardrl.tasks.sources import UserEnvSource
from hardrl.tasks.task import Task

Spec = str | Callable[..., Any]
GRID_SEEDS = 20


@dataclass(frozen=True)
class Agent:
    function: Callable[..., Any]
    options: Mapping[str, Any]
    code: Code
    typed: str | None  # its name and options as on a command line, unless it was given as a function


@dataclass(frozen=True)
class SweepRequest:
    label: str
    family: Family
    family_code: Code
    agents: Mapping[str, Agent]
    design: Design
    budget: int
    timeout: float | None

    def config(self) -> SweepConfig:
        agents = {UNIFORM_AGENT: resolve_agent(UNIFORM_AGENT), **self.agents}
        codes = {label: agent.code for label, agent in agents.items()}
        return SweepConfig(self.family_code, codes, self.budget, self.timeout, os.getcwd())

    def check_pairings(self) -> None:
        """Build the first task, and the largest if it is sure to run, and let each agent refuse it."""
        sizes = self.design.sizes
        for size in dict.fromkeys(sizes[:1] if self.design.climbs else (sizes[0], sizes[-1])):
            try:
                world = self.family.source(size, 0)
                if isinstance(world, UserEnvSource):
                    world.check_reports_success()
            except InputError:
                raise
            except Exception as error:
                raise InputError(
                    f"{self.label} failed at size {size}: {type(error).__name__}: {error}"
                ) from error
            for agent in self.agents.values():
                check_pairing(agent.function, Task(world, budget=self.budget, size=size), agent.options)


def make_request(
    family: Spec,
    agents: Spec | Iterable[Spec] | Mapping[str, Spec],
    sizes: Iterable[int] | None,
    seeds: int | None,
    budget: int | None,
    timeout: float | None,
    family_options: Mapping[str, Any],
    cost: str = "episodes",
) -> SweepRequest:
    if os.environ.get(IMPORTING):
        raise InputError(
            'the file starts a sweep when it is imported. Put that call under `if __name__ == "__main__":`'
        )
    if seeds is not None:
        seeds = limits.whole_number("seeds", seeds, most=limits.SEEDS)
    if timeout is not None:
        timeout = real_number("timeout", timeout, least=1e-3)
    label, chosen, code = _resolve_family(family, family_options)
    budget = limits.whole_number("budget", chosen.budget if budget is None else budget, most=limits.BUDGET)
    if sizes is None and seeds is None and (planned := planned_sizes(chosen)):
        ladder = _checked_sizes(chosen, planned)
    else:
        ladder = _checked_sizes(chosen, chosen.grid_sizes if sizes is None else sizes)
        seeds = seeds or GRID_SEEDS
    labelled = _labelled(agents)
    if labelled.get(UNIFORM_AGENT, UNIFORM_AGENT) not in (UNIFORM_AGENT, load_agent(UNIFORM_AGENT)):
        raise InputError(
            "the label random is kept for uniform play, which measures chance. Rename your agent"
        )
    limits.whole_number("the number of runs", len(labelled) * len(ladder) * (seeds or 1), most=limits.RUNS)
    resolved = {name: resolve_agent(spec) for name, spec in labelled.items()}
    design = Design(list(resolved), ladder, sizes is None, seeds, cost, chosen.problem_class.has_verdict)
    return SweepRequest(label, chosen, code, resolved, design, budget, timeout)


def planned_sizes(family: Family) -> tuple[int, ...]:
    """The ladder of a sweep that plans itself. It is empty if there is no verdict to plan for."""
    sizes = family.planned_sizes
    return sizes if family.problem_class.has_verdict and len(sizes) >= LEAST_SIZES else ()


def resolve_agent(spec: Spec) -> Agent:
    name, options = parse_spec(spec) if isinstance(spec, str) else (_label(spec), {})
    if not isinstance(spec, str):
        code, function = from_function(name, spec, options), spec
    elif _is_reference(name):
        code, function = from_reference(name, options)
    else:
        function = load_agent(name)
        code = _known_by(from_function(name, function, options), name, options)
    check_options(name, function, 1, options)
    return Agent(function, options, code, spec if isinstance(spec, str) else None)


def _known_by(code: Code, name: str, options: Mapping[str, Any]) -> Code:
    """Built-in code is known by its name, so that moving it within the package does not block a resume."""
    return Code(Fingerprint().of((name, sorted(options.items()))), code.pickled, code.sources)


def _resolve_family(spec: Spec, extra: Mapping[str, Any]) -> tuple[str, Family, Code]:
    name, typed = parse_spec(spec) if isinstance(spec, str) else (_label(spec), {})
    options = typed | dict(extra)
    if isinstance(spec, str) and not _is_reference(name):
        family = built_in_family(name, _with_formulas(options))
        traits, options = family.build, dict(family.options)
        defaults = keyword_options(traits, 2)
        chosen = {
            key: _content(value) for key, value in options.items() if repr(value) != repr(defaults.get(key))
        }
        code = _known_by(from_function(name, traits, options), name, chosen)
    else:
        options = _with_formulas(options) if "cnf" in extra else options
        code, build = (
            from_reference(name, options)
            if isinstance(spec, str)
            else (from_function(name, spec, options), spec)
        )
        check_options(name, build, 2, options)
        family = family_of(build).with_options(options)
    shown = [f"{key}={_shown(value)}" for key, value in options.items() if key in extra]
    return ",".join([spec if isinstance(spec, str) else name, *shown]), family, code


def _with_formulas(options: Mapping[str, Any]) -> dict[str, Any]:
    """Read CNF files now, so that their content is what workers get and what a resume compares."""
    read = dict(options)
    if read.get("formula") is not None:
        read["formula"] = as_cnf(read["formula"])
    if "cnf" in read:
        files = [read["cnf"]] if isinstance(read["cnf"], Cnf | str | PathLike) else read["cnf"]
        read["cnf"] = tuple(map(as_cnf, files))
    return read


def _content(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_content(member) for member in value]
    return value.digest() if isinstance(value, Cnf) else value


def _shown(value: Any) -> str:
    if isinstance(value, tuple | list):
        return "+".join(map(_shown, value))[:200]
    return (os.path.basename(value.name) or repr(value)) if isinstance(value, Cnf) else str(value)[:200]


def _is_reference(name: str) -> bool:
    if name.endswith(".py"):
        raise InputError(f"name the function too, as in {name}:train")
    return ":" in name


def _labelled(agents: Spec | Iterable[Spec] | Mapping[str, Spec]) -> dict[str, Spec]:
    specs = [agents] if isinstance(agents, str) or callable(agents) else list(agents)
    if not specs:
        raise InputError("a sweep needs at least one agent")
    if isinstance(agents, Mapping):
        return {str(label): spec for label, spec in agents.items()}
    labelled: dict[str, Spec] = {}
    for spec in specs:
        if labelled.setdefault(_label(spec), spec) != spec:
            raise InputError(
                f"two agents are both called {_label(spec)}. Name them: agents={{'one': f, 'two': g}}"
            )
    return labelled


def _label(spec: Any) -> str:
    if isinstance(spec, str):
        return spec
    if not callable(spec):
        raise InputError(f"an agent or a family is a name or a function, not {spec!r}")
    if isinstance(spec, functools.partial):
        plain = {key: value for key, value in spec.keywords.items() if isinstance(value, str | int | float)}
        return ",".join([_label(spec.func), *(f"{key}={value}" for key, value in plain.items())])
    return str(getattr(spec, "__name__", type(spec).__name__))


def _checked_sizes(family: Family, sizes: Iterable[int]) -> tuple[int, ...]:
    if isinstance(sizes, str) or not isinstance(sizes, Iterable):
        raise InputError(f"sizes must be a list or range of whole numbers, not {sizes!r}")
    listed = list(islice(sizes, limits.SIZES + 1))
    if not 1 <= len(listed) <= limits.SIZES:
        raise InputError(f"a sweep needs at least 1 size, and the limit is {limits.SIZES:,}")
    return tuple(sorted(set(map(family.problem_class.checked_size, listed))))
