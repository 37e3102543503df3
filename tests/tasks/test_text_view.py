"""The text view, against the formula itself and an independent tally."""

import itertools
import re
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import Corridor

import hardrl
from hardrl import InputError, Stop
from hardrl.sat.solver import solve
from hardrl.tasks.families import built_in_family


def solution_of(task):
    return "".join(str(int(value)) for value in solve(task.formula))


@pytest.mark.parametrize("feedback", ["pass", "count", "which"])
def test_every_answer_gets_the_reward_and_feedback_that_the_formula_gives(feedback):
    task = hardrl.make_task("aggregate", 3)
    view, clauses = task.make_text(feedback), list(task.formula)
    for episodes, bits in enumerate(itertools.product((0, 1), repeat=6), start=1):
        failing = [
            number
            for number, clause in enumerate(clauses, start=1)
            if not any(bits[abs(literal) - 1] == (literal > 0) for literal in clause)
        ]
        reward, said = view.check(str(bits))
        holding = len(clauses) - len(failing)
        told = {"pass": [], "count": [holding, len(clauses)], "which": failing}[feedback] if failing else []
        assert list(map(int, re.findall(r"\d+", said))) == told and (said == "Pass.") == (not failing)
        assert reward == pytest.approx(float(not failing) if feedback == "pass" else holding / len(clauses))
        assert (task.episodes, task.steps) == (episodes, 6 * episodes)


@pytest.mark.parametrize("feedback", ["pass", "count", "which"])
def test_the_prompt_is_the_same_for_every_instance_unless_it_shows_the_formula(feedback):
    tasks = [hardrl.make_task("aggregate", 6, seed) for seed in range(4)]
    assert len({task.make_text(feedback).prompt for task in tasks}) == 1
    assert len({task.make_text(feedback, show_formula=True).prompt for task in tasks}) > 1


@pytest.mark.parametrize(
    ("answer", "digits"),
    [
        ("0110", "0110"),
        ("First 1111, but no: [0, 1, 1, 0].", "0110"),
        ("**0 1 1 0**\nThat took 10 tries, 25 ms", "0110"),
        ("0110, 12 in all", "0110"),
        ("Attempt 1 0110", "0110"),
        ("I try 1111. Better: 0110, 1 change.", "0110"),
        ("01101", None),
        ("20110", None),
        ("", None),
        ([{"role": "assistant", "content": "0110"}, {"role": "tool", "content": "1111"}], "0110"),
        ([{"role": "assistant", "content": [{"type": "text", "text": "0110"}]}], "0110"),
        ([{"role": "assistant", "content": None, "tool_calls": []}], None),
    ],
)
def test_the_answer_is_the_last_run_of_the_right_length(answer, digits):
    assert hardrl.make_task("aggregate", 2).make_text().parse(answer) == (digits and list(map(int, digits)))


def test_a_batch_costs_its_size_whatever_it_holds_and_may_overshoot_a_cap():
    source = built_in_family("aggregate", {}).source(2, 0)
    task = hardrl.Task(source, budget=10, cap=4, stops_on_success=True)
    view, right = task.make_text(), solution_of(task)
    assert view.reward(prompts=["", ""], completions=["no idea", "?"], completion_ids=[[], []]) == [0.0, 0.0]
    with pytest.raises(Stop):
        view.reward(["", "", "", right, "", ""])
    assert (task.episodes, task.steps, task.solved, task.largest_batch) == (8, 32, True, 6)


def test_threads_may_check_answers_at_once():
    task = hardrl.make_task("aggregate", 10)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(task.make_text().check, ["0" * 20] * 2000))
    assert (task.episodes, task.steps) == (2000, 40_000)


def test_a_batch_past_the_budget_is_not_played():
    task = hardrl.make_task("aggregate", 2, budget=2)
    with pytest.raises(Stop):
        task.make_text().reward([solution_of(task)] * 3)
    assert (task.episodes, task.solved) == (0, False)


class Stated(Corridor):
    horizon = 3


@pytest.mark.parametrize("family", ["needle", "needle,actions=3", "deep-sea", Stated])
def test_exactly_one_sequence_of_choices_passes(family):
    task = hardrl.make_task(family, 3)
    view = task.make_text()
    answers = list(map("".join, itertools.product(view.digits, repeat=3)))
    assert sum(view.reward(answers)) == 1 and task.solved and task.episodes == len(answers)


@pytest.mark.parametrize(
    ("family", "feedback", "cause"),
    [
        ("aggregate", "counts", "Did you mean count"),
        ("needle", "count", "only a family with a formula"),
        ("needle,actions=11", "pass", "2 to 10 actions"),
        ("flip", "pass", "fixed sequence of choices"),
        ("deep-sea,stochastic=True", "pass", "fixed sequence of choices"),
        (Corridor, "pass", "fixed sequence of choices"),
    ],
)
def test_what_has_no_text_form_is_refused(family, feedback, cause):
    with pytest.raises(InputError, match=cause):
        hardrl.make_task(family, 4).make_text(feedback)


def test_what_is_no_answer_or_past_the_limits_is_refused_and_costs_nothing():
    task, endless = hardrl.make_task("aggregate", 2), {}
    view, endless["content"] = task.make_text(), [endless]
    for call, answer, cause in [
        (view.check, endless, "16 levels"),
        (view.check, "0" * (2**24 + 1), "past the limit"),
        (view.check, b"0110", "not bytes"),
        (view.reward, None, "list of completions"),
    ]:
        with pytest.raises(InputError, match=cause):
            call(answer)
    assert task.episodes == 0


def test_a_long_run_of_digits_takes_memory_like_its_text():
    view, answer = hardrl.make_task("aggregate", 2).make_text(), "0" * 10**6 + " 0110"
    tracemalloc.start()
    try:
        assert view.parse(answer) == [0, 1, 1, 0]
        assert tracemalloc.get_traced_memory()[1] < 10 * len(answer)
    finally:
        tracemalloc.stop()
