"""The mean cost of uniform play at each size: exact where the family counted it, or else `random`'s."""

from dataclasses import dataclass

import pandas as pd

_ENOUGH_SUCCESSES = 3


@dataclass(frozen=True)
class Chance:
    costs: dict[int, float]
    lower_bounds: frozenset[int]  # the sizes at which the cost is only known to be larger


def find_chance(runs: pd.DataFrame, cost: str) -> Chance:
    costs, bounds = _exact(runs, cost), set()
    uniform = runs[(runs["agent"] == "random") & (runs["status"] != "crashed")]
    spent = uniform.groupby("size")[cost].sum()
    successes = (uniform["status"] == "solved").groupby(uniform["size"]).sum()
    last = None
    for size in sorted(set(runs["size"].tolist()) - costs.keys()):
        if size in spent.index and spent[size] > 0:
            # Uniform play has no memory, so its mean is all that was spent over the number of successes.
            rare = successes[size] < _ENOUGH_SUCCESSES
            last = costs[size] = float(spent[size] / (successes[size] + _ENOUGH_SUCCESSES * rare))
            bounds |= {size} if rare else set()
        elif last is not None and size > spent.index.max():
            costs[size] = last  # `random` stopped climbing. A larger size is taken to be no easier.
            bounds.add(size)
    return Chance(dict(sorted(costs.items())), frozenset(bounds))


def _exact(runs: pd.DataFrame, cost: str) -> dict[int, float]:
    if f"chance_{cost}" not in runs:
        return {}
    instances = runs[runs["status"] != "crashed"].groupby(["size", "seed"])[f"chance_{cost}"].max()
    counted = instances.notna().groupby("size").mean() >= 0.9
    return {int(size): float(mean) for size, mean in instances.groupby("size").mean()[counted].items()}
