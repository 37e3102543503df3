"""Numbers and labels as readers see them."""

import math

from hardrl.growth import Growth


def figure(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "–"
    if abs(value) >= 1e9 or 0 < abs(value) < 1e-4:
        return f"{value:.2g}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


def growth_text(growth: Growth) -> str:
    """The law that the verdict names with its interval, or both laws where it names none."""
    laws = []
    if growth.verdict != "polynomial" and growth.base_interval:
        laws.append(_with_interval("base", growth.base, growth.base_interval, ".2f"))
    if growth.verdict != "exponential" and growth.degree_interval:
        laws.append(_with_interval("degree", growth.degree, growth.degree_interval, ".1f"))
    if not laws and growth.lower_bound is not None:
        return f"over {figure(growth.lower_bound)} {growth.unit}"
    return " or ".join(laws) or "–"


def _with_interval(name: str, value: float | None, interval: tuple[float, float], digits: str) -> str:
    return f"{name} {value:{digits}} ({interval[0]:{digits}} to {interval[1]:{digits}})"


def chance_text(growth: Growth) -> str:
    if growth.chance_ratio is None:
        return "–"
    ratio = "< 0.0001" if growth.chance_ratio < 1e-4 else figure(float(f"{growth.chance_ratio:.2g}"))
    return f"{ratio}× at size {figure(growth.chance_size)}"
