"""What every problem in the registry owes its users."""

import copy
import functools
import pickle
import subprocess
import sys
import warnings
from contextlib import suppress
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import TimeLimit

from hardrl import Cnf, InputError, Task
from hardrl.envs.registry import FAMILIES, PROBLEMS, build_problem, gymnasium_id
from hardrl.envs.rendering import SIDE
from hardrl.envs.simulator import simulate
from hardrl.envs.single import ProblemEnv
from hardrl.envs.vector import ProblemVectorEnv
from hardrl.tasks.families import built_in_family

FORMULA = Cnf([[1, -2], [2, 3], [-1, -3, 4]], num_vars=4)
SMALL = {"assign": {"formula": FORMULA}, "aggregate": {"size": 2}}
VARIANTS = {
    "assign": [{"reward": "clauses"}, {"goal": "state"}],
    "aggregate": [{"observation": "assignment"}, {"goal": "clauses"}],
    "flip": [
        {"moves": "any", "degree": None},
        {"moves": "any", "degree": 1, "horizon": 5},
        {"moves": "any", "degree": 3, "horizon": 5},
        {"moves": "binary", "horizon": 5},
    ],
    "needle": [{"actions": 3, "noise": 0.5}],
    "deep-sea": [{"stochastic": True}],
    "gridworld": [{"slip": 0.3}, {"map": ["S..X", ".#..", "X..G"], "horizon": 6}],
    "linear-tree": [{"noisy": False, "dimension": 3}],
    "amplifier": [{"dimension": 1}],
    "linear-mdp": [{"size": 40, "horizon": 3, "actions": 3, "dimension": 8}],
    "linear-mixture": [{"size": 40, "horizon": 2, "actions": 3, "dimension": 2}],
    "block-mdp": [{"size": 40, "horizon": 3, "actions": 3, "latent": 5}],
    "many-actions": [{"size": 2, "actions": 5, "dimension": 25}],
    "directions": [{"directions": 1}, {"horizon": 2}],
}
CASES = [
    (name, SMALL.get(name, {"size": 4}) | variant)
    for name in PROBLEMS
    for variant in [{}, *VARIANTS.get(name, [])]
]
SIGMAS = 5


def label(case):
    name, options = case
    return ",".join(
        [name, *(f"{key}={value}" for key, value in options.items() if key not in ("formula", "map"))]
    )


@pytest.fixture(scope="module", params=CASES, ids=label)
def case(request):
    name, options = request.param
    make = functools.partial(gymnasium.make, gymnasium_id(name), **options)
    make_vec = functools.partial(gymnasium.make_vec, gymnasium_id(name), **options)
    return SimpleNamespace(name=name, options=options, make=make, make_vec=make_vec, problem=make().problem)


def flat(observation):
    return observation["observation"] if isinstance(observation, dict) else observation


def arrays(observation):
    return list(observation.values()) if isinstance(observation, dict) else [observation]


def play(env, seed=0, episodes=10):
    """The results of each call in some random episodes, with the seed given only once."""
    rng, results = np.random.default_rng(0), []
    for episode in range(episodes):
        results.append((*env.reset(seed=None if episode else seed), False, False))
        while not results[-1][2]:
            results.append(env.step(rng.integers(env.action_space.n)))
    return results


def play_batch(problem, count, policy=None):
    """One episode in each of `count` copies. The policy is uniform unless given."""
    envs, rng = ProblemVectorEnv(problem, count), np.random.default_rng(0)
    observations, running = flat(envs.reset(seed=0)[0]), np.ones(count, bool)
    steps = []
    while running.any():
        actions = policy(observations) if policy else rng.integers(problem.num_actions, size=count)
        after, rewards, ended, _, info = envs.step(actions)
        fields = (
            np.arange(count),
            observations,
            actions,
            rewards,
            envs.regrets,
            flat(after),
            ended,
            info["is_success"],
        )
        steps.append([field[running] for field in fields])
        observations, running = flat(after), running & ~ended
    names = "copy", "before", "action", "reward", "regret", "after", "ended", "won"
    played = {
        name: np.concatenate(column) for name, column in zip(names, zip(*steps, strict=True), strict=True)
    }
    return SimpleNamespace(
        **played, levels=np.repeat(np.arange(len(steps)), [len(step[0]) for step in steps])
    )


