"""The gymnax environment in processes of its own: in a sweep, and up to the exit of a script."""

import subprocess
import sys

import pytest
from helpers import write

import hardrl

pytest.importorskip("gymnax")

AGENTS = """
    import contextlib
    import time

    import hardrl


    def spend(task, steps, tracing_seconds=0):
        import jax

        env, _ = task.make_gymnax(reward="clauses")
        keys = jax.random.split(jax.random.key(0), 4)

        def play(key, action):
            end = time.process_time() + tracing_seconds
            while time.process_time() < end:
                pass
            return jax.lax.fori_loop(0, steps, lambda _, s: env.step(key, s, action)[1], env.reset(key)[1])

        play = jax.jit(jax.vmap(play, (0, None))).lower(keys, 0).compile()
        # The action takes long enough that the steps are still to come when this returns.
        slow_zero = jax.jit(lambda matrix: ((matrix @ matrix).min() < 0).astype(int))
        play(keys, slow_zero(jax.numpy.ones((1000, 1000))))


    def endless(task):
        spend(task, 10**9, tracing_seconds=0.7)


    def hands_in_a_policy(task):
        spend(task, 2 * task.horizon)
        return lambda observation, key: observation.at[0].get().astype(int) * 0


    if __name__ == "__main__":
        with contextlib.suppress(RuntimeError):  # On a busy machine, the stop may come before the exit.
            spend(hardrl.make_task("aggregate", 12, budget=40), 10**9)
"""


def test_a_sweep_waits_counts_plays_the_policy_and_stops_quietly(tmp_path, capfd):
    file = write(tmp_path / "agents.py", AGENTS)
    agents = {name: f"{file}:{name}" for name in ("endless", "hands_in_a_policy")}
    result = hardrl.sweep("aggregate", agents, sizes=[12], seeds=1, budget=42, jobs=1, progress=False)
    endless, played = (result.runs.set_index("agent").loc[name] for name in agents)
    assert (endless.status, endless.episodes, endless.steps) == ("budget", 40, 40 * 24)
    assert (played.status, played.episodes, played.steps) == ("gave-up", 8 + 20, 28 * 24)
    assert endless.env_options == '{"reward": "clauses"}'
    assert endless.seconds < 0.7  # Tracing alone took that much CPU time.
    assert not capfd.readouterr().err  # JAX would also warn of a template that had loaded it and forked.


def test_a_stop_that_nobody_read_is_not_printed_at_exit(tmp_path):
    done = subprocess.run(
        [sys.executable, write(tmp_path / "agents.py", AGENTS)], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
