import numpy as np
import pytest

from hardrl import InputError
from hardrl.envs.linear.many_actions import GAMMA, ManyActions
from hardrl.envs.simulator import simulate


def lines():
    """The 25 lines y = s·x + t of the plane modulo 5, any two of which share at most one of 5 points."""
    vectors = np.zeros((5, 5, 5, 5))
    for s, t, x in np.ndindex(5, 5, 5):
        vectors[s, t, x, (s * x + t) % 5] = 5**-0.5
    return vectors.reshape(25, 25)


def test_worked_example():
    q = ManyActions(3, vectors=lines(), secret=7).optimal_q([0, 0])
    assert q[np.array([1, 6, 7, 10]) - 1] == pytest.approx([1 / 10, 0, 7 / 10, 7 / 50])


def test_rewards_and_moves_follow_the_table():
    problem, rng, draws = ManyActions(3, vectors=lines(), secret=7), np.random.default_rng(0), 5000

    def outcome(level, here, action):
        after, rewards, ended, _ = simulate(
            problem, np.tile([level, here], (draws, 1)), [action - 1] * draws, rng
        )
        assert (after[~ended] == [level + 1, action]).all()
        return rewards.mean(), 1 - ended.mean()

    assert outcome(0, 0, 7) == (pytest.approx(0.7), 0)
    assert outcome(0, 0, 10) == (pytest.approx(-0.35), pytest.approx(0.7, abs=0.03))
    assert outcome(1, 10, 10) == (0, 0)
    assert outcome(2, 1, 10) == (pytest.approx(0.14), 0)


@pytest.mark.parametrize(
    "options", [{"size": 12}, {"actions": 100, "dimension": 64}, {"actions": 500, "dimension": 128}]
)
def test_drawn_vectors_leave_a_constant_gap(options):
    problem = ManyActions(**options)
    vectors, best = problem.model.vectors, problem.model.best
    assert abs(vectors @ vectors.T - np.eye(len(vectors))).max() <= GAMMA + 1e-12
    states = problem.states(1)
    q = problem.optimal_q(states)
    assert problem.optimal_value(states) == pytest.approx(q.max(axis=1))
    reachable = q[states[:, 1] != best]
    losses = reachable[:, [best - 1]] - np.delete(reachable, best - 1, axis=1)
    assert losses.min() >= GAMMA - 3 * GAMMA**2 - 1e-12


def test_actions_grow_exponentially_and_the_dimension_linearly():
    shapes = [ManyActions(horizon).model.vectors.shape for horizon in (4, 12, 20)]
    assert shapes == [(11, 64), (96, 112), (948, 160)]


def test_nothing_offered_depends_on_the_secret():
    one, other = ManyActions(3, secret=1), ManyActions(3, secret=2)
    states = one.states(1)
    assert (states == other.states(1)).all()
    assert (one.action_features(states) == other.action_features(states)).all()
    assert (one.state_features(states) == other.state_features(states)).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"actions": 100, "dimension": 8}, "too small"),
        ({"vectors": 2 * np.eye(4)}, "vector 0 must have length 1"),
        ({"vectors": np.eye(4)[[0, 1, 2, 1]]}, "vector 3 has an inner product"),
        ({"vectors": np.full((4, 4), np.nan)}, "length 1"),
        ({"vectors": "abc"}, "matrix"),
        ({"vectors": np.eye(4), "actions": 3}, "only one"),
        ({"vectors": np.eye(4), "secret": 4}, "secret"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        ManyActions(**options)
