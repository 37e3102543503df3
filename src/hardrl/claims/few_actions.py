"""Few actions do not rescue online learning with a linear Q*."""

from hardrl import agents
from hardrl.claims.claim import Claim, Experiment
from hardrl.claims.costs import Ladder
from hardrl.envs.linear.few_actions import FewActions
from hardrl.report.findings import Evidence

_RUNS, _BUDGET = dict.fromkeys((4, 6, 8, 10, 12, 14), 60) | {16: 30, 18: 12, 20: 6, 22: 3}, 3_000


class _NearSecret(FewActions):
    """The secret is one flip from the start."""

    def __init__(self, size: int, instance: int) -> None:
        super().__init__(size, instance)
        self.model.secret[:] = -1
        self.model.secret[instance % size] = 1


def _search_is_exponential(family: type[FewActions], seeds: range) -> Evidence:
    costs = Ladder(family, "actions p", _RUNS, _BUDGET).measure(agents.random, seeds)
    return Evidence(costs.grows("exponential", (1.55, 2.2)), plot=costs.plot("actions p"))


FEW_ACTIONS = Claim(
    "With few actions, finding the reward can still take exponentially long",
    "Weisz, Szepesvári and György, as simplified in the family few-actions",
    "Q* is linear in about p⁴/24 features and there are p actions. But an episode tests at most p² of the "
    "2^p secrets and otherwise pays almost nothing, so a search takes about 2^p/p² episodes.",
    [
        Experiment[type[FewActions]](
            _search_is_exponential,
            ("random play", FewActions),
            ("a secret one flip from the start", _NearSecret),
            "Its secret is one of p points, and not uniform among all 2^p.",
        )
    ],
    caveat="Only random play is measured, and no experiment shows that every agent is as slow. 2^p/p² "
    "exceeds the dimension only from p = 23.",
)
