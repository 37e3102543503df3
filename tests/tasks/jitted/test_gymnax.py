"""The gymnax environment in one process. The tallies come from what JAX returns, or from Gymnasium."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from helpers import Corridor

import hardrl
from hardrl import InputError, Stop
from hardrl.envs.registry import FAMILIES
from hardrl.tasks.families import built_in_family
from hardrl.tasks.playout import play_policy

pytest.importorskip("gymnax")

import jax
import jax.numpy as jnp
from gymnax.wrappers.purerl import FlattenObservationWrapper, LogWrapper

from hardrl.tasks.jitted import env_stepper

HORIZON = 24
KEYS = jax.random.split(jax.random.key(0), 400)
KEY = KEYS[0]


@pytest.fixture(params=["built-in", "own"])
def make(request):
    """Tasks of one horizon on both kinds of family, which constant play does not solve."""
    family, size = ("aggregate", HORIZON // 2) if request.param == "built-in" else (Corridor, HORIZON)
    return lambda **settings: hardrl.make_task(family, size, **settings)


@pytest.fixture(autouse=True, scope="module")
def quick_compilation():
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


def counts(task):
    with task.awaited():
        pass
    return task.episodes, task.steps


def rollout(env, key, actions):
    """Whether each step ended an episode, and its info."""

    def step(state, action):
        _, state, _, terminated, truncated, info = env.step(key, state, action)
        return state, (terminated | truncated, info)

    return jax.lax.scan(step, env.reset(key)[1], actions)[1]


def test_a_scan_under_nested_vmaps_and_wrappers_counts_what_it_returned():
    task = hardrl.make_task("gridworld", 4, slip=0.2)
    env = LogWrapper(FlattenObservationWrapper(task.make_gymnax()[0]))
    actions = np.random.default_rng(0).integers(4, size=(2, 3, 200))
    play = jax.jit(jax.vmap(jax.vmap(lambda key, row: rollout(env, key, row))))
    ended, info = jax.device_get(play(KEYS[:6].reshape(2, 3), actions))
    assert len(set(info["returned_episode_lengths"][ended].tolist())) > 1
    assert counts(task) == (6 + ended[..., :-1].sum(), actions.size)
    assert task.largest_batch == 6


def test_unused_repeated_and_differentiated_steps_count(make):
    task = make()
    env, params = task.make_gymnax()

    def loss(weight):
        _, state = env.reset(KEY, params)
        env.step(KEY, state, 0, params), env.step(KEY, state, 0, params)
        jax.vmap(lambda key: env.step(key, state, 0, params))(KEYS[:5])
        return weight * env.step(KEY, state, (weight > 0).astype(int), params)[0][0]

    assert jax.jit(jax.grad(loss))(2.0) == 1
    assert counts(task) == (8, 8)


def test_cond_and_while_loop_count_the_steps_that_they_take(make):
    task = make()
    env, _ = task.make_gymnax()

    def every_third(carry):
        turn, state = carry
        return turn + 1, jax.lax.cond(turn % 3 == 0, lambda: env.step(KEY, state, 0)[1], lambda: state)

    jax.lax.while_loop(lambda carry: carry[0] < 90, every_third, (0, env.reset(KEY)[1]))
    assert counts(task) == (2, 30)


def test_a_vmapped_while_loop_pays_for_its_masked_copies():
    task = hardrl.make_task("aggregate", 12)
    env, _ = task.make_gymnax()

    def walk(steps):
        start = env.reset(KEY)[1]
        return jax.lax.while_loop(lambda state: state.time < steps, lambda s: env.step(KEY, s, 0)[1], start)

    assert jax.vmap(walk)(np.array([2, 5])).time.tolist() == [2, 5]
    # The short copy's last state is stepped three times: once in its own episode, and twice as a branch.
    assert counts(task) == (4, 10)


def test_threads_share_one_count(make):
    task = make()
    env, _ = task.make_gymnax()
    play = jax.jit(lambda: rollout(env, KEY, jnp.zeros(50 * HORIZON, int))[0].sum())
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda _: int(play()), range(4))) == [50] * 4
    assert counts(task) == (200, 200 * HORIZON)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        *((name, {}) for name in FAMILIES),
        ("aggregate", {"reward": "clauses", "observation": "assignment"}),
        ("aggregate", {"goal": "clauses"}),
    ],
)
def test_every_transition_is_one_that_the_simulator_makes(family, options):
    size = built_in_family(family, {}).ladder[1]
    task, other = hardrl.make_task(family, size), hardrl.make_task(family, size, budget=10**6, **options)
    env, params = task.make_gymnax(**options)
    start, state = jax.device_get(env.reset(KEY, params))
    np.testing.assert_equal(start, other.make_env().reset()[0])
    seen, episodes, rng = start, 0, np.random.default_rng(0)
    for key in KEYS[:40]:
        action, episodes = int(rng.integers(env.num_actions)), episodes + int(state.time == 0)
        before = other._source.as_batch(seen)[0]
        seen, state, reward, terminated, truncated, info = jax.device_get(
            env.step(key, state, action, params)
        )
        final = info["final_observation"]
        successors, rewards, ended = other.simulate(before.repeat(300, axis=0), np.full(300, action))
        matches = (other._source.as_batch(successors)[0] == other._source.as_batch(final)[0]).reshape(300, -1)
        # Where successors hardly ever recur, only their first entry, the level, can be compared.
        compared = 1 if family in ("regulator", "feature-selection") else None
        possible = matches[:, :compared].all(axis=1) & (ended == terminated)
        assert possible.any() and not truncated
        if len(set(rewards.tolist())) == 1:
            assert reward == np.float32(rewards[0])
        np.testing.assert_equal(seen, start if terminated else final)
    assert {leaf.dtype.name for leaf in jax.tree.leaves((seen, reward))} == {"float32"}
    assert env.observation_space(params).contains(seen)
    assert counts(task) == (episodes, 40) and task.env_options == options


def test_the_diagnostics_and_the_win_are_those_of_a_gymnasium_environment():
    ours, theirs = (hardrl.make_task("aggregate", 3) for _ in range(2))
    actions = np.random.default_rng(0).integers(2, size=100 * ours.horizon)
    rollout(ours.make_gymnax()[0], KEY, actions)
    env = theirs.make_env()
    for episode in actions.reshape(100, -1):
        env.reset()
        for action in episode:
            env.step(action)
    assert counts(ours) == counts(theirs) and ours.solved
    assert ours._counter.diagnostics() == theirs._counter.diagnostics()
    np.testing.assert_array_equal(ours.winning_observation, theirs.winning_observation, strict=True)


class Coin(gymnasium.Env):
    """A random start, and a reward that is the action plus noise."""

    horizon = 1
    observation_space = gymnasium.spaces.Tuple([gymnasium.spaces.Discrete(1000)] * 2)
    action_space = gymnasium.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.start = int(self.np_random.integers(1000))
        return (self.start, 0), {}

    def step(self, action):
        return (self.start, 1), action[1] + self.np_random.random(), True, False, {"is_success": False}


def test_episodes_from_one_random_start_keep_it_and_draw_their_own_noise():
    env, _ = hardrl.make_task(lambda size, instance: Coin(), 1).make_gymnax()
    (start, _), state = env.reset(KEY)
    (starts, _), _, rewards, *_, info = jax.vmap(lambda key: env.step(key, state, jnp.array([0, -1.0])))(KEYS)
    assert (info["final_observation"][0] == start).all() and len(np.unique(starts)) > 200
    assert np.mean(rewards) == pytest.approx(-0.5, abs=0.05) and len(np.unique(rewards)) > 390


def test_a_problems_noise_follows_the_key_and_has_the_simulators_law():
    task = hardrl.make_task("linear-mdp", 10)
    env, _ = task.make_gymnax()
    start, state = env.reset(KEY)
    step = jax.vmap(lambda key: env.step(key, state, 0)[0][1])
    drawn, simulated = (
        np.asarray(step(KEYS)),
        task.simulate(np.tile(start, (20_000, 1)), np.zeros(20_000, int)),
    )
    law = np.bincount(simulated[0][:, 1], minlength=10) / 20_000
    assert np.bincount(drawn.astype(int), minlength=10) / len(KEYS) == pytest.approx(law, abs=0.07)
    assert (step(KEYS) == drawn).all() and law.max() < 0.8


def test_a_branch_is_one_more_episode_and_an_edited_state_is_refused():
    task = hardrl.make_task("aggregate", 12, budget=4)
    env, _ = task.make_gymnax()
    state = env.step(KEY, env.reset(KEY)[1], 0)[1]
    branches = jax.vmap(lambda action: env.step(KEY, state, action)[0][1])(np.array([0, 1, 1]))
    assert branches.tolist() == [-1, 1, 1] and counts(task) == (3, 4)
    edited = state.replace(sealed=state.sealed.at[-1].add(1))
    for owner, given in ((env, edited), (task.make_gymnax()[0], state)):
        with pytest.raises(InputError, match="edited, or is of another"), task.awaited():
            owner.step(KEY, given, 0)
    env.step(KEY, state, 0)
    with pytest.raises(Stop, match="budget"), task.awaited():
        env.step(KEY, state, 0)


def test_a_gymnasium_environment_refuses_to_branch_and_few_are_kept(monkeypatch):
    monkeypatch.setattr(env_stepper, "MOST_WAITING", 10)
    built = []
    task = hardrl.make_task(lambda size, instance: built.append(1) or Corridor(size), HORIZON)
    (env, _), before = task.make_gymnax(), len(built)
    used = env.step(KEY, env.reset(KEY)[1], 0)[1]
    state = env.step(KEY, used, 0)[1]
    with pytest.raises(InputError, match="cannot branch"), task.awaited():
        env.step(KEY, used, 1)
    for key in KEYS[:15]:  # One episode goes on, while many are abandoned.
        env.step(key, env.reset(key)[1], 0)
        state = env.step(key, state, 0)[1]
    assert counts(task) == (16, 32) and len(built) - before == 10


def test_a_bad_action_is_named_and_costs_nothing(make):
    task = make()
    env, _ = task.make_gymnax()
    state = env.step(KEY, env.reset(KEY)[1], 0)[1]
    for action, message in (
        (2, "0 to 1, not 2"),
        (-1, "not -1"),
        (1.0, "not float32"),
        (np.ones(3, int), "vmap"),
    ):
        with pytest.raises(InputError, match=message), task.awaited():
            env.step(KEY, state, action)
    env.step(KEY, state, 1)
    assert counts(task) == (1, 2)


def test_five_values_and_a_shorter_time_limit_on_a_copy(make):
    task = make()
    env, params = copy.deepcopy(task.make_gymnax(five_values=True))
    # A horizon that was only guessed must cut no episode short.
    assert (params.max_steps_in_episode == HORIZON) == ("known horizon" in task.offers)
    start, state = env.reset(KEY)
    for turn in range(1, 7):
        seen, state, _, done, info = env.step(KEY, state, 0, params.replace(max_steps_in_episode=3))
        assert done == info["truncated"] == (seen == start).all() == (turn % 3 == 0)
    assert counts(task) == (2, 6)
    with pytest.raises(InputError, match="send the task"):
        pickle.dumps(env)


def test_the_stop_ends_an_endless_loop(make):
    task = make(budget=3)
    env, _ = task.make_gymnax()
    forever = jax.jit(lambda s: jax.lax.while_loop(lambda _: True, lambda s: env.step(KEY, s, 0)[1], s))
    with pytest.raises(jax.errors.JaxRuntimeError, match="the budget is spent"):
        jax.block_until_ready(forever(env.reset(KEY)[1]))
    with pytest.raises(Stop, match="the budget is spent"), task.awaited():
        forever(env.reset(KEY)[1])
    assert counts(task) == (3, 3 * HORIZON)


def test_steps_that_wait_for_their_input_are_awaited():
    task = hardrl.make_task("aggregate", 12)
    env, _ = task.make_gymnax()
    slow = jax.jit(lambda matrix: ((matrix @ matrix).min(axis=0) < 0).astype(int))
    play, matrix = jax.jit(lambda actions: rollout(env, KEY, actions)[0]), np.ones((1200, 1200), np.float32)
    for calls in (1, 2):  # The first call is late only by its compilation.
        with task.awaited():
            play(slow(matrix))
        assert task.steps == calls * 1200


@pytest.mark.parametrize("takes_key", [False, True])
def test_a_jax_policy_is_played_on_what_it_was_trained_on(takes_key):
    task, seen = hardrl.make_task("gridworld", 4), []
    task.make_gymnax()

    def act(observation, key):
        seen.append(observation)
        return jax.random.randint(key, (), 0, 4)

    play_policy(task, act if takes_key else lambda observation: act(observation, KEY), task._problem, 1)
    assert task.episodes == 1 and task.steps == len(seen)
    assert all(isinstance(one, jax.Array) and one.dtype == np.float32 for one in seen)


def test_what_it_cannot_offer_is_refused(monkeypatch):
    class Pairs(Coin):
        action_space = gymnasium.spaces.MultiDiscrete([2, 2])

    with pytest.raises(InputError, match="needs actions that are Discrete"):
        hardrl.make_task(lambda size, instance: Pairs(), 1).make_gymnax()
    with pytest.raises(InputError, match="colour"):
        hardrl.make_task("aggregate", 2).make_gymnax(colour="red")
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(InputError, match="the extra 'jax'"):
        hardrl.make_task("aggregate", 2).make_gymnax()
