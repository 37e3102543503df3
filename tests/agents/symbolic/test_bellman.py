import dataclasses
import math
import tracemalloc
from itertools import product

import numpy as np
import pytest
from oracles.paper_algorithms import algorithm_1, algorithm_2
from oracles.sat import all_solutions, satisfies
from oracles.sat_tasks import play_policy, task_on, traces, traces_of, tracing_every_action

from hardrl import Cnf, InputError, make_task
from hardrl.agents import bellman, bellman_hindsight
from hardrl.agents.symbolic.pairs import pairs_hold
from hardrl.claims.barrier import expected_attempts
from hardrl.sat.generators import unique_solution_cnf

LARGE = unique_solution_cnf(12, np.random.default_rng(0))[0]
KINDS = {
    "lock": {},
    "random": {"part": "random"},
    "large and without a backbone": {"cnf": [LARGE, Cnf([[1, 2]])]},
    "unit keys": {"cnf": [Cnf([[1]]), Cnf([[1], [2, 3], [-3, 3]])]},
}


def run(agent, size, seed, family=None, budget=10**6, **options):
    task = tracing_every_action(make_task("aggregate", size, seed, budget, **(family or {})))
    agent(task, **options)
    return task


def right_keys(size, seed, family=None):
    return [int(sign > 0) for sign in run(bellman, size, seed, family).winning_observation[:size]]


