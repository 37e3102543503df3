"""`Until`: when a run counts as solved, if one success is not enough."""

import math
import re
from fractions import Fraction
from typing import NamedTuple

from hardrl import limits
from hardrl.errors import InputError

_LONGEST_SPAN = 10_000  # The count's log of episodes must hold a whole window.


class Until(NamedTuple):
    """`wins` successes among `span` consecutive episodes."""

    wins: int
    span: int
    text: str

    def check_fits(self, budget: int) -> None:
        if self.span > budget:
            raise InputError(f"until {self.text} needs a budget of at least {self.span:,}, not {budget:,}")


def parse_until(text: str | None) -> Until | None:
    """`90%/50`, `0.9/50` or `45/50`. None stands for the first success."""
    if text is None:
        return None
    match = re.fullmatch(r"\s*([0-9]{0,9}\.?[0-9]{1,9})\s*(%?)\s*/\s*([0-9]{1,18})\s*", str(text))
    if not match:
        raise InputError(f"until takes a share and a number of episodes, as in 90%/50, not {text!r}")
    span = limits.whole_number("the number of episodes in until", int(match[3]), most=_LONGEST_SPAN)
    share = Fraction(match[1]) / (100 if match[2] else 1 if "." in match[1] else span)
    if not 0 < share <= 1:
        raise InputError(f"the share in until must lie above 0% and at most at 100%, not {float(share):.0%}")
    return Until(math.ceil(share * span), span, f"{float(100 * share):g}%/{span}")


def same_criterion(one: str | None, other: str | None) -> bool:
    first, second = (until and until[:2] for until in map(parse_until, (one, other)))
    return first == second
