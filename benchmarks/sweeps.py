"""What a sweep costs beyond its agents. These are wall-clock times, on two cores."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import hardrl
from benchmarks.harness import Row, peak_megabytes
from hardrl.records.runs import Run, RunSpec, Status
from hardrl.records.store import AgentEntry, open_store
from hardrl.report.files import write_report


def wall_seconds(call: Callable[[], object]) -> float:
    start = time.monotonic()
    call()
    return time.monotonic() - start


def sweep_seconds(agent, seeds: int, jobs: int) -> float:
    """Everything included: starting the workers, storing the runs and writing the report."""
    with tempfile.TemporaryDirectory() as out:
        settings = {"sizes": [2], "seeds": seeds, "jobs": jobs, "out": out, "progress": False}
        return wall_seconds(lambda: hardrl.sweep("aggregate", [agent], **settings))


def trivial(task) -> None:
    env = task.make_env()
    env.reset()
    env.step(0)


def trivial_with_torch(task) -> None:
    import torch

    torch.zeros(1)
    trivial(task)


def one_second(task) -> None:
    end = time.process_time() + 1
    while time.process_time() < end:
        pass


def store_made_up_runs(folder: Path, seeds: int) -> None:
    """Add 5 agents × 10 sizes × `seeds` runs with geometric costs to a real sweep's folder."""
    hardrl.sweep("aggregate", ["random"], sizes=[2], seeds=1, out=folder, progress=False)
    rng, labels = np.random.default_rng(0), ["random", *"abcd"]
    with open_store(folder) as store:
        store.adopt(store.read().settings, dict.fromkeys(labels[1:], AgentEntry("")))
        for label in labels:
            for size in range(2, 22, 2):
                for seed, cost in enumerate(np.minimum(rng.geometric(2.0**-size, seeds), 10_000).tolist()):
                    status, shares = Status.SOLVED if cost < 10_000 else Status.BUDGET, rng.random(2).tolist()
                    diagnostics = dict(zip(("keys_right", "new_attempts"), shares, strict=True))
                    spec = RunSpec(label, size, seed)
                    store.add(Run(spec, status, cost, cost * size, diagnostics=diagnostics, budget=10_000))
        store.commit(at_once=True)


def report_figures(runs: int) -> tuple[float, float, float]:
    """Seconds, the page's megabytes, and peak megabytes above those of the imports."""
    with tempfile.TemporaryDirectory() as name:
        store_made_up_runs(folder := Path(name), runs // 50)
        seconds = wall_seconds(lambda: write_report(hardrl.load_result(folder).analysis, folder))
        memory = peak_megabytes(f"import hardrl; hardrl.load_result({name!r})") - peak_megabytes(
            "import hardrl.api"
        )
        return seconds, (folder / "report.html").stat().st_size / 1e6, memory


def measure() -> Iterator[Row]:
    sweep_seconds("random", 2, jobs=1)  # Compiles.
    thousand = sweep_seconds("random", 1000, jobs=2)
    for jobs in (1, 2):
        seconds = sweep_seconds("random", 10_000, jobs)
        yield Row(f"10,000 trivial runs, {jobs} at a time", seconds / 10, "ms a run", at_most=2)
    yield Row("10,000 trivial runs", seconds, "s", "1,000 runs", thousand, at_most=11)
    for agent, what, most_ms in (
        (trivial, "user code", 10),
        (trivial_with_torch, "user code with PyTorch", 50),
    ):
        for jobs in (1, 2):
            seconds = sweep_seconds(agent, 2000, jobs)
            yield Row(
                f"2,000 trivial runs of {what}, {jobs} at a time", seconds / 2, "ms a run", at_most=most_ms
            )
    one, two = (40 / sweep_seconds(one_second, 40, jobs) for jobs in (1, 2))
    yield Row("40 runs of a second, two workers", two, "runs/s", "one worker", one, at_least=1.8)
    small, large = report_figures(10_000), report_figures(100_000)
    yield Row("report of 100,000 runs", large[0], "s", at_most=30)
    yield Row("report of 100,000 runs, the page", large[1], "MB", at_most=5)
    yield Row("report of 100,000 runs", large[0], "s", "10,000 runs", small[0], at_most=11)
    yield Row("analysis of 100,000 runs", large[2], "MB", "10,000 runs", small[2], at_most=11)
