"""What all the baselines promise, on an environment written outside the package."""

import numpy as np
import pytest
from oracles.small_mdp import KINDS, SmallMdp

import hardrl
from hardrl.agents.registry import load_agent
from hardrl.options import parse_spec
from hardrl.tasks.playout import play_policy

# The budget, and whether the agent copes with randomness.
AGENTS = {
    "ucbvi": (1500, True),
    "lsvi-ucb": (1500, True),
    "sparse-sampling,draws=14": (30_000, True),
    "chaining,draws=500": (15_000, True),
    "chaining,blocks=True": (100, False),
    "elimination": (19, False),
}
LINEAR = ["lsvi-ucb", "chaining,draws=1", "chaining,blocks=True", "elimination"]
SEEDS = (2, 3, 4)  # Instances on which no constant policy is good.


def run(spec, task):
    name, options = parse_spec(spec)
    return load_agent(name)(task, **options)


def test_the_instances_need_learning():
    for seed in SEEDS:
        for random in (True, False):
            mdp = SmallMdp(seed, random=random)
            assert min(mdp.loss(lambda _: 0), mdp.loss(lambda _: 1)) > 0.1


@pytest.mark.parametrize("spec", AGENTS)
@pytest.mark.parametrize(
    ("seed", "kind", "unit", "shift"), list(zip(SEEDS, KINDS, (1, 1e-3, 500), (0, 1, -2000), strict=True))
)
def test_learns_any_observation_space_and_return_range(spec, seed, kind, unit, shift):
    budget, random = AGENTS[spec]
    mdp = SmallMdp(seed, kind, random, unit, shift)
    task = mdp.task(budget)
    assert mdp.loss(run(spec, task)) <= (0.05 if random else 1e-9)
    assert abs(task.records["value_estimate"] - mdp.value()) <= (0.15 if random else 1e-9) * unit


@pytest.mark.parametrize("spec", LINEAR)
@pytest.mark.parametrize("scales", [1e-6, 1e6, np.logspace(-5, 5, 6)])
def test_units_of_features_do_not_matter(spec, scales):
    mdp = SmallMdp(SEEDS[0], random=False)
    task = mdp.task(200, scales)
    assert mdp.loss(run(spec, task)) <= 1e-9
    assert task.records["value_estimate"] == pytest.approx(mdp.value(), abs=1e-4)


@pytest.mark.parametrize("spec", ["ucbvi", "lsvi-ucb", "chaining,blocks=True", "elimination"])
def test_episodes_are_enough_even_with_dict_observations(spec):
    mdp = SmallMdp(SEEDS[0], "dict", random=False)
    assert mdp.loss(run(spec, mdp.task(200, simulate=None, states=None))) <= 1e-9


@pytest.mark.parametrize("spec", ["ucbvi", "sparse-sampling", *LINEAR])
def test_an_environment_may_write_every_observation_into_one_array(spec):
    mdp, shared = SmallMdp(SEEDS[0], random=False), np.zeros(2, np.float32)

    def share(observation):
        shared[:] = observation
        return shared

    task = mdp.task(50_000 if spec == "sparse-sampling" else 200, wrap=share)
    assert mdp.loss(run(spec, task)) <= 1e-9
    assert task.records["value_estimate"] == pytest.approx(mdp.value(), abs=1e-4)


@pytest.mark.parametrize("spec", [*AGENTS, "sparse-sampling", "chaining"])
@pytest.mark.parametrize("budget", [1, 2, 7])
def test_a_tiny_budget_still_gives_a_policy(spec, budget):
    mdp = SmallMdp(random=False)
    task = mdp.task(budget)
    assert mdp.loss(run(spec, task)) >= 0
    assert task.episodes <= budget


@pytest.mark.parametrize(
    ("spec", "family", "size"),
    [
        ("ucbvi", "gridworld", 10),
        ("ucbvi", "gridworld,slip=0.1", 6),
        ("ucbvi", "block-mdp", 100),
        ("sparse-sampling", "block-mdp", 3000),
        ("lsvi-ucb", "linear-mdp", 3000),
        ("chaining", "linear-mdp", 3000),
        ("chaining", "linear-tree", 8),
        ("chaining,blocks=True", "linear-tree,noisy=False", 16),
        ("elimination", "linear-tree,noisy=False", 32),
    ],
)
def test_defaults_succeed_on_the_built_in_families(spec, family, size):
    task = hardrl.make_task(family, size, stops_on_success=True)
    with pytest.raises(hardrl.Stop, match="solved"):
        play_policy(task, run(spec, task), task._problem)


@pytest.mark.parametrize(
    ("spec", "changes", "cause"),
    [
        ("sparse-sampling", {"simulate": None}, "needs simulate"),
        ("chaining", {"states": None}, "needs states"),
        *[(spec, {"action_features": None}, "needs action_features") for spec in LINEAR],
        ("ucbvi,bonus=0", {}, "bonus"),
        ("lsvi-ucb,bonus=-1", {}, "bonus"),
        ("lsvi-ucb,staleness=often", {}, "staleness"),
        ("sparse-sampling,draws=0", {}, "draws"),
        ("sparse-sampling,depth=1.5", {}, "depth"),
        ("chaining,draws=-1", {}, "draws"),
        ("chaining,blocks=0", {}, "blocks"),
    ],
)
def test_refuses_before_any_step(spec, changes, cause):
    task = SmallMdp().task(10, **changes)
    with pytest.raises(hardrl.InputError, match=cause):
        run(spec, task)
    assert task.steps == 0


@pytest.mark.parametrize("spec", ["sparse-sampling", "chaining"])
def test_a_simulator_needs_array_observations(spec):
    with pytest.raises(hardrl.InputError, match="not a Dict space"):
        run(spec, SmallMdp(kind="dict").task(10))


@pytest.mark.parametrize("spec", ["ucbvi", "lsvi-ucb", "elimination"])
def test_stops_with_a_policy_at_the_limit_on_memory(spec, monkeypatch):
    monkeypatch.setattr(hardrl.limits, "ARRAY_BYTES", 1000)
    mdp = SmallMdp(random=False)
    task = mdp.task(1000)
    with pytest.warns(RuntimeWarning, match="pass the limit"):
        assert mdp.loss(run(spec, task)) >= 0
    assert task.records["gave_up"] and task.remaining
