"""A program as an agent, both in the run's own process and in one of its own."""

import os
import shlex
import signal
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import is_gone, run_cli, wait_until, write

import hardrl
from hardrl.runners import output
from hardrl.runners.failures import with_last_lines
from hardrl.runners.placeholders import filled

PYTHON = shlex.quote(sys.executable)
STARTS = {"in its process": PYTHON, "as a program": f"env {PYTHON}"}
either_way = pytest.mark.parametrize("python", STARTS.values(), ids=STARTS)

PLAYS = """
    import os, signal, subprocess, sys
    import gymnasium

    env_id, ending, *rest = sys.argv[1:]
    env = gymnasium.make(env_id, render_mode=None)
    assert env.reset()[0].dtype == "float32"
    print("arguments", rest, "hardrl.runners.process" in sys.modules)
    for episode in range(10**6):
        if episode == 3 and ending == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if episode == 3 and ending == "raise":
            raise ValueError("on purpose")
        if episode == 3 and ending == "quit":
            os._exit(0)
        if episode == 3 and ending.isdigit():
            sys.exit(int(ending))
        if episode == 3 and ending == "start":
            print("sleeper", subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
        env.reset()
        ended, total = False, 0
        while not ended:
            _, reward, ended, _, _ = env.step(0)
            total += reward
            print("step")
        print("return", total)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "plays.py", PLAYS)
    return tmp_path


def runs_of(*lines, family="aggregate", **settings):
    agents = list(map(hardrl.command, lines))
    settings = {"sizes": [12], "seeds": 1, "budget": 5, "jobs": 1} | settings
    return hardrl.sweep(family, agents, **settings).analysis.record.runs


@either_way
def test_however_it_ends_the_count_equals_its_own_tally(python, capfd):
    endings = ["start", "0", "quit", "3", "raise", "kill"]
    runs = dict(
        zip(endings, runs_of(*(f"{python} plays.py {{env_id}} {one}" for one in endings)), strict=True)
    )
    assert [run.status for run in runs.values()] == ["budget", "gave-up", "gave-up", *["crashed"] * 3]
    assert [run.episodes for run in runs.values()] == [5, 3, 3, 3, 3, 3]
    assert all(run.steps == run.output.splitlines().count("step") for run in runs.values())
    assert runs["3"].error.startswith("The command exited with code 3") and "return 0.0" in runs["3"].error
    assert runs["raise"].error.endswith("ValueError: on purpose") and "runpy" not in runs["raise"].error
    assert "SIGKILL" in runs["kill"].error and "return 0.0" in runs["kill"].error
    sleeper = int(runs["start"].output.partition("sleeper")[2].split()[0])
    assert wait_until(lambda: is_gone(sleeper), 5) and "step" not in capfd.readouterr().out


@either_way
def test_the_view_is_chosen_by_the_placeholder_and_no_shell_reads_the_line(python, folder):
    rest = ["$(touch a)", ";", "touch", "b", ">", "c", '{"x": {"y": 1}}', "{{seed}}", "K={size}", "${seed}"]
    (run,) = runs_of(f"{python} plays.py {{env_id:reward=clauses}} 0 {shlex.join(rest)}")
    assert f"arguments {[*rest[:-3], '{seed}', 'K=12', '${seed}']} {python == PYTHON}" in run.output
    assert "return -" in run.output
    assert run.options == {"reward": "clauses"} and os.listdir(folder) == ["plays.py"]


def test_the_steps_are_enough_to_use_the_whole_budget_with_autoresets():
    task = hardrl.make_task("aggregate", 20, budget=300)
    steps, seed, horizon, budget = map(int, filled(["{steps}", "{seed}", "{horizon}", "{budget}"], task))
    assert (seed, horizon, budget) == (task.seed, task.horizon, 300)
    envs = task.make_vec(4)
    envs.reset()
    with pytest.raises(hardrl.Stop):
        for _ in range(steps // 512 * 128):
            envs.step(np.zeros(4, int))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("python plays.py {env-id}", "Did you mean env_id"),
        ("python plays.py --seed={sed}", "Did you mean seed"),
        ("python plays.py {seed", "no whole placeholder"),
        ("python plays.py { seed }", "no whole placeholder"),
        ("python plays.py {seed:03d}", "only {env_id} takes options"),
        ("python plays.py {env_id} {env_id:reward=clauses}", "same options"),
        ("python plays.py ${env_id}", "without the dollar sign"),
        ("python 'plays.py", "closing quotation"),
        (" ", "no command"),
    ],
)
def test_a_mistyped_line_is_refused(line, cause):
    with pytest.raises(hardrl.InputError, match=cause):
        hardrl.command(line)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("no-such-program {env_id}", "no-such-program was not found"),
        ("plays.py {env_id}", "python plays.py"),
        ("LR=1 python plays.py", "`env`"),
        (f"{PYTHON} -u play.py", "play.py does not exist"),
        (f"env LR=1 {PYTHON} play.py", "play.py does not exist"),
        (f"{PYTHON} plays.py {{env_id:reward=clause}}", "Did you mean clauses"),
        ("other/python3 plays.py", "cannot import hardrl .No module"),
    ],
)
def test_what_cannot_start_is_refused(line, cause, folder):
    write(folder / "other" / "python3", "#!/bin/sh\necho No module >&2; exit 1").chmod(0o755)
    with pytest.raises(hardrl.InputError, match=cause):
        hardrl.command(line).check(hardrl.make_task("aggregate", 2))


def test_the_command_line_refuses_before_any_run_and_shows_a_crash(folder):
    done = run_cli("sweep", "aggregate", "--command", "no-such-program", "--out", "out")
    assert done.returncode == 2 and "no-such-program" in done.stderr and not (folder / "out").exists()
    line = f"{PYTHON} plays.py {{env_id}} raise"
    done = run_cli("sweep", "aggregate", "--command", line, "--sizes", 12, "--seeds", 1, "--out", "out")
    assert done.returncode == 1 and "return 0.0" in done.stderr and "ValueError: on purpose" in done.stderr


def test_a_long_traceback_is_kept_whole():
    frames = ["Traceback (most recent call last):", "my line", *["a library's"] * 50, "ValueError"]
    error = with_last_lines("It exited with code 1.", "\n".join(["earlier", *frames, ""]))
    assert error.splitlines()[1:] == frames


def idle(task):
    gymnasium.make("CartPole-v1").reset()


def test_an_agent_that_never_uses_its_task_is_an_error(folder):
    write(folder / "idle.py", "print('done')")
    agents = [idle, hardrl.command(f"{PYTHON} idle.py"), hardrl.command("true")]
    runs = hardrl.sweep("aggregate", agents, sizes=[2], seeds=1).runs
    assert set(runs["status"]) == {"crashed"}
    assert all("task.make_env" in error and "hardrl/Task-v0" in error for error in runs["crash"])


@either_way
def test_a_resume_compares_what_the_script_read(python, folder):
    write(folder / "main.py", "import os, helper\nopen('rate.txt').read(), os.getenv('RATE')\nimport plays")
    files = {"helper.py": "X = 1", "rate.txt": "1", "main.py": (folder / "main.py").read_text()}
    line = f"{python} main.py {{env_id}} 0"
    for name, text in files.items():
        write(folder / name, text)
    (first,) = runs_of(line, out="out")
    for name, text in files.items():
        write(folder / name, f"{text}\nY = 2")
        with pytest.raises(hardrl.InputError, match=f"{name} has changed"):
            runs_of(line, out="out")
        write(folder / name, text)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(hardrl.InputError, match="RATE has changed"):
        patch.setenv("RATE", "2")
        runs_of(line, out="out")
    write(folder / "helper.py", "X = 1  # A comment is no change.")
    assert runs_of(line, out="out") == [first]


def test_a_resume_compares_a_wrapper_and_what_lies_behind_its_own_search_path(folder):
    search_path = os.pathsep.join(["src", str(Path(hardrl.__file__).parents[1])])
    files = {
        "bin/run": f'#!/bin/sh\nPYTHONPATH={search_path} exec {PYTHON} main.py "$@"',
        "main.py": "import rates\nopen('rate.toml').read()\nimport plays",
        "src/rates.py": "X = 1",
        "rate.toml": "x = 1",
    }
    for name, text in files.items():
        write(folder / name, text).chmod(0o755)
    line = "bin/run hardrl:hardrl/Task-v0 0 --config=rate.toml"
    assert runs_of(line, out="out")[0].status == "gave-up"
    for name, text in files.items():
        write(folder / name, f"{text}\nY = 2")
        with pytest.raises(hardrl.InputError, match=f"{name} has changed"):
            runs_of(line, out="out")
        write(folder / name, text)


def test_a_resume_compares_what_an_installed_module_reads(folder, monkeypatch):
    write(folder / "site-packages" / "trainer.py", "open('rate.txt').read()\nimport plays")
    monkeypatch.syspath_prepend(folder / "site-packages")
    write(folder / "rate.txt", "1")
    runs_of(line := f"{PYTHON} -m trainer {{env_id}} 0", out="out")
    write(folder / "rate.txt", "2")
    with pytest.raises(hardrl.InputError, match=r"rate\.txt has changed"):
        runs_of(line, out="out")


def test_children_of_a_script_end_as_they_would_in_a_program(folder):
    leaves = "import multiprocessing, time\ndef play():\n time.sleep(0.3)\n import plays\n"
    write(folder / "leaves.py", leaves + "multiprocessing.get_context('fork').Process(target=play).start()")
    write(folder / "forks.py", "import os\nif not os.fork(): raise SystemExit\nos.wait()\nimport plays")
    runs = runs_of(*(f"{PYTHON} {name}.py {{env_id}} 0" for name in ("leaves", "forks")))
    assert [(run.status, run.episodes) for run in runs] == [("gave-up", 3)] * 2


def test_stable_baselines_builds_the_id_itself(folder):
    pytest.importorskip("stable_baselines3")
    write(
        folder / "sb3.py",
        "import sys, stable_baselines3 as sb3\nsb3.A2C('MlpPolicy', sys.argv[1]).learn(999)",
    )
    (run,) = runs_of(f"{PYTHON} sb3.py {{env_id}}")
    assert (run.status, run.episodes) == ("budget", 5), run.error


def test_a_program_gets_a_users_family_although_their_modules_share_a_name(folder):
    write(folder / "family" / "parts.py", "from helpers import Corridor\nclass Lock(Corridor): pass")
    write(folder / "family" / "late.py", "")
    build = "import parts\ndef build(size, instance):\n import late\n return parts.Lock(size)"
    write(folder / "family" / "lock.py", build)
    write(folder / "parts.py", "print('its own parts')")
    write(folder / "main.py", "import parts, plays")
    (run,) = runs_of(f"{PYTHON} main.py {{env_id}} 0", family="family/lock.py:build")
    assert (run.status, run.steps) == ("gave-up", 36) and "its own parts" in run.output, run.error


SPAWNS = """
    import sys
    import gymnasium

    def make():
        return gymnasium.make("hardrl/Task-v0")

    def train(task=None):
        envs = gymnasium.vector.AsyncVectorEnv([make] * 2, context="spawn")
        envs.reset()
        print("streams", len(set(envs.get_attr("_noise_seed"))))
        for _ in range(10**6):
            envs.step([0, 0])
            print("step")

    if __name__ == "__main__":
        train()
