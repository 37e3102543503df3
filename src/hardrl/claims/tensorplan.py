"""With a simulator, a linear V* alone is enough."""

from math import comb

from hardrl import agents
from hardrl.claims.claim import Claim, Experiment
from hardrl.claims.sources import TALK
from hardrl.claims.truth import every_run, mean_loss, small_loss
from hardrl.envs.linear.linear_mdp import LinearMdp
from hardrl.envs.linear.linear_tree import LinearTree
from hardrl.report.findings import Check, Evidence
from hardrl.tasks.task import Task

_FAMILIES, _RUNS = ((LinearTree, 6), (LinearMdp, 30), (LinearMdp, 3_000)), 2


def _plans_well(has_own_features: bool, seeds: range) -> Evidence:
    losses, shares, consistent = [], [], []
    for family, size in _FAMILIES:
        for seed, other in zip(seeds[:_RUNS], reversed(seeds), strict=False):
            problem = family(size, seed)
            features = (problem if has_own_features else family(size, other)).state_features
            task = Task.from_problem(problem, budget=10**8, seed=seed)
            task.offers -= {"action_features"}
            vars(task)["state_features"] = features
            losses.append(mean_loss(problem, agents.tensorplan(task), seeds[:300]))
            dimension = len(features(task.make_env().reset()[0]))
            shares.append(task.records["stored_states"] / comb(dimension + 2, 2))
            consistent.append(task.records["consistent"])
    return Evidence(
        small_loss(losses),
        [
            every_run("runs that end consistent", consistent),
            Check(
                "stored states over binom(d + A, A), at worst", "≤ 1", f"{max(shares):.2f}", max(shares) <= 1
            ),
        ],
    )


TENSORPLAN = Claim(
    "TensorPlan succeeds with linear V* alone",
    f"{TALK}; Weisz, Amortila, Janzer, Abbasi-Yadkori, Jiang and Szepesvári (2021)",
    "With a local simulator and features for V* but none for Q*, TensorPlan finds a near-optimal policy. It "
    "stores at most binom(d + A, A) states, however many there are.",
    [
        Experiment(
            _plans_well,
            ("tensorplan on linear-tree and linear-mdp", True),
            ("the features of another instance", False),
            "V* is not linear in them.",
        )
    ],
    correction="The product of the actions' residuals is fragile under noise, so the constraint is that the "
    "smallest of them is near 0. Without noise the two agree.",
    caveat="The policy needs the simulator when it acts, and the search for θ is exponential at worst.",
)
