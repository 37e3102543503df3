import math
import statistics

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import hardrl

pytest.importorskip("stable_baselines3")
from stable_baselines3 import HerReplayBuffer

from hardrl.agents.neural.q_learning import HindsightBuffer
from hardrl.agents.neural.vec_env import Sb3VecEnv


class Digits(gymnasium.Env):
    """Write three bits that match a random goal."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Dict(
        {key: spaces.Box(-1, 1, (3,), np.int8) for key in ("observation", "achieved_goal", "desired_goal")}
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.goal, self.written = self.np_random.choice(np.int8([-1, 1]), 3), np.zeros(3, np.int8)
        return self.look(), {}

    def step(self, action):
        self.written[np.count_nonzero(self.written)] = 2 * action - 1
        reward = float(self.compute_reward(self.written, self.goal, {}))
        return self.look(), reward, bool(self.written.all()), False, {"is_success": reward == 1}

    def look(self):
        return {
            "observation": self.written.copy(),
            "achieved_goal": self.written.copy(),
            "desired_goal": self.goal,
        }

    def compute_reward(self, achieved_goal, desired_goal, info):
        return (achieved_goal == desired_goal).all(axis=-1).astype(float)


def test_the_buffer_draws_the_transitions_that_the_librarys_draws():
    envs = Sb3VecEnv(hardrl.Task.from_env(Digits, horizon=3, budget=99).make_vec(2))
    ours, theirs = buffers = [
        kind(
            16,
            envs.observation_space,
            envs.action_space,
            envs,
            "cpu",
            n_envs=2,
            goal_selection_strategy="final",
        )
        for kind in (HindsightBuffer, HerReplayBuffer)
    ]
    ours.rng, before = np.random.default_rng(0), envs.reset()
    for step, actions in enumerate(ours.rng.integers(2, size=(13, 2))):  # wraps round, and ends mid-episode
        assert ours.has_episode() == (step >= 3)
        seen, rewards, dones, infos = envs.step(actions)
        last = [info.get("terminal_observation") for info in infos]
        after = {key: np.array([one[key] for one in last]) for key in seen} if dones.all() else seen
        for buffer in buffers:
            buffer.add(before, after, actions, rewards, dones, infos)
        before = seen

    def distinct(batch):
        parts = [*batch.observations.values(), *batch.next_observations.values()]
        return np.unique(np.hstack([*parts, batch.actions, batch.rewards, batch.dones]), axis=0).tolist()

    assert distinct(ours.sample(5000)) == distinct(theirs.sample(5000))


@pytest.mark.parametrize("imitation", [0, 10])
def test_it_learns_every_goal_of_a_users_environment(imitation):
    task = hardrl.Task.from_env(Digits, horizon=3, budget=400)
    policy, env = hardrl.agents.her(task, imitation=imitation, target_update_interval=20), Digits()
    assert task.env_options == {}
    for seed in range(20):
        observation, _ = env.reset(seed=seed)
        for _ in range(3):
            observation, reward, *_ = env.step(policy(observation))
        assert reward == 1


def test_clause_goals_escape_chance():
    def cost(seed):
        task = hardrl.make_task("aggregate", 16, seed, budget=500, stops_on_success=True)
        hardrl.agents.her(task, goal="clauses")
        return task.episodes if task.solved else math.inf

    assert statistics.median(map(cost, range(3))) < 500  # chance needs 65,536


@pytest.mark.parametrize(
    ("family", "switches"), [("aggregate", {"goal": "state"}), ("aggregate,goal=clauses", {})]
)
def test_state_goals_are_the_default_unless_the_family_sets_a_goal(family, switches):
    task = hardrl.make_task(family, 2, budget=4)
    hardrl.agents.her(task)
    assert task.env_options == switches


def test_without_goals_it_says_what_it_needs():
    cart_pole = hardrl.Task.from_env(lambda: gymnasium.make("CartPole-v1"), horizon=500, budget=4)
    for task in (hardrl.make_task("needle", 3), cart_pole):
        with pytest.raises(hardrl.InputError, match="compute_reward"):
            hardrl.agents.her.check(task)
