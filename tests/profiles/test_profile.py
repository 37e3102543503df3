"""A profile answers its questions only where the runs faced them."""

import json

import pytest
from helpers import run_cli

import hardrl
from hardrl.analysis.summary import analyse
from hardrl.profiles.answers import DENSE_SIGNAL, EXPLORATION, FAILURE, answer
from hardrl.records.runs import Run, RunSpec, Status
from hardrl.records.store import Record


def words(profile, label):
    return {question: cell.word for question, cell in profile.answers[label].items()}


def analysis_of(cost, **fields):
    """Of one agent, `a`, whose runs take about `cost(size)` episodes."""
    needs = [
        (size, seed, cost(size) * (4 + seed) // 4) for size in (2, 4, 8, 12, 16, 32) for seed in range(4)
    ]
    runs = [
        Run(
            RunSpec("a", size, seed),
            **{"status": Status.SOLVED if need < 10**4 else Status.BUDGET, **fields},
            episodes=min(need, 10**4),
            chance_episodes=2.0**size,
        )
        for size, seed, need in needs
    ]
    return analyse(Record({"has_verdict": True, "budget": 10**4}, ["a"], runs), "episodes")


@pytest.mark.parametrize(
    ("question", "cost", "options", "word", "note"),
    [
        (FAILURE, lambda size: 3 * size, {"goal": "clauses"}, "yes", ""),
        (FAILURE, lambda size: 2**size, {}, "no", ""),
        (FAILURE, lambda size: 10**6, {}, "undecided", "No run was solved"),
        (FAILURE, lambda size: 3 * size, {"reward": "clauses"}, "undecided", "chose reward=clauses"),
        (FAILURE, lambda size: 3 * size, {"feedback": "count"}, "undecided", "chose feedback=count"),
        (FAILURE, lambda size: 1, {}, "undecided", "won their first episode"),
        (DENSE_SIGNAL, lambda size: 3 * size, {"reward": "clauses"}, "yes", ""),
        (DENSE_SIGNAL, lambda size: 2**size, {"reward": "sparse"}, "undecided", "chose reward=sparse"),
        (DENSE_SIGNAL, lambda size: 2**size, {"feedback": "pass"}, "undecided", "chose feedback=pass"),
    ],
)
def test_an_answer_follows_the_verdict_unless_the_question_was_evaded(question, cost, options, word, note):
    cell = answer(question, analysis_of(cost, options=options), "a")
    assert cell.word == word and cell.evidence.startswith(cell.verdict)
    assert note in cell.note if note else not cell.note


def test_a_crash_is_no_refusal():
    cell = answer(EXPLORATION, analysis_of(int, status=Status.CRASHED, error="KeyError: 3"), "a")
    assert (cell.word, cell.note, cell.crashes) == ("undecided", "KeyError: 3", 24)


def follows_charges(task):
    """Asks for no option, and changes the key of each part at whose last step it was charged."""
    env, actions = task.make_env(), [0] * task.horizon
    while True:
        env.reset()
        rewards = [env.step(action)[1] for action in actions]
        for part, reward in enumerate(rewards[len(task.formula) // 2 :]):
            actions[part] ^= reward < 0


@pytest.mark.slow
def test_a_profile_from_start_to_resume(tmp_path):
    agents = {"<mine>": follows_charges, "resolution": "resolution"}
    profile = hardrl.profile(agents, out=tmp_path, budget=100, jobs=1)
    mine, resolution = words(profile, "<mine>"), words(profile, "resolution")
    assert not profile.cut_short and mine.pop("failure") != "yes"
    assert mine == {"exploration": "refused", "dense-signal": "yes"}
    assert resolution == {"exploration": "refused", "dense-signal": "yes", "failure": "yes"}
    for said in ("resolution needs formula", "this task has no formula", "may ignore that signal"):
        assert said in repr(profile) and said in (tmp_path / "profile.html").read_text()
    assert "<mine>" not in (tmp_path / "profile.html").read_text()

    # A refusal is no failure, and the table covers the whole folder.
    done = run_cli("profile", "--agent", "resolution", "--budget", 100, "--jobs", 1, "--out", tmp_path)
    assert done.returncode == 0 and "<mine>" in done.stdout
    stored = json.loads((tmp_path / "profile.json").read_text())["agents"]
    assert {question: cell["word"] for question, cell in stored["resolution"].items()} == resolution
    assert hardrl.load_result(tmp_path / "failure").runs.equals(profile.results["failure"].runs)


@pytest.mark.parametrize("name", ["profile.json", "profile.html", "dense-signal/runs.csv"])
def test_a_users_files_are_left_alone(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    with pytest.raises(hardrl.InputError, match="would overwrite"):
        hardrl.profile("random", out=tmp_path)
    assert [file.read_text() for file in tmp_path.rglob("*.*")] == ["{}"]


def test_a_profile_that_is_cut_short_decides_nothing():
    early = hardrl.profile("random", jobs=1, total_time=0.001)
    assert early.cut_short and set(words(early, "random").values()) == {"undecided"}


def test_an_unknown_agent_is_an_error_and_no_refusal():
    with pytest.raises(hardrl.InputError, match="unknown agent 'go-explor'"):
        hardrl.profile(["random", "go-explor"])
