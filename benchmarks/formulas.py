"""Reading, writing, listing and querying formulas, against python-sat."""

import math
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import gymnasium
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
from hardrl.sat.solver import count_solutions, solve

MILLION = 1_000_000
VARIABLES, CLAUSE_RATIOS, SEEDS, EPISODES = (50, 100, 150), (1, 2, 3, 3.5, 4, 4.3), 4, 40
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
    """Each side starts from the formula, so its set-up counts. Compiled code is loaded once, beforehand."""
    rng = np.random.default_rng(0)
    formula = threshold_formula(rng)
    yield listing_row(formula, count_solutions(formula, 100_000))

    timings = defaultdict(list)
    for n, ratio, _ in product(VARIABLES, CLAUSE_RATIOS, range(SEEDS)):
        while solve(random := random_cnf(n, round(ratio * n), rng)) is None:
            pass
        seen = episodes(random, rng)
        for work, observations in (
            ("1 query", rng.choice(seen, 1)),
            ("10 queries", rng.choice(seen, 10, replace=False)),
            ("an episode", seen[:n]),
            (f"{EPISODES} episodes", seen),
        ):
            for way, seconds in query_seconds(random, observations).items():
                timings[f"{work}, {way}"].append(seconds)
    for work, pairs in timings.items():
        pairs.sort(key=lambda pair: pair[1] / pair[0])
        for case, seconds in (("median", pairs[len(pairs) // 2]), ("worst", pairs[0])):
            yield query_row(f"Q* on random 3-CNF, {work}: {case} of {len(pairs)}", *seconds)

    locks = aggregate([LOCK.formula] * 64)
    for work, other, observations in (
        ("off the feasible paths, 100 variables", formula, episodes(formula, rng, feasible=False)),
        ("on 64 locks", locks, episodes(locks, rng)),
    ):
        yield query_row(f"Q* {work}, {EPISODES} episodes", *query_seconds(other, observations)["in a batch"])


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


def episodes(formula: Cnf, rng: np.random.Generator, feasible: bool = True) -> NDArray[np.int8]:
    """The observations before each step, episode by episode, of random play among the optimal actions.

    Unless `feasible`, the play is among all actions.
    """
    envs = gymnasium.make_vec("hardrl/Assign-v0", EPISODES, formula=formula)
    seen = [envs.reset()[0]]
    for _ in range(formula.num_vars - 1):
        merits = feasible * envs.optimal_q(seen[-1]) + rng.random((EPISODES, 2))
        seen.append(envs.step(merits.argmax(axis=1))[0])
    return np.concatenate(np.stack(seen, axis=1))


def query_seconds(formula: Cnf, observations: NDArray[np.int8]) -> dict[str, tuple[float, float]]:
    """Seconds a query, ours and the peer's, asked each way. A query is both actions of an observation.

    We ask a new environment. The peer builds one incremental solver, and is handed its lists of clauses and
    of assumptions ready made.
    """
    n, clauses, singles = formula.num_vars, list(formula), list(observations)
    literals = [row[row != 0].tolist() for row in observations[:, :n] * np.arange(1, n + 1)]
    children = [([*row, -len(row) - 1], [*row, len(row) + 1]) for row in literals]

    def peer(_: object) -> list[list[bool]]:
        # Of python-sat's two entry points this is the faster, as it installs no signal handler.
        satisfiable = Minisat22(bootstrap_with=clauses).solve_limited
        return [[satisfiable(low, True), satisfiable(high, True)] for low, high in children]

    ways = {
        "peer": peer,
        "one at a time": lambda optimal_q: list(map(optimal_q, singles)),
        "in a batch": lambda optimal_q: optimal_q(observations),
    }
    best, answers = dict.fromkeys(ways, math.inf), {}
    for _, way in product(range(3), ways):
        env = gymnasium.make("hardrl/Assign-v0", formula=formula).unwrapped
        started = time.process_time()
        answers[way] = ways[way](env.optimal_q)
        best[way] = min(best[way], (time.process_time() - started) / len(singles))
    assert all(np.array_equal(answer, answers["peer"]) for answer in answers.values())
    theirs = best.pop("peer")
    return {way: (ours, theirs) for way, ours in best.items()}


def query_row(work: str, ours: float, theirs: float) -> Row:
    return Row(work, 1 / ours, "a second", "Minisat22", 1 / theirs, at_least=2)
