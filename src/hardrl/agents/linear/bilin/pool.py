"""The visited states on which the continuous class enforces Equation (B), V(s) = max_a Q(s, a)."""

import numpy as np

from hardrl.agents.linear.bilin.episodes import Batch
from hardrl.agents.linear.bilin.parts import Hypothesis
from hardrl.envs.dynamics import Array

_STATES_PER_BATCH = 128
_DOUBT = 0.01  # the weight left to a batch that took other actions on a level
_TINY = 1e-12


class Pool:
    """States by their features, each with the range of reward that had been paid before it.

    Entry j says that batch `batches[j]` made `visits[j]` visits an episode to the state `members[j]`, and
    took `actions[j]` there.
    """

    def __init__(self, psi: Array, phi: Array, rng: np.random.Generator) -> None:
        self.psi, self.phi, self.paid = psi, phi, np.zeros((len(psi), 2))  # [N, d], [N, A, d], [N, 2]
        self.levels, self.ceilings = np.zeros(1, int), np.full(1, np.inf)  # A ceiling is a proven bound on V.
        self.members, self.batches, self.visits = np.zeros(1, int), np.zeros(1, int), np.ones(1)
        self.actions = np.full(1, -1)
        self._numbers, self._rng = {psi[0].tobytes() + phi[0].tobytes(): 0}, rng

    def add(self, batch: Batch, played: Hypothesis) -> None:
        psi, phi = batch.states.psi, batch.states.phi
        kinds: dict[bytes, int] = {}
        keys = [psi[state].tobytes() + phi[state].tobytes() for state in range(len(psi))]
        kind = np.array([kinds.setdefault(key, state) for state, key in enumerate(keys)])
        visits = np.bincount(kind[batch.at[batch.alive]], minlength=len(psi)) / len(batch)
        q = played.q(batch.states)
        kept, visits = self._sample(visits, np.abs(played.v(batch.states) - q.max(axis=1)))
        new = [state for state in kept if keys[state] not in self._numbers]
        self._numbers.update({keys[state]: len(self.psi) + rank for rank, state in enumerate(new)})
        self.psi, self.phi = np.concatenate([self.psi, psi[new]]), np.concatenate([self.phi, phi[new]])
        levels = np.zeros(len(psi), int)
        levels[batch.at[batch.alive]] = np.nonzero(batch.alive)[1]
        self.levels = np.append(self.levels, levels[new])
        self.ceilings = np.append(self.ceilings, np.full(len(new), np.inf))
        self.paid = np.concatenate([self.paid, _paid_before(batch)[levels[new]]])
        self.members = np.append(self.members, [self._numbers[keys[state]] for state in kept])
        self.batches = np.append(self.batches, np.full(len(kept), self.batches[-1] + 1))
        self.visits = np.append(self.visits, visits)
        self.actions = np.append(self.actions, q[kept].argmax(axis=1))

    def occupancy(self, policy: Array) -> Array:
        """A guess at how often `policy` [N] visits each state [N].

        At each level it mixes the batches by how well they agreed with the policy on the levels before.
        """
        shape = self.batches[-1] + 1, self.levels.max() + 1
        cells = self.batches * shape[1] + self.levels[self.members]
        agreed, visited = (
            np.bincount(cells, visits, shape[0] * shape[1]).reshape(shape)
            for visits in (self.visits * (policy[self.members] == self.actions), self.visits)
        )
        likeness = np.log(agreed / np.maximum(visited, _TINY) + _DOUBT)
        likeness = np.where(visited > 0, likeness.cumsum(axis=1) - likeness, -np.inf)
        weights = np.exp(likeness - likeness.max(axis=0, initial=-1 / _TINY))
        weights /= np.maximum(weights.sum(axis=0), _TINY)
        return np.bincount(self.members, self.visits * weights.ravel()[cells])

    def most_visited(self, count: int) -> list[int]:
        """The most visited states, from the last level back."""
        states = np.argsort(-np.bincount(self.members, self.visits), kind="stable")[:count]
        return states[np.argsort(-self.levels[states], kind="stable")].tolist()

    def _sample(self, visits: Array, errors: Array) -> tuple[Array, Array]:
        """A bounded sample of the states, and weights that keep every sum over visits unbiased.

        Half of it goes where the played hypothesis broke (B), so that it cannot hide in rare states.
        """
        (visited,) = np.nonzero(visits)
        if len(visited) <= _STATES_PER_BATCH:
            return visited, visits[visited]
        blame = visits * errors
        shares = visits / visits.sum() + blame / (blame.sum() or 1.0)
        chances = np.minimum(1.0, _STATES_PER_BATCH * shares / shares.sum())
        (kept,) = np.nonzero(np.diff(np.floor(np.append(0.0, chances.cumsum()) + self._rng.random())))
        return kept, visits[kept] / chances[kept]


def _paid_before(batch: Batch) -> Array:
    """[H, 2]: the least and the most that any episode had been paid on reaching each level."""
    before = batch.paid_before
    least = before.min(axis=0, where=batch.alive, initial=np.inf)
    return np.column_stack([least, before.max(axis=0, where=batch.alive, initial=-np.inf)])
