import random

from hypothesis import given
from hypothesis import strategies as st

from hardrl.records.runs import Run, RunSpec, Status
from hardrl.sweeps.grid import TURN_SECONDS, GridPlanner

AGENTS, SIZES, SEEDS = ["a", "b"], [2, 3, 5, 8], 3
EVERY_RUN = [RunSpec(agent, size, seed) for seed in range(SEEDS) for size in SIZES for agent in AGENTS]


def test_given_sizes_run_seed_by_seed():
    assert list(iter(GridPlanner(AGENTS, SIZES, SEEDS, False, {}.get).ask, None)) == EVERY_RUN


def test_a_long_run_counts_as_several_turns():
    grid, order = GridPlanner(["slow", "quick"], [2], 100, False, {}.get), ""
    while len(order) < 12:
        spec = grid.ask()
        grid.tell(Run(spec, Status.SOLVED, seconds=TURN_SECONDS * (2.5 if spec.agent == "slow" else 0.9)))
        order += spec.agent[0]
    assert order == "sqqq" * 3


@given(
    st.sets(st.sampled_from(EVERY_RUN)), st.sets(st.sampled_from(EVERY_RUN)), st.integers(1, 6), st.integers()
)
def test_the_climb_depends_on_results_alone(solved, stored, workers, seed):
    rng, expected = random.Random(seed), set()
    runs = {
        spec: Run(spec, Status.SOLVED if spec in solved else Status.BUDGET, seconds=rng.choice([0, 35]))
        for spec in EVERY_RUN
    }
    for agent in AGENTS:
        for size in SIZES:
            rung = {RunSpec(agent, size, one) for one in range(SEEDS)}
            expected |= rung
            if not rung & solved:
                break

    grid = GridPlanner(AGENTS, SIZES, SEEDS, True, {spec: runs[spec] for spec in stored}.get)
    flying, finished = [], []
    while True:
        while len(flying) < workers and (spec := grid.ask()):
            flying.append(spec)
        if not flying:
            break
        finished.append(flying.pop(rng.randrange(len(flying))))
        grid.tell(runs[finished[-1]])
    assert (sorted(finished), grid.waiting) == (sorted(expected - stored), 0)
