"""With linear Q* and V*, BiLin-UCB's episodes are polynomial in d and H, and ignore the states."""

from dataclasses import replace
from functools import partial

from hardrl import agents
from hardrl.claims.claim import Claim, Experiment
from hardrl.claims.costs import AT_MOST_QUADRATIC, Ladder
from hardrl.claims.guessing import guess_weights
from hardrl.claims.sources import TALK
from hardrl.claims.truth import every_run, mean_loss, small_loss, start_value
from hardrl.envs.linear.linear_mdp import LinearMdp
from hardrl.report.findings import Evidence
from hardrl.tasks.task import make_task
from hardrl.types import Function

TABULAR: tuple[str, Function] = ("ucbvi", agents.ucbvi)
_SOURCE = f"{TALK}, Algorithm 1; Du, Kakade, Lee, Lovett, Mahajan, Sun and Wang (2021)"
_NO_FEATURES = "It ignores the features, and so must learn each state apart."
_NO_REWARDS = "It has the same features, but guesses the weights and learns nothing from rewards."

# Costs scatter widely, and a run's time rises steeply with its size. So the cheap sizes get most runs.
_STATES = Ladder("linear-mdp", "states a level", {30: 15, 1_000: 5, 30_000: 15}, 20_000)
_BOTH = Ladder("directions", "n = H", {3: 90, 4: 90, 6: 60, 8: 24, 24: 4}, 100_000)
_TABLE = replace(_BOTH, runs=dict.fromkeys((2, 3, 4, 5, 6, 7, 8, 16, 32, 64, 96, 128), 6))
_DIMENSION = Ladder(
    "directions", "n = d − 1", {2: 20, 4: 20, 6: 20, 8: 20, 16: 6, 24: 6}, 50_000, {"horizon": 4}
)
_HORIZON = Ladder(
    "directions", "horizon H", {1: 20, 2: 20, 3: 20, 4: 20, 6: 10, 8: 10, 24: 6}, 50_000, {"directions": 8}
)
_TREE = Ladder(
    "linear-tree-by-dimension",
    "dimension d",
    dict.fromkeys((2, 3, 4, 6, 8), 20) | dict.fromkeys((10, 16, 24, 32), 4),
    200,
    {"noisy": False},
)

_IN_D = Experiment[Function](
    partial(_DIMENSION.is_polynomial, degrees=AT_MOST_QUADRATIC),
    ("bilin-ucb on directions, at H = 4", agents.bilin_ucb),
    ("guessing", guess_weights),
    _NO_REWARDS,
)
_IN_H = Experiment[Function](
    partial(_HORIZON.is_polynomial, degrees=AT_MOST_QUADRATIC),
    ("bilin-ucb on directions, at d = 9", agents.bilin_ucb),
    TABULAR,
    _NO_FEATURES,
)


def _table_is_exponential(family: str, seeds: range) -> Evidence:
    costs = replace(_TABLE, family=family).measure(agents.ucbvi, seeds)
    return Evidence(costs.grows("exponential"), plot=costs.plot("horizon H"))


def _certifies(has_own_features: bool, seeds: range) -> Evidence:
    losses, sound = [], []
    for size, seed, other in zip(_STATES.runs, seeds, reversed(seeds), strict=False):
        problem, task = LinearMdp(size, seed), make_task("linear-mdp", size, seed, 200_000)
        if not has_own_features:
            wrong = LinearMdp(size, other)
            vars(task).update(state_features=wrong.state_features, action_features=wrong.action_features)
        losses.append(mean_loss(problem, agents.bilin_ucb(task), seeds[:300]))
        sound.append(task.records["certified"] and task.records["upper"] >= start_value(problem))
    return Evidence(small_loss(losses), [every_run("runs certified, with upper ≥ V*", sound)])


BILIN_UCB = Claim(
    "BiLin-UCB is polynomial in d and H together, whatever the states",
    _SOURCE,
    "With linear Q* and V*, BiLin-UCB certifies a near-optimal policy. Its episodes grow polynomially in the "
    "dimension, in the horizon and in both at once, where UCBVI's grow exponentially. They do not grow with "
    "the number of states.",
    [
        Experiment(
            _BOTH.is_polynomial,
            ("bilin-ucb on directions, at n = H", agents.bilin_ucb),
            TABULAR,
            _NO_FEATURES,
        ),
        _IN_D,
        _IN_H,
        Experiment[str](
            _table_is_exponential,
            ("ucbvi on directions, at n = H", "directions"),
            ("a single direction", "directions,directions=1"),
            "Its states grow only as H², so a table of them stays small.",
        ),
        Experiment(_STATES.is_flat, ("bilin-ucb on linear-mdp", agents.bilin_ucb), TABULAR, _NO_FEATURES),
        Experiment(
            _certifies,
            ("bilin-ucb's policy on linear-mdp", True),
            ("the features of another instance", False),
            "Q* and V* are not linear in them.",
        ),
    ],
    correction="The last step of the talk's regret lemma is an inequality, not an equality: the sum of the "
    "residuals is at most the sum of their sizes.",
    caveat="The degrees of the proof are far higher than those measured. The continuous class plays any "
    "hypothesis that promises ε more than the best policy so far, enough for its certificate.",
)

GROWTH_IN_D = Claim(
    "Linear values make the episodes polynomial in the dimension",
    _SOURCE,
    "The hidden weights are one of 2^(d−1) vectors of signs, yet the episodes grow polynomially in d: "
    "BiLin-UCB's on directions at H = 4, and elimination's on the noiseless linear-tree-by-dimension.",
    [
        _IN_D,
        Experiment[Function](
            partial(_TREE.is_polynomial, degrees=AT_MOST_QUADRATIC),
            ("elimination on the tree", agents.elimination),
            ("guessing", partial(guess_weights, episodes=1)),
            _NO_REWARDS,
        ),
    ],
    caveat="BiLin-UCB gets no verdict on the tree. Past d = 13 the gap 1/H is well under its ε, so it may "
    "rightly stop without finding the best leaf.",
)

GROWTH_IN_H = Claim(
    "BiLin-UCB is polynomial in the horizon",
    _SOURCE,
    "On directions with d = 9, the episodes grow polynomially in H, although each action's gap is only 1/H.",
    [_IN_H],
    caveat="At a fixed dimension, guessing the weights is polynomial in H too, and so is the number of "
    "states here, with degree 8. So the control is far steeper, but not exponential.",
)
