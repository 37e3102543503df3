"""A compiled family, and a compiled agent for it. Both are written as the built-in ones are.

python examples/compiled_family.py
hardrl sweep examples/compiled_family.py:Tightrope --agent examples/compiled_family.py:in_order
    --out results/tightrope
"""

from typing import NamedTuple

import numba
import numpy as np
from gymnasium import spaces

import hardrl
from hardrl.agents.needs import needs
from hardrl.envs.dynamics import FAILURE, ONGOING, SUCCESS, register_dynamics
from hardrl.envs.noise import instance_stream
from hardrl.envs.problem import Problem
from hardrl.tasks.game import HALTED, play, restart


class TightropeModel(NamedTuple):  # The name must be unique among models.
    code: np.ndarray


def step(model, state, action, noise):
    """The state is (level, fallen). Returns the reward, the outcome and the regret."""
    state[1] = action != model.code[state[0]]
    state[0] += 1
    if state[1]:
        return 0.0, FAILURE, 1.0
    return (1.0, SUCCESS, 0.0) if state[0] == len(model.code) else (0.0, ONGOING, 0.0)


def observe(model, state, observation):
    observation[0], observation[1] = state[0], state[1]


register_dynamics(TightropeModel, step, observe)


class Tightrope(Problem):
    """One wrong step and the episode is over."""

    ladder, num_actions, fixed_length = (2, 4, 8, 16), 2, False

    def __init__(self, size=4, instance=0):
        self.horizon, self.start = self.checked_size(size), np.zeros(2, np.int64)
        self.model = TightropeModel(instance_stream("tightrope", size, instance).integers(2, size=size))
        self.raw_space = spaces.MultiDiscrete([size + 1, 2])

    def decode(self, observations):
        return observations

    def is_terminal(self, states):
        return (states[:, 0] == self.horizon) | (states[:, 1] == 1)

    def q_values(self, observations):
        right = self.model.code.take(observations[:, 0], mode="clip")
        return np.eye(2)[right] * ~self.is_terminal(observations)[:, None]

    def render(self, state):
        return f"level {state[0]}\n"


@numba.njit  # Inside the package, use hardrl.compiling.kernel, which caches.
def play_episode(game, number):
    """Take the bits of `number` as actions. Where a step would raise `Stop`, `play` answers `HALTED`."""
    restart(game)
    outcome = ONGOING
    while outcome == ONGOING:
        _, outcome = play(game, number & 1)
        number >>= 1
    return outcome


@needs("game")
def in_order(task):
    """Tries the action sequences in order."""
    game, number = task.game(), 0
    while play_episode(game, number) not in (SUCCESS, HALTED):
        number += 1


if __name__ == "__main__":
    task = hardrl.make_task(Tightrope, size=6)
    in_order(task)
    assert task.solved and task.episodes <= 2**6
    print(f"in_order crossed in {task.episodes} episodes")
