import tempfile
from functools import partial

import gymnasium
import numpy as np
import pytest

import hardrl

pytest.importorskip("stable_baselines3")
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor

from hardrl.agents.neural.vec_env import Sb3VecEnv

MODES = ["next_step", "same_step", "disabled"]


@pytest.fixture(autouse=True)
def own_temporary_folder(tmp_path, monkeypatch):
    """The library's default logger leaves a folder behind."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def lake_task():
    """Episodes of uneven length, some cut off by a time limit, with infos at both reset and step."""
    make_env = partial(gymnasium.make, "FrozenLake-v1", is_slippery=False, max_episode_steps=5)
    return hardrl.Task.from_env(make_env, horizon=5, budget=1000)


def aggregate_task():
    return hardrl.make_task("aggregate", 2, budget=1000)


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("new_task", "view"), [(lake_task, {}), (aggregate_task, {}), (aggregate_task, {"goal": "clauses"})]
)
def test_it_gives_what_the_librarys_own_vec_env_gives(new_task, view, mode, copy):
    our_task, their_task = new_task(), new_task()
    ours = Sb3VecEnv(our_task.make_vec(3, autoreset_mode=mode, copy=copy, **view))
    theirs = DummyVecEnv([partial(their_task.make_env, **view)] * 3)
    plans = np.random.default_rng(0).integers(ours.action_space.n, size=(60, 3))

    def record(envs):
        first, steps = envs.reset(), [envs.step(actions) for actions in plans]
        for _, _, _, infos in steps:
            for info in infos:
                info.setdefault("TimeLimit.truncated", False)
        return first, steps, envs.reset_infos

    np.testing.assert_equal(record(ours), record(theirs))
    assert our_task.steps == their_task.steps == 180
    assert our_task.episodes == their_task.episodes >= 36


def test_a_seed_decides_the_episodes():
    def starts(seed):
        task = hardrl.Task.from_env(partial(gymnasium.make, "CartPole-v1"), horizon=500, budget=9)
        envs = Sb3VecEnv(task.make_vec(2))
        envs.seed(seed)
        return envs.reset().tolist(), envs.reset().tolist()

    first, second = starts(1)
    assert (first, second) == starts(1) != starts(2)
    assert first != second and first[0] != first[1]


def test_attributes_and_methods_are_those_of_one_copy():
    envs = Sb3VecEnv(aggregate_task().make_vec(3, goal="clauses"))
    achieved = np.array([[1, 1, 1, 1], [1, -1, 1, 1]])
    (rewards,) = envs.env_method("compute_reward", achieved, np.ones((2, 4)), None, indices=[0])
    assert rewards.tolist() == [1, 0]
    assert envs.get_attr("action_space", [0, 2]) == [gymnasium.spaces.Discrete(2)] * 2
    assert envs.has_attr("compute_reward") and not envs.has_attr("optimal_q")
    with pytest.raises(hardrl.InputError, match="cannot be set"):
        envs.set_attr("reward", "clauses")


def test_the_librarys_wrappers_work_on_it():
    envs = VecMonitor(Sb3VecEnv(aggregate_task().make_vec(2)))
    envs.reset()
    *_, infos = [envs.step(np.zeros(2, int)) for _ in range(4)][-1]
    assert [info["episode"]["l"] for info in infos] == [4, 4]


def test_what_it_cannot_adapt_is_refused():
    with pytest.raises(hardrl.InputError, match="takes a vector environment"):
        Sb3VecEnv(aggregate_task().make_env())
    with pytest.raises(hardrl.InputError, match="same-step"):
        Sb3VecEnv(gymnasium.make_vec("CartPole-v1", 2))
    envs = Sb3VecEnv(aggregate_task().make_vec(2))
    envs.set_options([{"a": 1}, {"a": 2}])
    with pytest.raises(hardrl.InputError, match="same options"):
        envs.reset()


@pytest.mark.parametrize(
    "make_envs",
    [
        lambda task: task.make_env(),
        lambda task: make_vec_env(task.make_env, n_envs=4),
        lambda task: Sb3VecEnv(task.make_vec(4)),
    ],
)
def test_unchanged_training_code_is_counted_and_stopped(make_envs):
    task = hardrl.make_task("aggregate", 3, budget=20)
    with pytest.raises(hardrl.Stop):
        PPO("MlpPolicy", make_envs(task), seed=task.seed).learn(task.budget * task.horizon)
    assert (task.episodes, task.steps) == (20, 120)


@pytest.mark.timeout(120)
def test_the_librarys_own_helper_may_step_in_other_processes():
    task = aggregate_task()
    envs = make_vec_env(task.make_env, n_envs=2, vec_env_cls=SubprocVecEnv)
    envs.reset()
    for _ in range(task.horizon + 1):
        envs.step([0, 1])
    envs.close()
    assert (task.episodes, task.steps) == (4, 2 * task.horizon + 2)
