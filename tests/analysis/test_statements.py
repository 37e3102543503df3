"""Each printed sentence is true of the runs behind it."""

import numpy as np
import pytest

import hardrl
from hardrl.growth import fit_growth
from hardrl.report.text import chance_text, growth_text
from hardrl.sat.solver import solve


def exact(cost, sizes):
    sizes = np.repeat(sizes, 20).astype(float)
    return fit_growth(sizes, cost(sizes), np.ones(len(sizes), bool))


def test_a_polynomial_verdict_names_the_exponentials_that_it_beat():
    reason = exact(lambda k: 1000 * 1.03**k - 999, range(2, 66, 2)).reason
    assert "any exponential" not in reason
    assert "c + a·b^size with c ≥ 0" in exact(lambda k: k, range(2, 66, 2)).reason


def test_a_degree_is_given_once():
    growth = exact(lambda k: k**4.1, [2, 4, 8, 16])
    assert "degree 4.1" in growth_text(growth) and "4.0" not in growth.reason


@pytest.mark.parametrize("costs", [[3, 3], [2, 6]])
def test_two_quick_runs_make_no_claim_about_chance(costs):
    note = fit_growth([4, 4], costs, [True, True], chance={4: 16}).chance_note
    assert "too few runs to tell" in note


def test_random_play_is_seldom_said_to_beat_chance():
    rng = np.random.default_rng(0)
    notes = [
        fit_growth([4] * count, rng.geometric(1 / 16, count), [True] * count, chance={4: 16}).chance_note
        for count in rng.integers(1, 8, 1000)
    ]
    assert sum("times faster" in note for note in notes) <= 10


def playing(task, choose):
    """Play `choose(episode, solution, rng)` for ever. Knowing the solution makes each habit exact."""
    env, rng, solution = task.make_env(), np.random.default_rng(task.seed), solve(task.formula).astype(int)
    while True:
        env.reset()
        for action in choose(task.episodes, solution, rng).tolist():
            env.step(action)


def flipped(solution, rows):
    return np.where(rows, 1 - solution, solution)


def one_key_wrong(task):
    playing(task, lambda _, solution, rng: flipped(solution, np.arange(len(solution)) == 0))


def wrong_keys_and_noise(task):
    def choose(_, solution, rng):
        return np.r_[1 - solution[: task.size], rng.integers(2, size=task.size)]

    playing(task, choose)


def born_knowing(task):
    playing(task, lambda _, solution, rng: flipped(solution, rng.random(len(solution)) > 0.9))


def improving(task):
    def choose(episode, solution, rng):
        return flipped(solution, rng.random(len(solution)) < max(0.1, 0.5 - episode / 200))

    playing(task, choose)


def wins_after_a_square(task):
    def choose(episode, solution, rng):
        return solution if episode >= task.size**2 else rng.integers(2, size=len(solution))

    playing(task, choose)


@pytest.fixture(scope="module")
def habits():
    agents = [one_key_wrong, wrong_keys_and_noise, born_knowing, improving, "random"]
    result = hardrl.sweep("aggregate", agents, sizes=[8, 16, 96], seeds=4, budget=300)
    return result.runs, {agent.label: agent.diagnosis for agent in result.analysis.agents}


@pytest.mark.parametrize(
    ("agent", "said", "unsaid"),
    [
        ("one_key_wrong", "It is stuck", "larger budget"),
        ("wrong_keys_and_noise", "It is stuck", "were new"),
        ("born_knowing", "no gain from its failures", "It learns"),
        ("improving", "It learns from its failures", "repeats"),
        ("random", "gains nothing measurable", "repeats"),
    ],
)
def test_diagnoses(habits, agent, said, unsaid):
    assert said in habits[1][agent] and unsaid not in habits[1][agent]


def test_only_choices_that_affect_success_make_an_attempt_new(habits):
    new = habits[0].query("size == 96").groupby("agent")["new_attempts"].mean()
    assert (new["wrong_keys_and_noise"], new["random"]) == (pytest.approx(1 / 300), 1)


def test_a_polynomial_that_outgrows_the_budget_is_told_to_raise_it():
    result = hardrl.sweep("aggregate", [wins_after_a_square], sizes=[4, 6, 8, 12, 16, 20, 32], budget=500)
    agent = result.analysis.agents[0]
    assert agent.growth.verdict == "polynomial"
    assert "exceeds what the budget allows. Raise the budget" in agent.diagnosis


def test_random_play_that_has_tried_most_attempts_is_not_said_to_repeat_itself():
    result = hardrl.sweep("aggregate", ["random"], sizes=[6], seeds=60, budget=150)
    assert result.runs.query("status == 'budget'")["new_attempts"].max() < 0.5
    assert "repeats" not in result.analysis.agents[0].diagnosis


def test_a_slow_learner_that_mostly_repeats_itself_is_not_stuck():
    def wins_after_repeating(task):
        playing(task, lambda episode, solution, rng: solution ^ (episode < 2**task.size))

    result = hardrl.sweep("aggregate", [wins_after_repeating], sizes=[4, 8, 12], seeds=2, budget=500)
    assert "stuck" not in result.analysis.agents[0].diagnosis


def test_a_small_size_does_not_speak_for_large_ones():
    sizes, costs = [2] * 20 + [64] * 2, [4] * 20 + [60] * 2
    note = fit_growth(sizes, costs, [True] * 22, chance={2: 4}).chance_note
    assert note.startswith("At size 2") and "no better than chance" not in note
    beaten = fit_growth(sizes, costs, [True] * 22, chance={2: 4, 64: 6000}, chance_is_lower_bound={64})
    assert chance_text(beaten) == "< 0.01× at size 64"
