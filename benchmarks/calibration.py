"""How often a sweep's verdict is right on laws whose growth is known, and what it spends.

`python -m benchmarks calibration` checks the targets. `python -m benchmarks.calibration` prints every law.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from multiprocessing import get_context
from statistics import fmean, geometric_mean, median

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, best_seconds, peak_megabytes
from benchmarks.laws import LATER_LAWS, LAWS, Law
from benchmarks.simulation import GRID, PLANNED, simulate
from hardrl.growth import Growth, fit_growth
from hardrl.growth.wording import rough
from hardrl.sweeps.study import Design

SWEEPS = 100
SEED = 2027  # The rules were tuned on other seeds.
_WRONG = {"polynomial": "exponential", "exponential": "polynomial", "steep": "exponential"}


@dataclass(frozen=True)
class Tally:
    """Shares and means over the sweeps of one law."""

    right: float
    wrong: float
    covered: float | None  # of the sweeps that gave an interval
    episodes: float
    planning_seconds: float


def tally(law: Law, design: Design, sweeps: int = SWEEPS, seed: int = SEED) -> Tally:
    rng, outcomes = np.random.default_rng([seed, zlib.crc32(law.name.encode())]), []
    with threadpool_limits(1):
        for _ in range(sweeps):
            sweep = simulate(law.draw, design, rng)
            outcomes.append(
                (sweep.growth.verdict, _covers(sweep.growth, law), sweep.episodes, sweep.planning_seconds)
            )
    verdicts, covered, episodes, seconds = zip(*outcomes, strict=True)
    intervals = [one for one in covered if one is not None]
    return Tally(
        verdicts.count("inconclusive" if law.truth == "steep" else law.truth) / sweeps,
        verdicts.count(_WRONG[law.truth]) / sweeps,
        fmean(intervals) if intervals else None,
        fmean(episodes),
        fmean(seconds),
    )


def _covers(growth: Growth, law: Law) -> bool | None:
    interval = growth.base_interval if law.truth == "exponential" else growth.degree_interval
    return None if law.exponent is None or interval is None else interval[0] <= law.exponent <= interval[1]


def _both_designs(index: int) -> tuple[Tally, Tally]:
    law = (LAWS + LATER_LAWS)[index]
    return tally(law, PLANNED), tally(law, GRID)


def _every_law() -> Iterator[tuple[Law, Tally, Tally]]:
    laws = LAWS + LATER_LAWS
    with get_context("spawn").Pool() as pool:
        for law, tallies in zip(laws, pool.imap(_both_designs, range(len(laws))), strict=True):
            yield law, *tallies


def _rows(title: str, laws: Sequence[Law], tallies: Sequence[Tally]) -> Iterator[Row]:
    pairs = list(zip(laws, tallies, strict=True))
    wrong = max(each.wrong for law, each in pairs if law.truth != "steep")
    yield Row(f"{title}: wrong, worst law", 100 * wrong, "%", at_most=5)
    right = fmean(each.right for law, each in pairs if law.plain)
    yield Row(f"{title}: right on plain laws", 100 * right, "%", at_least=95)
    covered = [each.covered for each in tallies if each.covered is not None]
    yield Row(f"{title}: intervals that cover, worst law", 100 * min(covered), "%", at_least=90)


def _fit_time(seeds: int, most_ms: float) -> Row:
    sizes = np.repeat(GRID.sizes, seeds)
    rng = np.random.default_rng(SEED)

    def fit() -> None:
        needed = rng.exponential(1.3**sizes)  # New costs each time, as a fit remembers its last tables.
        fit_growth(sizes, needed.clip(max=1e4), needed <= 1e4)

    return Row(
        f"One fit of {len(sizes):,} runs", 1000 * best_seconds(fit, rounds=2)[0], "ms", at_most=most_ms
    )


def measure() -> Iterator[Row]:
    yield _fit_time(20, 100)
    yield _fit_time(7200, 2000)
    laws, planned, grids = zip(*_every_law(), strict=True)
    yield from _rows("Planned", laws, planned)
    yield from _rows("Grid of 20 seeds", laws, grids)
    yield Row("Planned: guessing", planned[0].episodes, "episodes", at_most=50_000)
    saving = geometric_mean(grid.episodes / plan.episodes for plan, grid in zip(planned, grids, strict=True))
    yield Row("A grid's episodes over a plan's, geometric mean", saving, "×", at_least=5)
    seconds = [each.planning_seconds for each in planned]
    yield Row("Planning a sweep, median law", median(seconds), "s")
    yield Row("Planning a sweep, worst law", max(seconds), "s", at_most=1)
    code = "from benchmarks.calibration import *; tally(LAWS[10], PLANNED, 5)"
    yield Row("Planning, the whole process", peak_megabytes(code), "MB", at_most=300)


def _cells(each: Tally) -> list[str]:
    covered = "" if each.covered is None else f"{100 * each.covered:.0f}"
    return [f"{100 * each.right:.0f} / {100 * each.wrong:.0f}", covered, rough(each.episodes)]


def print_laws() -> None:
    columns = "Law | Planned: right / wrong | Covered | Episodes | Grid: right / wrong | Covered | Episodes"
    print(f"| {columns} |\n{'|---' * 7}|")
    for law, *tallies in _every_law():
        cells = [cell for each in tallies for cell in _cells(each)]
        print(f"| {law.name}{'' if law.plain else ' †'} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    print_laws()