@pytest.mark.parametrize("family", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize("seed", range(4))
def test_implicit_listed_and_literal_forms_make_the_same_attempts(family, seed):
    implicit = run(bellman, 4, seed, family)
    listed = implicit.prior("keys").listed()
    literal = algorithm_1(implicit.formula, dict.fromkeys(listed, 1), implicit.seed, 100)
    assert implicit.solved
    assert traces(implicit) == traces_of(implicit.formula, literal)
    assert traces(run(bellman, 4, seed, family, prior=listed)) == traces(implicit)
    assert traces(run(bellman_hindsight, 4, seed, family)) == traces(implicit)
    assert implicit.steps == len(literal) * implicit.horizon


@pytest.mark.parametrize(("size", "weight", "budget"), [(5, 0.25, 32), (5, 0.7, 32), (9, 0.1, 5)])
def test_a_weighted_prior_makes_the_literal_attempts(size, weight, budget):
    task, keys = run(bellman, size, 1, budget=budget, weight=weight), right_keys(size, 1)
    choices = product((0, 1), repeat=size)
    weights = [math.prod(np.where(np.equal(chosen, keys), weight, 1 - weight)) for chosen in choices]
    prior = dict(zip(task.prior("keys").listed(), weights, strict=True))
    assert traces(task) == traces_of(task.formula, algorithm_1(task.formula, prior, task.seed, budget))


def test_the_closed_form_matches_the_sum_over_all_orders():
    def mean_draws(right, wrong):
        total = right + sum(wrong)
        return 1 + sum(w / total * mean_draws(right, wrong[:i] + wrong[i + 1 :]) for i, w in enumerate(wrong))

    right, *wrong = map(math.prod, product((0.7, 0.3), repeat=3))
    assert expected_attempts(3, 0.7) == pytest.approx(mean_draws(right, wrong))
    assert [expected_attempts(size) for size in (1, 2, 3)] == [1.5, 2.5, 4.5]


@pytest.mark.parametrize(
    ("size", "weight", "mean"),
    [(1, 0.5, 1.5), (3, 0.5, 4.5), (10, 0.5, 512.5), (8, 0.25, 248.07), (8, 0.9, 2.2298), (80, 0.9, 4575.6)],
)
def test_mean_attempts_agree_with_the_closed_form(size, weight, mean):
    attempts = np.array([run(bellman, size, seed, weight=weight).episodes for seed in range(60)])
    assert expected_attempts(size, weight) == pytest.approx(mean, rel=1e-4)
    assert abs(attempts.mean() - mean) < 4 * attempts.std() / math.sqrt(len(attempts))
    assert attempts.max() <= 2**size


def test_extreme_weights_stay_sound():
    assert run(bellman, 12, 0, weight=1e-6).episodes == 2**12  # The right product comes last.
    assert run(bellman, 2000, 0, weight=0.999).solved


def test_memory_follows_attempts():
    run(bellman, 2, 0)
    tracemalloc.start()
    task = run(bellman, 64, 0, budget=50_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (task.episodes, task.solved) == (50_000, False)
    assert peak < 200 * task.episodes


@pytest.mark.filterwarnings("ignore:the agent stopped early")
def test_it_gives_up_when_memory_is_full():
    task = run(bellman, 64, 0, memory=1)
    assert "memory=1 MiB" in task.records["gave_up"]
    assert 10_000 < task.episodes < task.budget


def test_the_policy_replays_the_solution():
    policy = bellman(make_task("aggregate", 6))
    assert play_policy(policy, make_task("aggregate", 6))
    assert play_policy(policy, make_task("aggregate", 6, goal="state"))


def test_the_right_factor_of_a_small_part_is_optimal():
    prior = make_task("aggregate", 3, part="random").prior("keys")
    for part, factors in zip(prior.parts, prior.factors(), strict=True):
        solutions = all_solutions(part)
        right, wrong = factors[solutions[0][0]], factors[1 - solutions[0][0]]
        for x in (x for length in range(2, 7) for x in product((0, 1), repeat=length)):
            closed = [clause for clause in part if max(map(abs, clause)) <= len(x)]
            assert right(x) == any(solution[: len(x)] == x for solution in solutions)
            assert wrong(x) == (x[0] != solutions[0][0] and satisfies(x, closed))


def test_arbitrary_lists_follow_the_literal_algorithm_on_any_formula():
    rng, formula = np.random.default_rng(0), Cnf([[1], [-2], [3, 2], [4, -3]])
    prefixes = [x for length in range(5) for x in product((0, 1), repeat=length)]
    for seed in range(10):
        prior = [dict(zip(prefixes, rng.random(31) < 0.7, strict=True)).get for _ in range(30)]
        task = task_on(formula, budget=20, seed=seed)
        bellman(task, prior=prior)
        assert traces(task) == traces_of(formula, algorithm_1(formula, dict.fromkeys(prior, 1), seed, 20))


@pytest.mark.parametrize("family", [KINDS["lock"], KINDS["unit keys"]])
def test_hindsight_drops_nothing_more_under_the_assumptions(family):
    plain = run(bellman, 3, 2, family, budget=2)
    universal = plain.prior("keys").listed_universal()
    task = run(bellman_hindsight, 3, 2, family, budget=2, prior=universal)
    assert traces(task) == traces(plain)
    assert task.records["functions_left"] == 8 - (task.episodes - task.solved) < 8


@pytest.mark.parametrize(
    "denied",
    [lambda a, b: len(a) == 1 and not isinstance(b, bool) and len(b) == 3, lambda a, b: b is False],
    ids=["assumption 6", "assumption 7"],
)
def test_hindsight_drops_functions_that_bellman_keeps_once_an_assumption_is_broken(denied):
    def broken(v):
        return lambda a, b: 0 if not isinstance(a, bool) and denied(a, b) else v(a, b)

    sound = make_task("aggregate", 4, 1).prior("keys").listed_universal()
    prior = [*sound, *map(broken, sound)]
    plain = run(bellman, 4, 1, budget=1, prior=[lambda x, v=v: v(x, True) for v in prior])
    task = run(bellman_hindsight, 4, 1, budget=1, prior=prior)
    assert (plain.records["functions_left"], task.records["functions_left"]) == (30, 15)
    assert len(algorithm_2(task.formula, prior, task.seed, 1)[1]) == 15


@pytest.mark.parametrize("table", ["follows", "may_fail"])
def test_the_compiled_form_reacts_to_a_broken_prior_as_the_literal_one_does(table):
    changed = 0
    for seed in range(6):
        prior = make_task("aggregate", 4, seed).prior("keys")
        entries = getattr(prior, table).copy()
        entries[seed + 1, seed % 2] = False
        broken = dataclasses.replace(prior, **{table: entries})
        task = run(bellman_hindsight, 4, seed, budget=20, prior=broken)
        attempts, _ = algorithm_2(task.formula, broken.listed_universal(), task.seed, 20)
        assert traces(task) == traces_of(task.formula, attempts)
        changed += traces(task) != traces(run(bellman, 4, seed, budget=20, prior=broken))
    assert changed


@pytest.mark.parametrize("n", [2, 64, 66, 130])
def test_compiled_pairs_equal_pairs_taken_one_by_one(n):
    rng, prior, verdicts = np.random.default_rng(n), make_task("aggregate", 1).prior("keys"), set()
    for flaw in [None, *({0, 1, 63, 64, 65, n - 1} & set(range(n)))]:
        x = tuple(rng.integers(2, size=n).tolist())
        follows = np.tile(np.eye(2, dtype=bool), (n, 1, 1))
        if flaw is not None:
            follows[flaw, :, x[flaw]] = rng.random() < 0.2, False
        may_fail = np.ones((n, 2), bool)
        v = dataclasses.replace(prior, follows=follows, may_fail=may_fail).listed_universal()[0]
        pairs = ((x[:i], x[:j]) for i in range(1, n) for j in range(i + 1, n + 1))
        literal = all(v(a, b) == max(v((*a, 0), b), v((*a, 1), b)) for a, b in pairs)
        assert pairs_hold(follows, may_fail, np.array(x, np.int8)) == literal
        verdicts.add(literal)
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight": 0}, "weight must lie"),
        ({"weight": "high"}, "weight must be"),
        ({"memory": 0}, "memory"),
        ({"prior": []}, "list of one or more functions"),
        ({"prior": "keys"}, "list of one or more functions"),
        ({"prior": [len], "weight": 0.9}, "repeat a function"),
        ({"prior": [lambda a, b: 1]}, r"as v\(prefix\)"),
        ({"prior": [lambda x: 0.5]}, "must return 0 or 1"),
        ({"prior": [lambda x: np.ones(2)]}, "must return 0 or 1"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        run(bellman, 3, 0, **options)


def test_a_prior_must_exist_fit_and_be_small_enough_to_list():
    with pytest.raises(InputError, match="list of functions as its prior"):
        bellman(task_on(Cnf([[1]])))
    with pytest.raises(InputError, match="does not fit"):
        run(bellman, 3, 0, prior=make_task("aggregate", 4).prior("keys"))
    with pytest.raises(InputError, match="past the limit"):
        make_task("aggregate", 64).prior("keys").listed()
