"""From a file or a DataFrame to the text in the columns that matter."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from hardrl import limits
from hardrl.errors import InputError
from hardrl.options import open_bytes, printable
from hardrl.tables.header import Header, plain_name, quoted

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 100  # lines


@dataclass(frozen=True)
class Table:
    source: str
    separator: str
    is_sweeps: bool
    rows: Sequence[object]  # what a user would call each
    names: dict[str, str]  # by role, as the header has them
    columns: dict[str, list[str]]  # by role

    def fault(self, index: int, role: str, cause: str) -> InputError:
        cell = self.columns[role][index]
        return InputError(
            f"{self.source}, row {self.rows[index]}, column {quoted(self.names[role])}: "
            f"{quoted(cell) if cell else 'an empty cell'} {cause}"
        )


def read_file(path: Path, cost: str) -> Table:
    lines = _lines(path)
    skipped, separator = _find_header(lines[:_HEADER_WITHIN], cost, path)
    records = _records(islice(lines, skipped, None), separator, skipped + 1, path)
    number, cells = next(records)
    header = Header.of(cells, cost)
    places = header.checked_places(f"{path}, row {number}", cost)
    width = len(cells)

    rows: list[int] = []
    columns: dict[str, list[str]] = {role: [] for role in places}
    first_of_width: dict[int, int] = {}
    for number, cells in records:
        if "".join(cells[width:]).strip():
            raise _too_wide(path, number, len(cells), width)
        row = {role: cells[place].strip() if place < len(cells) else "" for role, place in places.items()}
        if not any(row.values()):
            continue
        if plain_name(row["size"]) == "size":
            if Header.of(cells, cost).places != header.places:
                raise InputError(f"{path}, row {number}: a second header has other columns than the first")
            continue  # Files were joined end to end.
        rows.append(number)
        first_of_width.setdefault(len(cells), number)
        for role, cell in row.items():
            columns[role].append(cell)
    # Empty cells past the header are harmless only if every row has them. Otherwise some cell was split.
    if rows and (widest := max(first_of_width)) > max(width, min(first_of_width)):
        raise _too_wide(path, first_of_width[widest], widest, width)
    names = {role: header.names[place] for role, place in places.items()}
    return Table(str(path), separator, header.is_sweeps, rows, names, columns)


def read_frame(frame: pd.DataFrame, cost: str) -> Table:
    source = "the DataFrame"
    limits.whole_number(f"the number of rows of {source}", len(frame), least=0, most=limits.TABLE_ROWS)
    frame = frame.dropna(how="all")
    levels = [place for place, name in enumerate(frame.index.names) if name and name not in frame.columns]
    header = Header.of([*map(str, frame.columns), *(str(frame.index.names[at]) for at in levels)], cost)
    places, columns = header.checked_places(source, cost), {}
    for role, place in places.items():
        level = place - frame.shape[1]
        values = frame.iloc[:, place] if level < 0 else frame.index.get_level_values(levels[level])
        cells = zip(values.tolist(), values.isna().tolist(), strict=True)
        columns[role] = ["" if is_missing else str(value).strip() for value, is_missing in cells]
    names = {role: header.names[place] for role, place in places.items()}
    return Table(source, ",", header.is_sweeps, frame.index, names, columns)


def _lines(path: Path) -> list[str]:
    try:
        with open_bytes(path, "rb") as file:
            content = file.read(limits.TABLE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if len(content) > limits.TABLE_BYTES:
        raise InputError(f"{path} is larger than the limit of {limits.TABLE_BYTES // 2**20} MiB")
    if max(content.count(b"\n"), content.count(b"\r")) > limits.TABLE_ROWS:
        raise InputError(f"{path} has more lines than the limit of {limits.TABLE_ROWS:,}")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f'{path}, line {line}: this is not UTF-8 text. Save it as "CSV UTF-8"') from None
    lines = io.StringIO(text, newline="").readlines()
    for number, one in enumerate(lines, 1):
        if len(one) > limits.TABLE_LINE:
            raise InputError(
                f"{path}, line {number}: longer than the limit of {limits.TABLE_LINE:,} characters"
            )
    return lines


def _find_header(lines: list[str], cost: str, path: Path) -> tuple[int, str]:
    """The lines above the header, and the separator: the first pair that gives the most needed names."""
    found = []
    for skipped, line in enumerate(lines):
        for separator in _SEPARATORS:
            with suppress(csv.Error):  # A title may hold any quotes.
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                if (header := Header.of(cells, cost)).places:
                    found.append((len(header.missing), skipped, separator))
    if not found:
        cause = f"has no header in its first {_HEADER_WITHIN} lines" if "".join(lines).strip() else "is empty"
        raise InputError(
            f"{path} {cause}. It needs the columns agent, size, {cost} and solved, with commas, semicolons "
            "or tabs between them"
        )
    return min(found)[1:]


def _records(
    lines: Iterator[str], separator: str, number: int, path: Path
) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number that a spreadsheet gives it."""
    try:
        # Strict, because a stray quote would otherwise swallow the rows after it.
        for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            yield number, cells
            number += 1
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number}: a quote does not close at its cell's end, or a cell is too long "
            f"({printable(str(error))})"
        ) from None


def _too_wide(path: Path, number: int, cells: int, width: int) -> InputError:
    return InputError(
        f"{path}, row {number}: it has {cells} cells, but the header has {width}. Name every column, and put "
        'quotes around a label or a number that holds the separator, as in "10,000"'
    )
