"""What ended a solved run, in words."""

from hardrl.records.criteria import parse_until
from hardrl.types import Options


def criterion(settings: Options) -> str | None:
    """It completes "episodes to ...". None for a table that does not say, and where there is no verdict."""
    if not settings["has_verdict"]:
        return None
    if (until := parse_until(settings.get("until"))) is None:
        return None if settings.get("table") else "the first success"
    return f"{until.text.partition('/')[0]} success over {until.span:,} episodes"
