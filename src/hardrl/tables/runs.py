"""From a table's cells to runs."""

import unicodedata
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace

from hardrl import limits
from hardrl.errors import InputError, InputWarning
from hardrl.growth.chance import LARGEST_CHANCE
from hardrl.options import valid_text
from hardrl.records.criteria import same_criterion
from hardrl.records.runs import (
    CARRIED_FILE,
    CHANCE_COLUMNS,
    COSTS,
    EVALUATED_EPISODES,
    PLAN_TOP,
    UNTIL,
    Run,
    RunSpec,
    Status,
)
from hardrl.tables.cells import Table
from hardrl.tables.header import COST, RESERVED, plain_name, quoted
from hardrl.tables.numbers import read_numbers

_UNSOLVED = "unsolved"
# With the words that spreadsheets write in German, French and Spanish.
_TRUE = ("true", "yes", "y", "t", "1", "solved", "wahr", "vrai", "verdadero")
_FALSE = ("false", "no", "n", "f", "0", _UNSOLVED, "falsch", "faux", "falso")
_STATUSES = {status.shown: Status(status.shown) for status in Status} | {_UNSOLVED: Status.BUDGET}
_LARGEST_SEED = 2**63 - 1


@dataclass(frozen=True)
class TableRuns:
    runs: list[Run]
    has_seeds: bool
    names_endings: bool  # Without that, the status `budget` means only that a run was not solved.
    plan_tops: dict[str, int]  # by agent, the largest size that its plan could have run
    until: str | None


def cost_unit(cost: object) -> str:
    """The name under which runs keep the cost of this column."""
    if not isinstance(cost, str) or not plain_name(cost) or not cost.strip().isprintable():
        raise InputError(f"the cost must be the name of a column, not {cost!r}")
    if plain_name(cost) in map(plain_name, RESERVED):
        raise InputError(f"the column {cost} cannot be the cost")
    return plain_name(cost) if plain_name(cost) in COSTS else cost.strip()


def as_runs(table: Table, unit: str) -> TableRuns:
    if not len(table.rows):
        raise InputError(f"{table.source} has a header, but no runs")
    every_row, has_seeds = range(len(table.rows)), any(table.columns.get("seed", ()))
    labels = _labels(table)
    sizes = _whole_numbers(table, "size", every_row, 1, limits.TABLE_SIZE)
    statuses, names_endings = _statuses(table)
    _refuse_value_errors(table, statuses)
    costs = _costs(table, unit, statuses)
    # Without seeds, no two runs are known to share an instance.
    seeds = _whole_numbers(table, "seed", every_row, 0, _LARGEST_SEED) if has_seeds else every_row
    chances, steps_by_chance, tops, evaluated, episodes = (
        _where_given(table, role) for role in (*CHANCE_COLUMNS, PLAN_TOP, EVALUATED_EPISODES, "episodes")
    )
    runs: list[Run] = []
    first_rows: dict[RunSpec, int] = {}
    for row, status in enumerate(statuses):
        spec = RunSpec(labels[row], sizes[row], seeds[row])
        if (first := first_rows.setdefault(spec, row)) != row:
            cause = f"is also the seed of row {table.rows[first]}, which has the same agent and size"
            raise table.fault(row, "seed", f"{cause}. Give each run one row, and each variant its own label")
        run = _run(table, row, spec, status, unit, costs.get(row, 0))
        if row in episodes:
            run = replace(
                run,
                episodes=run.episodes or int(episodes[row]),
                chance_episodes=chances.get(row),
                chance_steps=steps_by_chance.get(row) if unit == "steps" else None,
                diagnostics=dict(run.diagnostics)
                | ({EVALUATED_EPISODES: int(evaluated[row])} if row in evaluated else {}),
            )
        runs.append(run)
    plan_tops = {labels[row]: int(top) for row, top in tops.items()}
    return TableRuns(runs, has_seeds, names_endings, plan_tops, _criterion(table))


def _criterion(table: Table) -> str | None:
    """One for the whole table, as an empty cell is the first success."""
    cells = table.columns.get(UNTIL, [""])
    try:
        other = next(
            (cell for cell in dict.fromkeys(cells) if not same_criterion(cell or None, cells[0] or None)),
            None,
        )
    except InputError as error:
        raise InputError(f"{table.source}, column {quoted(table.names[UNTIL])}: {error}") from None
    if other is not None:
        cause = f"is another criterion than in row {table.rows[0]}. Fit the runs of each on their own"
        raise table.fault(cells.index(other), UNTIL, cause)
    return cells[0] or None


def _where_given(table: Table, role: str) -> dict[int, float]:
    """The numbers of an optional column, by row."""
    rows = [row for row, cell in enumerate(table.columns.get(role, ())) if cell]
    numbers = read_numbers(table, role, rows, whole=False) if rows else {}
    least = int(role in (*CHANCE_COLUMNS, PLAN_TOP))
    most = LARGEST_CHANCE if role in CHANCE_COLUMNS else limits.TABLE_SIZE if least else limits.BUDGET
    for row, number in numbers.items():
        if not least <= number <= most:
            raise table.fault(row, role, f"is not between {least} and {most:g}")
    return numbers


