"""Writes docs/api.md, the reference, from the docstrings. `make docs` runs it.

Docstrings are in Google's style. Beside its usual sections, those named in `TABLES` hold `name: meaning`
items, and any other, such as `Observation:`, holds a paragraph.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import griffe

from hardrl.agents.registry import AGENTS
from hardrl.envs.registry import FAMILIES, PROBLEMS, gymnasium_id
from hardrl.tasks.families import built_in_family

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "api.md"
WIDTH = 88  # GitHub shows about this many characters of a code block.
TABLES = ("Discrepancies", "Offers", "Placeholders", "Protocols", "Records")
INTRODUCTION = """\
# Reference

<!-- `make docs` writes this page from the docstrings. Edit those, and not this file. -->

Every public name, with its arguments and its result. Agents and families are under the names that a sweep
takes, as in [#bilin-ucb](#bilin-ucb). Other anchors are the heading in lower case without its dots, as in
[#hardrlsweep](#hardrlsweep) and [#taskmake_env](#taskmake_env).
The class `Profile` comes after the function, so it is [#hardrlprofile-1](#hardrlprofile-1).

Brackets give an array's shape. B is the size of a batch, A the number of actions, H the horizon and d the
number of features."""


def _in(module: str, *names: str) -> dict[str, str]:
    """Paths by heading. The name "" stands for the module itself."""
    paths = (".".join(filter(None, ("hardrl", module, name))) for name in names)
    return {path: path for path in paths}


def _registered(references: dict[str, str]) -> dict[str, str]:
    return {name: reference.replace(":", ".") for name, reference in references.items()}


SECTIONS = {
    "Verdicts": _in("", "sweep", "command", "profile", "fit", "fit_growth", "load_result")
    | _in("growth", "median_cost"),
    "Results": _in("", "Result", "Growth", "Comparison")
    | _in("analysis.comparison", "Change", "Part")
    | _in("", "Profile")
    | _in("profiles.answers", "Answer"),
    "Tasks": _in("", "make_task", "Task") | _in("tasks.text_view", "TextView"),
    "Errors": _in("", "Stop", "InputError", "InputWarning"),
    "Agents": _in("agents", "") | _registered(AGENTS),
    "Families": _in("envs.single", "ProblemEnv") | _registered(PROBLEMS),
    "Priors and models": _in("tasks.priors.keys", "KeyPrior")
    | _in("agents.symbolic", "check_assumptions", "check_hindsight_assumptions", "Assumptions")
    | _in("agents.linear.bilin", "factored.Factoring", "regulator.Regulation")
    | _in("agents.linear.bilin.discrepancies", "Discrepancy", "Steps")
    | _in("envs.linear.linear_mixture", "Mixture"),
    "Formulas": _in("", "Cnf", "read_dimacs", "write_dimacs", "aggregate")
    | _in("sat.solver", "solve", "backbone", "solutions", "count_solutions", "Solver")
    | _in("sat", "prefixes.PrefixOracle", "generators.random_cnf", "generators.unique_solution_cnf")
    | _in("sat", "three_cnf.to_three_cnf")
    | _in("sat.parts", "", "KeyedPart", "random_part", "keyed")
    | _in("tasks.decider", "decide"),
    "Writing an agent": _in("agents", "needs.needs", "neural.vec_env.Sb3VecEnv")
    | _in("", "barycentric_spanner", "tasks.capabilities", "compiling.kernel")
    | _in("tasks.game", "", "restart", "play", "look", "is_solved"),
    "Writing a family": _in("envs.problem", "Problem", "LinearProblem")
    | _in("envs.dynamics", "", "register_dynamics", "step", "observe")
    | _in("envs.noise", "instance_stream", "uniform", "below", "normal")
    | _in("envs.planning", "backward_induction", "Plan"),
}
# Their methods are those of Problem, Gymnasium or Stable-Baselines3, which document them.
_INHERITED = {*SECTIONS["Families"].values(), "hardrl.agents.neural.vec_env.Sb3VecEnv"}


@cache
def _package() -> griffe.Module:
    options = {"returns_multiple_items": False, "warnings": False}
    source = ROOT / "src"
    return griffe.load("hardrl", search_paths=[source], docstring_parser="google", docstring_options=options)


def find(path: str) -> griffe.Object:
    found = _package().modules_collection[path]
    return found.final_target if found.is_alias else found


def members(owner: griffe.Object) -> list[griffe.Object]:
    """The public methods and attributes that a class adds to those of its bases."""
    if not owner.is_class or owner.path in _INHERITED:
        return []
    inherited = {name for base in owner.resolved_bases for name in base.members}
    return [
        member
        for name, member in owner.members.items()
        if not (name.startswith("_") or (member.is_attribute and name in inherited))
    ]


def sections(item: griffe.Object) -> list[griffe.DocstringSection]:
    """A class adds its constructor's docstring if that has `Args`, since users then call it."""
    found = list(item.docstring.parsed) if item.docstring else []
    if item.is_class and "__init__" in item.members:
        constructor = sections(item["__init__"])
        found += constructor if any(one.kind == "parameters" for one in constructor) else []
    return found


def parameters(item: griffe.Object) -> list[griffe.Parameter]:
    return [one for one in item.parameters if one.name not in ("self", "cls")]


def spelt(parameter: griffe.Parameter) -> str:
    stars = {griffe.ParameterKind.var_positional: "*", griffe.ParameterKind.var_keyword: "**"}
    return stars.get(parameter.kind, "") + parameter.name


def _default(parameter: griffe.Parameter) -> str:
    """With the value of a named constant in the place of its name."""
    value = None if spelt(parameter).startswith("*") else parameter.default
    if isinstance(value, griffe.ExprName):
        value = find(value.canonical_path).value
    return "" if value is None else str(value).replace("'", '"')


def _signature(name: str, item: griffe.Object) -> str:
    words = []
    for one in parameters(item):
        if one.kind is griffe.ParameterKind.keyword_only and not any(w.startswith("*") for w in words):
            words.append("*")
        # `needs` makes an agent take any task.
        word = f"{spelt(one)}: {'Task' if one.name == 'task' else one.annotation}"
        words.append(f"{word} = {_default(one)}" if _default(one) else word)
    result = f" -> {item.returns}" if item.is_function else ""
    line = f"{name}({', '.join(words)}){result}"
    if len(line) > WIDTH:
        # A union that is too long for a line breaks between its members.
        words = [w.replace(" | ", "\n        | ") if len(w) + 5 > WIDTH else w for w in words]
        line = "\n".join([f"{name}(", *(f"    {word}," for word in words), f"){result}"])
    return f"```py\n{line}\n```"  # The manual's test would run a block that is marked as python.


def _prose(text: str) -> str:
    """Markdown would take the stars of V* and Q* for emphasis. Code spans and indented lines are spared."""
    return re.sub(r"(`[^`]*`|^    .*)|(?<=\b\w)\*", lambda m: m[1] or r"\*", text, flags=re.MULTILINE)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [[_prose(" ".join(cell.split())).replace("|", r"\|") for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells))


def _code(text: str) -> str:
    return text and f"`{text}`"


def _section(section: griffe.DocstringSection, item: griffe.Object) -> str:
    match section.kind.value:
        case "text":
            return _prose(section.value)
        case "parameters":
            defaults = {spelt(one): _code(_default(one)) for one in parameters(item)}
            rows = [(_code(one.name), defaults[one.name], one.description) for one in section.value]
            if any(defaults.values()):
                return _table(("Argument", "Default", "Meaning"), rows)
            return _table(("Argument", "Meaning"), (row[::2] for row in rows))
        case "attributes":
            rows = [(_code(one.name), one.description) for one in section.value]
            rows += [(_code(m.name), m.docstring.value) for m in members(item) if "property" in m.labels]
            return _table(("Attribute", "Meaning"), rows)
        case "returns" | "yields":
            return f"**{section.kind.value.title()}:** {_prose(section.value[0].description)}"
        case "raises":
            causes = (f"**Raises `{one.annotation}`:** {_prose(one.description)}" for one in section.value)
            return "\n\n".join(causes)
        case "admonition" if section.title in TABLES:
            items = re.findall(r"^(\S.*?): (.*(?:\n .*)*)", section.value.description, re.MULTILINE)
            return _table((section.title, "Meaning"), ((_code(name), text) for name, text in items))
        case "admonition":
            return f"**{section.title}:** {_prose(section.value.description)}"
    raise ValueError(f"{item.path} has a section of the kind {section.kind.value}, which is not drawn")


def _family_facts(name: str) -> str:
    family = built_in_family(name, {})
    ladder = ", ".join(map(str, family.planned_sizes))
    return f"A sweep's budget is {family.budget:,} episodes, and it plans on the sizes {ladder}."


def _entry(heading: str, item: griffe.Object, level: str = "###") -> Iterator[str]:
    summary, *rest = sections(item)
    yield f"{level} `{heading}`"
    if item.is_function or any(one.kind == "parameters" for one in rest):
        called = f"hardrl.agents.{item.name}" if heading in AGENTS else heading
        yield _signature(item.name if heading in PROBLEMS or called.count(".") > 2 else called, item)
    yield _section(summary, item)
    if heading in PROBLEMS:
        facts = _family_facts(heading) if heading in FAMILIES else ""
        yield f"Its Gymnasium id is `{gymnasium_id(heading)}`. {facts}".strip()
    yield from (_section(section, item) for section in rest)
    for method in (member for member in members(item) if member.is_function):
        yield from _entry(f"{item.name}.{method.name}", method, "####")


def entries() -> dict[str, griffe.Object]:
    """Everything that has a heading, methods included."""
    found = {heading: find(path) for section in SECTIONS.values() for heading, path in section.items()}
    methods = (member for item in found.values() for member in members(item) if member.is_function)
    return found | {f"{method.parent.name}.{method.name}": method for method in methods}


def _aliases(expression: object) -> Iterator[tuple[str, str]]:
    """The package's own type aliases within an annotation, and within those."""
    for part in expression.iterate(flat=True) if isinstance(expression, griffe.Expr) else ():
        if isinstance(part, griffe.ExprName) and re.fullmatch(r"hardrl[\w.]+", part.canonical_path):
            target = _package().modules_collection[part.canonical_path]
            if not target.is_alias and (target.is_attribute or target.is_type_alias):
                yield _code(target.name), _code(str(target.value))
                yield from _aliases(target.value)


def _alias_table() -> str:
    called = [one for one in entries().values() if any(s.kind == "parameters" for s in sections(one))]
    annotations = [parameter.annotation for one in called for parameter in parameters(one)]
    annotations += [one.returns for one in entries().values() if one.is_function]
    return _table(("Name", "Stands for"), sorted({alias for one in annotations for alias in _aliases(one)}))


def anchors(headings: Iterable[str]) -> Iterator[str]:
    """Those that GitHub gives them, in order. It ignores case, and numbers the repeats."""
    seen = Counter[str]()
    for heading in headings:
        slug = re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-"))
        yield f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1


def page() -> str:
    headings = [*SECTIONS, *entries(), "Type aliases"]
    targets = dict(zip(headings, anchors(headings), strict=True))
    links = {heading: f"[{heading.rpartition('.')[2]}](#{target})" for heading, target in targets.items()}
    contents = [(links[title], ", ".join(map(links.get, section))) for title, section in SECTIONS.items()]
    contents.append((links["Type aliases"], "The short names of types in the signatures"))
    blocks = [INTRODUCTION, _table(("Section", "Names"), contents)]
    for title, section in SECTIONS.items():
        blocks.append(f"## {title}")
        blocks += (block for heading, path in section.items() for block in _entry(heading, find(path)))
    return "\n\n".join([*blocks, "## Type aliases", _alias_table()]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
