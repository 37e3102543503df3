import copy
import math

import pytest

import hardrl
from hardrl.options import keyword_options

pytest.importorskip("stable_baselines3")
import torch

from hardrl.agents.neural.flat_adam import FlatAdam
from hardrl.agents.neural.recipes import make_recipe
from hardrl.agents.neural.settings import BUFFER_BYTES
from hardrl.agents.neural.vec_env import Sb3VecEnv


def build(name, size, budget, **options):
    task = hardrl.make_task("aggregate", size, budget=budget)
    options = keyword_options(getattr(hardrl.agents, name), 1) | options
    recipe = make_recipe(name, task, task.observation_space, options)
    return recipe.build(Sb3VecEnv(task.make_vec(recipe.n_envs)))


@pytest.mark.parametrize("max_norm", [0.01, math.inf])
def test_flat_adam_is_adam(max_norm):
    torch.manual_seed(0)
    ours = torch.nn.Sequential(torch.nn.Linear(3, 5), torch.nn.Tanh(), torch.nn.Linear(5, 2))
    theirs = copy.deepcopy(ours)
    flat, adam = (
        FlatAdam(ours.parameters(), 0.01, 1e-3),
        torch.optim.Adam(theirs.parameters(), 0.01, eps=1e-3),
    )
    for batch in torch.randn(20, 8, 3):
        flat.descend(ours(batch).square().mean(), max_norm)
        adam.zero_grad()
        theirs(batch).square().mean().backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), max_norm)
        adam.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_defaults_follow_the_episode_length_and_options_replace_them():
    model = build("ppo", 100, 1000)
    assert (model.n_envs, model.n_steps, model.batch_size, model.gamma) == (8, 400, 800, 1 - 1 / 200)
    model = build("ppo", 5, 1000, n_envs=4, learning_rate=3e-4, net_arch=[32, 32], gae_lambda=0.5)
    assert (model.n_envs, model.learning_rate, model.policy.net_arch, model.gae_lambda) == (
        4,
        3e-4,
        [32, 32],
        0.5,
    )


def test_the_replay_buffer_holds_the_budget_within_a_bound():
    assert build("dqn", 5, 100).buffer_size == 100 * 10
    buffer = build("dqn", 1000, 10**9).replay_buffer
    assert buffer.observations.itemsize == 1
    assert BUFFER_BYTES / 2 < buffer.observations.nbytes + buffer.next_observations.nbytes <= BUFFER_BYTES
