from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from oracles.small_mdp import SmallMdp

import hardrl
from hardrl.agents.linear.elimination import Equations
from hardrl.agents.linear.lsvi_level import Level
from hardrl.claims.reproduce import run_claims


def test_a_level_fits_the_ridge_regression_of_its_raw_steps():
    mdp, rng = SmallMdp(shape=(3, 9, 2)), np.random.default_rng(0)
    table = rng.normal(size=(9, 2, 5)) * (rng.random((9, 1, 5)) < 0.6)  # Columns appear one by one.
    task = mdp.task(1, action_features=lambda observation: table[mdp.decode(observation)[1]])
    level, next_values = Level(task), rng.random(7)
    states, actions, rewards, successors = (
        *rng.integers([[9], [2]], size=(2, 200)),
        rng.random(200),
        np.arange(200) % 7,
    )
    for state, action, reward, successor in zip(states, actions, rewards, successors, strict=True):
        level.lead_to(successor, level.learn(level.row_of(mdp.encode(1, state)), action, reward))
    values = level.fit(next_values, 0.3)

    design = table[states, actions]
    inverse = np.linalg.inv(design.T @ design)
    widths = 0.3 * np.einsum("sad,de,sae->sa", table, inverse, table)
    q = table @ inverse @ design.T @ (rewards + next_values[successors]) + np.sqrt(widths) + widths
    rows = [level.row_of(mdp.encode(1, state)) for state in range(9)]
    np.testing.assert_allclose(level.q[rows], q, atol=1e-5)
    np.testing.assert_allclose(values[rows], q.max(axis=1).clip(-1, 1), atol=1e-5)


def test_lsvi_fits_after_every_episode_only_when_asked():
    eager, lazy = SmallMdp().task(800), SmallMdp().task(800)
    hardrl.agents.lsvi_ucb(eager, staleness=0)
    hardrl.agents.lsvi_ucb(lazy)
    assert eager.records["fits"] == 800 > 2 * lazy.records["fits"]


class Contexts(gymnasium.Env):
    """No state recurs. Action 1 pays x at even levels and 1 − x at odd ones, and action 0 pays a half."""

    observation_space, action_space = spaces.Box(0, 3, (2,), float), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation = np.array([self.np_random.random(), 0])
        return self.observation, {}

    def step(self, action):
        self.observation, reward, ended = self.simulate(self.observation, action)
        return self.observation, reward, ended, False, {}

    def simulate(self, observation, action):
        x, level = observation
        return (
            np.array([self.np_random.random(), level + 1]),
            abs(level % 2 - x) if action else 0.5,
            level == 2,
        )


@pytest.mark.parametrize("agent", ["lsvi_ucb", "chaining"])
@pytest.mark.parametrize("stacked", [True, False])
def test_the_policy_finds_the_level_of_a_new_observation(agent, stacked):
    def features(observation):
        own = np.array([[1, 0, 0], [0, 1, observation[0]]])
        return np.kron(np.eye(3)[int(observation[1])], own) if stacked else own

    simulator = Contexts()
    simulator.reset(seed=0)
    task = hardrl.Task.from_env(
        Contexts,
        horizon=3,
        budget=600,
        action_features=features,
        simulate=simulator.simulate,
        states=lambda level: [[0, level], [1, level]],
        return_range=(0, 3),
    )
    policy = getattr(hardrl.agents, agent)(task)
    assert [[policy([x, level]) for x in (0.21, 0.79)] for level in range(3)] == [[0, 1], [1, 0], [0, 1]]


def test_equations_agree_with_least_squares_on_their_span():
    rng = np.random.default_rng(0)
    rows, labels, equations = rng.normal(size=(4, 7)), rng.normal(size=4), Equations(7)
    for row, label in zip(rows, labels, strict=True):
        assert equations.novelty(row[None])[0] > 0.01
        equations.add(row, label)
    inside = rng.normal(size=(5, 4)) @ rows
    assert equations.novelty(inside).max() < 1e-12
    np.testing.assert_allclose(equations.q_values(inside), inside @ np.linalg.lstsq(rows, labels)[0])


@pytest.mark.parametrize("dimension", [2, 10, 50])
def test_elimination_needs_one_episode_more_than_the_dimension(dimension):
    task = hardrl.make_task("linear-tree", 20, noisy=False, dimension=dimension)
    hardrl.agents.elimination(task)
    assert task.episodes <= dimension + 1 and task.records["converged"]
    assert task.records["value_estimate"] == pytest.approx(1)


@pytest.mark.parametrize("seed", range(3))
def test_elimination_takes_no_rounding_error_for_a_new_direction(seed):
    tree = partial(gymnasium.make, "hardrl/LinearTree-v0", size=12, noisy=False, instance=seed)
    features, mixing = tree().unwrapped.action_features, np.random.default_rng(seed).normal(size=(8, 20))
    task = hardrl.Task.from_env(
        tree, horizon=12, budget=100, action_features=lambda seen: np.float32(features(seen) @ mixing)
    )
    hardrl.agents.elimination(task)
    assert task.records["equations"] <= 8 and task.records["value_estimate"] == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("length", [1, 2, 3, 9])
@pytest.mark.parametrize("seed", range(8))
def test_blocks_of_any_length_are_exact_without_noise(seed, length):
    mdp = SmallMdp(seed, random=False, shape=(6, 5, 2))
    assert mdp.loss(hardrl.agents.chaining(mdp.task(1000), blocks=length, draws=1)) <= 1e-9


@pytest.mark.parametrize(
    "make_task", [lambda: SmallMdp(1).task(500), lambda: hardrl.make_task("linear-mdp", 30)]
)
def test_blocks_give_up_on_random_transitions(make_task):
    task = make_task()
    with pytest.warns(RuntimeWarning, match="deterministic transitions"):
        hardrl.agents.chaining(task, blocks=True)
    assert task.episodes < 100


def test_chaining_gives_up_on_a_level_too_long_to_list():
    with pytest.warns(RuntimeWarning, match="blocks=True"):
        hardrl.agents.chaining(hardrl.make_task("linear-tree", 48))


@pytest.mark.parametrize("blocks", [False, True])
@pytest.mark.parametrize("budget", [1000, 20_000])
def test_chaining_fits_its_draws_to_the_budget(blocks, budget):
    task = hardrl.make_task("amplifier", 9, budget=budget)
    hardrl.agents.chaining(task, blocks=blocks)
    assert 0.3 * budget <= task.episodes <= 0.8 * budget and "value_estimate" in task.records


def test_blocks_stop_when_their_draws_outrun_the_budget():
    task = hardrl.make_task("amplifier", 9, budget=500)
    assert hardrl.agents.chaining(task, blocks=True, draws=10**9)([0]) == 0
    assert task.episodes == 500 and not task.records


def test_a_spanner_without_swaps_fails_its_claim(monkeypatch):
    def first_rows(features, tolerance):
        landmarks = np.arange(features.shape[1])
        return landmarks, features @ np.linalg.pinv(features[landmarks])

    monkeypatch.setattr("hardrl.agents.linear.spanner.barycentric_spanner", first_rows)
    assert not dict(run_claims(["spanner"]))["spanner"].holds
