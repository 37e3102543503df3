"""A resume compares what the runs did read, and nothing else."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from helpers import run_cli, write

import hardrl
from hardrl import InputError

FILES = {
    "mine.py": '''
        import importlib.util, json, os, pathlib, runpy, subprocess, sys, tempfile
        HERE = pathlib.Path(__file__).parent

        def train(task):
            """Reads in many ways."""
            with tempfile.TemporaryDirectory() as scratch:
                open(f"{scratch}/config.json", "w").close()
            subprocess.run([sys.executable, "-S", "child.py"])
            normalised = json.load(open("normalised.json")) | {"default": 1}
            json.dump(normalised, open("normalised.json", "w"))
            try:
                open("made_outside.txt")
            except FileNotFoundError:
                os.system("echo 1 > made_outside.txt")
            spec = importlib.util.spec_from_file_location("loaded", HERE / "loaded.py")
            spec.loader.exec_module(importlib.util.module_from_spec(spec))
            importlib.import_module("plug" + "in")
            runpy.run_path(str(HERE / "script.py"))
            task.record(rate=json.load(open("config.json"))["rate"], speed=os.getenv("LORA_RANK"))
            open("data.bin", "rb").close()
            dict(os.environ)
            try:
                open("override.txt")
            except FileNotFoundError:
                pass

            with open("log.txt", "a") as log:
                log.write("x")
            open("log.txt").read()
            subprocess.run(f"echo {task.seed} > said.txt", shell=True)
            open("said.txt").read()
            if not os.path.exists("cache.txt"):
                open("cache.txt", "w").write(str(task.seed))
            open("cache.txt").read()
    ''',
    "config.json": '{"rate": 1}',
    "child.py": "X = 1",
    "data.bin": "1",
    "normalised.json": "{}",
    "loaded.py": "X = 1",
    "plugin.py": "X = 1",
    "script.py": "X = 1",
    "unused.py": "X = 1",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name, text in FILES.items():
        write(tmp_path / "project" / name, text)
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def sweep(seeds=3, agent="mine.py:train", **settings):
    return hardrl.sweep("aggregate", [agent], sizes=[2], seeds=seeds, out="out", jobs=1, **settings).runs


def test_every_way_of_reading_is_compared(project, monkeypatch):
    assert set(sweep()["status"]) == {"gave-up"}
    changed = {"config.json": '{"rate": 2}', "data.bin": "2", "override.txt": "", "cache.txt": "edited"}
    changed |= dict.fromkeys(["child.py", "loaded.py", "plugin.py", "script.py"], "X = 22")
    changed["normalised.json"] = '{"rate": 2}'
    for name, text in changed.items():
        before = (project / name).read_text() if (project / name).exists() else None
        write(project / name, text)
        with pytest.raises(
            InputError, match=f"stored: the file {name} has changed. .*new label.*--set-aside"
        ):
            sweep(4)
        (project / name).unlink() if before is None else write(project / name, before)
    monkeypatch.setenv("LORA_RANK", "2")
    with pytest.raises(InputError, match="variable LORA_RANK has changed"):
        sweep(4)


def test_comments_formatting_own_files_and_a_move_are_no_change(project, monkeypatch):
    first = sweep()
    source = (project / "mine.py").read_text()
    write(
        project / "mine.py", "# A comment.\n" + source.replace('"x"', "(\n'x'\n)").replace("ways.", "ways.\n")
    )
    write(project / "config.json", '{\n  "rate":1\n}\n')
    write(project / "unused.py", "X = 2")
    write(project / "log.txt", "")
    (project / "cache.txt").unlink()
    monkeypatch.setenv("UNRELATED", "1")
    monkeypatch.chdir(shutil.move(project, project.with_name("moved")))
    resumed = sweep(5)
    assert len(resumed) == 5 and resumed["seconds"][:3].tolist() == first["seconds"].tolist()


def test_set_aside_keeps_the_old_runs_out_of_the_report_and_in_the_database(project):
    sweep()
    kept = sweep(agent="random").query("agent == 'random'")["seconds"].tolist()
    write(project / "config.json", '{"rate": 2}')
    agents = ["--agent", "mine.py:train", "--agent", "random"]
    assert (
        run_cli(
            "sweep", "aggregate", *agents, "--sizes", 2, "--seeds", 2, "--out", "out", "--set-aside"
        ).returncode
        == 0
    )
    runs = sweep(2)
    assert runs["rate"].dropna().tolist() == [2, 2]
    assert runs.query("agent == 'random'")["seconds"].tolist() == kept
    with closing(sqlite3.connect(project / "out" / "runs.db")) as database:
        assert database.execute("SELECT count(*) FROM replaced_runs").fetchone() == (3,)


EDITED_MEANWHILE = """
    import os

    def train(task):
        task.record(rate=open("config.json").read())
        os.system("sleep 0.2; echo 2 > {file}")  # As the user would, from outside.
