"""`ucbvi` and `lsvi-ucb` on stationary dynamics, and how a task comes to declare them."""

import math
import pickle
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from oracles.small_mdp import SmallMdp

import hardrl
from hardrl.agents.pooling import discount
from hardrl.agents.tabular import pooled_model
from hardrl.envs.registry import FAMILIES

AGENTS = pytest.mark.parametrize(
    "agent", [hardrl.agents.ucbvi, hardrl.agents.lsvi_ucb], ids=["ucbvi", "lsvi"]
)


def exact_value(transitions, rewards, horizon, act=None):
    """V [S] at level 0 of `act(level, state)`, or V*. What a row of `transitions` lacks is an ending."""
    values, states = np.zeros(len(rewards)), range(len(rewards))
    for level in reversed(range(horizon)):
        q = rewards + transitions @ values
        values = q.max(axis=1) if act is None else q[states, [act(level, state) for state in states]]
    return values


def grid_task(size, seed, budget, features=None, **options):
    make_env = partial(gymnasium.make, "hardrl/Gridworld-v0", size=size, instance=seed, **options)
    one_hot = np.eye(4 * size**2).reshape(size, size, 4, -1)
    return hardrl.Task.from_env(
        make_env,
        horizon=make_env().horizon,
        budget=budget,
        seed=seed,
        action_features=features or (lambda seen: one_hot[seen[1], seen[2]]),
        return_range=(-1, 1),
    )


def grid_loss(policy, size, seed, episodes=60, **options):
    """The mean regret of some episodes, whose expectation is V* less the policy's value."""
    env, total = gymnasium.make("hardrl/Gridworld-v0", size=size, instance=seed, **options), 0.0
    for episode in range(episodes):
        seen, ended = env.reset(seed=episode)[0], False
        while not ended:
            seen, _, ended, *_ = env.step(policy(seen))
            total += env.regret
    return total / episodes


@pytest.mark.parametrize("seed", range(5))
def test_300_episodes_teach_ucbvi_a_slippery_grid(seed):
    task = hardrl.make_task("gridworld", 8, seed, 300, slip=0.1)
    assert grid_loss(hardrl.agents.ucbvi(task), 8, seed, slip=0.1) < 0.04


def test_300_episodes_teach_lsvi_a_slippery_grid():
    seed = 4  # Of the five maps, this one has the most dangerous pits.
    assert grid_loss(hardrl.agents.lsvi_ucb(grid_task(8, seed, 300, slip=0.1)), 8, seed, slip=0.1) < 0.04


@AGENTS
def test_a_goal_that_only_the_last_step_can_reach(agent):
    assert grid_loss(agent(grid_task(5, 0, 150, horizon=8)), 5, 0, episodes=1, horizon=8) == 0


@AGENTS
@pytest.mark.parametrize(
    ("name", "options", "budget", "return_range", "tolerance"),
    [
        ("FrozenLake-v1", {}, 500, (0, 1), 0.03),
        ("FrozenLake-v1", {"is_slippery": False, "map_name": "8x8"}, 150, (0, 1), 0),
        ("CliffWalking-v1", {}, 60, (-5000, -13), 0),
    ],
)
def test_observations_without_a_clock(agent, name, options, budget, return_range, tolerance):
    make_env, horizon = partial(gymnasium.make, name, **options), 50
    env = make_env().unwrapped
    count = env.observation_space.n
    transitions, rewards = np.zeros((count, 4, count)), np.zeros((count, 4))
    for state, action in np.ndindex(count, 4):
        for odds, successor, reward, ended in env.P[state][action]:
            transitions[state, action, successor] += odds * (not ended)
            rewards[state, action] += odds * reward
    task = hardrl.Task.from_env(
        make_env,
        horizon=horizon,
        budget=budget,
        action_features=np.eye(4 * count).reshape(count, 4, -1).__getitem__,
        return_range=return_range,
        stationary_dynamics=True,
    )
    actions, start = list(map(agent(task), range(count))), env.reset()[0]
    value = exact_value(transitions, rewards, horizon, lambda _, state: actions[state])[start]
    assert value >= exact_value(transitions, rewards, horizon)[start] - tolerance
    assert task.records["value_estimate"] == pytest.approx(value, abs=0.1)


class Orchard(gymnasium.Env):
    """Harvest as much as the trees are tall, or let them grow. Which is better depends on the time left."""

    horizon, action_space = 6, spaces.Discrete(2)
    observation_space = spaces.Dict(left=spaces.Discrete(7), height=spaces.Discrete(4))
    transitions = np.stack([np.eye(4)[[0, 0, 0, 0]], np.eye(4)[[1, 2, 3, 3]]], axis=1)
    rewards = np.array([[1.0, 0], [3, 0], [4, 0], [10, 0]])

    def __init__(self, size=0, instance=0):
        pass

    def stationary_dynamics(self, observation):
        return self.horizon - observation["left"], {"height": observation["height"]}

    def reset(self, *, seed=None, options=None):
        self.left, self.height = self.horizon, 0
        return {"left": self.left, "height": self.height}, {}

    def step(self, action):
        reward = self.rewards[self.height, action]
        self.left, self.height = self.left - 1, int(self.transitions[self.height, action].argmax())
        return {"left": self.left, "height": self.height}, reward, self.left == 0, False, {}


def orchard_task(make_env=Orchard, **changes):
    one_hot = np.eye(8).reshape(4, 2, 8)
    settings = {
        "horizon": 6,
        "return_range": (0, 15),
        "action_features": lambda seen: one_hot[seen["height"]],
    }
    return hardrl.Task.from_env(make_env, budget=30, **settings | changes)


