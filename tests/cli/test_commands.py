import json
import sys

import numpy as np
import pytest
from helpers import run_cli, write

import hardrl
from hardrl.agents.registry import AGENTS
from hardrl.claims.registry import CLAIMS
from hardrl.cli import main
from hardrl.cli.sweeps import parse_budget, parse_sizes
from hardrl.envs.registry import FAMILIES


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """The command in this process and in an empty folder: (exit code, output, errors)."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("warnings.formatwarning", None)  # Restored afterwards, as `main` replaces it.

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["hardrl", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return (ending.value.code or 0, *capsys.readouterr())

    return run


def test_the_demo_shows_the_barrier_and_its_report_can_be_rebuilt(cli, tmp_path):
    code, output, _ = cli("demo", "--out", "demo")
    files = {file.name: file.read_bytes() for file in (tmp_path / "demo").iterdir()}
    agents = json.loads(files["summary.json"])["agents"]
    assert code == 0 and "exponential" in output and "polynomial" in output
    for label in ("random", "bellman", "bellman-hindsight"):
        low, high = agents[label]["base_interval"]
        assert agents[label]["verdict"] == "exponential" and 1.5 < low < 2 < high < 4
    assert agents["resolution"]["verdict"] == agents["clause-values"]["verdict"] == "polynomial"
    assert files["runs.csv"].startswith(b"agent,size,seed,status,episodes,steps,seconds,cap,")

    for name in files.keys() - {"runs.db"}:
        (tmp_path / "demo" / name).unlink()
    assert cli("report", "demo")[0] == 0
    assert {file.name: file.read_bytes() for file in (tmp_path / "demo").iterdir()} == files
    assert "Steps to the first success" in cli("report", "demo", "--cost", "steps")[1]


def test_real_files_give_the_same_verdicts(cli, cnf_folder, tmp_path):
    files = ["--cnf", cnf_folder / "uf20-01.cnf", "--cnf", cnf_folder / "flat30-1.cnf"]
    assert (
        cli("sweep", "aggregate", *files, "--agent", "bellman", "--agent", "resolution", "--out", "x")[0] == 0
    )
    agents = json.loads((tmp_path / "x" / "summary.json").read_text())["agents"]
    assert (agents["bellman"]["verdict"], agents["resolution"]["verdict"]) == ("exponential", "polynomial")


def test_an_unmet_expectation_and_a_crash_exit_1(cli, tmp_path):
    sweep = ["sweep", "aggregate", "--agent", "random", "--sizes", "2-12", "--out", "x"]
    assert cli(*sweep, "--expect", "exponential")[0] == 0
    assert cli(*sweep, "--expect", "polynomial")[::2] == (1, "random: expected polynomial, got exponential\n")
    write(tmp_path / "mine.py", "def train(task): raise KeyError('lost')")
    code, output, _ = cli("sweep", "aggregate", "--agent", "mine.py:train", "--seeds", 2, "--out", "y")
    assert code == 1 and "KeyError: 'lost'" in output


def test_a_family_from_a_file_takes_options(cli, tmp_path):
    family = "import helpers\ndef build(size, instance, extra): return helpers.Corridor(size + extra)"
    write(tmp_path / "problem.py", family)
    assert cli("sweep", "problem.py:build,extra=2", "--agent", "random", "--sizes", 1, "--out", "x")[0] == 0
    runs = hardrl.load_result("x").runs
    assert (runs["steps"] == 3 * runs["episodes"]).all() and set(runs["status"]) == {"solved"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("sweep agregate --agent random --out x", "Did you mean aggregate"),
        ("sweep aggregate --agent belman --out x", "Did you mean bellman"),
        ("sweep aggregate --agent random,rate=1 --out x", "unknown option of random 'rate'"),
        ("sweep aggregate --agent random,fast --out x", "name=value"),
        ("sweep aggregate,part=hard --agent random --out x", "unknown part 'hard'"),
        ("sweep aggregate --agent lsvi-ucb --out x", "lsvi-ucb needs action_features"),
        ("sweep needle --agent resolution --out x", "resolution needs"),
        ("sweep aggregate --agent gone.py:train --out x", "cannot read gone.py"),
        ("sweep aggregate --agent mine.py --out x", "mine.py:train"),
        ("sweep aggregate --agent mine.py:trian --out x", "Did you mean train"),
        ("sweep aggregate --agent broken.py:train --out x", "ZeroDivisionError: division by zero (line 2"),
        ("sweep aggregate --agent no_such_module:train --out x", "No module named"),
        ("sweep aggregate --agent random --sizes 5-2 --out x", "rising ranges"),
        ("sweep aggregate --agent random --sizes 0 --out x", "at least 1"),
        ("sweep aggregate --agent random --sizes 1-99999999999 --out x", "past the limit"),
        ("sweep aggregate --agent random --sizes 99999999 --out x", "past the limit"),
        ("sweep aggregate --agent random --seeds 0 --out x", "seeds must be at least 1"),
        ("sweep aggregate --agent random --seeds many --out x", "--seeds"),
        ("sweep aggregate --agent random --budget 0 --out x", "at least 1"),
        ("sweep aggregate --agent random --jobs 0 --out x", "jobs must be at least 1"),
        ("sweep aggregate --agent random --timeout nan --out x", "finite"),
        ("sweep aggregate --agent random --cost joules --out x", "unknown cost"),
        ("sweep aggregate --agent random --expect linear --out x", "--expect"),
        ("sweep aggregate --agent random --cnf no.cnf --out x", "no.cnf"),
        ("sweep aggregate --agent random --scheduler nonsense:// --out x", "Dask scheduler"),
        ("sweep aggregate --out x", "--agent"),
        ("report x", "no runs.db"),
        ("solve gone.cnf", "gone.cnf"),
        ("solve mine.py", "mine.py"),
        ("solve no.cnf --via guess", "--via"),
        ("aggregate no.cnf --out no.cnf", "overwrite"),
        ("reproduce theorem-9 --out x", "unknown claim"),
        ("reproduce --seed -1 --out x", "seed must be"),
        ("swep", "No such command"),
        ("sweep aggregate --agent builtins:print --out x", "module of Python itself"),
        ("solve no.cnf --seed", "requires an argument"),
        ("sweep aggregate --agent random --sizes 1,024 --out x", "leading zero"),
        ("sweep aggregate --agent random --budget 0,100 --out x", "whole number"),
        ("sweep aggregate,cnf=5 --agent random --out x", "path of a DIMACS file"),
        ("solve no.cnf --agent ~nobody-here/a.py:f", "cannot read ~nobody-here"),
    ],
)
def test_bad_input_exits_2_in_one_line(cli, tmp_path, arguments, cause):
    write(tmp_path / "mine.py", "def train(task): pass")
    write(tmp_path / "broken.py", "import os\n1 / 0")
    write(tmp_path / "no.cnf", "p cnf 1 2\n1 0\n-1 0\n")
    code, output, errors = cli(*arguments.split())
    assert (code, output, len(errors.splitlines())) == (2, "", 1)
    assert cause in errors and not (tmp_path / "x").exists()


def test_sizes_and_budgets_as_people_type_them():
    assert parse_sizes("2,4, 8") == [2, 4, 8]
    assert parse_sizes("2 - 4,10,") == parse_sizes("2..4 10") == [2, 3, 4, 10]
    assert {parse_budget(text) for text in ("10000", "10,000", "10_000", "1e4")} == {10_000}


def printed_assignment(output):
    literals = [int(word) for line in output.splitlines() if line[0] == "v" for word in line.split()[1:]]
    assert [abs(literal) for literal in literals] == [*range(1, len(literals)), 0]
    return np.array(literals[:-1]) > 0


@pytest.mark.parametrize(
    ("text", "options", "code", "expected"),
    [
        ("p cnf 2 2\n1 2 0\n1 -2 0", "", 10, "c failed attempts: 1\ns SATISFIABLE\nv 1 -2 0\n"),
        ("p cnf 1 2\n1 0\n-1 0", "", 20, "c failed attempts: 1\ns UNSATISFIABLE\n"),
        ("p cnf 0 0", "", 10, "c failed attempts: 0\ns SATISFIABLE\nv 0\n"),
        ("p cnf 3 3\n1 -3 0\n0\n2 0", "--via flip", 20, "c failed attempts: 0\ns UNSATISFIABLE\n"),
        ("p cnf 1 2\n1 0\n-1 0", "--agent random --budget 7", 0, "c failed attempts: 7\ns UNKNOWN\n"),
        ("p cnf 1 2\n1 0\n-1 0", "--agent random --budget 7 --via flip", 0, "s UNKNOWN\n"),
        ("p cnf 1 1\n1 0", "--agent liar.py:claim", 0, "c failed attempts: 0\ns UNKNOWN\n"),
    ],
)
def test_solve_answers_as_sat_solvers_do(cli, tmp_path, text, options, code, expected):
    write(tmp_path / "liar.py", "def claim(task): task.record(unsatisfiable=True)")
    answer = cli("solve", write(tmp_path / "f.cnf", text), *options.split())
    assert answer[0] == code and answer[1].endswith(expected)


@pytest.mark.parametrize("options", ["", "--agent clause-values", "--via flip", "--via flip --agent random"])
def test_solve_prints_a_solution_of_a_real_file(cli, cnf_folder, options):
    code, output, _ = cli("solve", cnf_folder / "uf20-01.cnf", *options.split())
    assert code == 10 and hardrl.read_dimacs(cnf_folder / "uf20-01.cnf").satisfied_by(
        printed_assignment(output)
    )


@pytest.mark.parametrize("variables", [15, 16, 17])
def test_solve_ends_its_values_with_one_zero(cli, tmp_path, variables):
    output = cli("solve", write(tmp_path / "f.cnf", f"p cnf {variables} 1\n{variables} 0"))[1]
    assert len(assignment := printed_assignment(output)) == variables and assignment[-1]


@pytest.mark.parametrize("body", ["raise KeyError('lost')", "raise SystemExit(10)"])
def test_an_agent_that_crashes_in_solve_gives_one_line_and_no_answer(cli, tmp_path, body):
    write(tmp_path / "failing.py", f"def f(task): {body}")
    code, output, errors = cli("solve", write(tmp_path / "f.cnf", "1 0"), "--agent", "failing.py:f")
    assert (code, output, errors.count("\n")) == (1, "", 1) and "(line 1 of failing.py)" in errors


def test_a_bug_keeps_its_traceback(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("hardrl.tasks.solving.Assign", lambda formula: open(tmp_path / "gone"))  # noqa: SIM115
    with pytest.raises(FileNotFoundError):
        cli("solve", write(tmp_path / "f.cnf", "1 0"))


def test_aggregate_puts_first_variables_first(cli, tmp_path):
    one, two = (
        write(tmp_path / "1.cnf", "p cnf 2 1\n1 -2 0"),
        write(tmp_path / "2.cnf", "p cnf 3 1\n-1 2 3 0"),
    )
    assert cli("aggregate", one, two, "--out", "both.cnf.gz")[0] == 0
    assert list(hardrl.read_dimacs("both.cnf.gz")) == [[1, -3], [-2, 4, 5]]


def test_list_names_everything_with_its_options(cli):
    code, output, _ = cli("list")
    assert code == 0 and "part=lock" in output
    assert all(f"  {name} " in output for name in [*FAMILIES, *AGENTS, *CLAIMS])


def test_a_wrong_header_is_one_line_of_warning(tmp_path):
    done = run_cli("solve", write(tmp_path / "f.cnf", "p cnf 1 1\n1 2 0\n"))
    assert (done.returncode, done.stderr.count("\n")) == (10, 1) and done.stderr.startswith("warning: ")


def test_reproduce_shows_each_control_failing(cli, tmp_path):
    code, output, _ = cli("reproduce", "spanner", "--seed", 7, "--jobs", 2, "--out", "claims")
    assert code == 0, output
    (outcome,) = json.loads((tmp_path / "claims" / "summary.json").read_text())["claims"]["spanner"][
        "outcomes"
    ]
    assert outcome["rejects_control"]
    for text in (output, (tmp_path / "claims" / "report.html").read_text()):
        assert outcome["control"]["main"]["measured"] in text and "The control is rejected." in text


def test_a_broken_algorithm_fails_its_claim(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("hardrl.agents.resolution", hardrl.agents.clause_values)
    code, output, _ = cli("reproduce", "theorem-b.2", "--jobs", 1, "--out", "claims")
    assert code == 1 and "FAILS" in output and "Traceback" not in output
    assert "0 of 1 claims hold" in (tmp_path / "claims" / "report.html").read_text()
