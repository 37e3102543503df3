"""Few actions do not rescue online learning with a linear Q*."""

from contextlib import suppress
from itertools import chain, combinations

import numpy as np

from hardrl import agents
from hardrl.claims.claim import Claim, Experiment
from hardrl.claims.costs import Ladder
from hardrl.envs.linear.few_actions import FewActions
from hardrl.errors import Stop
from hardrl.report.findings import Evidence
from hardrl.tasks.task import Task
from hardrl.types import Function

_RUNS = dict.fromkeys((4, 6, 8, 10, 12, 14), 60) | {16: 30, 18: 12, 20: 6, 22: 3, 32: 10, 48: 6}
_BUDGET, _FLIPS = 3_000, 3

Search = tuple[Function, type[FewActions]]  # an agent and a family


class _NearSecret(FewActions):
    """The secret is a few flips from the start."""

    def __init__(self, size: int, instance: int) -> None:
        super().__init__(size, instance)
        self.model.secret[:] = -1
        self.model.secret[np.random.default_rng([size, instance]).choice(size, _FLIPS, replace=False)] = 1


def _search_nearest_first(task: Task) -> None:
    """Tests one point a round, in the order of their distance from the start."""
    env, flipped = task.make_env(), set[int]()
    points = chain.from_iterable(combinations(range(task.size), flips + 1) for flips in range(task.size))
    with suppress(Stop):
        env.reset()
        for point in map(set, points):
            moves = sorted(point ^ flipped)
            for action in moves:
                env.step(action)
            flipped = point
            if env.step(moves[0])[2]:  # A repeated action finishes the round.
                env.reset()
                flipped = set()


def _search_is_exponential(search: Search, seeds: range) -> Evidence:
    agent, family = search
    costs = Ladder(family, "actions p", _RUNS, _BUDGET).measure(agent, seeds)
    return Evidence(costs.grows("exponential", (1.55, 2.2)), plot=costs.plot("actions p"))


FEW_ACTIONS = Claim(
    "With few actions, finding the reward can still take exponentially long",
    "Weisz, Szepesvári and György, as simplified in the family few-actions",
    "Q* is linear in about p⁴/24 features and there are p actions. But an episode tests at most p² of the "
    "2^p secrets and otherwise pays almost nothing, so a search takes about 2^p/p² episodes.",
    [
        Experiment[Search](
            _search_is_exponential,
            ("random play", (agents.random, FewActions)),
            (f"a search for a secret {_FLIPS} flips from the start", (_search_nearest_first, _NearSecret)),
            "The secret is not uniform among all 2^p points, so a search can try the likely ones first.",
        )
    ],
    caveat="Only random play is measured, and no experiment shows that every agent is as slow. 2^p/p² "
    "exceeds the dimension only from p = 23.",
)
