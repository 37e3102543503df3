"""Costs over a ladder of sizes, and the checks that many claims make of them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from hardrl.envs.dynamics import Array
from hardrl.growth import fit_growth
from hardrl.growth.curves import LOW_DEGREE
from hardrl.report.findings import Check, Evidence, Plot, Series
from hardrl.tasks.task import make_task
from hardrl.types import Function

Interval = tuple[float, float]
_LEAST_SOLVED, _MOST_RISE = 0.9, 3
_ROUNDS = (1, 1.5, 2, 3)  # the runs so far, as a multiple of the ladder's
AT_MOST_QUADRATIC = (0.0, 2.0)


@dataclass(frozen=True)
class Costs:
    sizes: Sequence[int]
    costs: Sequence[Array]  # of the runs at each size
    budget: float = math.inf  # A run with this cost was not solved.
    unit: str = "episodes"

    @property
    def medians(self) -> Array:
        return np.array([np.median(runs) for runs in self.costs])

    @property
    def means(self) -> Array:
        return np.array([runs.mean() for runs in self.costs])

    @property
    def solved(self) -> Array:
        """The share of the runs at each size."""
        return np.array([np.mean(runs < self.budget) for runs in self.costs])

    def over(self, expected: Iterable[float]) -> Array:
        """Every run's cost, divided by the figure for its size."""
        return np.concatenate([runs / one for runs, one in zip(self.costs, expected, strict=True)])

    def grows(self, verdict: str, within: Interval | None = None) -> Check:
        """Whether the costs get this verdict, and a base or degree `within` that interval.

        Costs that are surely too steep for the degree, or too flat for the base, fail without a verdict.
        """
        sizes, costs = np.repeat(self.sizes, list(map(len, self.costs))), np.concatenate(self.costs)
        growth = fit_growth(sizes, costs, costs < self.budget)
        laws = {"exponential": ("base", growth.base), "polynomial": ("degree", growth.degree)}
        found: str = growth.verdict
        holds = None
        if growth.verdict in laws:
            name, figure = laws[growth.verdict]
            found += "" if figure is None else f", {name} {figure:.2f}"
            in_range = within is None or (figure is not None and within[0] <= figure <= within[1])
            holds = growth.verdict == verdict and in_range
        elif verdict == "polynomial" and growth.degree_interval:
            least, most = growth.degree_interval
            if least > (within[1] if within else LOW_DEGREE):
                found, holds = f"too steep, degree {least:.1f} to {most:.1f}", False
        elif verdict == "exponential" and within and growth.base_interval:
            least, most = growth.base_interval
            if most < within[0]:
                found, holds = f"too flat, base {least:.2f} to {most:.2f}", False
        medians = " to ".join(self._median_text(end) for end in (0, -1))
        return Check(
            f"growth of the {self.unit}",
            verdict + (f", {laws[verdict][0]} {within[0]:.3g} to {within[1]:.3g}" if within else ""),
            f"{found}: {medians} at sizes {self.sizes[0]:,} to {self.sizes[-1]:,}",
            holds,
        )

    def stays_flat(self, most: int = _MOST_RISE) -> Check:
        """A ratio of medians, which a spent budget can refute but never confirm."""
        first, last = self.medians[[0, -1]]
        is_flat = bool(last <= most * first)
        return Check(
            f"rise of the median {self.unit}",
            f"at most {most}×",
            f"{last / first:.2f}×: {self._median_text(0)} to {self._median_text(-1)} "
            f"at sizes {self.sizes[0]:,} to {self.sizes[-1]:,}",
            None if is_flat and (len(self.sizes) < 2 or self.solved.min() <= 0.5) else is_flat,
        )

    def mostly_solved(self) -> Check:
        worst = int(self.solved.argmin())
        return Check(
            f"runs solved within {self.budget:,} {self.unit}, at the worst size",
            f"≥ {_LEAST_SOLVED:.0%}",
            f"{self.solved[worst]:.0%} of {len(self.costs[worst])} at size {self.sizes[worst]:,}",
            bool(self.solved[worst] >= _LEAST_SOLVED),
        )

    def plot(self, size_name: str, *predicted: Series, mean: bool = False, log_x: bool = False) -> Plot:
        y = self.means if mean else self.medians
        bounds = np.compress(self.solved < 1 if mean else self.solved <= 0.5, self.sizes).tolist()
        y_label = f"{'mean' if mean else 'median'} {self.unit}"
        return Plot(size_name, y_label, self.sizes, y.tolist(), predicted, log_x, True, bounds)

    def _median_text(self, row: int) -> str:
        return f"{'over ' if self.medians[row] >= self.budget else ''}{self.medians[row]:,.0f}"


@dataclass(frozen=True)
class Ladder:
    """The runs of an experiment. Its checks take an agent as their case."""

    family: str | Function
    size_name: str
    runs: Mapping[int, int]  # by size, in ascending order
    budget: int
    options: Mapping[str, object] = field(default_factory=dict)

    def measure(self, agent: Function, seeds: range) -> Costs:
        """The episodes until success. The climb ends at the first size at which half of the runs fail."""
        return next(self._rounds(agent, seeds))

    def is_polynomial(self, agent: Function, seeds: range, degrees: Interval | None = None) -> Evidence:
        """While the verdict is inconclusive and the runs are solved, more rounds of runs follow."""
        for costs in self._rounds(agent, seeds):
            growth, solved = costs.grows("polynomial", degrees), costs.mostly_solved()
            if growth.holds is not None or not solved.holds:
                break
        return Evidence(growth, [solved], self._plot(costs))

    def is_solved(self, agent: Function, seeds: range, degrees: Interval | None = None) -> Evidence:
        """The same checks, for a control that never learns, and so has no growth to measure."""
        found = self.is_polynomial(agent, seeds, degrees)
        return Evidence(found.others[0], [found.main], found.plot)

    def is_flat(self, agent: Function, seeds: range) -> Evidence:
        costs = self.measure(agent, seeds)
        return Evidence(costs.stays_flat(), plot=self._plot(costs))

    def _rounds(self, agent: Function, seeds: range) -> Iterator[Costs]:
        """All the costs so far, after each round of runs on new seeds."""
        found: dict[int, list[int]] = {}
        for multiple in _ROUNDS:
            for size, runs in self.runs.items():
                costs = found.setdefault(size, [])
                costs += [
                    self._cost(agent, size, seed) for seed in seeds[len(costs) : round(multiple * runs)]
                ]
                if 2 * costs.count(self.budget) >= len(costs):
                    break
            yield Costs(list(found), list(map(np.array, found.values())), self.budget)

    def _plot(self, costs: Costs) -> Plot:
        return costs.plot(self.size_name, log_x=True)

    def _cost(self, agent: Function, size: int, seed: int) -> int:
        task = make_task(
            self.family, size, seed, self.budget, stops_on_success=True, until=None, **self.options
        )
        agent(task)
        return task.episodes if task.solved else self.budget
