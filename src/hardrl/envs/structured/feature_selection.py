"""A low-rank MDP whose features are one of N candidates (after FLAMBE, by Agarwal and others, 2020).

A candidate marks half the states live and gives each a bit b(s). Its φ(s, a) is 0.9·e_{a⊕b(s)} + 0.1·e_2 at a
live state, and e_2 at a dead one. A step draws a coordinate from the true φ, and only the level's key leads
on to a live state.
"""

import numpy as np

from hardrl import limits
from hardrl.envs.dynamics import Array
from hardrl.envs.levels import NEAR_OPTIMAL
from hardrl.envs.linear.tables import INDEX, TableProblem
from hardrl.envs.noise import instance_stream
from hardrl.types import Observation

HORIZON, DEAD = 4, 2
GOOD, BAD, KEPT = 0.8, 0.1, 0.9  # the two mean rewards, and the weight of a live state's own coordinate
_STATES = 10_000
# φ [A, 3] of a live state with the bit 0, of one with the bit 1, and of a dead state.
FEATURES = np.array(
    [
        [[KEPT, 0, 1 - KEPT], [0, KEPT, 1 - KEPT]],
        [[0, KEPT, 1 - KEPT], [KEPT, 0, 1 - KEPT]],
        [[0, 0, 1], [0, 0, 1]],
    ]
)


class FeatureSelection(TableProblem):
    """Values are linear in one of many candidate feature maps, and the agent must find out which."""

    size_name = "candidates"
    size_limits = (1, 30_000)
    low_regret = NEAR_OPTIMAL
    offered = (*TableProblem.offered, "candidate_features")
    exposed = (*TableProblem.exposed, "candidate_features")

    def __init__(self, size: int = 10, instance: int = 0) -> None:
        """It is a low-rank MDP with 10,000 states and 4 levels, whose features φ are one of N candidates.

        A step draws a coordinate from the true φ. The level's hidden key leads to a random live state, and
        the other coordinates to a dead one.

        Each candidate marks half the states live, and gives each a bit b(s). Its φ(s, a) is 0.9·e_{a⊕b(s)} +
        0.1·e₂ at a live state, and e₂ at a dead one.

        Args:
            size: The number of candidates N, from 1 to 30,000.
            instance: Picks the hidden parts, from 0.

        Observation:
            `(level, state)`.

        Actions:
            0 and 1.

        Reward:
            The last step pays 1 with probability 0.8 if it draws the key, and otherwise with probability 0.1.

        Success:
            Low regret.

        A task offers:
            `candidate_features(obs)` [N, A, 3], `states`, and the prior `"hypotheses"`, which lists the Q
            functions of all 16N pairs of a candidate and keys.

        Ground truth:
            Q* = φ·w_h, with w_h = 0.1·(1, 1, 1) + 0.7·0.9^(3−h)·e_key.
        """
        count = self.checked_size(size)
        rng = instance_stream("feature-selection", count, instance)
        self.candidates = rng.integers(2, size=(count, _STATES), dtype=np.uint8)  # rows of FEATURES [N, S]
        for candidate in self.candidates:
            candidate[1 + rng.choice(_STATES - 1, _STATES // 2, replace=False, shuffle=False)] = DEAD
        true = self.candidates[rng.integers(count)]
        is_key = rng.integers(2, size=(HORIZON, 1)) == np.arange(3)  # [H, 3]
        emissions = np.where(is_key[..., None], true != DEAD, true == DEAD) / (_STATES // 2)
        rewards = np.zeros((HORIZON, _STATES, 2))
        rewards[-1] = FEATURES[true] @ np.where(is_key[-1], GOOD, BAD)
        self.tabulate(FEATURES[true].reshape(-1, 3), list(emissions), rewards)

    def candidate_features(self, observation: Observation) -> Array:
        """Every candidate's φ, [N, A, 3] of one observation or [B, N, A, 3] of a batch."""
        return self.for_each(self._all_features, observation)

    def _all_features(self, observations: Array) -> Array:
        rows = len(observations) * len(self.candidates)
        limits.check_bytes(f"the candidates of {len(observations):,} states", rows * FEATURES[0].nbytes)
        return FEATURES[self.candidates[:, observations[:, INDEX]].T]