"""


def test_a_data_file_edited_during_a_sweep_stops_it_and_edited_code_does_not(project):
    write(project / "code_edit.py", EDITED_MEANWHILE.format(file="code_edit.py"))
    assert set(sweep(agent="code_edit.py:train")["status"]) == {"gave-up"}
    write(project / "data_edit.py", EDITED_MEANWHILE.format(file="config.json"))
    with pytest.raises(InputError, match=r"config\.json has changed during the sweep"):
        sweep(agent="data_edit.py:train")
    assert hardrl.load_result("out").runs["rate"].tolist() == ['{"rate": 1}'] * 4


def test_an_upgraded_library_is_a_change(project, monkeypatch):
    libraries = project.parent / "site-packages"
    write(libraries / "fancy.py", "")
    write(libraries / "fancy.dist-info" / "top_level.txt", "fancy")
    write(libraries / "fancy.dist-info" / "METADATA", "Name: fancy\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(libraries)
    write(project / "mine.py", "def train(task):\n import fancy\n task.make_env()")
    sweep()
    assert hardrl.load_result("out").summary()["versions"]["fancy"] == "1.0"
    write(libraries / "fancy.dist-info" / "METADATA", "Name: fancy\nVersion: 2.0\n")
    with pytest.raises(InputError, match=r"library fancy has changed from 1\.0 to 2\.0"):
        sweep()


def test_a_familys_data_binds_every_agent(project):
    source = (
        "import helpers\ndef build(size, instance): return helpers.Corridor(int(open('data.bin').read()))"
    )
    write(project / "family.py", source)
    settings = {"sizes": [2], "seeds": 1, "out": "out"}
    hardrl.sweep("family.py:build", ["random"], **settings)
    write(project / "data.bin", "2")
    with pytest.raises(InputError, match=r"family .* the file data\.bin has changed"):
        hardrl.sweep("family.py:build", ["mine.py:train"], **settings)
    with pytest.warns(hardrl.InputWarning, match="1 earlier runs of random are set aside"):
        runs = hardrl.sweep("family.py:build", ["mine.py:train"], set_aside=True, **settings).runs
    assert runs["agent"].tolist() == ["mine.py:train"]


@pytest.mark.parametrize("found", ["glob.glob('*.ini')", "['local.ini'] * os.path.exists('local.ini')"])
def test_a_file_that_the_stored_runs_looked_for_in_vain_is_a_change(project, found):
    write(
        project / "mine.py", f"import glob, os\ndef train(task): task.record(n=len(list(map(open, {found}))))"
    )
    sweep(1)
    write(project / "local.ini", "")
    with pytest.raises(InputError, match=r"now reads local\.ini"):
        sweep(2)
    with pytest.warns(hardrl.InputWarning):
        assert sweep(2, set_aside=True)["n"].tolist() == [1, 1]


CHECKPOINTING = """
    import os, hardrl

    def train(task, name):
        name = name.format(task.size, task.seed)
        trained = int(open(name).read()) if os.path.exists(name) else 0
        hardrl.agents.resolution(task)
        open(name, "w").write(str(trained + 1))
"""


def test_a_checkpoint_that_runs_share_withholds_a_polynomial_verdict(project):
    write(project / "mine.py", CHECKPOINTING)
    agents = {"shared": "mine.py:train,name=last.txt", "own": "mine.py:train,name={}-{}.txt"}
    growth = hardrl.sweep("aggregate", agents, jobs=1).growth
    assert (growth["own"].verdict, growth["shared"].verdict) == ("polynomial", "inconclusive")
    assert "not independent: each reads last.txt" in growth["shared"].reason
