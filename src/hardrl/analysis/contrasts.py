"""The comparisons that a report shows, with findings that allow for their number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from hardrl.analysis.comparison import ALPHA, Comparison, Grows
from hardrl.analysis.pairs import Outcomes, PairedRuns
from hardrl.errors import InputError

MOST_AGENTS_FOR_EVERY_PAIR = 4


@dataclass(frozen=True)
class Contrast:
    comparison: Comparison
    adjusted_p: float  # by Holm's method
    grows: Grows | None  # None unless the change is clear at Bonferroni's level

    @property
    def differs(self) -> bool:
        return self.adjusted_p < ALPHA

    def to_dict(self) -> dict[str, object]:
        return self.comparison.to_dict() | {"adjusted_p_value": self.adjusted_p, "grows": self.grows}


@dataclass(frozen=True)
class Contrasts:
    made: list[Contrast]
    refused: dict[tuple[str, str], str]  # two agents -> why they cannot be compared
    baseline: str | None = None  # what each agent is set against, unless every pair is shown


def contrast(by_agent: Mapping[str, Outcomes], unit: str) -> Contrasts:
    """Every pair of a few agents, or else each agent against the first that solved anything."""
    labels, baseline = list(by_agent), None
    wanted = [(a, b) for b, a in combinations(labels[:MOST_AGENTS_FOR_EVERY_PAIR], 2)]
    if len(labels) > MOST_AGENTS_FOR_EVERY_PAIR:
        solvers = (label for label in labels if any(solved for _, solved, _ in by_agent[label].values()))
        baseline = next(solvers, labels[0])
        wanted = [(label, baseline) for label in labels if label != baseline]
    paired, refused = [], {}
    for a, b in wanted:
        try:
            paired.append(PairedRuns(a, b, by_agent, unit))
        except InputError as error:
            refused[a, b] = str(error)
    found, made = [runs.compare() for runs in paired], []
    for runs, one, p_value in zip(paired, found, holm([one.p_value for one in found]), strict=True):
        grows = one.change.grows if one.change else None
        made.append(
            Contrast(one, p_value, grows if grows and runs.change_is_clear(ALPHA / len(found)) else None)
        )
    return Contrasts(made, refused, baseline)


def holm(p_values: Sequence[float]) -> list[float]:
    """The k-th smallest of m is multiplied by m − k + 1, and is no less than those before it."""
    adjusted, highest = list(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted
