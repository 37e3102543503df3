"""The mean cost of uniform play at each size: exact where the family counted it, or else measured."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from hardrl.growth.chance import LARGEST_CHANCE, Chance
from hardrl.records.runs import UNIFORM_AGENT, Run

ENOUGH_SUCCESSES = 3


def exact_chance(runs: Iterable[Run], cost: str) -> Chance:
    """The mean over a size's instances, if the family counted nine in ten of them."""
    instances: dict[int, dict[int, float | None]] = defaultdict(dict)
    for run in runs:
        if run.status.is_data and instances[run.spec.size].get(run.spec.seed) is None:
            instances[run.spec.size][run.spec.seed] = getattr(run, f"chance_{cost}", None)
    costs: dict[float, float] = {}
    for size, chances in sorted(instances.items()):
        counted = [min(chance, LARGEST_CHANCE) for chance in chances.values() if chance is not None]
        if len(counted) >= 0.9 * len(chances):
            costs[size] = fmean(counted)
    return Chance(costs, frozenset(size for size in costs if costs[size] >= LARGEST_CHANCE))


def uniform_runs(runs: Iterable[Run]) -> dict[int, list[Run]]:
    """Those of random play, by size. Two runs of one seed are the same run, so the longer stands for both."""
    by_seed: dict[int, dict[int, Run]] = defaultdict(dict)
    uniform = [run for run in runs if run.spec.agent == UNIFORM_AGENT and run.status.is_data]
    for run in sorted(uniform, key=lambda run: run.episodes):
        by_seed[run.spec.size][run.spec.seed] = run
    return {size: [seeds[seed] for seed in sorted(seeds)] for size, seeds in by_seed.items()}


def find_chance(runs: Sequence[Run], cost: str) -> Chance:
    exact, uniform = exact_chance(runs, cost), uniform_runs(runs)
    costs, bounds, successes = dict(exact.costs), set(exact.lower_bounds), {}
    last = None
    for size in sorted({run.spec.size for run in runs} - costs.keys()):
        if spent := sum(run.cost(cost) for run in uniform.get(size, ())):
            # Uniform play has no memory, so its mean is all that was spent over the number of successes.
            successes[float(size)] = solved = sum(run.solved for run in uniform[size])
            rare = solved < ENOUGH_SUCCESSES
            last = costs[size] = spent / (solved + ENOUGH_SUCCESSES * rare)
            bounds |= {size} if rare else set()
        elif last is not None and size > max(uniform):
            costs[size] = last  # Random play stopped climbing. A larger size is taken to be no easier.
            bounds.add(size)
    return Chance(dict(sorted(costs.items())), frozenset(bounds), successes)
