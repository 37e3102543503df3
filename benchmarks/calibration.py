"""How often the verdict is right on simulated sweeps whose law is known, and how long a fit takes.

`python -m benchmarks calibration` checks the targets. `python -m benchmarks.calibration` prints every case.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import chain
from statistics import fmean

import numpy as np

from benchmarks.harness import Row, best_seconds
from hardrl.growth import fit_growth

Rng = np.random.Generator
Draw = Callable[[Rng, int, int], np.ndarray]  # (generator, size, seeds) -> uncensored costs

LADDER = (2, 3, 4, 6, 8, 10, 12, 14, 16, 20, 24, 32, 48, 64)
SEEDS = 20
SEED = 2027  # The rules were tuned on other seeds.

# Each has median 1.
NOISES: dict[str, Callable[[Rng, int], np.ndarray]] = {
    "exponential": lambda rng, n: rng.exponential(size=n) / np.log(2),
    "lognormal": lambda rng, n: rng.lognormal(0, 1, n),
    "Pareto": lambda rng, n: (1 + rng.pareto(1.5, n)) / 2 ** (1 / 1.5),
}


@dataclass(frozen=True)
class Scenario:
    name: str
    draw: Draw
    truth: str  # "polynomial" or "exponential"
    base: float | None = None
    sizes: Sequence[int] = LADDER
    budget: float = 10_000
    stops: bool = True  # After a size where no run succeeded.


@dataclass(frozen=True)
class Tally:
    """Shares of the sweeps. `covered` is of those that gave an interval for the base."""

    right: float
    wrong: float
    covered: float | None


def simulate(scenario: Scenario, rng: Rng) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One sweep's sizes, costs and solved."""
    needed = []
    for size in scenario.sizes:
        needed.append(scenario.draw(rng, size, SEEDS))
        if scenario.stops and needed[-1].min() > scenario.budget:
            break
    costs = np.concatenate(needed)
    sizes = np.repeat(scenario.sizes[: len(needed)], SEEDS)
    return sizes, np.minimum(costs, scenario.budget), costs <= scenario.budget


def tally(scenario: Scenario, sweeps: int, seed: int) -> Tally:
    rng = np.random.default_rng([seed, zlib.crc32(scenario.name.encode())])
    fits = [fit_growth(*simulate(scenario, rng)) for _ in range(sweeps)]
    truth = scenario.truth
    right = sum(fit.verdict == truth for fit in fits)
    wrong = sum(fit.verdict not in (truth, "inconclusive") for fit in fits)
    intervals = [fit.base_interval for fit in fits if fit.base_interval]
    covered = None
    if scenario.base and intervals:
        covered = sum(low <= scenario.base <= high for low, high in intervals) / len(intervals)
    return Tally(right / sweeps, wrong / sweeps, covered)


def synthetic(
    truth: str, rate: float, noise: str, warm_up: str = "", scale: float = 1, **setting
) -> Scenario:
    """Whole costs with median c + scale·rate^K or c + scale·K^rate. A warm-up has c = 50."""
    exponential = truth == "exponential"

    def draw(rng: Rng, size: int, seeds: int) -> np.ndarray:
        median = scale * (float(rate) ** size if exponential else float(size) ** rate)
        inside, outside = 50 * (warm_up == "scale"), 50 * (warm_up == "shift")
        return np.ceil(outside + (inside + median) * NOISES[noise](rng, seeds))

    law = f"{scale:g}·" * (scale != 1) + (f"{rate:g}^K" if exponential else f"K^{rate:g}")
    sizes = setting.get("sizes")
    budget = setting.get("budget")
    parts = [
        law,
        f"{noise} noise",
        warm_up and f"warm-up as {warm_up}",
        sizes and f"K {sizes[0]}-{sizes[-1]}",
        budget and f"budget {budget:,}",
    ]
    return Scenario(", ".join(filter(None, parts)), draw, truth, rate if exponential else None, **setting)


def _geometric(rng: Rng, size: int, seeds: int) -> np.ndarray:
    return np.ceil(rng.exponential(size=seeds) / -np.log1p(-(2.0**-size)))


def _uniform(rng: Rng, size: int, seeds: int) -> np.ndarray:
    return np.ceil(rng.random(seeds) * 2.0**size)


def _uniform_after_parts(rng: Rng, size: int, seeds: int) -> np.ndarray:
    return rng.integers(0, 4, (seeds, size)).sum(axis=1) + _uniform(rng, size, seeds)


def _slowest_part(rng: Rng, size: int, seeds: int) -> np.ndarray:
    return 1 + rng.geometric(0.5, (seeds, size)).max(axis=1)


