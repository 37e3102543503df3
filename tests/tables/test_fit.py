"""What a fit says, and what it leaves on the disk."""

import json
import re
import sys

import numpy as np
import pandas as pd
import pytest

import hardrl
from hardrl.cli import main


def table(costs, sizes=(2, 4, 8, 16, 32), budget=10_000):
    rows = [
        (label, size, cost(size) * (4 + run) // 5)
        for label, cost in costs.items()
        for size in sizes
        for run in range(3)
    ]
    frame = pd.DataFrame(rows, columns=["agent", "size", "episodes"])
    return frame.assign(solved=frame["episodes"] <= budget, episodes=frame["episodes"].clip(upper=budget))


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("warnings.formatwarning", None)  # Restored afterwards, as `main` replaces it.

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["hardrl", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        return (ending.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swept")
    agents = {"random": "random", "=resolution": "resolution"}
    return folder, hardrl.sweep(
        "aggregate", agents, sizes=[2, 4, 6, 8, 10, 16, 32, 64], seeds=6, out=folder, jobs=1
    )


@pytest.mark.parametrize("cost", ["episodes", "steps"])
def test_a_sweeps_table_gives_its_verdicts(swept, cost):
    folder, result = swept
    expected = {label: growth.verdict for label, growth in hardrl.load_result(folder, cost).growth.items()}
    assert expected == {"random": "exponential", "=resolution": "polynomial"}
    for source in (folder / "runs.csv", result.runs):
        fitted = hardrl.fit(source, cost=cost)
        assert {label: growth.verdict for label, growth in fitted.growth.items()} == expected
        assert fitted.runs.equals(result.runs[fitted.runs.columns]) and f"chance_{cost}" in fitted.runs


def test_one_large_batch_of_guesses_is_not_polynomial_in_any_unit():
    sizes = [size for size in (1, 2, 4, 8, 12, 14) for _ in range(10)]
    runs = pd.DataFrame({"agent": "a", "size": sizes, "solved": True, "episodes": 2**15})
    runs = runs.assign(steps=runs["episodes"] * runs["size"], chance_episodes=2.0 ** runs["size"])
    assert hardrl.fit(runs, cost="steps").growth["a"].verdict == "inconclusive"
    assert hardrl.fit(runs.drop(columns="chance_episodes"), cost="steps").growth["a"].verdict == "polynomial"


def test_an_agent_that_crashes_unless_it_is_lucky_does_not_cost_less():
    costs = np.random.default_rng(0).geometric(1 / 60, (2, 80))
    runs = pd.DataFrame({"agent": np.repeat(["a", "b"], 80), "size": 6, "seed": [*range(80)] * 2})
    crashes = (costs > [[40], [np.inf]]).ravel()
    runs = runs.assign(
        episodes=np.where(crashes, 40, costs.ravel()), status=np.where(crashes, "crashed", "solved")
    )
    assert hardrl.fit(runs).compare("a", "b").p_value > 0.05
    assert hardrl.fit(runs[~crashes]).compare("a", "b").p_value < 0.05


def test_a_plans_table_gives_its_verdicts_too(tmp_path):
    swept = hardrl.sweep("aggregate", ["bellman-hindsight"], out=tmp_path / "plan", jobs=1).growth
    hardrl.fit(tmp_path / "plan" / "runs.csv", tmp_path / "fit")
    for fitted in (hardrl.load_result(tmp_path / "fit"), hardrl.fit(tmp_path / "fit" / "runs.csv")):
        assert fitted.growth == swept and swept["bellman-hindsight"].verdict == "exponential"


def test_crashes_give_ups_and_carried_files_count_as_in_the_sweep(swept):
    runs = swept[1].runs.query("agent != 'random'")
    for ending in ("crashed", "gave-up"):
        late = (runs["size"] > 12) & (runs["seed"] < 3)
        growth = hardrl.fit(runs.assign(status=runs["status"].mask(late, ending))).growth["=resolution"]
        assert growth.verdict != "polynomial"
    growth = hardrl.fit(runs.assign(carried_file="model.pt")).growth["=resolution"]
    assert growth.verdict == "inconclusive" and "model.pt" in growth.reason


def test_nothing_is_claimed_that_a_table_cannot_tell(tmp_path):
    costs = {"random": lambda size: 2**size, "flat": lambda size: 50, "never": lambda size: 10**6}
    result = hardrl.fit(table(costs), tmp_path)
    assert result.growth["never"].verdict == "inconclusive"
    assert "warm-up" in result.summary()["agents"]["flat"]["diagnosis"]
    page = re.sub(r'src="[^"]*"', "", (tmp_path / "report.html").read_text())
    for text in (repr(result), page, (tmp_path / "growth.svg").read_text()):
        claims = r"hardrl.sweep|budget is|\d budget|first success|than chance|× at|chance \(mean\)|None"
        assert not re.findall(claims, text)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["family"] is summary["budget"] is None
    assert all(agent["chance_ratio"] is agent["next_command"] is None for agent in summary["agents"].values())
    written = pd.read_csv(tmp_path / "runs.csv")
    assert list(written) == ["agent", "size", "status", "episodes"]
    assert set(written["status"]) == {"solved", "unsolved"}
    assert hardrl.fit(tmp_path / "runs.csv").growth == result.growth


def test_the_command_and_its_folder(cli, tmp_path):
    frame = table({"mine": lambda size: 7 * size})
    frame.assign(Tokens=1.5 * 2.0 ** frame["size"]).to_csv("t.csv")
    assert cli("fit", "t.csv", "--out", ".", "--expect", "polynomial")[0] == 0
    code, _, errors = cli("fit", "t.csv", "--out", ".", "--expect", "polynomial", "--cost", "tokens")
    assert (code, errors) == (1, "mine: expected polynomial, got exponential\n")
    assert hardrl.load_result(".").growth == hardrl.fit("t.csv", cost="tokens").growth

    files = contents(tmp_path)
    (tmp_path / "report.html").unlink()
    assert cli("report", ".")[0] == 0
    for arguments, cause in (
        (["report", ".", "--cost", "steps"], "holds only the column tokens"),
        (["fit", "runs.csv", "--out", ".", "--cost", "tokens"], "would overwrite the table"),
        (["fit", "t.csv", "--out", ".", "--cost", "size"], "cannot be the cost"),
        (["fit", "none.csv", "--out", "."], "cannot read none.csv"),
        (["fit", "t.csv", "--out", "t.csv"], "cannot use t.csv"),
        (["sweep", "aggregate", "--agent", "random", "--set-aside", "--out", "."], "`hardrl fit` read"),
    ):
        code, _, errors = cli(*arguments)
        assert code == 2 and cause in errors
    assert contents(tmp_path) == files


def test_a_sweep_and_a_users_files_are_left_alone(swept, tmp_path):
    folder, result = swept
    before = contents(folder)
    with pytest.raises(hardrl.InputError, match="holds a sweep"):
        hardrl.fit(result.runs, folder)
    assert contents(folder) == before
    for name in ("summary.json", "runs.db"):
        (tmp_path / name).write_text("mine")
        with pytest.raises(hardrl.InputError, match=f"{name}.*choose another folder"):
            hardrl.fit(result.runs, tmp_path)
        assert contents(tmp_path) == {name: b"mine"}
        (tmp_path / name).unlink()
