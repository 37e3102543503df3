"""TensorPlan's local test: Δ_a(s, θ) = E[r + θ·ψ(s′)] − θ·ψ(s), estimated with the simulator.

Under the true θ, Δ_a is 0 for an optimal action and negative for the rest.
"""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hardrl.agents.arrays import distinct_rows
from hardrl.agents.linear.confidence import radius
from hardrl.agents.linear.states import Features, key_of
from hardrl.agents.linear.whitening import Whitening
from hardrl.agents.observations import count_actions
from hardrl.envs.dynamics import Array
from hardrl.errors import Stop
from hardrl.tasks.capabilities import HasStateFeatures, SimulatorTask
from hardrl.types import Observation

_FIRST_DRAWS, _DRAWS_AT_ONCE = 32, 4096
_Z = 3.0


class PlanningTask(SimulatorTask, HasStateFeatures): ...


class Unaffordable(Exception):
    """The draws could end more episodes than the budget has left."""


@dataclass(frozen=True)
class Differences:
    """Δ(s, θ) = rewards + slopes·θ at one state."""

    rewards: Array  # [A]
    slopes: Array  # [A, d]
    tolerances: Array  # τ [A]


class Decision(NamedTuple):
    action: int
    is_consistent: bool  # |Δ_a| ≤ 2τ
    error: float  # |Δ_a|


class Simulator:
    """Draws from a task's simulator, and never so many that the task would refuse them."""

    def __init__(self, task: PlanningTask, draws: int) -> None:
        self.task, self.draws, self.features = task, draws, Features(task, task.state_features)
        self.num_actions, self.spread = count_actions(task), float(np.ptp(task.return_range))
        self.tolerance = 2 * self.spread / np.sqrt(draws)  # τ: four standard errors at the most
        # Errors add up along an episode, so an action whose draws all agree is allowed far less. The second
        # term is for an outcome too rare to have shown.
        self._tolerance_without_noise = min(self.tolerance, self.spread * max(0.02 / task.horizon, 4 / draws))

    def tolerances(self, is_noisy: Array) -> Array:
        return np.where(is_noisy, self.tolerance, self._tolerance_without_noise)

    def psi(self, observation: Observation) -> Array:
        return self.features.states([observation]).psi[0]

    def step(self, observations: Array, actions: Array) -> tuple[Array, Array, Array]:
        if self.task.remaining < len(actions):
            raise Unaffordable
        return self.task.simulate(observations, actions)

    def draw(self, observation: Observation, action: int, count: int) -> tuple[Array, Array, Array]:
        """The rewards [n], the distinct ψ(s′) [N, d], and which of these each draw reached [n]."""
        batch = np.repeat(np.asarray(observation)[None], count, axis=0)
        successors, rewards, ended = self.step(batch, np.full(count, action))
        psi, reached = np.zeros((1, len(self.psi(observation)))), np.zeros(count, int)
        if not ended.all():
            live, numbers = distinct_rows(successors[~ended])
            psi, reached[~ended] = np.vstack([psi, self.features.states(list(live)).psi]), numbers + 1
        return rewards, psi, reached

    def differences(self, observation: Observation, seen: Whitening) -> Differences:
        """Every action's Δ for all θ, from the full number of draws. `seen` gains the features met."""
        here = self.psi(observation)
        rewards, slopes = np.zeros(self.num_actions), np.tile(-here, (self.num_actions, 1))
        outcomes: list[set[bytes]] = [set() for _ in rewards]
        seen.add(here[None])
        for action in range(self.num_actions):
            for done in range(0, self.draws, _DRAWS_AT_ONCE):
                paid, psi, reached = self.draw(observation, action, min(_DRAWS_AT_ONCE, self.draws - done))
                rewards[action] += paid.sum() / self.draws
                slopes[action] += np.bincount(reached, minlength=len(psi)) @ psi / self.draws
                seen.add(psi[1:])
                outcomes[action] |= _extremes(paid, psi, reached)
        return Differences(rewards, slopes, self.tolerances(np.array([len(one) > 1 for one in outcomes])))


def _extremes(rewards: Array, psi: Array, reached: Array) -> set[bytes]:
    """A few of the outcomes drawn, and exactly one if all were the same."""
    rows = rewards.argmin(), rewards.argmax(), reached.argmin(), reached.argmax()
    return {rewards[row].tobytes() + psi[reached[row]].tobytes() for row in rows}


class ConsistentPolicy:
    """argmin_a |Δ_a(s, θ)|, decided once for each state.

    A new state costs draws from the task's budget. When that is spent, the policy takes the best of the draws
    that it could afford, or with none the action of the decided state whose features are nearest.
    """

    def __init__(self, simulator: Simulator, theta: Array, stored: dict[Hashable, Differences]) -> None:
        self.theta, self._simulator, self._stored = theta, simulator, stored
        self._decided: dict[Hashable, Decision] = {}
        self._examples: list[tuple[Array, int]] = []

    def __call__(self, observation: Observation) -> int:
        with suppress(Stop, Unaffordable):
            return self.decide(observation).action
        if not self._examples:
            return 0
        psi = np.array([features for features, _ in self._examples])
        scales = np.abs(psi).max(axis=0)
        offsets = (psi - self._simulator.psi(observation))[:, scales > 0] / scales[scales > 0]
        return self._examples[int(np.linalg.norm(offsets, axis=1).argmin())][1]

    def decide(self, observation: Observation) -> Decision:
        key = key_of(observation)
        if key not in self._decided:
            stored = self._stored.get(key)
            if stored:
                errors, tolerances = np.abs(stored.rewards + stored.slopes @ self.theta), stored.tolerances
            else:
                errors, tolerances = self._race(observation)
            is_consistent = errors <= 2 * tolerances
            action = int(np.lexsort((errors, ~is_consistent))[0])
            self._decided[key] = Decision(action, bool(is_consistent[action]), float(errors[action]))
            self._examples.append((self._simulator.psi(observation), action))
        return self._decided[key]

    def _race(self, observation: Observation) -> tuple[Array, Array]:
        """|Δ| and τ [A]. Draws go to actions that may be consistent, until one surely is or none can be."""
        simulator, value = self._simulator, self._simulator.psi(observation) @ self.theta
        sums, squares, errors = np.zeros((3, simulator.num_actions))
        racing, done = np.arange(simulator.num_actions), 0
        outcomes: list[set[bytes]] = [set() for _ in racing]
        tolerances = np.zeros(len(racing))
        while len(racing) and done < simulator.draws:
            count = min(max(_FIRST_DRAWS, done), _DRAWS_AT_ONCE, simulator.draws - done)
            if done and simulator.task.remaining < count * len(racing):
                break
            for action in racing.tolist():
                rewards, psi, reached = simulator.draw(observation, action, count)
                deltas = rewards + (psi @ self.theta)[reached] - value
                sums[action] += deltas.sum()
                squares[action] += deltas @ deltas
                outcomes[action] |= _extremes(rewards, psi, reached)
            tolerances = simulator.tolerances(np.array([len(one) > 1 for one in outcomes]))
            done += count
            errors[racing] = found = np.abs(sums[racing] / done)
            doubt = radius(
                np.sqrt(np.maximum(squares[racing] / done - found**2, 0)), done, _Z, simulator.spread
            )
            if (found + doubt <= 2 * tolerances[racing]).any():
                break
            racing = racing[found - doubt <= 2 * tolerances[racing]]
        return errors, tolerances
