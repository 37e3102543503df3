"""What the cells of runs.db may hold. All that is read passes through here, so later code can trust it."""

import json
import sqlite3
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from hardrl import limits
from hardrl.errors import InputError
from hardrl.records.criteria import parse_until
from hardrl.records.inputs import InputKind
from hardrl.records.plans import Plan, Stage
from hardrl.records.runs import Status
from hardrl.types import Options

Test = Callable[[Any], object]


class Damaged(Exception):
    """Its message says where."""


def _integer(least: int, most: int = 2**63 - 1) -> str:
    return f"typeof(@) = 'integer' AND @ BETWEEN {least} AND {most}"


def _one_of(words: Iterable[str]) -> str:
    return f"@ IN ({', '.join(map(repr, words))})"


# What a cell `@` must satisfy, in SQL. The columns that are not named hold text.
_TEXT, _POSITIVE = "typeof(@) = 'text'", "typeof(@) = 'real' AND @ > 0"
_CONDITIONS = {
    "size": _integer(1),
    "seed": _integer(0),
    "status": _one_of(status.shown for status in Status),
    "episodes": _integer(0),
    "steps": _integer(0),
    # Format 1 holds negative times of agents that forked.
    "seconds": f"typeof(@) = 'real' AND abs(@) <= {limits.TABLE_COST}",
    "time_limit": f"@ IS NULL OR @ = 0 OR {_POSITIVE}",
    "chance_episodes": f"@ IS NULL OR {_POSITIVE}",
    "chance_steps": f"@ IS NULL OR {_POSITIVE}",
    "cap": f"@ IS NULL OR {_integer(1)}",
    "budget": _integer(0, limits.BUDGET),
    "read_budget": _integer(0, 1),
    "command": f"@ IS NULL OR {_TEXT}",
    "kind": _one_of(kind.value for kind in InputKind),
    # A path that was searched has the time of that in place of a digest.
    "digest": f"""{_TEXT} AND (name NOT LIKE '%/"' OR CAST(@ AS REAL) = @)""",
}
_BY_TABLE = {("runs", "agent"): "@ IN (SELECT label FROM agents)"}


def check_cells(database: sqlite3.Connection, table: str, columns: Sequence[str]) -> None:
    """Refuse the first cell of the wrong type or range. JSON is checked when it is parsed."""
    conditions = {name: _BY_TABLE.get((table, name)) or _CONDITIONS.get(name, _TEXT) for name in columns}
    cases = " ".join(
        f"WHEN ({one.replace('@', name)}) IS NOT 1 THEN '{name}'" for name, one in conditions.items()
    )
    query = f"SELECT rowid, CASE {cases} END AS fault FROM {table} WHERE fault IS NOT NULL"
    if found := database.execute(query).fetchone():
        raise Damaged(f"row {found[0]} of the table {table} has an impossible {found[1]}")


def _is_text(value: object) -> bool:
    return type(value) is str


def _is_flag(value: object) -> bool:
    return value in (False, True)


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**63


def _is_positive(value: object) -> bool:
    return _is_count(value) and value != 0


def _is_amount(value: Any) -> bool:
    return _is_number(value) and 0 <= value <= sys.float_info.max


def _is_budget(value: Any) -> bool:
    return _is_number(value) and 1 <= value <= limits.BUDGET and value % 1 == 0


def _is_criterion(value: Any) -> bool:
    try:
        return _is_text(value) and parse_until(value) is not None
    except InputError:
        return False


def _optional(test: Test) -> Test:
    return lambda value: value is None or test(value)


def _list_of(test: Test) -> Test:
    return lambda value: type(value) is list and all(map(test, value))


def _dict_of(test: Test) -> Test:
    return lambda value: type(value) is dict and all(map(test, value.values()))


def _row_of(*tests: Test) -> Test:
    return lambda value: (
        type(value) is list
        and len(value) == len(tests)
        and all(test(part) for test, part in zip(tests, value, strict=True))
    )


def _is_curve(value: Any) -> bool:
    """Spelt out, as points are most of a database."""
    return type(value) is list and all(
        type(point) is list and len(point) == 2 and _is_count(point[0]) and _is_number(point[1])
        for point in value
    )


def _is_dict(value: object) -> bool:
    return type(value) is dict