def visited(problem):
    """Nonterminal observations that episodes meet, and then terminal ones."""
    played = play_batch(problem, 100)
    return np.unique(played.before, axis=0), np.unique(played.after[played.ended], axis=0)


def assert_mean(samples, expected):
    """Along the last axis. A rare outcome may be missing from the sample, and so from its deviation."""
    count, deviation = samples.shape[-1], samples.std(axis=-1)
    allowance = SIGMAS * deviation / np.sqrt(count) + (SIGMAS / count if deviation.max() > 1e-9 else 1e-9)
    assert (abs(samples.mean(axis=-1) - expected) <= allowance).all()


def test_gymnasium_finds_no_fault(case):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(case.make(render_mode="ansi"))


def test_a_seed_given_once_fixes_all_later_episodes(case):
    env = case.make()
    first = play(env)
    play(env, seed=1)
    assert data_equivalence(play(env), first, exact=True)


def test_another_process_plays_the_same_episodes():
    script = (
        "import pickle, runpy, sys; found = runpy.run_path(sys.argv[1]);"
        "sys.stdout.buffer.write(pickle.dumps(found['play_every_case']()))"
    )
    ours = play_every_case()
    done = subprocess.run([sys.executable, "-c", script, __file__], capture_output=True, check=True)
    assert data_equivalence(pickle.loads(done.stdout), ours, exact=True)


def play_every_case():
    return [play(gymnasium.make(gymnasium_id(name), **options)) for name, options in CASES]


def out_of_band(thing, convert):
    buffers = []
    data = pickle.dumps(thing, 5, buffer_callback=buffers.append)
    return pickle.loads(data, buffers=[convert(buffer) for buffer in buffers])


def copies_of(thing):
    yield from (pickle.loads(pickle.dumps(thing, number)) for number in range(pickle.HIGHEST_PROTOCOL + 1))
    yield out_of_band(thing, lambda buffer: memoryview(b"." + buffer.raw())[1:])  # read-only and unaligned
    yield out_of_band(thing, lambda buffer: buffer)  # the original's own memory
    yield copy.deepcopy(thing)


def carry_on(env):
    """What an environment does from where it stands, under actions from its own generator."""
    results = [env.np_random.random()]
    for _ in range(12):
        results.append(copy.deepcopy(result := env.step(env.action_space.sample())))
        if result[2] is True:
            results.append(env.reset())
    return results


@pytest.mark.parametrize("kind", ["single", "vector", "counted", "counted vector"])
def test_each_copy_carries_on_as_the_original_would_and_leaves_it_alone(case, kind):
    task = Task.from_problem(case.problem, budget=10**6)
    env = {
        "single": case.make,
        "vector": lambda: case.make_vec(2, copy=False, max_episode_steps=3),
        "counted": task.make_env,
        "counted vector": lambda: task.make_vec(2),
    }[kind]()
    env.action_space.seed(0)
    start = env.reset(seed=0)[0]
    env.step(env.action_space.sample() * 0)
    if kind in ("single", "counted") and not case.problem.fixed_length:
        env.reset()
    played = []
    for twin in copies_of(env):
        assert twin.metadata == env.metadata and twin.metadata is not env.metadata
        played.append(carry_on(twin))
        if "counted" not in kind:
            assert np.array_equal(twin.optimal_q(start), env.optimal_q(start))
    steps = task.steps
    assert data_equivalence(played, [carry_on(env)] * len(played), exact=True)
    assert steps >= len(played) * (task.steps - steps)  # The copies' steps were counted too.


def test_stable_baselines_builds_it_by_id(case):
    sb3 = pytest.importorskip("stable_baselines3")
    from stable_baselines3.common.env_util import make_vec_env

    envs = make_vec_env(gymnasium_id(case.name), 2, env_kwargs=case.options)
    envs.reset()
    assert envs.render().shape == (2 * SIDE, SIDE, 3)
    if case.name in FAMILIES and case.options.keys() == {"size"}:
        model = sb3.PPO("MlpPolicy", gymnasium_id(case.name), policy_kwargs={"net_arch": []}, n_steps=64)
        assert model.get_env().reset().shape == (1, *model.observation_space.shape)


