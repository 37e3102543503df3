"""The bilinear classes whose values are not linear in any feature that the agent is given."""

from functools import partial

from hardrl import agents
from hardrl.claims.bilinear import TABULAR
from hardrl.claims.claim import Claim, Experiment
from hardrl.claims.costs import AT_MOST_QUADRATIC, Costs, Ladder
from hardrl.claims.guessing import try_hypotheses
from hardrl.claims.sources import TALK
from hardrl.envs.levels import NEAR_OPTIMAL
from hardrl.report.findings import Evidence
from hardrl.types import Function

_SUBJECT: tuple[str, Function] = ("bilin-ucb", agents.bilin_ucb)
_FACTORS = Ladder("factored", "factors n", {2: 8, 4: 8, 6: 6, 8: 6, 10: 2, 16: 4, 32: 3, 64: 2}, 7_000)
_COORDINATES = Ladder("regulator", "dimension d", dict.fromkeys((1, 2, 4, 6, 8), 10), 2_000)
_CANDIDATES = Ladder("feature-selection", "candidates N", {10: 15, 1_000: 3}, 200_000)


def _steers(agent: Function, seeds: range) -> Evidence:
    """Planning limits the sizes to too short a range for a verdict."""
    costs = _COORDINATES.measure(agent, seeds)
    # The window that confirms a success is most of the cost, and would hide any rise.
    window = NEAR_OPTIMAL.window - 1
    learning = Costs(
        costs.sizes, [runs - window for runs in costs.costs], costs.budget - window, "episodes of learning"
    )
    return Evidence(
        costs.mostly_solved(),
        [learning.stays_flat(most=max(_COORDINATES.runs))],
        costs.plot(_COORDINATES.size_name),
    )


FACTORED = Claim(
    "A factored MDP takes episodes polynomial in its factors",
    f"{TALK}, after Sun and others",
    "Given each factor's parents, BiLin-UCB learns n factors in polynomially many episodes, although random "
    "play reaches 2^(n+1) states on a level.",
    [
        Experiment[Function](
            partial(_FACTORS.is_polynomial, degrees=AT_MOST_QUADRATIC),
            _SUBJECT,
            TABULAR,
            "It ignores the parents, and so learns each state apart.",
        )
    ],
    caveat="Planning is cheap here because each factor has one parent. In general it is hard.",
)

REGULATOR = Claim(
    "A nonlinear regulator takes few episodes, although its states never recur",
    f"{TALK}, after Kakade and others",
    "Given the features φ of s′ = Wφ + σε, BiLin-UCB learns to steer a continuous state in episodes that "
    "grow at most in proportion to its dimension.",
    [Experiment(_steers, _SUBJECT, TABULAR, "It ignores φ, and no state but the start ever recurs.")],
    caveat="Exploration is easy here, and 200 of the episodes only confirm the success. Planning takes 4^d.",
)

FEATURE_SELECTION = Claim(
    "Selecting among N feature maps costs far less than N times one",
    f"{TALK}, after FLAMBE",
    "One of N candidate feature maps makes the MDP low-rank. Each batch tests all of them, so 100 times the "
    "candidates cost BiLin-UCB at most 3 times the episodes.",
    [
        Experiment(
            _CANDIDATES.is_flat,
            _SUBJECT,
            ("each hypothesis in turn", try_hypotheses),
            "It has the same class, but an episode tests only the hypothesis that plays it.",
        )
    ],
    caveat="The theory says log N, and noise hides that shape. The time stays linear in N.",
)
