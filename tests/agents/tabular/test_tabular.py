import math
import signal
import tracemalloc
from collections import defaultdict

import gymnasium
import numpy as np
import pytest
from oracles.small_mdp import SmallMdp

import hardrl
from hardrl.agents.tabular import model as tables
from hardrl.agents.tabular.sparse_sampling import estimate_q


def literal_values(episodes, num_actions, bonus, highest):
    """V of every state by the formula of `q_value`, from all the raw transitions."""
    draws, prefixes, values = defaultdict(list), defaultdict(list), {None: 0.0}
    for episode in episodes:
        for level, (state, action, reward, successor) in enumerate(episode):
            draws[state, action].append((reward, successor))
            prefixes[state].append(sum(step[2] for step in episode[:level]))
    for state in sorted(prefixes, reverse=True):
        visits, ceiling = len(prefixes[state]), highest - np.mean(prefixes[state])
        confidence, q = bonus * math.log(1 + visits), []
        for action in range(num_actions):
            targets = [reward + values[successor] for reward, successor in draws[state, action]]
            if (n := len(targets)) == 0 or n < math.log(visits / (10 * num_actions)):
                q.append(ceiling)
                continue
            room = max(ceiling - np.mean(targets), 0)
            width = math.sqrt(2 * np.var(targets) * confidence / n) + room * confidence / (n + confidence)
            q.append(np.mean(targets) + min(room, width))
        values[state] = max(q)
    return values


@pytest.mark.parametrize("seed", range(3))
def test_incremental_induction_equals_the_full_one(seed, monkeypatch):
    monkeypatch.setattr(tables, "SLICE_BACKUPS", 1000)  # so that the edges are packed a few times
    rng, horizon = np.random.default_rng(seed), 5
    model, episodes, numbers = tables.new_model(horizon, 2, 0.2, (0, horizon)), [], {}
    for count in range(1, 301):
        model = tables.packed(tables.with_room(model))
        path = [(level, int(rng.integers(4))) for level in range(rng.integers(1, horizon + 1))]
        rewards, actions = rng.random(len(path)), (rng.random(len(path)) < 0.1).astype(int)
        for level, state in enumerate(path):
            numbers[state] = tables.visit(model, np.array([state[1]], np.uint8), level, rewards[:level].sum())
        episodes.append(list(zip(path, actions, rewards, [*path[1:], None], strict=True)))
        for state, action, reward, successor in episodes[-1]:
            tables.learn(model, numbers[state], action, reward, numbers.get(successor, tables.NONE))
        tables.induct(model)
        if count in (1, 10, 300):
            expected = literal_values(episodes, 2, 0.2, horizon)
            for state, number in numbers.items():
                assert model.states["value"][number] == pytest.approx(expected[state], abs=1e-4)
    assert model.head["packed_at"] > 0


def test_one_hot_observations_have_distinct_fingerprints():
    for dtype in (np.uint8, np.float32):
        rows = np.vstack([np.eye(1001, dtype=dtype), np.zeros(1001, dtype)])
        assert len({tables.fingerprint(row.copy().view(np.uint8)) for row in rows}) == len(rows)


@pytest.mark.parametrize("family", ["gridworld", "needle"])
def test_ucbvi_plays_the_same_compiled_and_through_gymnasium(family):
    compiled = hardrl.make_task(family, 6, budget=300)
    plain = hardrl.Task.from_env(
        lambda: gymnasium.make(f"hardrl/{family.title()}-v0", size=6, instance=0),
        horizon=compiled.horizon,
        budget=300,
        seed=compiled.seed,
        return_range=compiled.return_range,
    )
    policies = [hardrl.agents.ucbvi(task) for task in (compiled, plain)]
    assert compiled.solved and (compiled.steps, compiled.records) == (plain.steps, plain.records)
    assert all(policies[0](state) == policies[1](state) for state in compiled.states(5))


def test_ucbvi_never_repeats_a_leaf_of_the_needle():
    for seed in range(10):
        task = hardrl.make_task("needle", 7, seed, budget=2**7)
        hardrl.agents.ucbvi(task)
        assert task.solved


def test_ucbvi_cuts_an_endless_environment_at_the_horizon():
    def make_env():
        return gymnasium.make("FrozenLake-v1", is_slippery=False).unwrapped

    task = hardrl.Task.from_env(make_env, horizon=6, budget=300)
    policy, env = hardrl.agents.ucbvi(task), make_env()
    observation, _ = env.reset()
    for _ in range(6):
        observation, reward, *_ = env.step(policy(observation))
    assert reward == 1 and task.steps <= 6 * 300


@pytest.mark.parametrize("batch", [1, 5, 4096])
def test_sparse_sampling_is_exact_without_randomness(batch, monkeypatch):
    monkeypatch.setattr("hardrl.agents.tabular.sparse_sampling._BATCH", batch)
    mdp = SmallMdp(3, random=False, shape=(4, 5, 3))
    assert estimate_q(mdp.task(10**6), mdp.encode(0, 0), 2, 4).max() == pytest.approx(mdp.value())


@pytest.mark.parametrize(("depth", "steps", "episodes"), [(None, 6 + 6**2 + 6**3 + 6**4, 6**4), (2, 42, 0)])
def test_sparse_sampling_draws_the_whole_tree_and_no_more(depth, steps, episodes):
    task = hardrl.make_task("block-mdp", 100)
    hardrl.agents.sparse_sampling(task, draws=3, depth=depth)
    assert (task.steps, task.episodes) == (steps, episodes)


def test_sparse_sampling_leaves_budget_for_its_policy():
    mdp = SmallMdp(1)
    task = mdp.task(30_000)
    mdp.loss(hardrl.agents.sparse_sampling(task))
    assert task.records["draws"] > 1 and task.remaining >= 15_000


def test_an_astronomical_tree_is_interruptible_in_bounded_memory():
    task = hardrl.make_task("block-mdp,horizon=1500", 10, budget=10**15)
    task.simulate(task.states(0), np.zeros(1, int))
    handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    tracemalloc.start()
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 1.5)
        with pytest.raises(KeyboardInterrupt):
            hardrl.agents.sparse_sampling(task)
        assert tracemalloc.get_traced_memory()[1] < 2**27 and task.episodes > 0
    finally:
        tracemalloc.stop()
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, handler)
