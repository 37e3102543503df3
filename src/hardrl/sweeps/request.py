"""From what the user asked for to a checked request. Everything that can be refused is refused here."""

import functools
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice

from hardrl import limits
from hardrl.agents.registry import load_agent, revision_of
from hardrl.envs.problem import Problem
from hardrl.errors import InputError
from hardrl.growth.verdict import LEAST_SIZES
from hardrl.options import check_options, keyword_options, parse_spec, real_number, valid_text
from hardrl.records.criteria import parse_until
from hardrl.records.runs import COSTS, UNIFORM_AGENT
from hardrl.runners.code import IMPORTING, Code, built_in, from_command, from_function, from_reference
from hardrl.runners.command import Command
from hardrl.runners.config import FamilyFacts, SweepConfig
from hardrl.runners.pool import worker_environment
from hardrl.runners.settings import current_settings
from hardrl.sat.cnf import Cnf
from hardrl.sat.dimacs import as_cnf
from hardrl.sweeps.study import Design
from hardrl.tasks.families import Family, built_in_family, family_of
from hardrl.types import Function, Options

Spec = str | Function
GRID_SEEDS = 20


@dataclass(frozen=True)
class SweepRequest:
    label: str  # of the family
    family: Family | None  # unless it is in a file, which only workers import
    config: SweepConfig
    typed_agents: Mapping[str, str]  # by label, the flag with which a command line names it so, if any
    sizes: tuple[int, ...]  # empty unless the user gave them
    seeds: int | None  # None unless the user asked for a grid
    cost: str

    def design(self, facts: FamilyFacts) -> Design:
        agents, planned = list(self.typed_agents), planned_sizes(facts)
        if planned and self.seeds is None:
            return Design(agents, planned, True, None, self.cost)
        sizes, seeds = self.sizes or facts.grid_sizes, self.seeds or GRID_SEEDS
        limits.whole_number("the number of runs", len(agents) * len(sizes) * seeds, most=limits.RUNS)
        return Design(agents, sizes, not self.sizes, seeds, self.cost, facts.has_verdict)


def make_request(
    family: Spec,
    agents: Spec | Iterable[Spec] | Mapping[str, Spec],
    sizes: Iterable[int] | None,
    seeds: int | None,
    budget: int | None,
    timeout: float | None,
    family_options: Options,
    cost: str = "episodes",
    until: str | None = None,
) -> SweepRequest:
    if os.environ.get(IMPORTING):
        raise InputError(
            'the file starts a sweep when it is imported. Put that call under `if __name__ == "__main__":`'
        )
    if seeds is not None:
        seeds = limits.whole_number("seeds", seeds, most=limits.SEEDS)
    if timeout is not None:
        timeout = real_number("timeout", timeout, least=1e-3)
    if budget is not None:
        budget = limits.whole_number("budget", budget, most=limits.BUDGET)
    label, chosen, family_code = _resolve_family(family, family_options)
    listed = () if sizes is None else _checked_sizes(chosen.problem_class if chosen else Problem, sizes)
    labelled = label_agents(agents)
    if labelled.get(UNIFORM_AGENT, UNIFORM_AGENT) not in (UNIFORM_AGENT, load_agent(UNIFORM_AGENT)):
        raise InputError(
            "the label random is kept for uniform play, which measures chance. Rename your agent"
        )
    if UNIFORM_AGENT in labelled and cost not in COSTS:
        raise InputError(f"unknown cost {cost!r} for the agent random, which has only {', '.join(COSTS)}")
    specs = {UNIFORM_AGENT: UNIFORM_AGENT, **labelled}
    codes = {name: agent_code(spec, family_code.name) for name, spec in specs.items()}
    users = [code for code in (family_code, *codes.values()) if not (code.is_built_in or code.is_command)]
    settings = current_settings({name for code in users for name in code.imported}) if users else {}
    config = SweepConfig(
        family_code, codes, budget, timeout, os.getcwd(), worker_environment(), settings, parse_until(until)
    )
    typed = {name: _flag(spec) if _label(spec) == name else "" for name, spec in labelled.items()}
    label = valid_text(label)
    return SweepRequest(label, chosen, config, typed, listed, seeds or (GRID_SEEDS if listed else None), cost)


def planned_sizes(facts: FamilyFacts) -> tuple[int, ...]:
    """The ladder of a sweep that plans itself. It is empty if there is no verdict to plan for."""
    return facts.planned_sizes if facts.has_verdict and len(facts.planned_sizes) >= LEAST_SIZES else ()


