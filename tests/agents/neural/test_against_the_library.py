"""The built-in agents train the weights that stock Stable-Baselines3 trains."""

import copy
from collections import Counter
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import hardrl
from hardrl.options import keyword_options

pytest.importorskip("stable_baselines3")
import torch
from stable_baselines3 import DQN, PPO, HerReplayBuffer
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import obs_as_tensor

from hardrl.agents.neural.flat_adam import FlatAdam
from hardrl.agents.neural.hindsight import HindsightBuffer
from hardrl.agents.neural.recipes import learner, make_recipe
from hardrl.agents.neural.runtime import isolated
from hardrl.agents.neural.vec_env import Sb3VecEnv

BOX, CHOICE = spaces.Box(-1, 1, (2, 3)), spaces.Discrete(3)
GOALS = spaces.Dict(
    {key: spaces.Box(0, 99, (1,), np.int8) for key in ("observation", "achieved_goal", "desired_goal")}
)
OBSERVATIONS = {
    "one-hot": spaces.Discrete(5),
    "wide one-hot": spaces.MultiDiscrete([3, 600]),
    "dict": spaces.Dict(z=spaces.Discrete(3), a=spaces.MultiBinary(2), m=BOX),
    "image": spaces.Box(0, 255, (4, 4, 1), np.uint8),
}


class Noise(gymnasium.Env):
    """Random observations and endings, some by a time limit, and a reward that depends on the action."""

    def __init__(self, observations, actions):
        self.observation_space, self.action_space = copy.deepcopy((observations, actions))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        reward, (terminated, truncated) = (
            np.sum(action) + self.np_random.normal(),
            self.np_random.random(2) < 0.2,
        )
        return self.observation_space.sample(), reward, terminated, truncated, {"bonus": reward}

    def compute_reward(self, achieved_goal, desired_goal, infos):
        return (achieved_goal == desired_goal).all(axis=-1) + np.array([one.get("bonus", 0) for one in infos])


class DoubledRewards(ReplayBuffer):
    """A user's buffer, which counts on batches of tensors."""

    def sample(self, *arguments, **named):
        batch = super().sample(*arguments, **named)
        batch.rewards.mul_(2)
        return batch


def new_task(observations=BOX, actions=CHOICE):
    return hardrl.Task.from_env(partial(Noise, observations, actions), horizon=4, budget=1000)


def build(name, task, options, stock=False):
    options = keyword_options(getattr(hardrl.agents, name), 1) | {"net_arch": [16, 8]} | options
    recipe = make_recipe(name, task, task.observation_space, options)
    envs = Sb3VecEnv(task.make_vec(recipe.n_envs))
    if not stock:
        return recipe.build(envs)
    settings = recipe.arguments | {
        "policy_kwargs": {"net_arch": options["net_arch"]} | options.get("policy_kwargs", {})
    }
    if name == "her":
        del settings["imitation"]
        settings["replay_buffer_class"] = HerReplayBuffer
    model = (PPO if name == "ppo" else DQN)(env=envs, **settings)
    model.set_logger(Logger(None, []))
    return model


def assert_same_training(name, options, **task):
    """Whole runs from one seed, in two calls, as for episodes that are longer than their horizon."""

    def trained(stock):
        with isolated(0):
            model = build(name, new_task(**task), options, stock)
            learn, start = learner(model), model.policy.parameters_to_vector()
            learn(24)
            learn(16)
        assert np.abs(model.policy.parameters_to_vector() - start).max() > 1e-3
        return model.policy.state_dict()

    torch.testing.assert_close(trained(False), trained(True), atol=2e-5, rtol=0)


PPO_SETTINGS = {"n_envs": 2, "n_steps": 6, "batch_size": 6, "n_epochs": 2}
# With several copies, the library's one coin for all is another way to explore.
DQN_SETTINGS = {"n_envs": 1, "batch_size": 8, "target_update_interval": 5, "exploration_final_eps": 0.3}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"net_arch": [], "learning_rate": 0.01, "normalize_advantage": False, "max_grad_norm": 100},
        {"clip_range": 0.001, "clip_range_vf": 0.001, "ent_coef": 0.5, "vf_coef": 2, "gae_lambda": 0.5},
        {"learning_rate": lambda left: 0.01 * left, "clip_range": lambda left: 0.01 * left},
        {"target_kl": 1e-6},
        pytest.param({"batch_size": 11}, marks=pytest.mark.filterwarnings("ignore:You have specified")),
        {"policy_kwargs": {"activation_fn": torch.nn.ELU}},
    ],
)
def test_ppo_under_its_options(options):
    assert_same_training("ppo", PPO_SETTINGS | options)


@pytest.mark.parametrize(
    "actions", [spaces.Box(-1, 1, (2, 2)), spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(2)], ids=str
)
def test_ppo_with_other_actions(actions):
    assert_same_training("ppo", PPO_SETTINGS, actions=actions)


def test_ppo_with_state_dependent_exploration():
    assert_same_training("ppo", PPO_SETTINGS | {"use_sde": True}, actions=spaces.Box(-1, 1, (2,)))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_steps": 3, "tau": 0.5, "train_freq": 2, "gradient_steps": -1, "max_grad_norm": 0.01},
        {
            "learning_rate": lambda left: 0.01 * left,
            "exploration_initial_eps": 1,
            "exploration_fraction": 0.9,
        },
        {
            "buffer_size": 10,
            "optimize_memory_usage": True,
            "replay_buffer_kwargs": {"handle_timeout_termination": False},
        },
        {"policy_kwargs": {"activation_fn": torch.nn.ELU}, "max_grad_norm": 0.01},
        {"replay_buffer_class": DoubledRewards},
    ],
)
def test_dqn_under_its_options(options):
    assert_same_training("dqn", DQN_SETTINGS | options)


