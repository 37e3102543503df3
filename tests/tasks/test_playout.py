"""A model of Stable-Baselines3 is played as it was trained."""

import numpy as np
import pytest

import hardrl
from hardrl.envs.problem import Problem
from hardrl.tasks.playout import play_policy

sb3 = pytest.importorskip("stable_baselines3")
vec_env = pytest.importorskip("stable_baselines3.common.vec_env")


def spied_model(task, wrap):
    """A model, and the observations and `deterministic` of each call of its network."""
    model, calls = sb3.PPO("MlpPolicy", wrap(vec_env.DummyVecEnv([task.make_env])), seed=0), []
    predict = model.policy.predict
    model.policy.predict = lambda *given: calls.append((given[0], given[3])) or predict(*given)
    return model, calls


def test_stacked_frames_reach_the_model():
    task = hardrl.make_task("aggregate", 12)
    model, calls = spied_model(task, lambda envs: vec_env.VecFrameStack(envs, 3))
    play_policy(task, model, Problem)
    assert task.episodes == 20
    assert {(seen.shape, greedy) for seen, greedy in calls} == {
        ((1, 3 * task.observation_space.shape[0]), True)
    }


def test_observations_are_normalised_with_frozen_statistics():
    task = hardrl.make_task("aggregate", 12)
    model, calls = spied_model(task, vec_env.VecNormalize)
    model.get_env().obs_rms.mean[:] = 5
    play_policy(task, model.predict, Problem)
    assert all(np.all(seen < -3) for seen, _ in calls) and len(calls) == 20 * task.horizon


def test_a_model_without_its_wrappers_is_greedy_or_says_why_it_is_not_played():
    task = hardrl.make_task("aggregate", 12)
    plain, calls = spied_model(task, lambda envs: envs)
    stacked, _ = spied_model(task, lambda envs: vec_env.VecFrameStack(envs, 3))
    plain.env = stacked.env = None
    play_policy(task, stacked, Problem)
    assert task.episodes == 0 and "without its wrappers" in task.records["gave_up"]
    play_policy(task, plain, Problem)
    assert task.episodes == 20 and all(greedy for _, greedy in calls)


def test_training_that_ends_a_batch_short_of_the_budget_has_not_given_up():
    def train(task):
        from stable_baselines3 import PPO

        return PPO("MlpPolicy", task.make_env(), n_steps=32 * task.horizon, n_epochs=1).learn(
            96 * task.horizon
        )

    result = hardrl.sweep("aggregate", [train], sizes=[20], seeds=1, budget=100)
    assert result.runs["status"].tolist() == ["budget"]
    assert {"torch", "stable_baselines3"} <= result.summary()["versions"].keys()


def test_a_closed_monitor_costs_no_playout_unless_other_wrappers_need_it(tmp_path):
    task = hardrl.make_task("aggregate", 12)
    for wrap, reason in ((lambda envs: envs, ""), (vec_env.VecNormalize, "closed")):
        env = sb3.common.monitor.Monitor(task.make_env(), str(tmp_path / "log"))
        model = sb3.PPO("MlpPolicy", wrap(vec_env.DummyVecEnv([lambda env=env: env])))
        env.close()
        play_policy(task, model, Problem)
        assert task.episodes == 20 + bool(reason) and reason in task.records.get("gave_up", "")
