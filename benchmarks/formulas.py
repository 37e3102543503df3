"""Reading, writing, listing and querying formulas, against python-sat."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pysat.formula import CNF
from pysat.solvers import Minisat22

from benchmarks.harness import Row, best_seconds, peak_megabytes
from hardrl.sat.aggregation import aggregate
from hardrl.sat.cnf import Cnf
from hardrl.sat.dimacs import read_dimacs, write_dimacs
from hardrl.sat.generators import random_cnf
from hardrl.sat.parts import LOCK
from hardrl.sat.prefixes import PrefixOracle
from hardrl.sat.solver import count_solutions, solutions

MILLION = 1_000_000
QUERIES = 4096
OUR_READER = "from hardrl.sat.dimacs import read_dimacs; read_dimacs({!r})"
PEER_READER = "from pysat.formula import CNF; CNF(from_file={!r})"


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from files(Path(folder))
    yield from queries()
    (seconds,) = best_seconds(lambda: aggregate([LOCK.formula] * 64))
    yield Row("Aggregate 64 locks", seconds * 1e6, "µs", at_most=500)


def files(folder: Path) -> Iterator[Row]:
    paths = {size: str(folder / f"{size}.cnf") for size in (100, MILLION, 10 * MILLION)}
    for size, path in paths.items():
        write_dimacs(random_cnf(size // 4, size, np.random.default_rng(0)), path)
    tiny, usual, large = paths.values()

    ours, theirs = best_seconds(lambda: read_dimacs(usual), lambda: CNF(from_file=usual), rounds=3)
    yield Row("Read a million clauses", 1 / ours, "M clauses/s", "python-sat", 1 / theirs, at_least=3)

    # The tiny file gives what a process needs before it holds any formula; Numba is most of that.
    our_base, our_peak, our_large = (peak_megabytes(OUR_READER.format(path)) for path in paths.values())
    their_base, their_peak = (peak_megabytes(PEER_READER.format(path)) for path in (tiny, usual))
    our_growth, their_growth = our_peak - our_base, their_peak - their_base
    yield Row(
        "Its peak memory, above a tiny file's", our_growth, "MB", "python-sat", their_growth, at_most=0.5
    )
    yield Row("Its peak memory, whole process", our_peak, "MB", "python-sat", their_peak)

    ours, tenfold = best_seconds(lambda: read_dimacs(usual), lambda: read_dimacs(large), rounds=3)
    yield Row("Read ten million clauses", tenfold, "s", "a million", ours, at_most=12)
    yield Row(
        "Its peak memory, above a tiny file's",
        our_large - our_base,
        "MB",
        "a million",
        our_growth,
        at_most=12,
    )

    formula, peer = read_dimacs(usual), CNF(from_file=usual)
    ours, theirs = best_seconds(lambda: write_dimacs(formula, usual), lambda: peer.to_file(usual), rounds=2)
    yield Row("Write a million clauses", 1 / ours, "M clauses/s", "python-sat", 1 / theirs, at_least=2)


def queries() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    formula = threshold_formula(rng)
    listed = solutions(formula, 100_000)
    yield listing_row(formula, len(listed))

    live = 2 * rng.choice(listed, QUERIES).astype(np.int8) - 1
    guessed = rng.choice(np.array([-1, 1], np.int8), live.shape)
    work = "Q* at 100 variables, 426 clauses"
    yield query_row(f"{work}, prefixes of solutions", formula, cut(live, rng), at_least=10)
    yield query_row(f"{work}, random prefixes", formula, cut(guessed, rng), at_least=10)
    locks = aggregate([LOCK.formula] * 64)
    yield query_row(
        "Q* on 64 locks, prefixes of solutions", locks, cut(np.ones((QUERIES, 128)), rng), at_least=2
    )
    loose = random_cnf(100, 300, rng)
    yield query_row("Q* with too many solutions to list", loose, cut(guessed, rng), at_least=None)


def threshold_formula(rng: np.random.Generator) -> Cnf:
    """The first random 3-CNF at the threshold whose solutions nearly fill the table."""
    while True:
        formula = random_cnf(100, 426, rng)
        if (count_solutions(formula, 100_000) or 0) >= 30_000:
            return formula


def listing_row(formula: Cnf, count: int) -> Row:
    (ours,) = best_seconds(lambda: PrefixOracle(formula).list_solutions(), rounds=3)
    started = time.process_time()
    assert sum(1 for _ in Minisat22(bootstrap_with=formula).enum_models()) == count
    theirs = time.process_time() - started
    return Row(f"List {count:,} solutions", count / ours, "a second", "Minisat22", count / theirs, at_least=2)


def cut(assignments: NDArray[np.int8], rng: np.random.Generator) -> NDArray[np.int8]:
    """A proper prefix of each assignment, of uniform length."""
    count, n = assignments.shape
    return np.where(np.arange(n) < rng.integers(n, size=(count, 1)), assignments, 0).astype(np.int8)


def query_row(work: str, formula: Cnf, prefixes: NDArray[np.int8], at_least: float | None) -> Row:
    """A query is both children of a prefix. The peer's lists of assumptions are built beforehand, untimed."""
    oracle, solver = PrefixOracle(formula), Minisat22(bootstrap_with=formula)
    oracle.list_solutions()
    literals = [row[row != 0].tolist() for row in prefixes * np.arange(1, formula.num_vars + 1)]
    children = [([*row, -len(row) - 1], [*row, len(row) + 1]) for row in literals]

    def peer() -> list[list[bool]]:
        # Of python-sat's two entry points this is the faster, as it installs no signal handler.
        return [[solver.solve_limited(low, True), solver.solve_limited(high, True)] for low, high in children]

    assert oracle.extendable_children(prefixes).tolist() == peer()
    ours, theirs = best_seconds(lambda: oracle.extendable_children(prefixes), peer)
    return Row(work, len(prefixes) / ours, "a second", "Minisat22", len(prefixes) / theirs, at_least=at_least)
