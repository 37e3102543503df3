"""Three scripted players of the text view, one for each kind of feedback. Only the first is exponential.

python examples/text_players.py
hardrl sweep aggregate --agent examples/text_players.py:on_count --out results/text
"""

import re

import numpy as np

import hardrl


def as_text(bits):
    return "My answer is " + "".join(map(str, bits))


def on_pass(task):
    """A failure says nothing of what to change, so guess afresh."""
    view, rng = task.make_text("pass"), np.random.default_rng(task.seed)
    while True:  # hardrl stops the loop
        view.check(as_text(rng.integers(2, size=view.length)))


def on_count(task):
    """Change one digit, and keep the change unless fewer constraints hold."""
    view, rng = task.make_text("count"), np.random.default_rng(task.seed)
    best, best_reward = rng.integers(2, size=view.length), 0.0
    while True:
        bits = best ^ (np.arange(view.length) == rng.integers(view.length))
        reward, _ = view.check(as_text(bits))
        if reward >= best_reward:
            best, best_reward = bits, reward


def on_which(task):
    """Draw the digits of the failed constraints again."""
    view, rng = task.make_text("which"), np.random.default_rng(task.seed)
    digits_of = dict(re.findall(r"Constraint (\d+): (.*)", view.prompt))
    bits = rng.integers(2, size=view.length)
    while True:
        _, feedback = view.check(as_text(bits))
        for constraint in re.findall(r"\d+", feedback):
            for digit in digits_of[constraint].split(","):
                bits[int(digit) - 1] = rng.integers(2)


if __name__ == "__main__":
    print(hardrl.sweep("aggregate", agents=[on_pass, on_count, on_which]))
