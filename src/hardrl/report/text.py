"""A growth's figures, as they stand in a table."""

from hardrl.growth import Growth
from hardrl.growth.wording import base_digits, figure, rough


def growth_text(growth: Growth) -> str:
    """The law that the verdict names with its interval, or both laws where it names none."""
    laws = []
    if growth.verdict != "polynomial" and growth.base_interval:
        laws.append(
            _with_interval("base", growth.base, growth.base_interval, f".{base_digits(growth.base or 2)}f")
        )
    if growth.verdict != "exponential" and growth.degree_interval:
        laws.append(_with_interval("degree", growth.degree, growth.degree_interval, ".1f"))
    if not laws and growth.lower_bound:
        return f"over {figure(growth.lower_bound)} {growth.unit}"
    return " or ".join(laws) or ("no base fits" if growth.verdict == "exponential" else "–")


def _with_interval(name: str, value: float | None, interval: tuple[float, float], digits: str) -> str:
    return f"{name} {value:{digits}} ({interval[0]:{digits}} to {interval[1]:{digits}})"


def chance_text(growth: Growth) -> str:
    ratio, size = growth.chance_bound or (growth.chance_ratio, growth.chance_size)
    if ratio is None:
        return "–"
    below = "< " if growth.chance_bound or ratio < 1e-4 else ""
    return f"{below}{rough(max(ratio, 1e-4))}× at size {figure(size)}"


def odds_cell(growth: Growth) -> str:
    """For the verdict. The reason for an inconclusive one gives the odds where they matter."""
    if growth.verdict == "inconclusive" or growth.odds is None:
        return "–"
    lead = max(growth.odds, 1 / growth.odds)
    return "> 10⁶:1" if lead > 1e6 else f"{rough(lead)}:1"


def span_text(low: float, high: float) -> str:
    return figure(low) if low == high else f"{figure(low)}–{figure(high)}"


def interval_text(interval: tuple[float, float | None] | None) -> str:
    if interval is None:
        return "–"
    return f"≥ {figure(interval[0])}" if interval[1] is None else span_text(interval[0], interval[1])
