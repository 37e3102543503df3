"""The largest inputs that hardrl accepts. docs/limits.md gives the reasons."""

from numbers import Integral

from hardrl.errors import InputError

VARIABLES = 50_000_000
CLAUSES = 100_000_000
LITERALS = 500_000_000
BATCH = 1_048_576
FEATURE_DIMENSION = 1_000_000
ARRAY_BYTES = 4 * 2**30
SIZES = 100_000
JOBS = 4_096
SEEDS = 1_000_000
RUNS = 10_000_000
BUDGET = 10**15
TABLE_BYTES = 128 * 2**20
TABLE_ROWS = 2**20  # as in a spreadsheet
TABLE_LINE = 2**20  # characters
TABLE_AGENTS = 100
TABLE_SIZE = 10**12
TABLE_COST = 1e100


def whole_number(name: str, value: object, least: int = 1, most: int = 2**63 - 1) -> int:
    """Return `value` as an int, or refuse it by `name`. A float such as 1e6 passes."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    number = int(value)
    if number < least:
        raise InputError(f"{name} must be at least {least:,}, not {number:,}")
    if number > most:
        raise InputError(f"{name} is {number:,}, past the limit of {most:,}")
    return number


def check_bytes(what: str, size: float) -> None:
    """Refuse an array before its memory is spent."""
    if size > ARRAY_BYTES:
        raise InputError(
            f"{what} would take {size / 2**30:,.1f} GiB, past the limit of {ARRAY_BYTES // 2**30} GiB"
        )
