"""Sweeps that plan themselves, with real agents in real workers."""

import json
import os
import re
import shlex

import numpy as np
import pytest
from helpers import Corridor, run_cli, untimed, write

import hardrl


def hill_climber(task, rate=None):
    rng, env = np.random.default_rng(task.seed), task.make_env(reward="clauses")
    best, best_return = rng.integers(2, size=task.horizon), -np.inf
    while True:
        attempt = best ^ (rng.random(task.horizon) < (rate or 1 / task.horizon))
        env.reset()
        total = sum(env.step(action)[1] for action in attempt.tolist())
        if total >= best_return:
            best, best_return = attempt, total


def with_a_fixed_rate(task):
    hill_climber(task, rate=0.1)


def guesses_in_batches(task):
    envs = task.make_vec(64)
    while True:
        envs.reset()
        for _ in range(task.horizon):
            envs.step(envs.action_space.sample())


def crashes_now_and_then(task):
    if task.seed % 4 == 1:
        raise RuntimeError("now")
    hardrl.agents.resolution(task)


def gives_up(task):
    env = task.make_env()
    for _ in range(300):
        env.reset()
        while not env.step(env.action_space.sample())[2]:
            pass


def verdicts(result):
    return {label: growth.verdict for label, growth in result.growth.items()}


@pytest.mark.slow
def test_a_hill_climber_is_exponential_unless_its_rate_falls_with_the_size():
    result = hardrl.sweep("aggregate", [with_a_fixed_rate, hill_climber])
    assert verdicts(result) == {"with_a_fixed_rate": "exponential", "hill_climber": "polynomial"}
    assert "sizes 2 to 128" in result.growth["hill_climber"].reason


def test_batches_crashes_and_giving_up():
    result = hardrl.sweep("aggregate", [guesses_in_batches, crashes_now_and_then, gives_up])
    assert list(verdicts(result).values()) == ["exponential", "polynomial", "exponential"]
    assert {"crashed", "gave-up"} < set(result.runs["status"])
    batches = result.runs[result.runs["agent"] == "guesses_in_batches"]
    assert (batches["episodes"] % 64 == 0).all() and (batches["episodes"] < batches["cap"] + 64).all()


@pytest.mark.parametrize(
    ("family", "expected", "settings"),
    [
        ("deep-sea", {"random": "exponential", "ucbvi": "polynomial"}, {}),
        ("linear-mdp", {"lsvi-ucb": "polynomial"}, {}),
        ("aggregate", {"random": "exponential", "resolution": "polynomial"}, {"cost": "steps"}),
    ],
)
@pytest.mark.slow
def test_other_families_and_units(family, expected, settings):
    assert verdicts(hardrl.sweep(family, list(expected), **settings)) == expected


def peeks(task):
    task.record(budget=task.budget, remaining=task.remaining)
    hardrl.agents.random(task)


def test_a_cap_ends_a_run_and_the_agent_never_sees_it():
    one, three = (hardrl.sweep("aggregate", [peeks], jobs=jobs) for jobs in (1, 3))
    runs, unsolved = one.runs, one.runs[one.runs["status"] != "solved"]
    assert untimed(one) == untimed(three)
    assert set(runs["budget"]) == set(runs["remaining"]) == {10_000}
    assert set(unsolved["status"]) == {"budget"} and unsolved["episodes"].equals(unsolved["cap"])
    assert unsolved["cap"].min() < unsolved["cap"].max() == 10_000


class TellingCorridor(Corridor):
    """Its last observation shows the secret, and it cannot be built past size 50."""

    def __init__(self, size, instance=0):
        if size > 50:
            raise ValueError("too long")
        super().__init__(size, instance)

    def step(self, action):
        observation, *rest = super().step(action)
        return (self.secret.astype(np.int8) if rest[1] else observation, *rest)


def looks_and_repeats(task):
    env, guess = task.make_env(), [0] * task.size
    while True:
        env.reset()
        guess = [env.step(int(bit))[0] for bit in guess][-1]


