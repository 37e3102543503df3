"""What training code and users' environments commonly do."""

import gymnasium
import numpy as np
import pytest
from helpers import Corridor

import hardrl
from hardrl.envs.problem import Problem
from hardrl.tasks.families import built_in_family
from hardrl.tasks.playout import play_policy


@pytest.mark.parametrize("family", ["aggregate", Corridor])
def test_every_generator_that_a_task_hands_out_is_seeded(family):
    def draws(seed):
        task = hardrl.make_task(family, 3, seed)
        spaces = task.action_space, task.make_vec(2).single_action_space
        samples = [[int(space.sample()) for _ in range(64)] for space in spaces]
        return [*samples, task.make_env().np_random.random()]

    assert draws(0) == draws(0)
    assert all(one != other for one, other in zip(draws(0), draws(1), strict=True))


class Goals(gymnasium.Wrapper):
    def compute_reward(self, achieved, desired, info):
        return achieved == desired

    def step(self, action):
        *transition, info = self.env.step(action)
        return *transition, {"is_success": np.array([info.get("is_success", False)])}


def test_a_wrapper_may_bring_the_goals_and_report_success_as_an_array():
    task = hardrl.make_task(lambda size, instance: gymnasium.Wrapper(Goals(Corridor(size))), 1)
    envs = task.make_vec(2)
    assert task.make_env().compute_reward(1, 1, {}) and not envs.compute_reward(0, 1, {})
    envs.reset()
    envs.step(np.array([0, 1]))
    assert task.solved and (task.winning_observation > 0) == Corridor(1).secret


class MayWait(Corridor):
    def step(self, action):
        return super().step(action) if action else (self.guess.copy(), 0.0, False, False, {})


def test_a_returned_policy_that_never_ends_its_episode_is_cut_off():
    task = hardrl.make_task(MayWait, 2)
    play_policy(task, lambda observation: 0, Problem)
    assert (task.episodes, task.solved, task.records) == (20, False, {"cut_episodes": 20})


def test_records_keep_numpys_numbers_and_keys():
    told, source = {}, built_in_family("aggregate", {}).source(2, 0)
    task = hardrl.Task(source, budget=1, report=told.__setitem__)
    task.record(losses=[np.float32(0.5)], visits={np.int64(3): np.int64(4)})
    assert told["records"] == {"losses": [0.5], "visits": {"3": 4}}


def test_functions_may_reuse_one_array_for_every_result():
    buffer = np.zeros(2)

    def fill(observation):
        buffer[:] = observation
        return buffer

    task = hardrl.Task.from_env(
        lambda: Corridor(2),
        horizon=2,
        budget=9,
        state_features=fill,
        simulate=lambda obs, action: (fill(obs), 0, False),
    )
    batch = np.array([[0, 0], [1, 0]])
    assert task.state_features(batch).tolist() == task.simulate(batch, [0, 0])[0].tolist() == batch.tolist()


def test_a_users_subclass_keeps_its_familys_priors_and_may_state_a_budget():
    class Renamed(built_in_family("aggregate", {}).build):
        budget = 7

    task = hardrl.make_task(Renamed, 3)
    assert task.budget == 7 and len(task.prior("keys").parts) == 3
