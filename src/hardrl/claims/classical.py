"""The classical theory: min(poly(S), A^H) samples are enough, and are needed."""

from collections.abc import Sequence

import numpy as np

from hardrl import agents
from hardrl.claims.sources import TALK
from hardrl.claims.truth import mean_loss, start_value
from hardrl.envs.dynamics import Array
from hardrl.envs.linear.block_mdp import BlockMdp
from hardrl.growth import Growth, fit_growth
from hardrl.report.findings import Check, Finding, Plot, Series
from hardrl.tasks.task import make_task

_SOURCE = f"{TALK}, the classical theory"


def _ucbvi_costs(family: str, sizes: Sequence[int], seeds: int, **options: object) -> tuple[Array, Growth]:
    """The episodes until success [sizes, seeds], and their growth."""
    runs = []
    for size in sizes:
        for seed in range(seeds):
            task = make_task(family, size, seed, 50_000, stops_on_success=True, until=None, **options)
            agents.ucbvi(task)
            runs.append((size, task.episodes, task.solved))
    run_sizes, costs, solved = zip(*runs, strict=True)
    return np.reshape(costs, (len(sizes), seeds)), fit_growth(run_sizes, costs, solved)


def needle() -> Finding:
    checks, series = [], []
    for actions, depths in ((2, (3, 5, 7, 9, 11)), (3, (2, 3, 4, 5, 6, 7))):
        costs, growth = _ucbvi_costs("needle", depths, 60, actions=actions)
        least = (actions ** np.array(depths) + 1) / 2
        ratio = (costs / least[:, None]).mean()
        # The needle's place in any fixed order is uniform, with a deviation under 1/√3 of its mean.
        margin = 4 / np.sqrt(3 * costs.size)
        base = growth.base or np.nan
        checks += [
            Check(
                f"mean episodes over (A^H + 1)/2, A = {actions}",
                f"1 ± {margin:.2f}",
                f"{ratio:.2f}",
                bool(abs(ratio - 1) <= margin),
            ),
            Check(
                f"growth in the depth, A = {actions}",
                f"exponential, base {actions} ± 10%",
                f"{growth.verdict}, base {base:.2f}",
                growth.verdict == "exponential" and abs(base / actions - 1) <= 0.1,
            ),
        ]
        series += [
            Series(f"ucbvi, A = {actions}", depths, costs.mean(axis=1).tolist()),
            Series(f"({actions}^H + 1)/2", depths, least.tolist(), predicted=True),
        ]
    return Finding(
        "The needle costs A^H",
        _SOURCE,
        "In a tree with one rewarding leaf, no agent finds that leaf in fewer than (A^H + 1)/2 episodes on "
        "average. UCBVI never tries a leaf twice, and so meets this bound.",
        checks,
        [Plot("depth H", "mean episodes", series, log_y=True)],
        caveat="An experiment shows that the bound is met. That no agent beats it follows from symmetry: a "
        "failure says nothing of the other leaves.",
    )


def ucbvi() -> Finding:
    checks, plots = [], []
    for family, name, sizes, degrees in (
        ("deep-sea", "side", (4, 6, 8, 12, 16, 24, 32), (1.5, 3.0)),
        ("block-mdp", "states a level", (30, 100, 300, 1000, 3000), (0.7, 1.3)),
    ):
        costs, growth = _ucbvi_costs(family, sizes, 10)
        degree = growth.degree or np.nan
        checks.append(
            Check(
                f"growth on {family}",
                f"polynomial, degree {degrees[0]:g} to {degrees[1]:g}",
                f"{growth.verdict}, degree {degree:.2f}",
                growth.verdict == "polynomial" and degrees[0] <= degree <= degrees[1],
            )
        )
        medians = Series(f"ucbvi on {family}", sizes, np.median(costs, axis=1).tolist())
        plots.append(Plot(name, "median episodes", [medians], log_x=True, log_y=True))
    return Finding(
        "UCBVI is polynomial in the states",
        _SOURCE,
        "UCBVI's episodes grow about in proportion to the number of states. Deep Sea of side N has N²/2 "
        "states, although chance needs 2^N episodes. The block MDP is stochastic, and sized by its states.",
        checks,
        plots,
        caveat="The bonus has the Bernstein form of the theory, with a smaller constant than proofs need.",
    )


def sparse_sampling() -> Finding:
    sizes, seeds, horizon, draws = (10, 100, 1000, 10_000, 100_000), 12, 3, 12
    runs = np.array([[_plan_once(size, seed, horizon, draws) for seed in range(seeds)] for size in sizes])
    steps, regrets, errors = runs[..., 0], runs[..., 1].mean(axis=1), runs[..., 2].mean(axis=1)
    tree = sum((2 * draws) ** depth for depth in range(1, horizon + 1))
    bound = 0.5 / np.sqrt(draws)  # the largest standard error of one node's mean
    return Finding(
        "Sparse sampling's cost does not depend on the states",
        _SOURCE,
        f"With C = {draws} draws of each of A = 2 actions and horizon {horizon}, a decision costs Σ (AC)^h "
        f"transitions, and is as good among {sizes[-1]:,} states a level as among {sizes[0]}.",
        [
            Check(
                "transitions for the first decision",
                f"{tree:,} at every size",
                f"{steps.min():,.0f} to {steps.max():,.0f}",
                bool((steps == tree).all()),
            ),
            Check(
                "mean loss, at the worst size", "≤ 0.05", f"{regrets.max():.3f}", bool(regrets.max() <= 0.05)
            ),
            Check(
                "mean error of V(s₀), at the worst size",
                f"≤ 1/(2√C) = {bound:.3f}",
                f"{errors.max():.3f}",
                bool(errors.max() <= bound),
            ),
        ],
        [
            Plot(
                "states a level",
                "mean over instances",
                [Series("loss", sizes, regrets.tolist()), Series("error of V(s₀)", sizes, errors.tolist())],
                log_x=True,
            )
        ],
        caveat="The price is a cost that is exponential in the horizon.",
    )


def _plan_once(size: int, seed: int, horizon: int, draws: int) -> tuple[int, float, float]:
    """The first decision's transitions, the regret of an episode, and the error of the start's value."""
    task = make_task("block-mdp", size, seed, horizon=horizon)
    policy, problem = agents.sparse_sampling(task, draws=draws), BlockMdp(size, seed, horizon)
    steps, error = task.steps, abs(task.records["value_estimate"] - start_value(problem))
    return steps, mean_loss(problem, policy, [seed]), error
