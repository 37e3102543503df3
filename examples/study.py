"""A small complete study: does a hill climber gain from flipping fewer bits on larger problems?

python examples/study.py
hardrl sweep aggregate --agent examples/study.py:hill_climber --agent examples/study.py:hill_climber,rate=0.2
    --until 90%/20 --out results/climbers
"""

from functools import partial
from pathlib import Path

import numpy as np

import hardrl


def hill_climber(task, rate=None):
    """Flip each bit of the best attempt with this probability, by default 1/horizon. Repeat a success."""
    rng, env = np.random.default_rng(task.seed), task.make_env(reward="clauses")
    best, best_return, has_won = rng.integers(2, size=task.horizon), -np.inf, False
    while True:  # hardrl stops the loop
        flips = rng.random(task.horizon) < (0 if has_won else rate or 1 / task.horizon)
        env.reset()
        steps = [env.step(action) for action in (best ^ flips).tolist()]
        total, has_won = sum(step[1] for step in steps), steps[-1][4]["is_success"]
        if total >= best_return:
            best, best_return = best ^ flips, total
        task.log(bits_flipped=flips.sum())


if __name__ == "__main__":
    out = Path("results/study")
    agents = {"scaled rate": hill_climber, "fixed rate": partial(hill_climber, rate=0.2)}
    result = hardrl.sweep(
        "aggregate", agents, sizes=[4, 8, 12, 16, 24, 32], seeds=10, budget=2000, until="90%/20", out=out
    )
    print(result)
    print(result.compare("scaled rate", "fixed rate"))

    figure = result.plot()  # A Matplotlib figure, to edit for the paper.
    figure.axes[0].set_xlabel("problem size K")
    figure.savefig(out / "figure.pdf")
    print(f"\nThe figure is {out / 'figure.pdf'}, and this is {out / 'table.tex'}:\n")
    print((out / "table.tex").read_text(encoding="utf-8"))
