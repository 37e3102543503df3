"""Curves over episodes, averaged over runs that end at different times.

A mean over the runs that are still going would drop each run as it succeeds, and so show only the slow ones.
Here every run stays in the mean, at its last value. T is the number of points.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from hardrl.growth.runs import Floats
from hardrl.records.criteria import Until
from hardrl.records.runs import Run

Points = Sequence[tuple[int, float]]

_ENOUGH_RUNS, _MOST_POINTS = 5, 120
_CLEAR_CHANGE = 0.1


@dataclass(frozen=True)
class Curve:
    episodes: Floats  # [T]
    values: Floats  # [T]
    all_going: float  # Up to this many episodes, no run had ended.


def size_to_show(runs: Iterable[Run]) -> int | None:
    """The largest size that somebody solved and at which most agents have enough runs."""
    runs = [run for run in runs if run.status.is_data]
    counts, solved = Counter(run.spec[:2] for run in runs), {run.spec.size for run in runs if run.solved}
    present = Counter(size for _, size in counts)
    enough = Counter(size for (_, size), count in counts.items() if count >= _ENOUGH_RUNS)
    return max(present, key=lambda size: (size in solved, present[size], enough[size], size), default=None)


def mean_curve(curves: Sequence[Points], looks_back: bool) -> Curve | None:
    """If a point `looks_back`, it is the mean since the point before. Otherwise it holds until the next.

    The mean begins once every curve has.
    """
    arrays = [points[np.isfinite(points[:, 1])] for curve in curves if len(points := _array(curve))]
    arrays = [points for points in arrays if len(points)]
    if not arrays:
        return None
    episodes = np.unique(np.concatenate([points[:, 0] for points in arrays]))
    if not looks_back:
        episodes = episodes[episodes >= max(points[0, 0] for points in arrays)]
    episodes = _thinned(episodes)
    total = np.zeros(len(episodes))
    for x, y in (points.T for points in arrays):
        index = np.searchsorted(x, episodes) if looks_back else np.searchsorted(x, episodes, "right") - 1
        total += y[np.minimum(index, len(y) - 1)] / len(arrays)
    return Curve(episodes, total, float(min(points[-1, 0] for points in arrays)))


def share_solved(runs: Sequence[Run]) -> Curve:
    """Kaplan and Meier's estimate of the share of runs that are solved within each number of episodes."""
    lengths, solved = np.array([(run.episodes, run.solved) for run in runs], float).T
    episodes, group, counts = np.unique(lengths, return_inverse=True, return_counts=True)
    still_going = len(runs) - np.cumsum(counts) + counts
    shares = 1 - np.cumprod(1 - np.bincount(group, solved) / still_going)
    shown = np.isin(episodes, _thinned(episodes))
    return Curve(episodes[shown], shares[shown], float(episodes[-1]))


def successes(run: Run, until: Until) -> Points:
    """A solved run ends on the share that solved it, which the long stretch of its last point may hide."""
    points = run.curves.get("success", [])
    if not (run.solved and any(share for _, share in points)):
        return points
    return [*points, (points[-1][0] + 1, max(points[-1][1], until.wins / until.span))]


def varies(curves: Iterable[Points]) -> bool:
    """Whether most curves change before their last point, which may hold the success that ended the run."""
    before = [[value for _, value in curve[:-1]] for curve in curves if len(curve) > 2]
    changes = [max(values) - min(values) > _CLEAR_CHANGE * max(map(abs, values)) for values in before]
    return 2 * sum(changes) > len(changes)


def rates(totals: Points) -> Points:
    """From a running total, what an episode added between two of its points."""
    steps = zip([(0, 0.0), *totals], totals, strict=False)
    return [
        (x, (y - earlier_y) / (x - earlier_x)) for (earlier_x, earlier_y), (x, y) in steps if x > earlier_x
    ]


def _array(curve: Points) -> Floats:
    return np.array(curve, float).reshape(-1, 2)


def _thinned(episodes: Floats) -> Floats:
    """Evenly on a log scale, with both ends."""
    if len(episodes) <= _MOST_POINTS:
        return episodes
    wanted = np.geomspace(max(episodes[0], 1), episodes[-1], _MOST_POINTS)[1:-1]
    return episodes[np.unique([0, *np.searchsorted(episodes, wanted), len(episodes) - 1])]