def test_on_a_users_family_chance_is_measured_and_the_ladder_ends_where_the_family_does(tmp_path):
    result = hardrl.sweep(TellingCorridor, [looks_and_repeats, gives_up], out=tmp_path)
    assert verdicts(result) == {"looks_and_repeats": "polynomial", "gives_up": "exponential"}
    assert set(result.runs["agent"]) == result.summary()["agents"].keys() == verdicts(result).keys()
    assert (result.runs["size"].max(), "crashed" in set(result.runs["status"])) == (48, False)
    growth = result.growth["looks_and_repeats"]
    assert (
        "could start at size 64: ValueError: too long" in growth.reason
        and "faster than chance" in growth.chance_note
    )
    assert result.analysis.chance.costs[4] == pytest.approx(16, rel=0.6)
    assert hardrl.load_result(tmp_path).summary() == result.summary()


def test_a_grid_measures_chance_too_and_gains_no_run_by_it():
    result = hardrl.sweep(TellingCorridor, [looks_and_repeats], sizes=[2, 4, 8, 16, 32], seeds=8)
    assert (len(result.runs), verdicts(result)) == (40, {"looks_and_repeats": "polynomial"})


def logs_its_runs(task, log, reads_budget):
    with open(log, "a") as file:
        print(task.budget if reads_budget else "", file=file)
    hardrl.agents.random(task)


@pytest.mark.parametrize("reads_budget", [False, True])
def test_a_larger_budget_keeps_the_runs_that_it_cannot_change(tmp_path, reads_budget):
    log = tmp_path / "log"

    def sweep(budget, out):
        log.write_text("")
        agent = {"a": lambda task: logs_its_runs(task, str(log), reads_budget)}
        return hardrl.sweep("aggregate", agent, sizes=[3, 7], seeds=5, budget=budget, out=out)

    solved = (sweep(60, tmp_path / "out").runs["status"] == "solved").sum()
    raised = sweep(2000, tmp_path / "out")
    assert 5 <= solved < 10 and log.read_text().count("\n") == (10 if reads_budget else 10 - solved)
    assert untimed(raised) == untimed(sweep(2000, None))


def test_an_inconclusive_sweep_prints_the_command_that_decides_it(tmp_path):
    first = run_cli(
        "sweep", "aggregate", "--agent", "resolution", "--sizes", "2-4", "--out", "my runs", cwd=tmp_path
    )
    command = re.search(r"^  (hardrl sweep .*)$", first.stdout, re.MULTILINE)[1]
    summary = json.loads((tmp_path / "my runs" / "summary.json").read_text())["agents"]["resolution"]
    assert (summary["verdict"], summary["next_command"]) == ("inconclusive", command)
    assert re.search(r"in about [\d,]+ episodes", summary["reason"])

    second = run_cli(*shlex.split(command)[1:], "--expect", "polynomial", cwd=tmp_path)
    assert second.returncode == 0, second.stdout + second.stderr


def test_progress_comes_as_plain_lines_in_a_log(tmp_path):
    done = run_cli(
        "sweep", "aggregate", "--agent", "random", "--out", tmp_path, env=os.environ | {"TERM": "xterm"}
    )
    assert re.search(r"\d+ runs, about \d+ \w+ left; random: odds [\d.,]+ to 1", done.stderr), done.stderr
    assert "\x1b" not in done.stderr and "\r" not in done.stderr


def test_a_family_of_files_is_never_advised_a_size_that_it_lacks(tmp_path):
    files = [write(tmp_path / f"{count}.cnf", f"p cnf {count} 1\n1 2 3 0\n") for count in (3, 4, 5)]
    result = hardrl.sweep("flip", ["random"], cnf=files, out=tmp_path / "out")
    assert "larger problems than this family has" in result.growth["random"].reason
    assert len(result.runs) < 350