def test_a_picture_follows_the_observation_and_nothing_else(case):
    task, pictures = Task.from_problem(case.problem, budget=100), {}
    makers = (case.make, task.make_env), (case.make_vec, task.make_vec)
    for make in makers[0]:
        env, ended = make(render_mode="rgb_array"), True
        env.action_space.seed(0)
        for _ in range(6):
            observation, _, ended, *_ = (
                (*env.reset(seed=0), False) if ended else env.step(env.action_space.sample())
            )
            picture = env.render()
            assert (picture.shape, picture.dtype) == ((SIDE, SIDE, 3), np.uint8)
            key = case.problem.decode(case.problem.as_batch(observation)[0]).tobytes()
            assert np.array_equal(pictures.setdefault(key, picture), picture)
    assert len({picture.tobytes() for picture in pictures.values()}) == len(pictures) > 1
    for make in makers[1]:
        envs = make(2, render_mode="rgb_array")
        envs.reset(seed=0)
        assert np.array_equal(envs.render(), [next(iter(pictures.values()))] * 2)


@pytest.mark.parametrize("name", [name for name in FAMILIES if name != "gridworld"])  # Its map is no secret.
def test_a_picture_shows_nothing_hidden(name):
    envs = [gymnasium.make(gymnasium_id(name), size=4, instance=i, render_mode="rgb_array") for i in range(4)]
    start = envs[0].reset(seed=0)[0]
    assert len({env._picture(start).tobytes() for env in envs}) == 1


@pytest.mark.parametrize("mode", ["ansi", "rgb_array"])
def test_a_list_mode_collects_each_frame(case, mode):
    env, listing = case.make(render_mode=mode), case.make(render_mode=f"{mode}_list")
    frames = []
    for act in (lambda one: one.reset(seed=0), lambda one: one.step(0)):
        act(env), act(listing)
        frames.append(env.render())
    assert np.array_equal(listing.render(), frames) and listing.render() == []


def test_each_environment_has_its_own_metadata(case):
    made = {
        mode: case.make_vec(1, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode})
        for mode in AutoresetMode
    }
    assert all(envs.metadata["autoreset_mode"] is mode for mode, envs in made.items())
    assert case.make().metadata == {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}


@pytest.mark.parametrize("vectorised", [False, True])
def test_observations_belong_to_the_caller(case, vectorised):
    def run(scribble):
        env, kept, copies = case.make_vec(3) if vectorised else case.make(), [], []
        env.action_space.seed(0)
        observation, ended = env.reset(seed=0)[0], False
        for _ in range(40):
            kept += arrays(observation)
            copies += [array.copy() for array in arrays(observation)]
            for array in arrays(observation) if scribble else ():
                array[...] = 1
            restart = not vectorised and ended
            observation, _, ended, *_ = (
                (*env.reset(), False) if restart else env.step(env.action_space.sample())
            )
        return kept, copies

    kept, copies = run(scribble=False)
    assert data_equivalence(kept, copies, exact=True)
    assert data_equivalence(run(scribble=True)[1], copies, exact=True)


def test_a_reset_in_mid_episode_leaves_nothing_behind(case):
    env = case.make()
    for action in range(2):
        env.reset(seed=5)
        env.step(action)
        assert data_equivalence(play(env), play(case.make()), exact=True)


@pytest.mark.parametrize(("copy", "limit"), [(True, None), (False, None), (True, 3)])
@pytest.mark.parametrize("mode", AutoresetMode, ids=lambda mode: mode.name.lower())
def test_the_vector_environment_agrees_with_gymnasiums(case, mode, copy, limit):
    ours = case.make_vec(3, autoreset_mode=mode, copy=copy, max_episode_steps=limit)
    single = functools.partial(ProblemEnv, case.problem)
    theirs = SyncVectorEnv([lambda: TimeLimit(single(), limit or 10**9)] * 3, autoreset_mode=mode)
    assert ours.metadata["autoreset_mode"] is mode
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    ours.action_space.seed(0)
    assert data_equivalence(ours.reset(seed=7), theirs.reset(seed=7), exact=True)
    for _ in range(2 * (limit or case.problem.horizon) + 3):
        actions = ours.action_space.sample()
        result = ours.step(actions)
        assert data_equivalence(result, theirs.step(actions), exact=True)
        if mode is AutoresetMode.DISABLED and (over := result[2] | result[3]).any():
            with pytest.raises(ResetNeeded):
                ours.step(actions)
            restarted = [envs.reset(options={"reset_mask": over})[0] for envs in (ours, theirs)]
            assert data_equivalence(*restarted, exact=True)