@AGENTS
def test_the_policy_heeds_the_time_left_and_the_last_step_is_no_dead_end(agent):
    policy = agent(task := orchard_task())
    process = Orchard.transitions, Orchard.rewards, 6
    value = exact_value(*process, lambda level, height: policy({"left": 6 - level, "height": height}))
    assert value.tolist() == exact_value(*process).tolist()
    assert task.records["pooled"] and task.records["value_estimate"] == pytest.approx(value[0], rel=1e-4)


@pytest.mark.parametrize(
    ("make_env", "changes", "is_declared"),
    [
        (Orchard, {}, True),
        (Orchard, {"horizon": 4}, True),
        (lambda: wrappers.RecordEpisodeStatistics(wrappers.TimeLimit(Orchard(), 9)), {}, True),
        (Orchard, {"stationary_dynamics": False}, False),
        (Orchard, {"horizon": 7}, False),
        (lambda: wrappers.TimeLimit(Orchard(), 5), {}, False),
        (lambda: wrappers.TransformReward(Orchard(), abs), {}, False),
        (lambda: gymnasium.make("FrozenLake-v1"), {}, False),
    ],
)
def test_a_declaration_counts_only_where_it_must_still_be_true(make_env, changes, is_declared):
    assert ("split_clock" in orchard_task(make_env, **changes).offers) == is_declared


def test_families_declare_it():
    assert [name for name in FAMILIES if "split_clock" in hardrl.make_task(name, 4).offers] == ["gridworld"]
    task = hardrl.make_task(Orchard, 2, success_return=13)
    assert task.split_clock({"left": 4, "height": 2}) == (2, {"height": 2})
    assert "split_clock" in pickle.loads(pickle.dumps(task)).offers


@AGENTS
def test_nothing_is_pooled_without_a_declaration(agent):
    agent(task := SmallMdp().task(5))
    assert "pooled" not in task.records


def test_lsvi_does_not_pool_features_that_hold_the_level():
    def features(seen):  # Each level orders the columns in a way of its own.
        return np.roll(np.eye(36).reshape(3, 3, 4, -1)[seen[1], seen[2]], seen[0], axis=1)

    policy = hardrl.agents.lsvi_ucb(task := grid_task(3, 0, 200, features, horizon=5))
    assert "pooled" not in task.records and grid_loss(policy, 3, 0, episodes=1, horizon=5) == 0


@AGENTS
@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"stationary_dynamics": "yes"}, "must be True, False, or a function"),
        ({"stationary_dynamics": True, "horizon": 7}, "after 6 steps"),
        ({"stationary_dynamics": lambda seen: seen["height"]}, "must return a tuple"),
        ({"stationary_dynamics": lambda seen: (0.5, seen["height"])}, "whole number"),
        ({"stationary_dynamics": lambda seen: (seen["left"], seen["height"])}, "level 6 .* after 0 steps"),
        ({"stationary_dynamics": lambda seen: (6 - seen["left"], "tall")}, "made of numbers"),
    ],
)
def test_a_bad_declaration_is_refused(agent, changes, cause):
    with pytest.raises(hardrl.InputError, match=cause):
        agent(orchard_task(**changes))


@AGENTS
@pytest.mark.parametrize("limit", [10, 3000, 20_000])
def test_stops_with_a_policy_at_the_limit_on_memory(agent, limit, monkeypatch):
    task = hardrl.Task.from_env(
        partial(gymnasium.make, "FrozenLake-v1", map_name="8x8"),
        horizon=20,
        budget=300,
        action_features=np.eye(256).reshape(64, 4, -1).__getitem__,
        stationary_dynamics=True,
    )
    monkeypatch.setattr(hardrl.limits, "ARRAY_BYTES", limit)
    with pytest.warns(RuntimeWarning, match="pass the limit"):
        assert agent(task)(0) in range(4)


def test_pooled_induction_equals_the_formula_on_the_raw_steps():
    rng, horizon, bonus = np.random.default_rng(0), 4, 0.2
    model, steps, visits = pooled_model.new_model(horizon, 2, bonus, (0, horizon)), [], np.zeros(3)
    for _ in range(60):
        model, path = pooled_model.with_room(model), rng.integers(3, size=rng.integers(1, horizon + 1))
        rows = [pooled_model.visit(model, np.array([s], np.uint8), h, 0.0) for h, s in enumerate(path)]
        np.add.at(visits, np.array(rows) - 1, 1)
        for level, (row, successor) in enumerate(zip(rows, [*rows[1:], 0], strict=True)):
            steps.append((level, row, int(rng.integers(2)), rng.random(), successor))
            pooled_model.learn(model, *steps[-1])
    pooled_model.induct(model)

    values = np.zeros(4)
    for level in reversed(range(horizon)):
        q, used = np.zeros((4, 2)), [step for step in steps if level == horizon - 1 or step[0] < horizon - 1]
        for row, action in np.ndindex(3, 2):
            draws = [
                r + discount(horizon) * values[to] for _, s, a, r, to in used if (s, a) == (row + 1, action)
            ]
            n, room, confidence = len(draws), horizon - np.mean(draws), bonus * math.log(1 + visits[row])
            width = math.sqrt(2 * np.var(draws) * confidence / n) + room * confidence / (n + confidence)
            q[row + 1, action] = np.mean(draws) + min(room, width)
        values = q.max(axis=1)
        np.testing.assert_allclose(model.values[level, :4], values)
