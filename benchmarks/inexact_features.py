"""BiLin-UCB's records and policies under default options, on features with errors."""

import runpy
import time
from collections.abc import Iterator
from statistics import median

import hardrl
from benchmarks.bilin_ucb import INSTANCES
from benchmarks.harness import Row

_PROBLEMS = 100
_FEATURES, _ERRORS = ("padded", "latent", "one-hot"), (0.03, 0.02, 0.01, 0.03)


def measure() -> Iterator[Row]:
    kinds = runpy.run_path(str(INSTANCES))
    losses, certified, false_bounds, seconds = [], [], 0, []
    for seed in range(_PROBLEMS):
        problem, error = kinds["Tabular"](seed, _FEATURES[seed % 3]), _ERRORS[seed % 4]
        task = hardrl.Task.from_env(
            problem.make_env,
            horizon=problem.horizon,
            budget=200_000,
            state_features=kinds["perturbed"](problem.psi, error, 2 * seed),
            action_features=kinds["perturbed"](problem.phi, error, 2 * seed + 1),
            seed=seed,
        )
        start = time.process_time()
        policy = hardrl.agents.bilin_ucb(task)
        seconds.append(time.process_time() - start)
        losses.append(max(problem.loss(policy), 0.0))
        certified += losses[-1:] if task.records["certified"] else []
        false_bounds += task.records["upper"] < problem.best - 1e-6
    work = f"bilin-ucb on {_PROBLEMS} random tabular problems"
    yield Row(f"{work}: within 0.1 of optimal", sum(loss <= 0.1 for loss in losses), "policies", at_least=90)
    yield Row("The median loss", median(losses), "")
    yield Row("The largest loss", max(losses), "")
    yield Row("Certified", len(certified), "policies")
    yield Row("The largest loss of a certified policy", max(certified, default=0.0), "", at_most=0.1)
    yield Row("`upper` below V*", false_bounds, "runs", at_most=0)
    yield Row("The median run", median(seconds), "s")
    yield Row("The slowest run", max(seconds), "s")
