"""Linear values make the samples independent of the states: BiLin-UCB and TensorPlan."""

from dataclasses import dataclass
from math import comb

import numpy as np

from hardrl import agents
from hardrl.agents.linear.bilin.loop import Iteration
from hardrl.agents.linear.bilin.slabs import consistency_features
from hardrl.agents.needs import require
from hardrl.claims.sources import TALK
from hardrl.claims.truth import mean_loss, start_value
from hardrl.envs.dynamics import Array
from hardrl.envs.registry import build_problem
from hardrl.report.findings import Check, Finding, Plot, Series
from hardrl.tasks.capabilities import HasStateFeatures
from hardrl.tasks.task import Task, make_task

_STATES, _SEEDS = (30, 1_000, 30_000), 2
_EPSILON, _RIDGE, _JUDGED_SEEDS = 0.05, 0.01, range(300)
_TENSORPLAN_CASES = (("linear-tree", 6), ("linear-mdp", 30), ("linear-mdp", 3_000))


@dataclass(frozen=True)
class _Run:
    task: Task
    optimal_value: float
    loss: float
    iterations: list[Iteration]


def _run_bilin(size: int, seed: int, **options: object) -> _Run:
    task, iterations = make_task("linear-mdp", size, seed, 200_000), list[Iteration]()
    policy = agents.bilin_ucb(task, on_iteration=iterations.append, **options)
    problem = build_problem("linear-mdp", size=size, instance=seed)
    return _Run(task, start_value(problem), mean_loss(problem, policy, _JUDGED_SEEDS), iterations)


def _small_loss(losses: list[float]) -> Check:
    return Check("largest loss V* − V^π", f"≤ {_EPSILON}", f"{max(losses):.3f}", max(losses) <= _EPSILON)


def bilin_ucb() -> Finding:
    runs = [_run_bilin(size, seed) for size in _STATES for seed in range(_SEEDS)]
    episodes = np.reshape([run.task.episodes for run in runs], (-1, _SEEDS)).mean(axis=1)
    growth = float(episodes[-1] / episodes[0])
    sound = sum(
        run.task.records["certified"] and run.task.records["upper"] >= run.optimal_value for run in runs
    )
    regret_checks, regret_plot = _regret_lemma([_run_bilin(30, seed, optimism="finite") for seed in range(5)])
    potential = max(_potential_share(run.iterations) for run in runs)
    return Finding(
        "BiLin-UCB's samples do not grow with the states",
        f"{TALK}, Algorithm 1 and its two lemmas; Du, Kakade, Lee, Lovett, Mahajan, Sun and Wang (2021)",
        "With linear Q* and V*, BiLin-UCB certifies a near-optimal policy in episodes that ignore "
        "the number of states. An optimistic hypothesis loses at most the sum of its mean residuals, and the "
        "elliptical potential limits how many batches can point in a new direction.",
        [
            _small_loss([run.loss for run in runs]),
            Check("runs certified, with upper ≥ V*", f"{len(runs)}", f"{sound}", sound == len(runs)),
            Check(
                "growth of the episodes over 1,000× the states", "1, at most 3", f"{growth:.2f}", growth <= 3
            ),
            *regret_checks,
            Check("Σ min(1, xᵀΣ⁻¹x) over 2 ln det(Σ/λ), at worst", "≤ 1", f"{potential:.2f}", potential <= 1),
        ],
        [
            Plot("states", "mean episodes", [Series("bilin-ucb", _STATES, episodes.tolist())], log_x=True),
            regret_plot,
        ],
        correction="The last step of the talk's regret lemma is an inequality, not an equality: the sum of "
        "the residuals is at most the sum of their sizes.",
        caveat="The regret lemma is run on a finite class, whose optimism is exact. The continuous class "
        "plays any hypothesis that promises ε more than the best policy so far, enough for its certificate.",
    )


def _regret_lemma(runs: list[_Run]) -> tuple[list[Check], Plot]:
    rows = []
    for run in runs:
        for step in run.iterations:
            batch, parameters = step.batch, np.concatenate(step.hypothesis.parameters)
            residuals = consistency_features(batch) @ parameters - batch.rewards.mean(axis=0)
            earned = batch.returns.mean()
            rows.append(
                (run.optimal_value - earned, np.abs(residuals).sum(), step.value - earned - residuals.sum())
            )
    losses, bounds, errors = np.transpose(rows)
    error, excess = float(np.abs(errors).max()), float((losses - bounds).max())
    checks = [
        Check("θ·ψ(s₀) − mean return − Σ ℓ̄_h, at worst", "0", f"{error:.0e}", error < 1e-9),
        Check("V* − mean return − Σ |ℓ̄_h|, at most", "≤ 0", f"{excess:.1e}", excess < 1e-9),
    ]
    ends = [0.0, float(bounds.max())]
    series = [
        Series("batches", bounds.tolist(), losses.tolist()),
        Series("the bound", ends, ends, predicted=True),
    ]
    return checks, Plot("Σ |ℓ̄_h|", "V* − mean return", series)


def _potential_share(iterations: list[Iteration]) -> float:
    """The potential over its bound, on the worst level."""
    features: Array = np.array([consistency_features(step.batch) for step in iterations])  # [T, H, D]
    shares = []
    for level in features.swapaxes(0, 1):
        gram, potential = _RIDGE * np.eye(level.shape[1]), 0.0
        for x in level:
            potential += min(1.0, x @ np.linalg.solve(gram, x))
            gram += np.outer(x, x)
        shares.append(potential / (2 * np.linalg.slogdet(gram / _RIDGE)[1]))
    return float(max(shares))


def tensorplan() -> Finding:
    cases = [(family, size, seed) for family, size in _TENSORPLAN_CASES for seed in range(3)]
    losses, stored, bounds, consistent = [], [], [], 0
    for family, size, seed in cases:
        task = make_task(family, size, seed, 10**8)
        task.offers -= {"action_features"}
        problem = build_problem(family, size=size, instance=seed)
        losses.append(mean_loss(problem, agents.tensorplan(task), _JUDGED_SEEDS))
        dimension = len(
            require("the claim", task, HasStateFeatures).state_features(task.make_env().reset()[0])
        )
        bounds.append(comb(dimension + 2, 2))
        stored.append(task.records["stored_states"])
        consistent += task.records["consistent"]
    share, numbers = max(np.divide(stored, bounds)), list(range(1, len(cases) + 1))
    series = [
        Series("tensorplan", numbers, stored),
        Series("binom(d + A, A)", numbers, bounds, predicted=True),
    ]
    runs_label = "run: linear-tree, then linear-mdp with 30 and 3,000 states"
    return Finding(
        "TensorPlan succeeds with linear V* alone",
        f"{TALK}; Weisz, Amortila, Janzer, Abbasi-Yadkori, Jiang and Szepesvári (2021)",
        "With a local simulator and features for V* but none for Q*, TensorPlan finds a near-optimal policy. "
        "It stores at most binom(d + A, A) states, however many there are.",
        [
            _small_loss(losses),
            Check("runs that end consistent", f"{len(cases)}", f"{consistent}", consistent == len(cases)),
            Check("stored states over binom(d + A, A), at worst", "≤ 1", f"{share:.2f}", bool(share <= 1)),
        ],
        [Plot(runs_label, "stored states", series, log_y=True)],
        correction="The product of the actions' residuals is fragile under noise, so the constraint is that "
        "the smallest of them is near 0. Without noise the two agree.",
        caveat="The policy needs the simulator when it acts, and the search for θ is exponential at worst.",
    )