@pytest.mark.parametrize("name", ["dqn", "her"])
def test_several_copies_train_as_in_the_librarys_loop(name):
    def trained(loop):
        with isolated(0):
            model = build(name, new_task(GOALS), DQN_SETTINGS | {"n_envs": 3, "learning_starts": 12})
            loop(model)(60)
        assert model.updates > 8
        return model.policy.state_dict()

    torch.testing.assert_close(trained(learner), trained(lambda model: model.learn), atol=0, rtol=0)


@pytest.mark.parametrize("kind", OBSERVATIONS)
@pytest.mark.parametrize(("name", "options"), [("ppo", PPO_SETTINGS), ("dqn", DQN_SETTINGS)])
def test_other_observations(name, options, kind):
    assert_same_training(name, options, observations=OBSERVATIONS[kind])


@pytest.mark.parametrize("name", ["ppo", "dqn", "her"])
def test_the_defaults_take_the_quick_path(name):
    assert isinstance(build(name, new_task(GOALS), {}).policy.optimizer, FlatAdam)


@pytest.mark.parametrize("name", ["ppo", "dqn", "her"])
def test_verbose_prints_the_librarys_log(name, capsys):
    task = hardrl.make_task("aggregate", 2, budget=56)
    getattr(hardrl.agents, name)(task, verbose=1)
    printed = capsys.readouterr().out
    assert all(word in printed for word in ("total_timesteps", "learning_rate", "loss", "n_updates"))


def test_each_copy_explores_by_itself():
    model = build("dqn", new_task(), {})
    model.exploration_rate, observations = 0.3, np.zeros((3000, *BOX.shape), np.float32)
    differ = model.predict(observations)[0] != model.predict(observations, deterministic=True)[0]
    assert differ.mean() == pytest.approx(0.3 * 2 / 3, abs=0.03)


@pytest.mark.parametrize("imitation", [0, 10])
def test_her_updates_as_the_library_does_on_the_same_batch(imitation):
    with isolated(0):
        options = {"imitation": imitation, "batch_size": 10, "learning_starts": 999}
        ours, theirs = (build("her", new_task(GOALS), options, stock).learn(60) for stock in (False, True))
        arrays = ours.replay_buffer.sample(10)
    batch = type(arrays)(*(obs_as_tensor(part, "cpu") for part in arrays[:5]))

    def imitate(gradient, q):
        """The derivative of the imitation term, on the 8 relabelled rows."""
        extra = q.softmax(1) - torch.nn.functional.one_hot(batch.actions[:, 0].long(), 3)
        return gradient + imitation * extra * (torch.arange(10) < 8)[:, None] / 8

    theirs.q_net.register_forward_hook(
        lambda _, __, q: q.register_hook(partial(imitate, q=q.detach())) and None
    )
    ours.replay_buffer.sample = lambda *_, **__: arrays
    theirs.replay_buffer.sample = lambda *_, **__: batch
    for model in (ours, theirs):
        model.train(5, 10)
    torch.testing.assert_close(ours.policy.state_dict(), theirs.policy.state_dict(), atol=2e-5, rtol=0)


@pytest.mark.parametrize("copy_info_dict", [False, True])
@pytest.mark.parametrize("strategy", ["final", "future", "episode"])
def test_the_hindsight_buffer_draws_as_the_librarys_does(strategy, copy_info_dict):
    envs = Sb3VecEnv(new_task(GOALS).make_vec(2))
    settings = {"env": envs, "n_envs": 2, "n_sampled_goal": 4, "copy_info_dict": copy_info_dict}
    ours, theirs = buffers = [
        kind(28, GOALS, CHOICE, device="cpu", goal_selection_strategy=strategy, **settings)
        for kind in (partial(HindsightBuffer, seed=0), HerReplayBuffer)
    ]

    def shares(batch):
        parts = [*batch.observations.values(), *batch.next_observations.values()]
        rows = np.hstack([*parts, batch.actions, batch.rewards, batch.dones]).round(4)
        return {row: count / len(rows) for row, count in Counter(map(tuple, rows.tolist())).items()}

    before = envs.reset()
    for step, actions in enumerate(np.random.default_rng(0).integers(3, size=(40, 2))):  # wraps round
        after, rewards, dones, infos = envs.step(actions)
        for buffer in buffers:
            buffer.add(before, after, actions, rewards, dones, infos)
        before = after
        assert ours.has_episode() == theirs.ep_length.any()
        if step % 10 == 9:
            with isolated(0):
                np.random.seed(0)  # noqa: NPY002
                assert shares(ours.sample(5000)) == pytest.approx(shares(theirs.sample(5000)), abs=0.02)


def test_an_episode_longer_than_the_buffer_is_never_drawn():
    envs = Sb3VecEnv(new_task(GOALS).make_vec(1))
    buffer = HindsightBuffer(
        3, GOALS, CHOICE, env=envs, seed=0, n_sampled_goal=4, goal_selection_strategy="final"
    )
    seen, has_episode = envs.reset(), []
    for done in (0, 0, 0, 1, 0, 0, 1, 0):
        buffer.add(seen, seen, np.zeros(1), np.zeros(1), np.array([done]), [{}])
        has_episode.append(buffer.has_episode())
    assert has_episode == [False] * 6 + [True, False]
