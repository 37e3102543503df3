"""A factored MDP (after Sun and others, 2019): 4^n states, but each factor depends on one other.

Each factor has two hidden live values, with opposite right actions, and two dead ones. A factor becomes live
if the one before it was live and the action was right for that. Only x_h matters at level h.
"""

from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from hardrl.envs.dynamics import FAILURE, ONGOING, Array, register_dynamics
from hardrl.envs.levels import LEVEL, NEAR_OPTIMAL, FixedHorizon, observe_state
from hardrl.envs.noise import below, instance_stream, uniform

FACTORS, _VALUES = 1, 4
_GOOD, _BAD = 0.8, 0.1  # the two mean rewards


class FactoredModel(NamedTuple):
    roles: Array  # int64 [n, 4]: the right action of a live value, and 2 or 3 for a dead one
    values: Array  # int64 [n, 4]: the value that has each role


def _step(model: FactoredModel, state: Array, action: int, noise: Array) -> tuple[float, int, float]:
    level, count = state[LEVEL], len(model.roles)
    regret = (_GOOD - _BAD) * (model.roles[level, state[FACTORS + level]] == 1 - action)
    passed_on = False
    for i in range(count):
        passes_on = model.roles[i, state[FACTORS + i]] == action
        state[FACTORS + i] = model.values[i, below(noise, 2) + (0 if passed_on else 2)]
        passed_on = passes_on
    state[LEVEL] = level + 1
    if level + 1 < count:
        return 0.0, ONGOING, regret
    return 1.0 if uniform(noise) < (_GOOD if passed_on else _BAD) else 0.0, FAILURE, regret


register_dynamics(FactoredModel, _step, observe_state)


class Factored(FixedHorizon):
    """A signal passes down a chain of noisy factors for as long as every action is right."""

    size_name = "factors"
    size_limits = (1, 1_000)
    low_regret = NEAR_OPTIMAL
    num_actions = 2
    offered = ("parents", "reward_parents", "reward_levels")
    exposed = (*FixedHorizon.exposed, *offered)
    model: FactoredModel

    def __init__(self, size: int = 6, instance: int = 0) -> None:
        """Each of n factors has two hidden live values, with opposite right actions, and two dead ones.

        Only factor 0 starts live. At each of n steps, factor i takes a random live value if factor i − 1 was
        live and the action was right for it, and otherwise a random dead one.

        Args:
            size: The number of factors n, from 1 to 1,000.
            instance: Picks the hidden parts, from 0.

        Observation:
            `(level, x₀, …, xₙ₋₁)`.

        Actions:
            0 and 1.

        Reward:
            The last step pays 1 with probability 0.8 if the last factor is live and the action is right for
            it, and otherwise with probability 0.1.

        Success:
            Low regret.

        A task offers:
            `parents`, `reward_parents` and `reward_levels`, as a `Factoring` takes them.
        """
        self.horizon = count = self.checked_size(size)
        rng = instance_stream("factored", count, instance)
        values = rng.permuted(np.tile(np.arange(_VALUES), (count, 1)), axis=1)
        self.model = FactoredModel(np.argsort(values, axis=1), values)
        first_roles = rng.integers(2, size=count) + 2 * (np.arange(count) > 0)
        self.start = np.append(0, values[np.arange(count), first_roles])
        self.raw_space = spaces.MultiDiscrete([count + 1, *[_VALUES] * count])
        # Factor i is entry 1 + i of the observation.
        self.parents = ((), *((i,) for i in range(count - 1)))
        self.reward_parents, self.reward_levels = (count - 1,), (count - 1,)

    def q_values(self, observations: Array) -> Array:
        level = observations[:, LEVEL] % self.horizon
        role = self.model.roles[level, observations[np.arange(len(level)), FACTORS + level]]
        return np.where(role[:, None] == np.arange(2), _GOOD, _BAD) * ~self.is_terminal(observations)[:, None]

    def render(self, state: Array) -> str:
        return f"level {state[LEVEL]} of {self.horizon}, factors {''.join(map(str, state[FACTORS:]))}\n"
