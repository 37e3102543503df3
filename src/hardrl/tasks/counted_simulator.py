"""`task.simulate`: counted steps from any state."""

from functools import cached_property
from typing import Any

import numpy as np

from hardrl.envs.dynamics import Array
from hardrl.tasks.counting.counter import Counter
from hardrl.tasks.counting.layout import RUNNING
from hardrl.tasks.counting.rules import count_simulated
from hardrl.tasks.sources import Batch, EnvSource
from hardrl.types import Observation


class CountedSimulator:
    def __init__(self, source: EnvSource, counter: Counter, seed: int) -> None:
        self._source, self._counter, self._rng = source, counter, np.random.default_rng(seed)

    def __call__(
        self, observation: Observation, action: Any
    ) -> tuple[Observation, Array | float, Array | bool]:
        """The next observation, the reward and whether the episode ended, of one pair or a batch."""
        counter = self._counter
        if counter.needs_lock and not counter.holds_lock:
            with counter.locked():
                return self(observation, action)
        observations, single = self._source.as_batch(observation)
        actions = [action] if single else action
        successors, rewards, ended, won = self._source.simulate(observations, actions, self._rng)
        winner = self._winner(observations, successors, ended, won)
        admitted = count_simulated(
            counter.arrays, len(rewards), int(np.count_nonzero(ended)), winner is not None
        )
        if admitted and winner is not None:
            counter.winning_observation = _row(successors, winner)
        if counter.totals["halt"] != RUNNING:
            counter.stop()
        if single:
            return _row(successors, 0), float(rewards[0]), bool(ended[0])
        return successors, rewards, ended

    def _winner(self, observations: Array, successors: Batch, ended: Array, won: Array) -> int | None:
        """The row of a win at the end of a simulated path from the start state, if there is one."""
        problem = self._source.problem
        if problem is None or problem.low_regret or not problem.has_verdict:
            return None
        if not problem.win_needs_path:
            return int(won.argmax()) if won.any() else None
        arrays = np.asarray(successors["observation"] if isinstance(successors, dict) else successors)
        reached, winner = self._reached, None
        for row, (over, success) in enumerate(zip(ended.tolist(), won.tolist(), strict=True)):
            if hash(observations[row].tobytes()) in reached:
                if success:
                    winner = row
                elif not over:
                    reached.add(hash(arrays[row].tobytes()))
        return winner

    @cached_property
    def _reached(self) -> set[int]:
        """Hashes of the observations that simulated steps have connected to the start."""
        start, _ = self._source.make_env().reset(seed=0)
        return {hash(self._source.as_batch(start)[0].tobytes())}


def _row(batch: Batch, row: int) -> Observation:
    return {name: array[row] for name, array in batch.items()} if isinstance(batch, dict) else batch[row]