_OF_A_RUN = {
    "diagnostics": _is_dict,
    "options": _is_dict,
    "regret_curve": _is_curve,
    "curves": _dict_of(_is_curve),
}
_OF_ANY_RECORD: dict[str, Test] = {
    **dict.fromkeys(("size_name", "cost", "command"), _is_text),
    **dict.fromkeys(("has_verdict", "bellman_bound"), _is_flag),
    "revision": _is_count,
    "commands": _list_of(_is_text),
    "versions": lambda versions: _dict_of(_is_text)(versions) and "hardrl" in versions,
}
_OF_A_SWEEP: dict[str, Test] = {"family": _is_text, "family_fingerprint": _is_text, "budget": _is_budget}
_OF_A_TABLE: dict[str, Test] = {
    "table": lambda name: _is_text(name) and name,
    **dict.fromkeys(("table_has_seeds", "table_names_endings"), _is_flag),
    **dict.fromkeys(_OF_A_SWEEP, lambda value: value is None),
}
_SINCE_FORMAT_2: dict[str, Test] = {
    "timeout": _optional(_is_amount),
    "until": _optional(_is_criterion),
    "ladder": _list_of(_is_positive),
    "largest_size": _is_amount,
}
_OF_A_PLAN: dict[str, Test] = {
    **dict.fromkeys(("cost", "build_error"), _is_text),
    **dict.fromkeys(("top", "rounds", "runs", "episodes", "check_size", "refuted_checks"), _is_count),
    **dict.fromkeys(("episodes_left", "steps_left"), _is_amount),
    "budget": lambda value: value == 0 or _is_budget(value),  # A table has none.
    "stage": lambda value: value in list(Stage),
    "odds": _optional(lambda value: _is_number(value) and not value < 0),
    "next_runs": _list_of(_row_of(_is_positive, _is_count, _optional(_is_positive))),
    "paired_runs": _list_of(_row_of(_is_count, _is_count)),
}


def parsed_run_fields(key: Sequence[object], texts: Sequence[str]) -> list[Any]:
    """The diagnostics, options, regret curve and curves of the run with this agent, size and seed."""
    run = "the run of {} at size {} with seed {}".format(*key)
    return [
        _parsed(text, test, f"the column {name} of {run}")
        for (name, test), text in zip(_OF_A_RUN.items(), texts, strict=True)
    ]


def parsed_settings(rows: Iterable[tuple[str, str]]) -> Options:
    """Empty if no sweep has begun."""
    settings = {name: _parsed(text, lambda _: True, f"the setting {name}") for name, text in rows}
    if settings:
        required = _OF_ANY_RECORD | (_OF_A_TABLE if "table" in settings else _OF_A_SWEEP)
        _check_fields(settings, required | _SINCE_FORMAT_2, required, "the setting {}".format)
    return settings


def parsed_plan(agent: str, text: str) -> Plan:
    stored = _parsed(
        text, lambda plan: _is_dict(plan) and plan.keys() <= _OF_A_PLAN.keys(), f"the plan of {agent}"
    )
    _check_fields(
        stored, _OF_A_PLAN, ("cost", "budget", "top", "stage"), lambda name: f"{name} in the plan of {agent}"
    )
    runs = {name: tuple(map(tuple, stored.get(name, ()))) for name in ("next_runs", "paired_runs")}
    return Plan(**{**stored, "stage": Stage(stored["stage"]), **runs})


def parsed_input_name(text: str) -> str:
    return _parsed(text, lambda name: _is_text(name) and "\0" not in name, "a name in the table inputs")


def _check_fields(
    values: Options, tests: Mapping[str, Test], required: Iterable[str], place: Callable[[str], str]
) -> None:
    for name in required:
        if name not in values:
            raise Damaged(f"{place(name)} is missing")
    for name, test in tests.items():
        if name in values and not test(values[name]):
            raise Damaged(f"{place(name)} cannot be {values[name]!r:.60}")


def _whole_or_infinite(digits: str) -> float:
    """Runs of earlier releases may have recorded an int that no float holds."""
    return int(digits) if len(digits) < 309 else float(digits)


_DECODER = json.JSONDecoder(parse_int=_whole_or_infinite)


def _parsed(text: str, test: Test, place: str) -> Any:
    try:
        value = _DECODER.decode(text)
    except ValueError, RecursionError:
        raise Damaged(f"{place} is no JSON") from None
    if not test(value):
        raise Damaged(f"{place} cannot be {value!r:.60}")
    return value