def test_an_action_out_of_range_is_an_error_that_changes_nothing(case):
    env, envs, untouched = case.make(), case.make_vec(2), case.make_vec(2)
    task = Task.from_problem(case.problem, budget=100)
    start = env.reset(seed=0)[0]
    envs.reset(seed=0), untouched.reset(seed=0)
    for action in (-1, env.action_space.n, 2**40, 0.5):
        for step in (
            env.step,
            lambda a: envs.step(np.array([0, a])),
            functools.partial(task.simulate, start),
        ):
            with pytest.raises(InputError, match="action"):
                step(action)
    assert data_equivalence(envs.step([0, 1]), untouched.step([0, 1]), exact=True)


def test_episodes_end_by_termination_within_the_stated_bounds(case):
    problem, results = case.problem, play(case.make())
    assert not any(truncated for _, _, _, truncated, *_ in results)
    assert all(problem.observation_space.contains(result[0]) for result in results)
    played = play_batch(problem, 2000)
    lengths, returns = np.bincount(played.copy), np.bincount(played.copy, played.reward)
    assert lengths.max() <= problem.horizon
    assert lengths.min() == problem.horizon or not problem.fixed_length
    assert not played.won[~played.ended].any()
    assert (problem.is_terminal(problem.decode(played.after)) == played.ended).all()
    low, high = problem.return_range
    if case.options.get("stochastic"):  # Normal noise has no bounds.
        returns = returns.mean(keepdims=True)
    assert low - 1e-9 <= returns.min() <= returns.max() <= high + 1e-9


@pytest.mark.parametrize("name", [name for name in FAMILIES if name != "amplifier"])
def test_no_constant_policy_wins_on_all_instances(name):
    def wins(problem, action):
        played = play_batch(problem, 200, lambda observations: np.full(len(observations), action))
        return (
            played.regret.sum() / 200 < problem.low_regret.tolerance
            if problem.low_regret
            else played.won.any()
        )

    problems = [build_problem(name, size=4, instance=instance) for instance in range(12)]
    for action in range(problems[0].num_actions):
        assert not all(wins(problem, action) for problem in problems)


def test_only_goal_environments_compute_rewards(case):
    env = case.make()
    assert hasattr(env, "compute_reward") == ("goal" in case.options)
    if "goal" in case.options:
        steps = [result for result in play(env, episodes=200) if len(result) == 5]
        goals = (np.array([step[0][key] for step in steps]) for key in ("achieved_goal", "desired_goal"))
        rewards = [step[1] for step in steps]
        assert any(rewards)
        assert env.compute_reward(*goals, None).tolist() == rewards
        with pytest.raises(InputError, match="a goal has"):
            env.compute_reward([1], steps[0][0]["desired_goal"], None)


def test_the_truth_satisfies_the_bellman_equation(case):
    problem, draws, rng = case.problem, 1000, np.random.default_rng(0)
    observations = rng.permutation(visited(problem)[0])[:24]
    q = problem.optimal_q(observations)
    assert problem.optimal_value(observations) == pytest.approx(q.max(axis=1), abs=1e-12)
    actions = np.tile(np.arange(problem.num_actions).repeat(draws), len(observations))
    after, rewards, _, _ = simulate(problem, observations.repeat(q.shape[1] * draws, axis=0), actions, rng)
    rows = np.ascontiguousarray(flat(after)).reshape(len(rewards), -1)
    _, first, inverse = np.unique(
        rows.view(f"V{rows.strides[0]}").ravel(), return_index=True, return_inverse=True
    )
    targets = rewards + problem.optimal_value(flat(after)[first])[inverse]
    assert_mean(targets.reshape(*q.shape, draws), q)


def test_the_greedy_policy_earns_the_optimal_value(case):
    problem = case.problem
    played = play_batch(problem, 500, lambda observations: problem.optimal_q(observations).argmax(axis=1))
    assert_mean(np.bincount(played.copy, played.reward), problem.optimal_value(played.before[0]))
    assert played.regret == pytest.approx(0, abs=1e-12)


def test_terminal_states_are_worth_nothing(case):
    env, (_, terminal) = case.make(), visited(case.problem)
    for name in ("optimal_value", "optimal_q", "state_features", "action_features"):
        assert not hasattr(env, name) or not getattr(env, name)(terminal).any()
    with pytest.raises(InputError, match="terminal"):
        Task.from_problem(case.problem, budget=1).simulate(terminal[0], 0)