def _nearly_flat(rng: Rng, size: int, seeds: int) -> np.ndarray:
    return np.round(rng.normal(36 + 1.6 * np.log2(size / 2), 5, seeds))


AGENT_LIKE = [
    Scenario("geometric, mean 2^K", _geometric, "exponential", 2),
    Scenario("geometric, censored up to K = 64", _geometric, "exponential", 2, stops=False),
    Scenario("uniform on 1..2^K", _uniform, "exponential", 2),
    Scenario("uniform on 1..2^K after a cost for each part", _uniform_after_parts, "exponential"),
    Scenario(
        "1 + Binomial(K, 1/2)", lambda rng, size, seeds: 1 + rng.binomial(size, 0.5, seeds), "polynomial"
    ),
    Scenario("1 + the largest of K geometrics", _slowest_part, "polynomial"),
    Scenario("36 rising to 44", _nearly_flat, "polynomial"),
]
WARM_UPS = ("", "shift", "scale")
LAWS = {
    "1.3^K": ("exponential", 1.3, 1),
    "2^K": ("exponential", 2, 1),
    "3^K": ("exponential", 3, 1),
    "5": ("polynomial", 0, 5),
    "5·K": ("polynomial", 1, 5),
    "K^2": ("polynomial", 2, 1),
    "K^3": ("polynomial", 3, 1),
}
WIDE = {
    name: [synthetic(truth, rate, noise, warm_up, scale) for warm_up in WARM_UPS for noise in NOISES]
    for name, (truth, rate, scale) in LAWS.items()
}
NARROW = [
    synthetic(truth, rate, noise, sizes=sizes)
    for truth, rate in [("exponential", 1.3), ("exponential", 2), ("polynomial", 1), ("polynomial", 3)]
    for noise, sizes in [("exponential", range(2, 9)), ("lognormal", range(8, 13))]
]
STEEP = [synthetic("polynomial", 6, noise, scale=scale) for noise in NOISES for scale in (1, 0.01)]
# Where a warm-up hides most of the range, the method is known to fail. These show by how much.
HIDDEN = [
    synthetic("polynomial", 6, "exponential", "scale", 0.01),
    synthetic("polynomial", 6, "exponential", "scale", 0.01, budget=1_000_000),
    synthetic("exponential", 1.3, "exponential", "shift", sizes=range(2, 9)),
    synthetic("exponential", 1.3, "exponential", "scale", sizes=range(2, 9)),
]


def _final_tally(scenario: Scenario) -> Tally:
    """Coverage is judged within a few points of its target, so cases with a base get more sweeps."""
    return tally(scenario, 100 if scenario.base else 50, SEED)


def _rows(group: str, scenarios: list[Scenario], *, wide: bool) -> Iterator[Row]:
    tallies = [_final_tally(scenario) for scenario in scenarios]
    yield Row(f"{group}: wrong", 100 * fmean(each.wrong for each in tallies), "%", at_most=2)
    if wide:
        yield Row(f"{group}: right", 100 * fmean(each.right for each in tallies), "%", at_least=90)
    if covered := [each.covered for each in tallies if each.covered is not None]:
        yield Row(f"{group}: base covered, worst case", 100 * min(covered), "%", at_least=90)


def _timing(seeds: int, most_ms: float) -> Row:
    sizes = np.repeat(LADDER, seeds)
    needed = np.random.default_rng(SEED).exponential(1.3**sizes)
    (seconds,) = best_seconds(lambda: fit_growth(sizes, needed.clip(max=1e4), needed <= 1e4), rounds=2)
    return Row(f"One fit of {len(sizes):,} runs", 1000 * seconds, "ms", at_most=most_ms)


def measure() -> Iterator[Row]:
    yield _timing(SEEDS, 100)
    yield _timing(7200, 2000)
    yield from _rows("Costs like real agents'", AGENT_LIKE, wide=True)
    for law, scenarios in WIDE.items():
        yield from _rows(f"Median {law}", scenarios, wide=True)
    yield from _rows("Narrow ranges", NARROW, wide=False)
    yield from _rows("Median K^6", STEEP, wide=False)


def print_cases() -> None:
    print("| Case | Right | Wrong | Base covered |\n|---|---|---|---|")
    for scenario in chain(AGENT_LIKE, *WIDE.values(), NARROW, STEEP, HIDDEN):
        shares = ("" if share is None else f"{share:.0%}" for share in astuple(_final_tally(scenario)))
        print(f"| {scenario.name} | {' | '.join(shares)} |", flush=True)


if __name__ == "__main__":
    print_cases()
