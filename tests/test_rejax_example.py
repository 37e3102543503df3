"""rejax's PPO as the example sets it up. A sweep of it takes minutes, and is in benchmarks/jitted.py."""

import runpy
from pathlib import Path

import pytest

import hardrl
from hardrl.tasks.playout import play_policy

EXAMPLE = Path(__file__).parents[1] / "examples" / "rejax_ppo.py"


def test_it_costs_the_steps_that_rejax_reports_and_its_policy_is_played(monkeypatch):
    ppo = pytest.importorskip("rejax").PPO
    states, make_act = [], ppo.make_act
    monkeypatch.setattr(ppo, "make_act", lambda self, state: states.append(state) or make_act(self, state))
    # The budget is a whole number of rejax's rounds of 4,096 steps, so training ends by itself.
    task = hardrl.make_task("aggregate", 16, budget=128)
    with task.awaited():
        policy = runpy.run_path(str(EXAMPLE))["train"](task, reward="clauses")
    assert task.steps == states[0].global_step == task.episodes * task.horizon == 4096

    fresh = hardrl.make_task("aggregate", 16)
    fresh.make_gymnax()
    play_policy(fresh, policy, fresh._problem, episodes=1)
    assert fresh.steps == fresh.horizon
