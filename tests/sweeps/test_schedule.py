import random

from hardrl.sweeps.schedule import TURN_SECONDS, Schedule
from hypothesis import given
from hypothesis import strategies as st

from hardrl.records.runs import Job

AGENTS, SIZES, SEEDS = ["a", "b"], [2, 3, 5, 8], 3
EVERY_JOB = [Job(agent, size, seed) for seed in range(SEEDS) for size in SIZES for agent in AGENTS]


def test_given_sizes_run_seed_by_seed():
    schedule = Schedule(AGENTS, SIZES, SEEDS, False, {})
    assert list(iter(schedule.take, None)) == EVERY_JOB


def test_a_long_run_counts_as_several_turns():
    schedule, order = Schedule(["slow", "quick"], [2], 100, False, {}), ""
    while len(order) < 12:
        job = schedule.take()
        schedule.report(job, "solved", 2.5 * TURN_SECONDS if job.agent == "slow" else 0.9 * TURN_SECONDS)
        order += job.agent[0]
    assert order == "sqqq" * 3


@given(
    st.sets(st.sampled_from(EVERY_JOB)), st.sets(st.sampled_from(EVERY_JOB)), st.integers(1, 6), st.integers()
)
def test_the_climb_depends_on_results_alone(solved, stored, workers, seed):
    status = {job: "solved" if job in solved else "budget" for job in EVERY_JOB}
    expected = set()
    for agent in AGENTS:
        for size in SIZES:
            rung = {Job(agent, size, one) for one in range(SEEDS)}
            expected |= rung
            if not rung & solved:
                break

    schedule = Schedule(AGENTS, SIZES, SEEDS, True, {job: status[job] for job in stored})
    rng, flying, finished = random.Random(seed), [], []
    while True:
        while len(flying) < workers and (job := schedule.take()):
            flying.append(job)
        if not flying:
            break
        job = flying.pop(rng.randrange(len(flying)))
        if rng.random() < 0.2:
            schedule.put_back(job)
        else:
            finished.append(job)
            schedule.report(job, status[job], rng.choice([0, 35]))
    assert sorted(finished) == sorted(expected - stored)
    assert schedule.reused + len(finished) == schedule.total == len(expected)
