"""One agent's cost over another's, in figures and in words."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Literal

from hardrl.growth.wording import figure, rough, size_span
from hardrl.options import printable

ALPHA = 0.05

Interval = tuple[float, float]
Grows = Literal["more slowly", "faster"]


@dataclass(frozen=True)
class Part:
    """The ratio of two agents' costs at some of the sizes.

    Attributes:
        size_range: The smallest and the largest of those sizes.
        ratio: The cost of a over that of b.
        interval: The 95% interval of `ratio`.
    """

    size_range: Interval
    ratio: float
    interval: Interval

    def mirrored(self) -> Part:
        """Swap the two agents.

        Returns:
            The same for the cost of b over that of a.
        """
        return Part(self.size_range, _inverse(self.ratio), _inverted(self.interval))

    def __str__(self) -> str:
        return f"{ratio_text(self.ratio, self.interval)} at {size_span(*self.size_range)}"


@dataclass(frozen=True)
class Change:
    """The ratio at the larger sizes over the ratio at the smaller ones. Below 1, a grows more slowly.

    Attributes:
        factor: `larger.ratio` over `smaller.ratio`.
        interval: The 95% interval of `factor`.
        smaller: The ratio at the smaller sizes, as a `Part`.
        larger: The ratio at the larger sizes.
    """

    factor: float
    interval: Interval
    smaller: Part
    larger: Part

    def mirrored(self) -> Change:
        """Swap the two agents.

        Returns:
            The same for the cost of b over that of a.
        """
        parts = self.smaller.mirrored(), self.larger.mirrored()
        return Change(_inverse(self.factor), _inverted(self.interval), *parts)

    @property
    def grows(self) -> Grows | None:
        """How the cost of a grows beside b's: `"more slowly"`, `"faster"`, or None if `interval` holds 1."""
        return "more slowly" if self.interval[1] < 1 else "faster" if self.interval[0] > 1 else None


@dataclass(frozen=True)
class Comparison:
    """The cost of agent `a` over that of `b`. Its `str` says so in words.

    Attributes:
        a: The first agent's label.
        b: The second agent's label.
        unit: The cost that is compared, such as `"episodes"`.
        ratio: The factor by which a's costs must be divided to be like b's, over all of `size_range`. It is 0
            or infinite where the runs do not bound it.
        interval: The 95% interval of `ratio`. Its ends may be 0 or infinite too.
        p_value: Of the test that the costs are equal. It is under 0.05 exactly when `interval` excludes 1.
        change: How the ratio changes with size, as a `Change`, or None if the runs do not bound that.
        size_range: The smallest and the largest size compared.
        pairs: How many pairs of runs were compared. Runs pair by size and seed.
        unsolved: How many of a's and of b's runs in those pairs were unsolved, and so count as lower bounds.
        criterion: What ended a solved run, in words, if that is known.
    """

    a: str
    b: str
    unit: str
    ratio: float
    interval: Interval
    p_value: float
    change: Change | None
    size_range: Interval
    pairs: int
    unsolved: tuple[int, int]
    criterion: str | None = None

    def mirrored(self) -> Comparison:
        """Swap the two agents.

        Returns:
            The comparison of `b` with `a`.
        """
        return replace(
            self, a=self.b, b=self.a, ratio=_inverse(self.ratio), interval=_inverted(self.interval),
            change=self.change and self.change.mirrored(), unsolved=self.unsolved[::-1],
        )  # fmt: skip

    def to_dict(self) -> dict[str, object]:
        """Give the comparison as plain data.

        Returns:
            The fields as strict JSON holds them, with None for infinity.
        """
        return {name: _strict(value) for name, value in asdict(self).items()}

    def __str__(self) -> str:
        return printable(" ".join(filter(None, (self._on_cost(), self._on_change(), self._on_unsolved()))))

    def _on_cost(self) -> str:
        where = f"In {self.pairs:,} pairs of runs at {size_span(*self.size_range)}"
        ratio, p_value = ratio_text(self.ratio, self.interval, "95% interval "), p_text(self.p_value)
        figures = f"the ratio is {ratio}, with p {'' if '<' in p_value else '= '}{p_value}"
        cost = f"{self.unit} to {self.criterion}" if self.criterion else self.unit
        if self.p_value >= ALPHA:
            return f"{where}, {self.a} and {self.b} show no clear difference in {cost} overall: {figures}."
        more = "more" if self.interval[0] > 1 else "less"
        return f"{where}, {self.a} costs {more} than {self.b} in {cost}: {figures}."

    def _on_change(self) -> str:
        if (change := self.change) is None:
            return "The runs do not show whether either cost grows more slowly."
        finding = (
            f"The cost of {self.a} grows {change.grows}"
            if change.grows
            else "Neither cost clearly grows more slowly"
        )
        return (
            f"{finding}: the ratio is {change.smaller} and {change.larger}, "
            f"so the factor between them is {ratio_text(change.factor, change.interval)}."
        )

    def _on_unsolved(self) -> str:
        counts = [f"{n:,} of {agent}" for agent, n in zip((self.a, self.b), self.unsolved, strict=True) if n]
        return f"Unsolved runs count as lower bounds: {' and '.join(counts)}." if counts else ""


def ratio_text(ratio: float, interval: Interval, lead: str = "") -> str:
    """`lead` comes before an interval that has both ends."""
    excludes_one = interval[0] > 1 or interval[1] < 1
    middle, low, high = map(_apart_from_one if excludes_one else rough, (ratio, *interval))
    match interval[0] > 0, interval[1] < math.inf:
        case True, True:
            return f"{middle} ({lead}{low} to {high})"
        case True, False:
            bound = f"at least {low}" if interval[0] < math.inf else "infinite"
        case False, True:
            bound = f"at most {high}" if interval[1] else "0"
        case _:
            bound = "unbounded"
    return f"{middle} ({bound})" if 0 < ratio < math.inf else bound


def _apart_from_one(value: float) -> str:
    texts = (rough(value), rough(value, 3), "just over 1" if value > 1 else "just under 1")
    return next(text for text in texts if text != "1")


def p_text(p_value: float) -> str:
    if p_value < 0.001:
        return "< 0.001"
    return f"{p_value:.4f}" if rough(p_value) == figure(ALPHA) else rough(p_value)


def _inverse(ratio: float) -> float:
    return 1 / ratio if ratio else math.inf


def _inverted(interval: Interval) -> Interval:
    return _inverse(interval[1]), _inverse(interval[0])


def _strict(value: object) -> object:
    if isinstance(value, dict):
        return {name: _strict(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return list(map(_strict, value))
    return None if value == math.inf else value
