import copy
from contextlib import suppress

import gymnasium
import numpy as np
import pytest
from helpers import Corridor

import hardrl
from hardrl import InputError, Stop
from hardrl.envs.problem import LowRegret
from hardrl.tasks.counting.counter import Counter
from hardrl.tasks.counting.layout import EPISODE, LOG_LENGTH
from hardrl.tasks.counting.rules import count_lanes

HORIZON = 24


@pytest.fixture(params=["built-in", "own"])
def make(request):
    """Tasks of one horizon on both kinds of family, which constant play does not solve."""

    def make(budget=1000, **settings):
        family, size = ("aggregate", HORIZON // 2) if request.param == "built-in" else (Corridor, HORIZON)
        return hardrl.make_task(family, size, budget=budget, **settings)

    return make


def play(env, steps):
    env.reset()
    return [env.step(0) for _ in range(steps)]


def test_an_episode_counts_from_its_first_step_in_every_environment(make):
    task = make()
    first, second = task.make_env(), task.make_env().unwrapped
    play(first, 0), play(first, 0)
    assert (task.episodes, task.steps, task.horizon) == (0, 0, HORIZON)
    play(first, 3), play(second, HORIZON), play(first, 1)
    assert (task.episodes, task.steps, task.remaining) == (3, HORIZON + 4, 997)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_a_batch_costs_its_size_and_an_autoreset_is_no_step(make, mode):
    task, zeros = make(), np.zeros(5, int)
    envs = task.make_vec(5, autoreset_mode=mode)
    envs.reset()
    for _ in range(HORIZON):
        envs.step(zeros)
    if mode != "SameStep":
        envs.step(zeros) if mode == "NextStep" else envs.reset()
    assert (task.episodes, task.steps) == (5, 5 * HORIZON)
    envs.step(zeros)
    envs.reset(options={"reset_mask": np.arange(5) < 2})
    envs.step(zeros)
    assert (task.episodes, task.steps) == (12, 5 * HORIZON + 10)


def test_the_stop_comes_at_one_episode_too_many_and_passes_except_exception(make):
    task = make(budget=3)
    env = task.make_env()
    with pytest.raises(Stop):
        while True:
            with suppress(Exception):
                play(env, HORIZON)
    assert (task.episodes, task.steps) == (3, 3 * HORIZON)
    with pytest.raises(Stop):
        play(task.make_env(), 1)


def test_a_batch_past_the_budget_takes_no_step(make):
    task = make(budget=63)
    envs = task.make_vec(64)
    envs.reset()
    with pytest.raises(Stop):
        envs.step(np.zeros(64, int))
    assert task.episodes == 0


def test_stepping_after_the_end_is_an_error_and_no_free_episode(make):
    env = make().make_env()
    play(env, HORIZON)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, copy.copy])
def test_a_copy_in_mid_episode_counts_as_another_episode(make, duplicate):
    task = make()
    env = task.make_env()
    play(env, 2)
    assert duplicate(env).step(1)[0][:4].tolist() == [-1, -1, 1, 0]
    assert env.step(0)[0][:4].tolist() == [-1, -1, -1, 0]
    assert (task.episodes, task.steps) == (2, 4)


def test_neither_task_nor_environment_gives_ground_truth(make):
    task = make()
    for holder in (task, task.make_env().unwrapped, task.make_vec(2).unwrapped):
        for name in (
            "optimal_value",
            "optimal_q",
            "optimal_weights",
            "problem",
            "keys",
            "secret",
            "env",
            "envs",
        ):
            assert not hasattr(holder, name)
        assert getattr(holder, "spec", None) is None


def test_an_agents_options_cannot_change_the_instance():
    task = hardrl.make_task("aggregate", 3)
    assert task.make_env(observation="assignment").observation_space.shape == (6,)
    assert task.env_options == {"observation": "assignment"}
    with pytest.raises(InputError, match="unknown environment option 'size'"):
        task.make_env(size=1)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("family", ["aggregate", Corridor])
def test_success_anywhere_in_a_batch_stops_the_agent(family, mode):
    task = hardrl.make_task(family, 3, stops_on_success=True)
    envs = task.make_vec(8, autoreset_mode=mode)
    envs.reset()
    with pytest.raises(Stop, match="solved"):
        for level in range(task.horizon):
            envs.step(np.arange(8) >> level & 1)
    assert (task.solved, task.episodes) == (True, 8)
    assert np.all(task.winning_observation != 0)