"""


def test_the_id_works_in_spawned_children(folder):
    write(folder / "spawns.py", SPAWNS)
    agents = ["spawns.py:train", hardrl.command(f"env {PYTHON} spawns.py")]
    for run in hardrl.sweep("needle", agents, sizes=[30], seeds=1, budget=2).analysis.record.runs:
        assert (run.status, run.episodes, run.steps) == ("budget", 2, 60), run.error
        assert "streams 2" in run.output


def test_it_can_be_called_on_a_task_outside_a_sweep():
    task = hardrl.make_task("aggregate", 12, budget=4)
    hardrl.command([sys.executable, Path("plays.py"), "{env_id}", "never"])(task)
    assert (task.episodes, task.steps) == (4, 4 * task.horizon) and "HARDRL_TASK" not in os.environ


def chatters(task):
    task.record(said=True)
    print("first", "é" * 10**6)
    os.write(2, b"from compiled code \xff\n")
    print("last")
    os.kill(os.getpid(), signal.SIGKILL)


def test_the_beginning_and_the_end_of_any_agents_output_are_kept(capfd):
    hardrl.sweep("aggregate", [chatters], sizes=[2], seeds=2, jobs=1, out="out")
    kept = hardrl.load_result("out").output("chatters", 2, 1)
    assert kept.startswith("first") and all(part in kept for part in ("left out", "last\n", "compiled code"))
    assert len(kept) < output.KEPT_FIRST + output.KEPT_LAST and capfd.readouterr().out.count("last\n") == 2


@pytest.mark.parametrize("family", ["aggregate", "deep-sea", "gridworld"])
def test_flat_observations_are_gymnasiums_own_in_float32(family):
    task = hardrl.make_task(family, 4)
    plain, flat = task.make_env(), task.make_env(flat_observations=True)
    expected = gymnasium.spaces.flatten(plain.observation_space, plain.reset()[0])
    batch = task.make_vec(3, flat_observations=True).reset()[0]
    assert flat.reset()[0] in flat.observation_space and batch.dtype == np.float32
    assert (flat.reset()[0] == expected).all() and (batch == expected).all()


def test_the_example_script_runs_unchanged():
    pytest.importorskip("torch")
    script = Path(__file__).parents[2] / "examples" / "scripts" / "ppo.py"
    line = f"{PYTHON} {script} --env-id {{env_id}} --seed {{seed}} --total-timesteps {{steps}}"
    small, large = runs_of(line, sizes=[2, 24], budget=64)
    assert small.solved and (large.status, large.episodes) == ("budget", 64) and "step 1024" in large.output
    assert "hardrl" not in script.read_text()
