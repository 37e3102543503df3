"""A column of numbers, with a decimal point or a decimal comma, and perhaps with its thousands marked."""

import re
from collections.abc import Iterable

from hardrl.tables.cells import Table

_LONGEST = 400  # characters, which keeps `int` quick
_SPACES = " \u00a0\u202f\u2009'’_"  # These never mark decimals.


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?P<mark>[{thousands}{_SPACES}])[0-9]{{3}}(?:(?P=mark)[0-9]{{3}})*"
    # A spreadsheet puts an apostrophe before a number that it keeps as text.
    return re.compile(
        rf"'?(?P<sign>[+-]?)(?=[{decimal}]?[0-9])(?P<whole>{grouped}|[0-9]*)"
        rf"(?:[{decimal}](?P<fraction>[0-9]*))?(?P<exponent>[eE][+-]?[0-9]+)?"
    )


_BY_DECIMAL_MARK = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def read_numbers(table: Table, role: str, rows: Iterable[int], whole: bool) -> dict[int, float]:
    """By row. A column is written one way throughout, so any of its cells may settle what 1,234 means."""
    cells = {row: table.columns[role][row] for row in rows}
    first_row = {cell: row for row, cell in reversed(cells.items())}
    point, comma = ({cell: _value(cell, mark) for cell in first_row} for mark in ".,")
    for row, cell in cells.items():
        if point[cell] is None and comma[cell] is None:
            raise table.fault(row, role, "is not a number")
    no_point, no_comma = (
        min((first_row[cell] for cell in reading if reading[cell] is None), default=None)
        for reading in (point, comma)
    )
    if no_point is not None and no_comma is not None:
        earlier, later = sorted((no_point, no_comma))
        cause = (
            f"marks its decimals or thousands otherwise than {cells[earlier]} in row {table.rows[earlier]}"
        )
        raise table.fault(later, role, cause)
    reading = point if no_point is None else comma
    unclear = next((row for row, cell in cells.items() if point[cell] != comma[cell]), None)
    if no_point is None and no_comma is None and unclear is not None:
        cell = cells[unclear]
        if (mark := _decimal_mark(cell, list(first_row), table.separator, whole)) is None:
            either = " or ".join(f"{value:g}" for value in sorted((point[cell] or 0, comma[cell] or 0)))
            cause = f"could mean {either}. Write the column without a mark for thousands"
            raise table.fault(unclear, role, f"{cause}{'' if whole else ', or with four decimals'}")
        reading = point if mark == "." else comma
    return {row: reading[cell] or 0 for row, cell in cells.items()}


def _value(cell: str, decimal_mark: str) -> float | None:
    """An int where it is written as one, since a seed may have more digits than a float."""
    if len(cell) > _LONGEST or not (parts := _BY_DECIMAL_MARK[decimal_mark].fullmatch(cell)):
        return None
    digits = parts["sign"] + (parts["whole"].replace(parts["mark"] or " ", "") or "0")
    if parts["fraction"] is None and parts["exponent"] is None:
        return int(digits)
    return float(f"{digits}.{parts['fraction'] or 0}{parts['exponent'] or ''}")


def _decimal_mark(unclear: str, cells: list[str], separator: str, whole: bool) -> str | None:
    """For a column that reads both ways. None where a guess could be wrong by a factor of 1,000."""
    mark, usual = "," if "," in unclear else ".", "," if separator == ";" else "."
    # Whole numbers have three decimals only where a format gave them to all.
    needs_thousands = whole and not all(cell.endswith(f"{mark}000") for cell in cells)
    if mark == usual:
        return "." if mark == "." and not needs_thousands else None
    return usual if needs_thousands or separator == "," else None