def solution_and_observations(size):
    env = gymnasium.make("hardrl/Aggregate-v0", size=size, instance=0).unwrapped
    actions, observations = [], [env.reset()[0]]
    for _ in range(2 * size):
        actions.append(int(env.optimal_q(observations[-1]).argmax()))
        observations.append(env.step(actions[-1])[0])
    return actions, observations


def test_only_a_simulated_path_from_the_start_wins():
    task, (actions, observations) = hardrl.make_task("aggregate", 3), solution_and_observations(3)
    successor, reward, ended = task.simulate(observations[-2], actions[-1])
    assert (successor.tolist(), reward, ended) == (observations[-1].tolist(), 1.0, True)
    assert (task.solved, task.episodes, task.steps) == (False, 1, 1)
    for observation, action in zip(observations, actions, strict=False):
        task.simulate(observation, action)
    assert (task.solved, task.episodes, task.steps) == (True, 2, 7)
    with pytest.raises(InputError, match="terminal"):
        task.simulate(observations[-1], 0)


def test_simulated_endings_use_up_the_budget():
    task, (_, observations) = hardrl.make_task("aggregate", 3, budget=5), solution_and_observations(3)
    task.simulate(np.array(observations[-3:-1] * 4), np.zeros(8, int))
    assert (task.episodes, task.steps) == (4, 8)
    with pytest.raises(Stop):
        task.simulate(np.array(observations[-2:-1] * 2), [0, 1])


def test_a_missing_part_is_named():
    task = hardrl.Task.from_env(lambda: Corridor(3), horizon=3, budget=10)
    assert not hasattr(task, "simulate")
    with pytest.raises(InputError, match="no action_features"):
        task.action_features(None)


def test_copies_that_are_one_environment_are_refused():
    env = Corridor(3)
    with pytest.raises(InputError, match="a new one on every call"):
        hardrl.Task.from_env(lambda: env, horizon=3, budget=10).make_vec(2)


def finish_in_order(regrets, order, window, tolerance):
    """Begin all episodes together and end them in `order`. How many had ended when the run was solved?"""
    count = len(regrets)
    counter = Counter()
    counter.start(count, count, np.zeros(0), LowRegret(tolerance, window), True)
    lanes, actions, never = np.zeros(count, EPISODE), np.zeros(count, np.int64), np.zeros(count, bool)
    count_lanes(counter.arrays, lanes, actions, regrets, regrets, never, never, False)
    for ended, i in enumerate(order, start=1):
        if count_lanes(
            counter.arrays, lanes[i : i + 1], actions[:1], *np.zeros((2, 1)), ~never[:1], never[:1], False
        ):
            return ended
    return None


def test_the_regret_window_follows_the_order_of_beginnings():
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(200):
        regrets, order, window = rng.random(14), rng.permutation(14), int(rng.integers(1, 6))
        last_to_end = np.argsort(order) + 1
        windows = [slice(first, first + window) for first in range(15 - window)]
        expected = min((last_to_end[w].max() for w in windows if regrets[w].mean() < 0.3), default=None)
        assert finish_in_order(regrets, order, window, 0.3) == expected
        outcomes.append(expected)
    assert None in outcomes and any(outcomes)


def play_batches(regrets, batch, window, tolerance):
    """Play episodes of two steps, `batch` at a time. How many had begun when the run was solved?"""
    counter = Counter()
    counter.start(len(regrets), len(regrets), np.zeros(0), LowRegret(tolerance, window), True)
    lanes, actions, never = np.zeros(batch, EPISODE), np.zeros(batch, np.int64), np.zeros(batch, bool)
    for some in regrets.reshape(-1, batch):
        count_lanes(counter.arrays, lanes, actions, some, some, never, never, True)
        if count_lanes(counter.arrays, lanes, actions, *np.zeros((2, batch)), ~never, never, True):
            return counter["episodes"]
    return None


@pytest.mark.parametrize("earlier", [0.7, 1e18, np.inf, np.nan])
@pytest.mark.parametrize("level", [0.25, 0.25 - 2**-40])
def test_earlier_regrets_leave_no_trace_in_the_window(earlier, level):
    regrets = np.concatenate([earlier * (1 + np.random.default_rng(0).random(50_000)), np.full(300, level)])
    assert play_batches(regrets, 100, 200, 0.25) == (None if level == 0.25 else 50_200)


def test_the_window_recovers_when_a_batch_overwrites_part_of_it():
    batch, regrets = LOG_LENGTH - 3, np.ones(2 * LOG_LENGTH - 6)
    regrets[batch - 3 : batch + 5] = 0
    assert play_batches(regrets, batch, 8, 0.1) == 2 * batch
    regrets[batch + 4] = 1
    assert play_batches(regrets, batch, 8, 0.1) is None
