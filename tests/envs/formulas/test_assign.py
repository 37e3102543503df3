import itertools

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hardrl
from hardrl import Cnf, InputError
from hardrl.sat.generators import random_cnf


@st.composite
def formulas(draw):
    n = draw(st.integers(1, 5))
    literal = st.integers(-n, n).filter(bool)
    return Cnf(draw(st.lists(st.lists(literal, max_size=4), max_size=8)), num_vars=n)


def status(clause, prefix):
    known = [bool(prefix[abs(lit) - 1]) == (lit > 0) for lit in clause if abs(lit) <= len(prefix)]
    return 1 if any(known) else -1 if len(known) == len(clause) else 0


def literal_observation(formula, prefix):
    unset = [0] * (formula.num_vars - len(prefix))
    return [2 * bit - 1 for bit in prefix] + unset + [status(clause, prefix) for clause in formula]


def literal_reward(formula, prefix, action, charged):
    before, after = ([status(clause, p) for clause in formula] for p in (prefix, (*prefix, action)))
    won = len(prefix) + 1 == formula.num_vars and -1 not in after
    return won - charged * (after.count(-1) - before.count(-1)) / max(len(after), 1)


def literal_q(formula, prefix, charged):
    if len(prefix) == formula.num_vars:
        return [0, 0]
    return [
        literal_reward(formula, prefix, action, charged) + max(literal_q(formula, (*prefix, action), charged))
        for action in (0, 1)
    ]


@given(formulas(), st.booleans(), st.sampled_from(["clauses", "assignment"]))
def test_every_path_agrees_with_brute_force(formula, charged, observation):
    reward = "clauses" if charged else "sparse"
    env = gymnasium.make("hardrl/Assign-v0", formula=formula, reward=reward, observation=observation)
    seen, width = {(): env.reset()[0]}, env.observation_space.shape[0]
    for path in itertools.product((0, 1), repeat=formula.num_vars):
        env.reset()
        for level, action in enumerate(path):
            seen[path[: level + 1]], paid, terminated, truncated, info = env.step(action)
            assert paid == pytest.approx(literal_reward(formula, path[:level], action, charged))
            assert (terminated, truncated) == (level + 1 == formula.num_vars, False)
        assert info["is_success"] == all(status(clause, path) == 1 for clause in formula)
    batch = np.array(list(seen.values()))
    assert batch.tolist() == [literal_observation(formula, prefix)[:width] for prefix in seen]
    q = np.array([literal_q(formula, prefix, charged) for prefix in seen])
    np.testing.assert_allclose(env.unwrapped.optimal_q(batch), q, atol=1e-12)
    np.testing.assert_allclose(env.unwrapped.optimal_value(batch), q.max(axis=1), atol=1e-12)
    assert env.unwrapped.optimal_value(batch[0]) == pytest.approx(q[0].max())


@pytest.mark.parametrize(("n", "m"), [(5, 11), (9, 38), (20, 44), (63, 2), (64, 256), (70, 301), (130, 77)])
def test_observations_are_right_at_every_word_boundary(n, m):
    rng = np.random.default_rng(n)
    formula, actions = random_cnf(n, m, rng), rng.integers(2, size=(3, n))
    envs = gymnasium.make_vec("hardrl/Assign-v0", num_envs=3, formula=formula)
    envs.reset()
    for level in range(n):
        observations = envs.step(actions[:, level])[0]
        assert observations.tolist() == [literal_observation(formula, row[: level + 1]) for row in actions]


@pytest.mark.parametrize("reward", ["sparse", "clauses"])
@pytest.mark.parametrize("m", [25, 26, 90, 121, 122, 123])
def test_a_batch_pays_and_restarts_alike_inside_and_outside_the_loop_for_one_block(m, reward):
    rng = np.random.default_rng(m)
    formula = Cnf([clause for clause in random_cnf(6, 2 * m, rng) if max(clause) > 0][:m], 6)
    assert len(formula) == m
    paths = np.vstack([np.ones(6, int), rng.integers(2, size=(33, 6))])
    envs = gymnasium.make_vec("hardrl/Assign-v0", num_envs=len(paths), formula=formula, reward=reward)
    start = envs.reset()[0]
    for level in range(6):
        observations, paid, ended, _, info = envs.step(paths[:, level])
        assert observations.tolist() == [literal_observation(formula, path[: level + 1]) for path in paths]
        expected = [literal_reward(formula, path[:level], path[level], reward == "clauses") for path in paths]
        assert paid == pytest.approx(expected) and ended.tolist() == [level == 5] * len(paths)
    assert info["is_success"][0] and not info["is_success"].all()
    assert np.array_equal(envs.step(paths[:, 0])[0], start)
    for stray in (-1, 2, -(2**63), 2**63 - 1):
        with pytest.raises(InputError, match=f"not {stray}"):
            envs.step([0] * 33 + [stray])


