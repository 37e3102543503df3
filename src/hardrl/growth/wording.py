"""Numbers as they stand in a sentence."""


def figure(value: float) -> str:
    """Three significant digits, but whole numbers up to a trillion in full."""
    return f"{value:,.0f}" if 100 <= value < 1e12 else f"{value:.3g}"


def size_span(low: float, high: float) -> str:
    return f"size {figure(low)}" if low == high else f"sizes {figure(low)} to {figure(high)}"
