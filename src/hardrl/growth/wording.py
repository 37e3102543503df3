"""Numbers as readers see them."""

import math

_CERTAIN_ODDS = 1e6


def figure(value: float | None) -> str:
    """Three significant digits, but whole numbers up to a billion in full."""
    if value is None or math.isnan(value):
        return "–"
    if abs(value) >= 1e9 or 0 < abs(value) < 1e-4:
        return f"{value:.2g}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def rough(value: float, digits: int = 2) -> str:
    """An estimate, with no more digits than it deserves."""
    return figure(float(f"{value:.{digits}g}"))


def base_digits(base: float) -> int:
    """Enough decimals to show how far a base is above 1."""
    return max(2, 1 - math.floor(math.log10(max(base - 1, 1e-14))))


def percent(share: float | None) -> str:
    if share is None:
        return "–"
    return f"{100 * share:.1g}%" if 0 < share < 0.01 else f"{share:.0%}"


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{rough(round(seconds / length))} {unit}"
    return f"{rough(math.ceil(seconds), 1)} s"


def size_span(low: float, high: float) -> str:
    return f"size {figure(low)}" if low == high else f"sizes {figure(low)} to {figure(high)}"


def odds_text(odds: float) -> str:
    """Odds against a polynomial, from the side that they favour."""
    lead = max(odds, 1 / odds)
    figures = "over a million" if lead > _CERTAIN_ODDS else rough(lead)
    return f"{figures} to 1 {'against' if odds > 1 else 'for'} a polynomial"
