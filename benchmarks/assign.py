"""Assign-v0's vector step against a NumPy version, and against merely copying its observations."""

from collections.abc import Iterator

import gymnasium
import numpy as np

from benchmarks.harness import Row, best_seconds
from hardrl import Cnf
from hardrl.sat.generators import random_cnf

MOST_COPIES = {64: 1.5, 20: 2}  # What a step may cost, by the number of variables.


class NumpyAssign:
    """The same environment in plain NumPy: a clock for each copy, next-step autoreset, new arrays out.

    One table row holds all that an action decides, and an entry takes it unless it is decided already.
    """

    def __init__(self, formula: Cnf, num_envs: int) -> None:
        n = self.n = formula.num_vars
        decides = np.zeros((n + 1, 2, n + formula.num_clauses), np.int8)
        decides[np.arange(n), :, np.arange(n)] = [-1, 1]
        for column, clause in enumerate(formula, start=n):
            decides[max(map(abs, clause)) - 1, :, column] = -1
            for literal in clause:
                decides[abs(literal) - 1, int(literal > 0), column] = 1
        self.decides = decides.reshape(2 * n + 2, -1)
        self.observations = np.zeros((num_envs, self.decides.shape[1]), np.int8)
        self.change, self.open = self.observations.copy(), self.observations.astype(bool)
        self.clocks = np.zeros(num_envs, np.int64)

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict]:
        observations, clocks = self.observations, self.clocks
        change = self.decides.take(2 * clocks + actions, axis=0, out=self.change, mode="clip")
        change *= np.equal(observations, 0, out=self.open).view(np.int8)
        observations += change
        clocks += 1
        ended, restarting = clocks == self.n, clocks > self.n
        won = np.zeros(len(clocks), bool)
        if restarting.any():
            observations[restarting], clocks[restarting] = 0, 0
        if ended.any():
            won[ended] = observations[ended, self.n :].min(axis=1) > 0
        return observations.copy(), won.astype(float), ended, np.zeros_like(won), {"is_success": won}


def compare(variables: int, clauses: int, num_envs: int, judged: bool) -> Iterator[Row]:
    rng = np.random.default_rng(variables)
    formula, actions = (
        random_cnf(variables, clauses, rng),
        list(rng.integers(2, size=(variables + 1, num_envs))),
    )
    ours, theirs = (
        gymnasium.make_vec("hardrl/Assign-v0", num_envs, formula=formula),
        NumpyAssign(formula, num_envs),
    )
    observations, _ = ours.reset()
    for action in actions * 2:
        assert all(map(np.array_equal, ours.step(action)[:4], theirs.step(action)[:4], strict=True))

    def episode(step):
        for action in actions:
            step(action)

    # A copy's speed depends on how its source and target are aligned, so the best of several sources counts.
    padded = np.resize(observations, observations.size + 4096)
    sources = [observations] + [padded[offset : offset + observations.size] for offset in (0, 1024, 2048)]
    steps = (ours.step, theirs.step, *(lambda _, source=source: source.copy() for source in sources))
    seconds = best_seconds(*(lambda step=step: episode(step) for step in steps), rounds=9)
    rates = [len(actions) * num_envs / each / 1e6 for each in seconds]
    work = f"{variables} variables, {clauses} clauses, {num_envs} environments"
    yield Row(work, rates[0], "M steps/s", "NumPy", rates[1], at_least=3 if judged else None)
    if num_envs == 4096:
        step, copy = (1e6 * each / len(actions) for each in (seconds[0], min(seconds[2:])))
        target = MOST_COPIES.get(variables)
        yield Row(work, step, "µs a step", "copying the observations", copy, at_most=target)


def measure() -> Iterator[Row]:
    for variables, clauses in ((64, 256), (20, 91), (250, 1065)):
        for num_envs in (64, 4096):
            yield from compare(variables, clauses, num_envs, judged=variables == 64)
