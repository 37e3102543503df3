import math
import statistics

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import hardrl

pytest.importorskip("stable_baselines3")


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
