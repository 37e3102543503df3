"""The keywords of `gymnasium.make` and `make_vec`, on a problem's id and on a run's."""

import copy
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from helpers import Corridor

import hardrl
from hardrl.envs.registry import TASK_ID
from hardrl.envs.rendering import SIDE, draw_observation
from hardrl.tasks.current import as_current

ID = "hardrl/Needle-v0"


class DrawnCorridor(Corridor):
    def __init__(self, size, instance=0, render_mode=None):
        super().__init__(size, instance)
        self.render_mode, self.metadata = render_mode, {"render_modes": ["rgb_array"], "render_fps": 9}

    def render(self):
        return np.full((8, 8, 3), self.level, np.uint8)


@pytest.fixture(params=["needle", Corridor, DrawnCorridor])
def task(request):
    with as_current(task := hardrl.make_task(request.param, 5)):
        yield task


def test_a_runs_environment_gives_pictures_and_lists_of_them(task):
    for make in (task.make_env, lambda **options: gymnasium.make(TASK_ID, **options)):
        env, steps = make(render_mode="rgb_array_list"), task.steps
        env.reset(), env.step(0), env.step(1)
        frames = env.render()
        assert len({frame.tobytes() for frame in frames}) == 3 and task.steps == steps + 2
        assert all(frame.dtype == np.uint8 and frame.shape[2] == 3 for frame in frames)
        assert (env.metadata["render_fps"], len(frames[0])) in ((4, SIDE), (9, 8))
    assert "render_mode" not in task.env_options


def test_a_users_own_picture_is_kept():
    env = hardrl.make_task(DrawnCorridor, 3).make_env(render_mode="rgb_array")
    env.reset()
    assert env.render().shape == (8, 8, 3)


def test_vector_environments_collect_frames_for_each_copy(task):
    by_id = gymnasium.make_vec(TASK_ID, 2, render_mode="rgb_array_list")
    for envs in (by_id, task.make_vec(2, render_mode="rgb_array_list")):
        envs.reset(), envs.step(np.array([0, 1]))
        assert [len(frames) for frames in envs.render()] == [2, 2]
    assert task.steps == 4


def test_a_problems_vector_environment_collects_frames_under_a_limit():
    envs = gymnasium.make_vec(ID, 2, size=3, render_mode="ansi_list", max_episode_steps=1)
    envs.reset()
    assert envs.step(np.array([0, 1]))[3].all()
    assert envs.render() == (["path . . .\n", "path 0 . .\n"], ["path . . .\n", "path 1 . .\n"])


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_limit_on_a_runs_vector_environment_truncates_and_counts(task, mode):
    envs = gymnasium.make_vec(TASK_ID, 2, max_episode_steps=2, autoreset_mode=mode, disable_env_checker=True)
    envs.reset()
    assert [envs.step(np.zeros(2, int))[3].tolist() for _ in range(2)] == [[False, False], [True, True]]
    if mode is AutoresetMode.DISABLED:
        envs.reset()
    if mode is AutoresetMode.NEXT_STEP:
        envs.step(np.zeros(2, int))
    envs.step(np.zeros(2, int))
    assert (task.episodes, task.steps) == (4, 6)


def test_truncated_episodes_never_pass_for_low_regret():
    with as_current(task := hardrl.make_task("gridworld,slip=0.1", 6)):
        envs = gymnasium.make_vec(TASK_ID, 8, max_episode_steps=1, autoreset_mode="same_step")
    envs.reset()
    for _ in range(50):
        envs.step(np.zeros(8, int))
    assert task.episodes == 400 and not task.solved


@pytest.mark.parametrize(
    "keywords",
    [
        {"disable_env_checker": False},
        {"vectorization_mode": "vector_entry_point"},
        {"vectorization_mode": "sync", "wrappers": [gymnasium.Wrapper], "vector_kwargs": {"copy": True}},
        {"vectorization_mode": "async"},
    ],
)
@pytest.mark.parametrize("limit", [2, -1])
def test_the_other_keywords_change_no_step(keywords, limit):
    def play(envs):
        results = [envs.reset(seed=0), *(envs.step(np.array([0, 1])) for _ in range(5))]
        envs.close()
        return results

    plain = gymnasium.make_vec(ID, 2, size=3, max_episode_steps=limit)
    again, expected = gymnasium.make_vec(plain.spec), play(plain)
    assert expected[2][3].all() == (limit == 2)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of forking among threads
        other = gymnasium.make_vec(ID, 2, size=3, max_episode_steps=limit, **keywords)
    assert data_equivalence([play(again), play(other)], [expected] * 2, exact=True)


@pytest.mark.parametrize("keywords", [{"max_episode_steps": 0}, {"render_mode": "film"}])
def test_a_bad_keyword_is_named(keywords):
    with pytest.raises(hardrl.InputError, match=next(iter(keywords))):
        gymnasium.make_vec(ID, 2, **keywords)


def test_a_copy_has_its_own_generators_and_shares_the_count(task):
    env = task.make_env()
    env.reset()
    twin = copy.deepcopy(env)
    for name in ("np_random", "action_space", "observation_space", "metadata"):
        assert getattr(twin, name) is not getattr(env, name)
    assert len({tuple(one.action_space.sample() for _ in range(40)) for one in (env, twin)}) == 1
    twin.step(0), env.step(0)
    assert (task.episodes, task.steps) == (2, 2)


@pytest.mark.parametrize("shape", [(), (1,), (145,), (3, 4, 5), (1, 900), (1000, 1000), (400_000,)])
@pytest.mark.parametrize("high", [1, np.inf])
def test_one_mark_shows_in_a_picture_of_constant_size(shape, high):
    space, marked = spaces.Box(0, high, shape), np.zeros(shape)
    before = draw_observation(marked, space)
    marked.flat[-1] = 1
    after = draw_observation(marked, space)
    assert before.shape == after.shape == (SIDE, SIDE, 3) and (before != after).any()
