"""What a counted step costs inside JAX, and a sweep of rejax's PPO beside one of the built-in `ppo`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import hardrl
from benchmarks.harness import Row, best_seconds
from benchmarks.sweeps import wall_seconds

SIZE, COPIES, STEPS = 12, 8, 10_000
EXAMPLE = Path(__file__).parents[1] / "examples" / "rejax_ppo.py"


def measure() -> Iterator[Row]:
    yield Row(
        f"A step of {COPIES} copies in a jitted scan, K={SIZE}", _step_seconds() * 1e6, "µs", at_most=15
    )
    ours, built_in = _sweep_seconds(f"{EXAMPLE}:train"), _sweep_seconds("ppo")
    yield Row("A sweep of rejax's PPO on `aggregate`, wall time", ours, "s", "`ppo`", built_in)


def _step_seconds() -> float:
    import jax

    env, params = hardrl.make_task("aggregate", SIZE, budget=10**12).make_gymnax()
    keys = jax.random.split(jax.random.key(0), COPIES)

    def play(key: jax.Array, actions: jax.Array) -> object:
        def step(state: object, action: jax.Array) -> tuple[object, object]:
            observation, state, reward, terminated, *_ = env.step(key, state, action, params)
            return state, (observation, reward, terminated)

        return jax.lax.scan(step, env.reset(key, params)[1], actions)[1]

    compiled = jax.jit(jax.vmap(play, (0, 1), 1))
    actions = np.random.default_rng(0).integers(2, size=(STEPS, COPIES))
    return best_seconds(lambda: jax.block_until_ready(compiled(keys, actions)))[0] / STEPS


def _sweep_seconds(agent: str) -> float:
    """Of a sweep that plans itself, up to its verdict."""
    return wall_seconds(lambda: hardrl.sweep("aggregate", [agent], progress=False))
