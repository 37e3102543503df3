"""The classical theory: min(poly(S), A^H) samples are enough, and are needed."""

from functools import partial

import numpy as np

from hardrl import agents
from hardrl.claims.claim import Claim, Experiment
from hardrl.claims.costs import Ladder
from hardrl.claims.sources import TALK
from hardrl.claims.truth import EPSILON, mean_loss, start_value
from hardrl.envs.linear.block_mdp import BlockMdp
from hardrl.report.findings import Check, Evidence, Plot, Series
from hardrl.tasks.task import make_task
from hardrl.types import Function

_SOURCE = f"{TALK}, the classical theory"
_BUDGET = 50_000
_DEPTHS = {2: (3, 5, 7, 9, 11), 3: (2, 3, 4, 5, 6, 7)}  # by the number of actions
_SEA = Ladder("deep-sea", "side", dict.fromkeys((4, 6, 8, 10, 12, 16, 24, 32), 10), _BUDGET)
_BLOCKS = Ladder("block-mdp", "states a level", dict.fromkeys((30, 100, 300, 1000, 3000), 10), _BUDGET)
_STATES, _RUNS, _HORIZON, _DRAWS = (10, 100, 1000, 10_000, 100_000), 12, 3, 12
_TREE = sum((2 * _DRAWS) ** depth for depth in range(1, _HORIZON + 1))


def _meets_needle_bound(actions: int, case: tuple[Function, str], seeds: range) -> Evidence:
    agent, family = case
    costs = Ladder(family, "depth H", dict.fromkeys(_DEPTHS[actions], 60), _BUDGET).measure(agent, seeds)
    least = (actions ** np.array(costs.sizes) + 1) / 2
    ratios = costs.over(least)
    # The needle's place in any fixed order is uniform, with a deviation under 1/√3 of its mean.
    ratio, margin = ratios.mean(), 4 / np.sqrt(3 * len(ratios))
    bound = Series(f"({actions}^H + 1)/2", costs.sizes, least.tolist())
    return Evidence(
        Check(
            f"mean episodes over {bound.label}",
            f"1 ± {margin:.2f}",
            f"{ratio:.2f}",
            bool(abs(ratio - 1) <= margin),
        ),
        [costs.grows("exponential", (0.85 * actions, 1.15 * actions))],
        costs.plot("depth H", bound, mean=True),
    )


def _ignores_states(case: tuple[Function, int | None], seeds: range) -> Evidence:
    """The case is an agent and its budget."""
    runs = np.array([[_plan_once(*case, size, seed) for seed in seeds[:_RUNS]] for size in _STATES])
    steps, losses, errors = runs[..., 0], runs[..., 1].mean(axis=1), runs[..., 2].mean(axis=1)
    bound = 0.5 / np.sqrt(_DRAWS)  # the largest standard error of one node's mean
    return Evidence(
        Check(
            "mean loss, at the worst size",
            f"≤ {EPSILON}",
            f"{losses.max():.3f}",
            bool(losses.max() <= EPSILON),
        ),
        [
            Check(
                "transitions before the first decision",
                f"{_TREE:,} at every size",
                f"{steps.min():,.0f} to {steps.max():,.0f}",
                bool((steps == _TREE).all()),
            ),
            Check(
                "mean error of V(s₀), at the worst size",
                f"≤ 1/(2√C) = {bound:.3f}",
                f"{errors.max():.3f}",
                bool(errors.max() <= bound),
            ),
        ],
        Plot("states a level", "mean loss", _STATES, losses.tolist(), log_x=True),
    )


def _plan_once(agent: Function, budget: int | None, size: int, seed: int) -> tuple[int, float, float]:
    """The first decision's transitions, the regret of an episode, and the error of the start's value."""
    task = make_task("block-mdp", size, seed, budget, horizon=_HORIZON)
    policy, problem = agent(task), BlockMdp(size, seed, _HORIZON)
    steps, error = task.steps, abs(task.records["value_estimate"] - start_value(problem))
    return steps, mean_loss(problem, policy, [seed]), error


NEEDLE = Claim(
    "The needle costs A^H",
    _SOURCE,
    "In a tree with one rewarding leaf, no agent finds that leaf in fewer than (A^H + 1)/2 episodes on "
    "average. UCBVI never tries a leaf twice, and so meets this bound.",
    [
        Experiment[tuple[Function, str]](
            partial(_meets_needle_bound, 2),
            ("ucbvi with 2 actions", (agents.ucbvi, "needle")),
            ("deep-sea", (agents.ucbvi, "deep-sea")),
            "It is no tree: its 2^H paths share H²/2 states, so a failure tells of other paths.",
        ),
        Experiment[tuple[Function, str]](
            partial(_meets_needle_bound, 3),
            ("ucbvi with 3 actions", (agents.ucbvi, "needle,actions=3")),
            ("random play", (agents.random, "needle,actions=3")),
            "It tries leaves again.",
        ),
    ],
    caveat="An experiment shows that the bound is met. That no agent beats it follows from symmetry: a "
    "failure says nothing of the other leaves.",
)

UCBVI = Claim(
    "UCBVI is polynomial in the states",
    _SOURCE,
    "UCBVI's episodes grow about in proportion to the number of states. Deep Sea of side N has N²/2 states, "
    "although chance needs 2^N episodes. The block MDP is stochastic, and sized by its states.",
    [
        Experiment[Function](
            partial(_SEA.is_polynomial, degrees=(1.5, 3.0)),
            ("ucbvi on deep-sea", agents.ucbvi),
            ("random play", agents.random),
            "It explores without optimism.",
        ),
        Experiment[Function](
            partial(_BLOCKS.is_solved, degrees=(0.7, 1.3)),
            ("ucbvi on block-mdp", agents.ucbvi),
            ("random play", agents.random),
            "It explores, but never plans on what it saw.",
        ),
    ],
    caveat="The bonus has the Bernstein form of the theory, with a smaller constant than proofs need.",
)

SPARSE_SAMPLING = Claim(
    "Sparse sampling's cost does not depend on the states",
    _SOURCE,
    f"With C = {_DRAWS} draws of each of A = 2 actions and horizon {_HORIZON}, a decision costs Σ (AC)^h "
    f"transitions, and is as good among {_STATES[-1]:,} states a level as among {_STATES[0]}.",
    [
        Experiment[tuple[Function, int | None]](
            _ignores_states,
            ("sparse-sampling", (partial(agents.sparse_sampling, draws=_DRAWS), None)),
            ("ucbvi, with as many transitions", (agents.ucbvi, _TREE // _HORIZON)),
            "It has no simulator, and cannot plan afresh at a state that it never saw.",
        )
    ],
    caveat="The price is a cost that is exponential in the horizon, and is paid at every decision.",
)
