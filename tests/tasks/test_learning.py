"""Learning and not luck: `until`, `evaluate`, logged curves, and success by the return."""

import time
from contextlib import suppress

import gymnasium
import numpy as np
import pandas as pd
import pytest
from helpers import Corridor

import hardrl
from hardrl.records.criteria import Until, parse_until
from hardrl.sat.solver import solve
from hardrl.tasks.counting.counter import Counter
from hardrl.tasks.counting.layout import EPISODE
from hardrl.tasks.counting.rules import count_lanes


@pytest.mark.parametrize("text", ["90%/50", " 90 % / 50", "0.9/50", ".9/50", "45/50", "90.0%/50"])
def test_a_criterion_may_be_typed_in_several_ways(text):
    assert parse_until(text) == (45, 50, "90%/50")


@pytest.mark.parametrize("text", ["90", "90/50", "0%/50", "101%/50", "90%/0", "90%/1000000", "x", "", 0.9])
def test_a_criterion_that_means_nothing_is_refused(text):
    with pytest.raises(hardrl.InputError, match="until"):
        parse_until(text)


def test_the_window_follows_the_order_of_beginnings_as_brute_force_does():
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(300):
        won, order, span = rng.random(14) < 0.5, rng.permutation(14), int(rng.integers(1, 8))
        wins, counter = int(rng.integers(1, span + 1)), Counter()
        counter.start(14, 14, np.zeros(0), None, True, Until(wins, span, ""))
        lanes, actions, zeros, never = (
            np.zeros(14, EPISODE),
            np.zeros(14, int),
            np.zeros(14),
            np.zeros(14, bool),
        )
        count_lanes(counter.arrays, lanes, actions, zeros, zeros, never, never, False)
        known = np.zeros(14)
        for i in order:
            known[i] = won[i]
            is_met = np.convolve(known, np.ones(span), "valid").max() >= wins
            step = lanes[i : i + 1], actions, zeros, zeros, ~never, won[i : i + 1], False
            assert bool(count_lanes(counter.arrays, *step)) == is_met
            if is_met:
                break
        outcomes.append(is_met)
    assert len(set(outcomes)) == 2


def play(env, actions):
    env.reset()
    return [env.step(action) for action in actions][-1][4]["is_success"]


def repeats_its_first_success(task):
    rng, env = np.random.default_rng(task.seed), task.make_env()
    while not play(env, attempt := rng.integers(2, size=task.horizon)):
        pass
    task.record(first=task.episodes)
    while True:
        play(env, attempt)


def test_a_guesser_runs_out_of_budget_where_one_that_repeats_its_success_is_solved(tmp_path):
    settings = {"sizes": [4], "seeds": 6, "out": tmp_path}
    agents = ["random", repeats_its_first_success, "resolution"]
    runs = hardrl.sweep("aggregate", agents, until="90%/50", **settings).runs
    assert runs["status"].tolist() == ["budget"] * 6 + ["solved"] * 12
    assert (runs["episodes"] == np.maximum(runs["first"] + 44, 50))[6:12].all()
    result = hardrl.sweep("aggregate", ["random"], until="45/50", **settings)
    assert "does not repeat them reliably" in result.summary()["agents"]["random"]["diagnosis"]
    for one in (result, hardrl.fit(tmp_path / "runs.csv")):
        assert "90% success over 50" in str(one.compare("random", "resolution"))
    with pytest.raises(hardrl.InputError, match="another criterion"):
        hardrl.fit(pd.concat([runs, runs.drop(columns="until").assign(size=5)]))
    for other in (None, "80%/50"):
        with pytest.raises(hardrl.InputError, match="until 90%/50, not until"):
            hardrl.sweep("aggregate", ["random"], until=other, set_aside=True, **settings)


def test_abandoned_episodes_and_malformed_answers_are_failures():
    for fail in (lambda env, view: (env.reset(), env.step(0)), lambda env, view: view.check("pass")):
        task = hardrl.make_task("aggregate", 2, until="90%/10")
        env, view, solution = task.make_env(), task.make_text(), solve(task.formula).astype(int)
        for _ in range(30):
            assert play(env, solution)
            fail(env, view)
        assert task.episodes == 60 and not task.solved


def test_a_malformed_answer_may_complete_the_first_window():
    task = hardrl.make_task("aggregate", 2, until="90%/10")
    answer = "".join(map(str, solve(task.formula).astype(int)))
    task.make_text().reward([answer] * 9 + ["pass"])
    assert task.solved


def test_a_window_that_the_budget_cannot_hold_is_refused():
    with pytest.raises(hardrl.InputError, match="budget of at least 50"):
        hardrl.make_task("aggregate", 2, budget=49, until="90%/50")


def test_an_evaluation_is_off_the_count_and_agrees_with_chance():
    task, rng = hardrl.make_task("aggregate", 2, budget=1, stops_on_success=True), np.random.default_rng(0)
    solution = solve(task.formula)
    assert task.evaluate(lambda seen: int(solution[np.count_nonzero(seen[: task.horizon])])) == 1
    assert task.evaluate(lambda seen: rng.integers(2), episodes=2000) == pytest.approx(1 / 4, abs=0.04)
    assert (task.episodes, task.steps, task.solved, task.records) == (
        0,
        0,
        False,
        {"evaluated_episodes": 2020},
    )