def _flag(spec: Spec) -> str:
    return "--command" if isinstance(spec, Command) else "--agent" if isinstance(spec, str) else ""


def agent_code(spec: Spec, family: str = "") -> Code:
    if isinstance(spec, Command):
        return from_command(spec)
    if not isinstance(spec, str):
        return from_function(_label(spec), spec, {})
    name, options = parse_spec(spec)
    if _is_reference(name):
        return from_reference(name, options)
    check_options(name, load_agent(name), 1, options)
    revision = revision_of(name, family)
    known_by = options | {"revision": revision} if revision > 1 else options
    return built_in(name, load_agent(name), options, known_by)


def _resolve_family(spec: Spec, extra: Options) -> tuple[str, Family | None, Code]:
    name, typed = parse_spec(spec) if isinstance(spec, str) else (_label(spec), {})
    is_built_in = isinstance(spec, str) and not _is_reference(name)
    options = _with_formulas({**typed, **extra}) if is_built_in or extra else typed
    shown = [f"{key}={_shown(value)}" for key, value in options.items() if key in extra]
    label = ",".join([spec if isinstance(spec, str) else name, *shown])
    if not isinstance(spec, str):
        return label, family_of(spec), from_function(name, spec, options)
    if not is_built_in:
        return label, None, from_reference(name, options)
    family = built_in_family(name, options)
    defaults = keyword_options(family.build, 2)
    chosen = {
        key: _content(value)
        for key, value in family.options.items()
        if repr(value) != repr(defaults.get(key))
    }
    return label, family, built_in(name, family.build, family.options, chosen)


def _with_formulas(options: Options) -> Options:
    """Read CNF files now, so that their content is what workers get and what a resume compares."""
    read = dict(options)
    if read.get("formula") is not None:
        read["formula"] = as_cnf(read["formula"])
    if (files := read.get("cnf")) is None:
        read.pop("cnf", None)
    else:
        is_one = isinstance(files, Cnf | str) or not isinstance(files, Iterable)
        read["cnf"] = tuple(map(as_cnf, [files] if is_one else files))
    return read


def _content(value: object) -> object:
    if isinstance(value, tuple | list):
        return [_content(member) for member in value]
    return value.digest() if isinstance(value, Cnf) else value


def _shown(value: object) -> str:
    if isinstance(value, tuple | list):
        return "+".join(map(_shown, value))[:200]
    if callable(value):
        return _label(value)
    return (os.path.basename(value.name) or repr(value)) if isinstance(value, Cnf) else str(value)[:200]


def _is_reference(name: str) -> bool:
    if name.endswith(".py"):
        raise InputError(f"name the function too, as in {name}:train")
    return ":" in name


def label_agents(agents: Spec | Iterable[Spec] | Mapping[str, Spec]) -> dict[str, Spec]:
    specs = [agents] if isinstance(agents, str) or callable(agents) else list(agents)
    if not specs:
        raise InputError("a sweep needs at least one agent")
    if isinstance(agents, Mapping):
        if "" in agents:
            raise InputError("an agent's label cannot be empty")
        return {valid_text(str(label)): spec for label, spec in agents.items()}
    labelled: dict[str, Spec] = {}
    for spec in specs:
        if labelled.setdefault(valid_text(_label(spec)), spec) != spec:
            raise InputError(
                f"two agents are both called {_label(spec)}. Name them: agents={{'one': f, 'two': g}}"
            )
    return labelled


def _label(spec: object) -> str:
    if isinstance(spec, str):
        return spec
    if not callable(spec):
        raise InputError(f"an agent or a family is a name or a function, not {spec!r}")
    if isinstance(spec, functools.partial):
        plain = {key: value for key, value in spec.keywords.items() if isinstance(value, str | int | float)}
        return ",".join([_label(spec.func), *(f"{key}={value}" for key, value in plain.items())])
    return str(getattr(spec, "__name__", type(spec).__name__))


def _checked_sizes(problem: type[Problem], sizes: Iterable[int]) -> tuple[int, ...]:
    if isinstance(sizes, str) or not isinstance(sizes, Iterable):
        raise InputError(f"sizes must be a list or range of whole numbers, not {sizes!r}")
    listed = list(islice(sizes, limits.SIZES + 1))
    if not 1 <= len(listed) <= limits.SIZES:
        raise InputError(f"a sweep needs at least 1 size, and the limit is {limits.SIZES:,}")
    return tuple(sorted({limits.whole_number("size", problem.checked_size(size)) for size in listed}))