def test_a_path_is_a_formula_and_no_variables_is_refused(tmp_path):
    (tmp_path / "f.cnf").write_text("p cnf 2 1\n1 -2 0\n")
    env = gymnasium.make("hardrl/Assign-v0", formula=tmp_path / "f.cnf", render_mode="ansi")
    env.reset()
    env.step(0)
    assert env.render() == "variables 0.\nclauses   .\n"
    env.step(1)
    assert env.render() == "variables 01\nclauses   x\n"
    with pytest.raises(InputError, match="no variables"):
        gymnasium.make("hardrl/Assign-v0", formula=Cnf([], num_vars=0))


@pytest.mark.parametrize(
    ("observation", "cause"),
    [([0, 1, 0], "after an unset"), ([2, 0, 0], "outside"), ([1, 0], "shape"), ([0.5, 0, 0], "fractions")],
)
def test_truth_refuses_what_is_no_observation(observation, cause):
    env = gymnasium.make("hardrl/Assign-v0", formula=Cnf([[1, 2]]))
    with pytest.raises(InputError, match=cause):
        env.unwrapped.optimal_q(observation)


@pytest.mark.parametrize("goal", ["state", "clauses"])
def test_relabelling_with_the_last_goal_pays_only_the_last_step(goal):
    env = gymnasium.make("hardrl/Aggregate-v0", size=2, goal=goal)
    for path in itertools.product((0, 1), repeat=4):
        env.reset()
        steps = [env.step(action) for action in path]
        achieved, desired = (
            np.array([s[0][key] for s in steps]) for key in ("achieved_goal", "desired_goal")
        )
        assert env.unwrapped.compute_reward(achieved, desired, None).tolist() == [s[1] for s in steps]
        assert env.unwrapped.compute_reward(achieved, achieved[[-1] * 4], None).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("options", [{}, {"part": "random"}, {"cnf": [Cnf([[1, 2], [-2]]), Cnf([[1, 2]])]}])
def test_exactly_one_value_of_each_key_is_extendable_and_chance_is_exact(options):
    for instance in range(4):
        env = gymnasium.make("hardrl/Aggregate-v0", size=2, instance=instance, **options).unwrapped
        paths = itertools.product((0, 1), repeat=env.horizon)
        solutions = [path for path in paths if env.formula.satisfied_by(np.array(path, bool))]
        assert {path[:2] for path in solutions} == {tuple(env.problem.keys)}
        assert env.problem.chance() == len(solutions) / 2**env.horizon


def test_keys_are_fair_coins_that_the_agents_seed_does_not_predict():
    agreements, ones = [], []
    for seed in range(100):
        keys = gymnasium.make("hardrl/Aggregate-v0", size=16, instance=seed).unwrapped.problem.keys
        guesses = [
            np.random.default_rng(s).integers(2, size=16)
            for s in (seed, hardrl.make_task("aggregate", 16, seed).seed)
        ]
        agreements.append(np.mean(guesses == keys, axis=1))
        ones.append(keys.mean())
    # Each mean is over 1,600 coins, so 0.05 is four standard errors.
    np.testing.assert_allclose([*np.mean(agreements, axis=0), np.mean(ones)], 0.5, atol=0.05)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": 0}, "at least 1"),
        ({"size": 10**9}, "past the limit"),
        ({"part": "lokc"}, "Did you mean lock"),
        ({"sise": 3}, "Did you mean size"),
        ({"goal": "state", "reward": "clauses"}, "cannot be combined"),
        ({"num_envs": 10**8}, "past the limit"),
        ({"num_envs": 10**6, "size": 2000}, "GiB"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        gymnasium.make_vec("hardrl/Aggregate-v0", **options)
