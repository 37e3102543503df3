"""A family of one's own: any function of (size, instance) that returns a Gymnasium environment.

python examples/own_family.py
hardrl sweep examples/own_family.py:safe --agent examples/own_family.py:listener --out results/safe
"""

import gymnasium
import numpy as np

import hardrl


class Safe(gymnasium.Env):
    """Enter a hidden code of bits. A wrong bit ends the attempt, which shows where the error was."""

    def __init__(self, code):
        self.code, self.horizon = code, len(code)
        self.observation_space = gymnasium.spaces.Discrete(len(code) + 1)
        self.action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.entered = 0
        return self.entered, {}

    def step(self, action):
        right = bool(action == self.code[self.entered])
        self.entered += right
        opened = self.entered == len(self.code)
        return self.entered, float(opened), opened or not right, False, {"is_success": opened}


def safe(size, instance):
    return Safe(np.random.default_rng([size, instance]).integers(2, size=size))


def listener(task):
    """Flip the bit at which the last attempt ended."""
    env, guess = task.make_env(), [0] * task.size
    while True:  # hardrl stops the loop
        position, _ = env.reset()
        ended = False
        while not ended:
            position, _, ended, _, _ = env.step(guess[position])
        guess[position] ^= 1


if __name__ == "__main__":
    print(hardrl.sweep(safe, agents=["random", listener], sizes=[2, 4, 6, 8, 12, 32], seeds=20, budget=500))
