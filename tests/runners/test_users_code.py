import functools
import subprocess
import sys
import threading

import gymnasium
import pytest
from helpers import Corridor, run_cli, write

import hardrl
from hardrl import InputError
from hardrl.runners.code import from_function

SCRIPT = """
    import dataclasses, sys
    import hardrl, settings

    settings.TRIES = int(sys.argv[1])
    MODES = {"a", "b", "c", "d"}

    @dataclasses.dataclass
    class Config:
        action: int = 0

    def train(task, config=Config()):
        import late
        env = task.make_env()
        for _ in range(settings.TRIES * late.FACTOR + len(MODES)):
            env.reset()
            env.step(config.action)

    print(hardrl.sweep("aggregate", [train], sizes=[2], seeds=1, out="out").runs["episodes"][0])
"""


def test_a_script_needs_no_main_guard_and_resumes_only_while_it_means_the_same(tmp_path):
    write(tmp_path / "settings.py", "TRIES = 0")
    write(tmp_path / "late.py", "FACTOR = 10")

    def run(tries, source=SCRIPT):
        script = write(tmp_path / "script.py", source)
        return subprocess.run(
            [sys.executable, script, str(tries)], cwd=tmp_path, capture_output=True, text=True
        )

    assert run(2).stdout == "24\n"
    assert run(2, "\n    unrelated = 1\n" + SCRIPT).stdout == "24\n"
    assert "settings.TRIES has changed" in run(3).stderr
    assert "__main__.MODES has changed" in run(2, SCRIPT.replace('"d"', '"e"')).stderr
    refused = run_cli(
        "sweep",
        "aggregate",
        "--agent",
        "unguarded.py:train",
        "--out",
        "other",
        cwd=write(
            tmp_path / "unguarded.py",
            "import hardrl\ndef train(task): pass\nhardrl.sweep('aggregate', [train])",
        ).parent,
    )
    assert refused.returncode == 2 and "__main__" in refused.stderr


def test_a_fingerprint_follows_closures_defaults_and_code():
    def closing_over(rate):
        return lambda task: task.record(rate=rate)

    agents = [
        closing_over(0.1),
        closing_over(0.2),
        lambda task, rate=0.1: None,
        lambda task, rate=0.2: None,
        lambda task, rate=0.2: 1,
        functools.partial(hardrl.agents.bellman, weight=0.6),
        functools.partial(hardrl.agents.bellman, weight=0.7),
    ]
    fingerprints = [from_function("agent", agent, {}).fingerprint for agent in [*agents, closing_over(0.1)]]
    assert len(set(fingerprints)) == len(agents) and fingerprints[0] == fingerprints[-1]


def test_two_agents_keep_their_own_modules_of_one_name(tmp_path):
    agents = []
    for name in "ab":
        write(tmp_path / name / "tuning.py", f"NAME = {name!r}")
        file = write(
            tmp_path / name / "random.py", "import tuning\ndef train(task): task.record(own=tuning.NAME)"
        )
        agents.append(f"{file}:train")
    assert hardrl.sweep("aggregate", agents, sizes=[2], seeds=2, jobs=1).runs["own"].tolist() == list("aabb")


def test_a_family_of_ones_own_gets_a_verdict_against_measured_chance():
    result = hardrl.sweep(Corridor, ["random"], sizes=[1, 2, 4, 6, 8, 10, 12], budget=3000)
    assert result.growth["random"].verdict == "exponential"
    assert result.growth["random"].base == pytest.approx(2, abs=0.4)
    assert result.analysis.chance.costs[6] == pytest.approx(64, rel=0.5)


def silent(size, instance):
    return gymnasium.make("CartPole-v1")


class EndsAtAMistake(Corridor):
    def step(self, action):
        observation, reward, ended, _, _ = super().step(action)
        return (
            observation,
            reward,
            ended or action != self.secret[self.level - 1],
            False,
            {"is_success": reward > 0},
        )


def holding_a_lock(lock=None):
    lock = threading.Lock()
    return lambda task: lock


@pytest.mark.parametrize(
    ("family", "agents", "cause"),
    [
        (silent, ["random"], "is_success"),
        (lambda size, instance: None, ["random"], "gymnasium.Env"),
        (lambda size, instance: 1 / 0, ["random"], "failed at size 2: ZeroDivisionError"),
        (lambda size: None, ["random"], "cannot be called"),
        (EndsAtAMistake, ["ucbvi"], "ucbvi needs known horizon"),
        (Corridor, ["resolution"], "resolution needs .*formula"),
        ("aggregate", [holding_a_lock()], "cannot be sent to a worker"),
        ("aggregate", [lambda task: 1, lambda task: 2], "both called <lambda>"),
        ("aggregate", {"random": "bellman"}, "kept for uniform play"),
        ("aggregate", [], "at least one agent"),
    ],
)
def test_what_cannot_run_is_refused_before_any_run(tmp_path, family, agents, cause):
    with pytest.raises(InputError, match=cause):
        hardrl.sweep(family, agents, out=tmp_path / "out", jobs=1)
    assert not (tmp_path / "out").exists()


def test_a_function_may_be_annotated_with_what_only_a_type_checker_imports():
    def train(task: Unimported) -> Unimported:  # noqa: F821
        return task + 1

    assert from_function("train", train, {}).load()[0](1) == 2
