"""What all four neural agents promise."""

import random
import subprocess
import sys
import tempfile
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import hardrl
from hardrl.agents.registry import load_agent
from hardrl.envs.registry import FAMILIES
from hardrl.options import parse_spec
from hardrl.tasks.families import built_in_family

torch = pytest.importorskip("torch")
NAMES = ["ppo", "dqn", "her", "alphazero"]


def run(spec, task):
    name, options = parse_spec(spec)
    return load_agent(name)(task, **options)


def play(policy, env):
    """The actions of one episode, and its last info."""
    observation, actions, ended = env.reset(seed=0)[0], [], False
    while not ended:
        actions.append(policy(observation))
        assert env.action_space.contains(actions[-1])
        observation, _, terminated, truncated, info = env.step(actions[-1])
        ended = terminated or truncated
    return actions, info


def wins(policy, size, seed=0, **view):
    return play(policy, hardrl.make_task("aggregate", size, seed).make_env(**view))[1]["is_success"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("budget", [1, 13])
def test_a_direct_call_returns_a_policy_and_leaves_no_trace(name, budget, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def global_state():
        numpy_state = np.random.get_state()[1].tolist()  # noqa: NPY002
        return random.getstate(), numpy_state, torch.get_rng_state().tolist(), torch.get_num_threads()

    before, task = global_state(), hardrl.make_task("aggregate", 3, budget=budget)
    policy = run(name, task)
    assert task.remaining == 0 and budget / 2 <= task.episodes <= budget
    assert len(play(policy, hardrl.make_task("aggregate", 3).make_env(**task.env_options))[0]) == 6
    assert global_state() == before
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", NAMES)
def test_the_seed_decides_the_run(name):
    def attempts(seed):
        seen = []

        def logged(**view):
            env = gymnasium.make("hardrl/Aggregate-v0", size=3, **view)
            return gymnasium.wrappers.TransformAction(env, lambda action: seen.append(action) or action, None)

        simulate = hardrl.make_task("aggregate", 3).simulate
        run(name, hardrl.Task.from_env(logged, horizon=6, budget=48, seed=seed, simulate=simulate))
        return seen

    assert attempts(1) == attempts(1) != attempts(2)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", ["ppo", "dqn", "alphazero"])
def test_every_family_can_be_played(name, family):
    size = built_in_family(family, {}).ladder[0]
    task = hardrl.make_task(family, size, budget=24)
    policy = run(name, task)
    assert task.episodes > 12
    assert play(policy, hardrl.make_task(family, size).make_env())[0]


class Corridor(gymnasium.Env):
    """Go right three times; left ends the episode. Positions are shown in a space of the test's choice."""

    def __init__(self, space, show):
        self.observation_space, self.action_space, self.show = space, spaces.Discrete(2), show

    def reset(self, *, seed=None, options=None):
        self.position = 0
        return self.show(0), {}

    def step(self, action):
        self.position += int(action)
        won = self.position == 3
        return self.show(self.position), float(won), won or not action, False, {"is_success": won}


CORRIDORS = {
    "offset": (spaces.Discrete(4, start=5), lambda p: p + 5, lambda seen: seen - 5),
    "tuple": (spaces.Tuple([spaces.Discrete(4)] * 2), lambda p: (p, 0), lambda seen: seen[0]),
    "dict": (spaces.Dict(at=spaces.Discrete(4)), lambda p: {"at": p}, lambda seen: seen["at"]),
    "grid": (
        spaces.Box(0, 3, (2, 2)),
        lambda p: np.full((2, 2), p, np.float32),
        lambda seen: int(seen[0, 0]),
    ),
    "multi": (spaces.MultiDiscrete([4, 2]), lambda p: np.array([p, 1]), lambda seen: seen[0]),
}


@pytest.mark.parametrize("kind", CORRIDORS)
@pytest.mark.parametrize(
    "spec", ["ppo", "dqn,exploration_final_eps=0.5,target_update_interval=20", "alphazero"]
)
def test_they_learn_on_a_users_environment(spec, kind):
    space, show, read = CORRIDORS[kind]

    def simulate(observation, action):
        position = read(observation) + action
        return show(position), float(position == 3), position == 3 or not action

    make_env = partial(Corridor, space, show)
    policy = run(spec, hardrl.Task.from_env(make_env, horizon=3, budget=200, simulate=simulate))
    assert play(policy, make_env())[0] == [1, 1, 1]


def test_ppo_takes_continuous_actions_and_dqn_refuses_them():
    make_env = partial(gymnasium.make, "Pendulum-v1", max_episode_steps=5)
    task = hardrl.Task.from_env(make_env, horizon=2, budget=32)  # an understated horizon
    assert len(play(run("ppo", task), make_env())[0]) == 5
    assert task.episodes == 32
    with pytest.raises(hardrl.InputError, match="discrete actions"):
        run("dqn", task)


@pytest.mark.parametrize("spec", ["ppo,reward=clauses", "dqn,reward=clauses,observation=assignment"])
def test_switches_reach_the_environment_and_the_policy_learns(spec):
    task = hardrl.make_task("aggregate", 4, budget=400)
    policy = run(spec, task)
    assert task.env_options == parse_spec(spec)[1]
    assert wins(policy, 4, **task.env_options)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("ppo,learning_rat=0.1", "Did you mean learning_rate"),
        ("dqn,n_epochs=2", "unknown option of dqn"),
        ("ppo,seed=3", "unknown option of ppo"),
        ("alphazero,simulation=3", "Did you mean simulations"),
        ("ppo,reward=clause", "Did you mean clauses"),
        ("ppo,gamma=2", "gamma must lie between"),
        ("ppo,n_envs=None", "needs a value"),
        ("ppo,net_arch=64", "net_arch must list"),
        ("ppo,policy_kwargs={'layers':2}", "Stable-Baselines3 refuses"),
        ("ppo,n_steps=1e12", "GiB"),
        ("dqn,buffer_size=1e12", "GiB"),
        ("dqn,net_arch=[1e6,1e6]", "GiB"),
        ("dqn,learning_rate=fast", "finite number"),
        ("her,buffer_size=10", "buffer_size must be at least"),
        ("her,goal_selection_strategy=last", "unknown goal_selection_strategy"),
        ("her,reward=clauses", "cannot be combined"),
        ("alphazero,simulations=0", "at least 1"),
        ("alphazero,simulations=1e9", "GiB"),
    ],
)
def test_bad_options_are_refused_before_any_step(spec, message):
    (name, options), task = parse_spec(spec), hardrl.make_task("aggregate", 4)
    with pytest.raises(hardrl.InputError, match=message):
        load_agent(name).check(task, **options)
    assert task.steps == 0


@pytest.mark.parametrize("name", NAMES)
def test_without_the_extra_the_error_names_the_install_command(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(hardrl.InputError, match=r'pip install "\.\[neural\]"'):
        run(name, hardrl.make_task("aggregate", 2))


def test_loading_imports_no_pytorch_and_after_the_check_a_run_imports_nothing():
    script = f"""
import sys, hardrl
agents = [getattr(hardrl.agents, name) for name in {NAMES}]
assert "torch" not in sys.modules
hardrl.make_task("aggregate", 2).make_vec(2)
for agent in agents:
    task = hardrl.make_task("aggregate", 2, budget=64)
    agent.check(task)
    loaded = set(sys.modules)
    agent(task)
    assert not set(sys.modules) - loaded, set(sys.modules) - loaded
"""
    subprocess.run([sys.executable, "-c", script], check=True)
