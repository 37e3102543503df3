"""`python -m benchmarks [NAME ...]` prints Markdown tables, and exits 1 if a target is missed."""

import importlib
import os
import pkgutil
import sys
from pathlib import Path

from benchmarks.harness import Row

NOT_BENCHMARKS = {"__main__", "harness", "laws", "open_grid", "peers", "simulation"}


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def table_row(row: Row) -> str:
    times = "" if row.peer_value is None else "×"
    peer = "" if row.peer_value is None else f"{row.peer}: {figure(row.peer_value)}"
    ratio = times and f"{figure(row.judged)}×"
    bounds = (("≥", row.at_least), ("≤", row.at_most))
    target = ", ".join(f"{sign} {bound:g}{times}" for sign, bound in bounds if bound is not None)
    missed = "" if row.met else " **missed**"
    return f"| {row.work} | {figure(row.value)} {row.unit} | {peer} | {ratio} | {target}{missed} |"


def main() -> int:
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", PJRT_NPROC="1")
    every = {module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])} - NOT_BENCHMARKS
    missed = 0
    for name in sys.argv[1:] or sorted(every):
        print(f"\n### {name}\n\n| Work | hardrl | Peer | Ratio | Target |\n|---|---|---|---|---|")
        for row in importlib.import_module(f"benchmarks.{name}").measure():
            print(table_row(row), flush=True)
            missed += not row.met
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
