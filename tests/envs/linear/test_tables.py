"""The families given by tables have the structure that their names promise."""

import tracemalloc

import numpy as np
import pytest

import hardrl
from hardrl import InputError
from hardrl.envs.linear.amplifier import Amplifier
from hardrl.envs.linear.block_mdp import BlockMdp
from hardrl.envs.linear.linear_mdp import LinearMdp
from hardrl.envs.linear.linear_mixture import LinearMixture
from hardrl.envs.simulator import simulate

FAMILIES = [LinearMdp, LinearMixture, BlockMdp]


def dense_model(problem):
    """P [H, S, A, S] and r [H, S, A], from the documented attributes alone."""
    if isinstance(problem, LinearMdp):
        return (
            np.einsum("sad,hd...->hsa...", problem.features, table) for table in (problem.mu, problem.eta)
        )
    if isinstance(problem, BlockMdp):
        decoder = problem.decoder
        return problem.latent_transitions[:, decoder] @ problem.emissions, problem.latent_rewards[:, decoder]
    known = problem.mixture_model
    kernels = (known.probabilities[..., None] * np.eye(problem.size)[known.successors]).sum(axis=3)
    return np.array([np.tensordot(problem.weights, kernels, 1)] * problem.horizon), known.rewards


@pytest.mark.parametrize("family", FAMILIES)
def test_steps_and_values_follow_the_documented_model(family):
    problem, rng, draws = family(12, actions=3), np.random.default_rng(0), 4000
    odds, rewards = dense_model(problem)
    assert odds.min() >= 0
    assert odds.sum(axis=-1) == pytest.approx(1)
    later = np.zeros(12)
    for level in reversed(range(problem.horizon)):
        states, q = problem.states(level), rewards[level] + odds[level] @ later
        assert problem.optimal_q(states) == pytest.approx(q[: len(states)])
        for action in range(3):
            after = simulate(
                problem, states.repeat(draws, axis=0), np.full(len(states) * draws, action), rng
            )[0]
            seen = np.eye(12)[after[:, 1]].reshape(len(states), draws, 12).mean(axis=1)
            assert seen == pytest.approx(odds[level, : len(states), action], abs=0.04)
            assert not seen[odds[level, : len(states), action] == 0].any()
        later = q.max(axis=1)


@pytest.mark.parametrize("options", [{}, {"dimension": 3}, {"dimension": 12, "actions": 3}, {"size": 2}])
def test_a_linear_mdp_is_linear_at_all_states_and_for_all_policies(options):
    problem, rng = LinearMdp(**options), np.random.default_rng(0)
    (odds, rewards), (w, theta) = dense_model(problem), problem.optimal_weights()
    later = np.zeros(problem.size)
    for level in range(problem.horizon - 1, 0, -1):
        states = problem.states(level)
        phi, q = problem.action_features(states), rewards[level] + odds[level] @ later
        assert phi.sum(axis=-1) == pytest.approx(1)
        assert phi @ w == pytest.approx(problem.optimal_q(states))
        assert problem.state_features(states) @ theta == pytest.approx(problem.optimal_value(states))
        assert phi @ np.linalg.lstsq(phi.reshape(q.size, -1), q.ravel())[0] == pytest.approx(q)
        later = q[np.arange(problem.size), rng.integers(problem.num_actions, size=problem.size)]


def test_a_mixture_offers_its_kernels_and_hides_its_weights():
    task, problem = hardrl.make_task("linear-mixture", 30), LinearMixture(30)
    known = task.mixture_model
    assert set(vars(known)) == {"successors", "probabilities", "rewards"}
    assert not {"weights", "state_features", "action_features"} & task.offers
    assert problem.weights.sum() == pytest.approx(1)
    expected = known.expected(problem.optimal_value(task.states(2)))
    assert known.rewards[1] + np.tensordot(problem.weights, expected, 1) == pytest.approx(
        problem.optimal_q(task.states(1))
    )
    assert np.linalg.matrix_rank(known.mixed(problem.weights).toarray()) > len(problem.weights)
    with pytest.raises(ValueError, match="read-only"):
        known.rewards[0] = 1


def test_a_mixtures_best_actions_depend_on_its_weights():
    known = LinearMixture(100).mixture_model
    choices = known.expected(known.rewards[-1, :, 0]).argmax(axis=2)
    assert len(np.unique(choices, axis=0)) == len(choices)


def test_each_observation_of_a_block_mdp_has_one_latent_state():
    problem = BlockMdp(40, latent=4)
    assert ((problem.emissions > 0) == (problem.decoder == np.arange(4)[:, None])).all()
    assert np.linalg.matrix_rank(dense_model(problem)[0][1].reshape(-1, 40)) <= 4
    assert not {"decoder", "state_features", "action_features"} & hardrl.make_task("block-mdp", 40).offers


@pytest.mark.parametrize("family", FAMILIES)
def test_many_states_cost_linear_memory_and_keep_their_gaps(family):
    tracemalloc.start()
    problem = family(30_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * problem.size
    for level in range(problem.horizon - 1):
        gaps = np.ptp(problem.optimal_q(problem.states(level)), axis=1)
        assert np.mean(gaps > 0.3) >= 0.4


def test_the_amplifier():
    problem = Amplifier(3, dimension=2)
    assert problem.states(1).tolist() == [[1]]
    assert problem.action_features([1]).tolist() == [
        [0, 0, 1, 0, 0, 0],
        [0, 0, 0, 1, 0, 0],
        [0, 0, 0.9, 0.9, 0, 0],
    ]
    assert not problem.optimal_q([[0], [1], [2]]).any()
    assert not problem.has_verdict
    rewards = simulate(problem, np.zeros((100, 1), int), [2] * 100, np.random.default_rng(0))[1]
    assert set(rewards) == {-1, 1}


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: LinearMdp(actions=3, dimension=3), "dimension must be at least 4"),
        (lambda: LinearMdp(10**6, horizon=1000), "GiB"),
        (lambda: LinearMdp(horizon=2000).action_features(np.ones((10**5, 2), int)), "GiB"),
        (lambda: LinearMixture(horizon=1), "horizon"),
        (lambda: LinearMixture(dimension=10**9), "GiB"),
        (lambda: BlockMdp(4, latent=5), "size of at least 5"),
        (lambda: BlockMdp(actions=1), "actions"),
        (lambda: Amplifier(dimension=0), "dimension"),
    ],
)
def test_bad_input_is_refused(build, cause):
    with pytest.raises(InputError, match=cause):
        build()