def test_one_observation_is_answered_as_a_batch_is(case):
    env, (observations, _) = case.make(), visited(case.problem)
    for name in ("optimal_value", "optimal_q", "state_features", "action_features"):
        if query := getattr(env, name, None):
            assert np.allclose(query(observations[:5]), [query(one) for one in observations[:5]])
            assert query(observations[:0]).shape == (0, *np.shape(query(observations[0])))


def test_the_regrets_of_an_episode_sum_to_its_gaps(case):
    problem, played = case.problem, play_batch(case.problem, 200)
    q = problem.optimal_q(played.before)
    gaps = (q.max(axis=1) - q[np.arange(len(q)), played.action]) * problem.tracks_regret
    assert np.bincount(played.copy, played.regret) == pytest.approx(np.bincount(played.copy, gaps), abs=1e-9)


def test_values_are_linear_wherever_features_are_offered(case):
    env, (observations, _) = case.make(), visited(case.problem)
    assert ("action_features" in case.problem.offered) == hasattr(env, "optimal_weights")
    if hasattr(env, "optimal_weights"):
        w, theta = env.optimal_weights()
        assert env.action_features(observations) @ w == pytest.approx(env.optimal_q(observations), abs=1e-9)
        assert env.state_features(observations) @ theta == pytest.approx(
            env.optimal_value(observations), abs=1e-9
        )


def test_the_simulator_agrees_with_the_environment(case):
    played = play_batch(case.problem, 2000)
    after, rewards, ended = Task.from_problem(case.problem, budget=10**6).simulate(
        played.before, played.action
    )
    changes = (flat(after).astype(float) - played.after).reshape(len(rewards), -1)
    differences = np.column_stack([rewards - played.reward, ended.astype(float) - played.ended, changes])
    for level in np.unique(played.levels):
        if len(rows := differences[played.levels == level]) >= 100:
            assert_mean(rows.T, 0.0)


def test_chance_is_the_success_rate_of_random_play(case):
    if (chance := case.problem.chance()) is not None:
        episodes = 10_000
        rate = play_batch(case.problem, episodes).won.sum() / episodes
        assert abs(rate - chance) <= SIGMAS * np.sqrt(chance * (1 - chance) / episodes)


def test_the_listed_states_hold_all_that_episodes_meet(case):
    problem, played = case.problem, play_batch(case.problem, 200)
    if "states" in problem.offered:
        task = Task.from_problem(problem, budget=1)
        for level in range(problem.horizon + 1):
            states = task.states(level)
            listed = {state.tobytes() for state in states}
            assert len(listed) == len(states)
            assert listed >= {state.tobytes() for state in played.before[played.levels == level]}
            assert not problem.is_terminal(problem.decode(states)).any()


def test_a_task_offers_no_ground_truth(case):
    task = Task.from_problem(case.problem, budget=1)
    for holder in (task, task.make_env().unwrapped, task.make_vec(2).unwrapped):
        assert not any(
            hasattr(holder, name) for name in ("optimal_value", "optimal_q", "optimal_weights", "problem")
        )


def test_stray_observations_are_refused_or_answered(case):
    env, task = case.make(), Task.from_problem(case.problem, budget=10**6)
    space = env.observation_space
    space = space["observation"] if isinstance(space, spaces.Dict) else space
    queries = [getattr(env, name, None) for name in ("optimal_value", "optimal_q", "action_features")]
    queries = [*filter(None, queries), lambda observation: task.simulate(observation, 1)[1]]
    outside = [np.full(space.shape, value) for value in (-(10**9), 10**9, np.nan, 0.5)]
    for query in queries:
        for observation in [*outside, np.zeros((*space.shape, 2, 2)), "text", None, {}, [[0], [0, 0]]]:
            with pytest.raises(InputError):
                query(observation)
    space.seed(0)
    for _ in range(50):  # within the space, but mostly of no episode
        observation = space.sample()
        for query in queries:
            with suppress(InputError):
                assert np.isfinite(query(observation)).all()


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_describes_itself_and_checks_its_options(name):
    family = built_in_family(name, {})
    least, most = family.problem_class.size_limits
    assert family.build.__doc__.count("\n") == 0
    assert list(family.ladder) == sorted(set(family.ladder))
    assert least <= family.ladder[0] < family.ladder[-1] <= most
    for options in ({"size": least - 1}, {"size": most + 1}, {"size": "4"}, {"instance": -1}, {"sise": 4}):
        with pytest.raises(InputError, match=r"size|instance"):
            build_problem(name, **options)
