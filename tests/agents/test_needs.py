"""One declaration of a capability serves mypy and the refusal at run time."""

from pathlib import Path

import mypy.api
import pytest
from oracles.small_mdp import SmallMdp

import hardrl
from hardrl.agents.needs import check_pairing, needs
from hardrl.agents.registry import AGENTS, load_agent
from hardrl.options import keyword_options
from hardrl.tasks import capabilities
from hardrl.tasks.capabilities import ActionFeatureTask, FlipTask, GameTask, HasSimulator, has

AGENT = """
from hardrl.agents.needs import needs
from hardrl.tasks.capabilities import ActionFeatureTask, SimulatorTask
from hardrl.tasks.task import Task, make_task

@needs("discrete actions")
def agent(task: {}) -> int:
    return int(task.action_features(task.make_env().reset()[0]).argmax())

agent(make_task("linear-tree", 2))
"""


class PlanningTask(ActionFeatureTask, HasSimulator): ...


def test_mypy_rejects_features_that_are_not_declared(tmp_path, monkeypatch):
    source = Path(hardrl.__file__).parent
    files = [source / "tasks", source / "agents/needs.py"]
    for kind in ("Task", "SimulatorTask", "ActionFeatureTask"):
        files.append(tmp_path / f"takes_{kind}.py")
        files[-1].write_text(AGENT.format(kind))
    monkeypatch.chdir(tmp_path)
    quick = ["--follow-imports=skip", "--no-site-packages", "--ignore-missing-imports"]
    report, _, _ = mypy.api.run([*quick, *map(str, files)])
    errors = [line.partition("error: ")[2] for line in report.splitlines() if line.startswith("takes_")]
    assert sorted(errors) == [
        f'"{kind}" has no attribute "action_features"  [attr-defined]' for kind in ("SimulatorTask", "Task")
    ]


@pytest.mark.parametrize("annotation", [PlanningTask, "PlanningTask"])
def test_the_annotation_refuses_a_task_before_the_agent_runs(annotation):
    @needs("simulate", "states")
    def my_agent(task: annotation, option: Undefined = None):  # noqa: F821
        return "ran"

    assert my_agent(SmallMdp().task(1)) == "ran"
    lacking = SmallMdp().task(1, action_features=None, simulate=None, states=None)
    with pytest.raises(hardrl.InputError, match="my-agent needs action_features and simulate and states, "):
        check_pairing(my_agent, lacking, {})


@pytest.mark.parametrize("annotation", [hardrl.Task, "Undefined", hardrl.Task | None, HasSimulator | None])
def test_other_annotations_ask_for_nothing(annotation):
    @needs()
    def agent(task: annotation):
        return "ran"

    assert agent(SmallMdp().task(1, simulate=None)) == "ran"


@pytest.mark.parametrize(
    ("name", "options", "lacks"),
    [
        ("resolution", {}, "game and formula"),
        ("clause-values", {}, "game and scopes"),
        ("tensorplan", {}, "simulate and state_features"),
        ("bilin-ucb", {}, "state_features and action_features"),
        ("bilin-ucb", {"optimism": "maxsat"}, "formula and hypothesis_q and current_clause"),
    ],
)
def test_a_refusal_names_all_that_is_missing(name, options, lacks):
    task = SmallMdp().task(1, action_features=None, simulate=None)
    with pytest.raises(hardrl.InputError, match=f"needs {lacks}, which this task does not offer"):
        check_pairing(load_agent(name), task, options)


def test_every_built_in_agent_checks_its_annotation():
    assert all(hasattr(load_agent(name), "check") for name in AGENTS)


def test_some_family_offers_each_capability():
    tasks = [
        hardrl.make_task(name, 4)
        for name in ("aggregate", "flip", "linear-mixture", "factored", "regulator", "gridworld")
    ]
    for name, protocol in vars(capabilities).items():
        if name.startswith("Has") and protocol.__module__ == capabilities.__name__:
            assert capabilities.required_names(protocol)
            assert any(has(task, protocol) for task in tasks), name
    assert has(tasks[1], FlipTask) and tasks[1].offers >= set(FlipTask.__annotations__)
    assert not has(SmallMdp().task(1), GameTask)


def test_annotations_may_name_what_only_a_type_checker_imports():
    def agent(task: Unimported, rate: Unimported = 1):  # noqa: F821
        return rate

    assert keyword_options(agent, 1) == {"rate": 1}
    assert needs()(agent)(SmallMdp().task(1), rate=2) == 2