def test_an_evaluation_normalises_as_the_models_training_did():
    sb3 = pytest.importorskip("stable_baselines3")
    task, wrappers = hardrl.make_task("deep-sea", 2), sb3.common.vec_env
    envs = wrappers.VecNormalize(wrappers.DummyVecEnv([task.make_env]))
    model, seen = sb3.PPO("MlpPolicy", envs), []
    envs.obs_rms.mean -= 5
    model.policy.predict = lambda observation, *_: (seen.append(observation) or 0, None)
    task.evaluate(model, episodes=1)
    assert np.min(seen) > 4.9 and task.steps == 0


def evaluates_slowly(task):
    def slow(observation):
        time.sleep(0.4)
        return 0

    task.record(share=task.evaluate(slow, episodes=1))
    hardrl.agents.random(task)


def test_an_evaluation_is_off_the_clock():
    runs = hardrl.sweep("aggregate", [evaluates_slowly], sizes=[2], seeds=1, timeout=1).runs
    assert runs[["status", "evaluated_episodes"]].values.tolist() == [["solved", 1]]


def logs(task):
    env = task.make_env(reward="clauses")
    while True:
        play(env, np.zeros(task.horizon, int))
        task.log(twice=np.float32(2 * task.episodes), success=0.5, broken=np.nan)


def test_curves_are_stored_thinned_and_true(tmp_path):
    hardrl.sweep("aggregate", [logs], sizes=[12], seeds=1, budget=2000, out=tmp_path)
    curves = hardrl.load_result(tmp_path).analysis.record.runs[0].curves
    assert curves.keys() == {"success", "return", "twice", "logged success"}
    episodes, means = np.array(curves["twice"]).T
    assert len(episodes) < 150 and episodes[-1] == curves["success"][-1][0] == 2000
    assert means.tolist() == (episodes + np.r_[0, episodes[:-1]] + 1).tolist()
    assert {value for _, value in curves["success"]} == {0} and curves["return"][-1][1] < 0


def test_the_curves_of_a_vector_environment_add_up_to_its_rewards():
    task, total = hardrl.make_task("aggregate", 3, budget=800), 0
    envs = task.make_vec(8, reward="clauses")
    envs.reset()
    with suppress(hardrl.Stop):
        while True:
            total += envs.step(envs.action_space.sample())[1].sum()
    episodes, means = np.array(task.curves()["return"]).T
    assert means @ np.diff(episodes, prepend=0) == pytest.approx(total, abs=0.1)
    with pytest.raises(hardrl.InputError, match="single numbers"):
        task.log(loss=np.zeros(2))


class PaysTenths(gymnasium.Wrapper):
    """It pays 0.1 for each right bit, and never says what a success is."""

    def __init__(self, size, instance):
        super().__init__(Corridor(size, instance))

    def step(self, action):
        reward = 0.1 * (action == self.env.secret[self.env.level])
        observation, _, ended, *_ = self.env.step(action)
        return observation, reward, ended, False, {}


def test_success_may_be_defined_by_the_return():
    settings = {"sizes": [3, 10], "seeds": 2, "jobs": 1}
    with pytest.raises(hardrl.InputError, match="--success-return"):
        hardrl.sweep(PaysTenths, ["random"], **settings)
    by_return = hardrl.sweep(PaysTenths, ["random"], success_return=lambda size: size / 10, **settings).runs
    by_info = hardrl.sweep(Corridor, ["random"], **settings).runs
    assert by_return["episodes"].tolist() == by_info["episodes"].tolist()
    assert set(by_return["status"]) == {"solved"}
    unreachable = hardrl.sweep(PaysTenths, ["random"], success_return=5, budget=20, **settings)
    assert "No episode reached" in unreachable.summary()["agents"]["random"]["diagnosis"]
    with pytest.raises(hardrl.InputError, match="defines success itself"):
        hardrl.make_task("aggregate", 2, success_return=1)


def searches_by_evaluating(task):
    """Its counted cost is one episode at every size."""
    for number in range(2**task.size):
        keys = (number >> np.arange(task.horizon)) & 1
        if task.evaluate(
            policy := lambda seen, keys=keys: int(keys[np.count_nonzero(seen[: len(keys)])]), 30
        ):
            break
    return policy


def test_evaluations_are_no_way_round_the_count():
    result = hardrl.sweep("aggregate", {"a": searches_by_evaluating}, sizes=[9], seeds=3, jobs=1)
    assert "`task.evaluate`" in result.growth["a"].reason
    flat = pd.concat([result.runs.assign(size=2**power) for power in range(1, 8)])
    assert hardrl.fit(flat).growth["a"].verdict == "inconclusive"
    assert hardrl.fit(flat.drop(columns="evaluated_episodes")).growth["a"].verdict == "polynomial"


def test_an_agent_that_makes_an_environment_and_never_steps_it_is_told_so():
    result = hardrl.sweep("aggregate", [lambda task: task.make_env()], sizes=[2], seeds=1)
    assert "took no step on its task" in result.growth["<lambda>"].reason