def _run(table: Table, row: int, spec: RunSpec, status: Status, unit: str, cost: float) -> Run:
    carried, crash = (
        table.columns[role][row] if role in table.columns else "" for role in (CARRIED_FILE, "crash")
    )
    return Run(
        spec,
        status,
        int(cost) if unit == "episodes" else 0,
        int(cost) if unit == "steps" else 0,
        float(cost) if unit == "seconds" else 0.0,
        diagnostics={
            **({} if unit in COSTS else {unit: cost}),
            **({CARRIED_FILE: carried} if carried else {}),
        },
        error="" if status.is_data else crash or "the table gives no cause",
    )


def _labels(table: Table) -> list[str]:
    cells = table.columns["agent"]
    labels: dict[str, str] = {}
    for row, cell in enumerate(cells):
        if cell in labels:
            continue
        if not cell:
            raise table.fault(row, "agent", "names no agent. Give every row its label")
        if len(labels) == limits.TABLE_AGENTS:
            raise table.fault(row, "agent", f"is past the limit of {limits.TABLE_AGENTS} agents")
        # A runs.csv puts an apostrophe before text that a spreadsheet would take for a formula.
        is_guarded = cell[0] == "'" and cell[1:].lstrip().startswith(("=", "+", "-", "@"))
        labels[cell] = valid_text(cell[is_guarded:])
    alike: dict[str, str] = {}
    for label in labels.values():
        if (other := alike.setdefault(_looks(label), label)) != label:
            message = f"{quoted(other)} and {quoted(label)} look alike, but count as two agents"
            warnings.warn(message, InputWarning, stacklevel=1)
    return [labels[cell] for cell in cells]


def _looks(label: str) -> str:
    """The same for labels that differ only as two typings of one label do."""
    shown = "".join(char for char in unicodedata.normalize("NFKC", label) if char.isprintable())
    return plain_name(shown).replace(" ", "").replace("’", "'").rstrip(".")


def _statuses(table: Table) -> tuple[list[Status], bool]:
    """Each run's status, and whether the table says what ended every unsolved one."""
    words = [plain_name(cell).replace(" ", "-") for cell in table.columns.get("status", ())]
    unknown = next((row for row, word in enumerate(words) if word not in _STATUSES), None)
    if "solved" in table.columns:
        solved = [_is_true(table, row) for row in range(len(table.rows))]
        if (
            not words or unknown is not None
        ):  # Another tool's status, such as `finished`, is not about success.
            return [Status.SOLVED if flag else Status.BUDGET for flag in solved], False
        for row, word in enumerate(words):
            if solved[row] != (word == Status.SOLVED):
                raise table.fault(row, "solved", f"contradicts the status {word}")
    elif unknown is not None:
        cause = f"is none of {', '.join(_STATUSES)}. Use those, or add a column named solved"
        raise table.fault(unknown, "status", cause)
    return [_STATUSES[word] for word in words], _UNSOLVED not in words


def _is_true(table: Table, row: int) -> bool:
    word = table.columns["solved"][row].casefold().removeprefix("'")
    if word[:2] in ("1.", "0.", "1,", "0,") and not word[2:].strip("0"):
        word = word[0]
    if word not in _TRUE and word not in _FALSE:
        raise table.fault(row, "solved", "does not say whether one run was solved. Write true or false")
    return word in _TRUE


def _refuse_value_errors(table: Table, statuses: list[Status]) -> None:
    """On a family such as `amplifier`, `solved` only means that the run gave an estimate."""
    errors = zip(table.columns.get("value_error", ()), statuses, strict=False)
    if (given := [cell for cell, status in errors if status is Status.SOLVED]) and all(given):
        raise InputError(
            f"{table.source} has a value_error for every solved run, so its family measures that error and "
            "has no verdict. If the column is your agent's own, remove it"
        )


def _costs(table: Table, unit: str, statuses: list[Status]) -> dict[int, float]:
    """By row, for the runs that have one."""
    cells, rows = table.columns[COST], []
    for row, status in enumerate(statuses):
        if status.is_censored and not cells[row]:
            if table.is_sweeps and unit not in COSTS:  # It recorded none, and the sweep too took that as 0.
                continue
            raise table.fault(row, COST, "is no cost. Give what the unsolved run had spent when it ended")
        if status.is_data or cells[row][:1].isdigit():  # A comparison needs what a crashed run had spent.
            rows.append(row)
    if unit in ("episodes", "steps"):
        return dict(_whole_numbers(table, COST, rows, 0, limits.BUDGET))
    costs = read_numbers(table, COST, rows, whole=False)
    for row, cost in costs.items():
        if cost and not 1 / limits.TABLE_COST <= cost <= limits.TABLE_COST:
            cause = f"is neither 0 nor between {1 / limits.TABLE_COST:g} and {limits.TABLE_COST:g}"
            raise table.fault(row, COST, cause)
    return costs


def _whole_numbers(table: Table, role: str, rows: Iterable[int], least: int, most: int) -> dict[int, int]:
    numbers = read_numbers(table, role, rows, whole=True)
    for row, number in numbers.items():
        if not least <= number <= most:
            raise table.fault(row, role, f"is not between {least} and {most:,}")
        if number % 1:
            advice = ". Give one row a run, and no averages" if role == COST else ""
            raise table.fault(row, role, f"is not a whole number{advice}")
    return {row: int(number) for row, number in numbers.items()}
