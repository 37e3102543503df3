"""With linear Q* and V*, BiLin-UCB's episodes are polynomial in d and H, and ignore the states."""

from functools import partial

from hardrl import agents
from hardrl.claims.claim import Claim, Experiment
from hardrl.claims.costs import Ladder
from hardrl.claims.guessing import guess_weights
from hardrl.claims.sources import TALK
from hardrl.claims.truth import every_run, mean_loss, small_loss, start_value
from hardrl.envs.linear.linear_mdp import LinearMdp
from hardrl.report.findings import Evidence
from hardrl.tasks.task import make_task
from hardrl.types import Function

SUBJECT: tuple[str, Function] = ("bilin-ucb", agents.bilin_ucb)
TABULAR: tuple[str, Function] = ("ucbvi", agents.ucbvi)
_SOURCE = f"{TALK}, Algorithm 1; Du, Kakade, Lee, Lovett, Mahajan, Sun and Wang (2021)"
_NO_FEATURES = "It ignores the features, and so must learn each state apart."
_NO_REWARDS = "It has the same features, but guesses the weights and learns nothing from rewards."

# Costs scatter widely, and a run's time rises steeply with its size. So the cheap sizes get most runs.
_STATES = Ladder("linear-mdp", "states a level", {30: 15, 1_000: 5, 30_000: 15}, 20_000)
_BOTH = Ladder("directions", "n = H", {2: 40, 3: 40, 4: 40, 5: 10, 6: 15, 8: 10, 12: 5, 24: 3}, 100_000)
_DIMENSION = Ladder(
    "directions", "n = d − 1", {1: 20, 2: 20, 4: 20, 8: 20, 16: 6, 24: 8}, 50_000, {"horizon": 4}
)
_TREE = Ladder(
    "linear-tree-by-dimension",
    "dimension d",
    dict.fromkeys((2, 4, 8, 12, 16, 24, 32), 6),
    200,
    {"noisy": False},
)
_HORIZON = Ladder("directions", "horizon H", {1: 20, 2: 20, 4: 20, 8: 10, 24: 6}, 50_000, {"directions": 8})


def _certifies(agent: Function, seeds: range) -> Evidence:
    losses, sound = [], []
    for size in _STATES.runs:
        for seed in seeds[:2]:
            task, problem = make_task("linear-mdp", size, seed, 200_000), LinearMdp(size, seed)
            losses.append(mean_loss(problem, agent(task), seeds[:300]))
            sound.append(task.records["certified"] and task.records["upper"] >= start_value(problem))
    return Evidence(small_loss(losses), [every_run("runs certified, with upper ≥ V*", sound)])


BILIN_UCB = Claim(
    "BiLin-UCB is polynomial in d and H together, whatever the states",
    _SOURCE,
    "With linear Q* and V*, BiLin-UCB certifies a near-optimal policy. Its episodes grow polynomially when "
    "the dimension and the horizon grow together, and not at all with the number of states.",
    [
        Experiment(_BOTH.is_polynomial, ("bilin-ucb on directions", agents.bilin_ucb), TABULAR, _NO_FEATURES),
        Experiment(_STATES.is_flat, ("bilin-ucb on linear-mdp", agents.bilin_ucb), TABULAR, _NO_FEATURES),
        Experiment[Function](
            _certifies,
            ("bilin-ucb's policy on linear-mdp", agents.bilin_ucb),
            ("a single iteration", partial(agents.bilin_ucb, iterations=1)),
            "It keeps its first optimistic hypothesis, which no data have constrained.",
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
        Experiment[Function](
            _DIMENSION.is_solved,
            ("bilin-ucb on directions", agents.bilin_ucb),
            ("guessing", guess_weights),
            _NO_REWARDS,
        ),
        Experiment[Function](
            _TREE.is_solved,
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
    [Experiment(_HORIZON.is_solved, SUBJECT, TABULAR, _NO_FEATURES)],
    caveat="At a fixed dimension, guessing the weights is polynomial in H too, and so is the number of "
    "states here, with degree 8. The control runs out of episodes; it is not shown to be exponential.",
)
