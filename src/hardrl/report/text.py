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
    if not laws and growth.lower_bound is not None:
        return f"over {figure(growth.lower_bound)} {growth.unit}"
    return " or ".join(laws) or "–"


def _with_interval(name: str, value: float | None, interval: tuple[float, float], digits: str) -> str:
    return f"{name} {value:{digits}} ({interval[0]:{digits}} to {interval[1]:{digits}})"


def chance_text(growth: Growth) -> str:
    if growth.chance_ratio is None:
        return "–"
    ratio = "< 0.0001" if growth.chance_ratio < 1e-4 else rough(growth.chance_ratio)
    return f"{ratio}× at size {figure(growth.chance_size)}"
