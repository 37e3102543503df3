"""The needle and Deep Sea, against their rules written out."""

import itertools

import gymnasium
import numpy as np
import pytest

from hardrl import InputError
from hardrl.envs.classical.deep_sea import DeepSea
from hardrl.envs.classical.needle import Needle
from hardrl.envs.simulator import simulate


def test_only_the_secret_path_pays():
    env = gymnasium.make("hardrl/Needle-v0", size=3, actions=3, secret=[2, 0, 1], render_mode="ansi")
    for path in itertools.product(range(3), repeat=3):
        env.reset()
        steps = [env.step(action) for action in path]
        assert [step[1] for step in steps] == [0, 0, path == (2, 0, 1)]
        assert steps[-1][4]["is_success"] == (path == (2, 0, 1))
        assert steps[1][0].tolist() == [path[0] + 1, path[1] + 1, 0]
    env.reset(), env.step(2)
    assert env.render() == "path 2 . .\n"


def test_noisy_edges_pay_plus_or_minus_the_noise():
    needle = Needle(3, noise=0.25)
    _, rewards, _, _ = simulate(
        needle, needle.states(0).repeat(100, axis=0), [0] * 100, np.random.default_rng(0)
    )
    assert set(rewards) == {-0.25, 0.25}


def test_too_many_states_are_refused():
    assert len(Needle(60).states(10)) == 1024
    with pytest.raises(InputError, match="states at level 59"):
        Needle(60).states(59)
    with pytest.raises(InputError, match="GiB"):
        DeepSea(1100).states(1099)


def test_deep_sea_follows_bsuites_rules_on_every_path():
    side = 5
    env = gymnasium.make("hardrl/DeepSea-v0", size=side, instance=3)
    for path in itertools.product(range(2), repeat=side):
        observation, column, always_right = env.reset()[0], 0, True
        for row, action in enumerate(path):
            assert observation.dtype == np.float32
            assert np.argwhere(observation).tolist() == [[row, column]]
            right = action == env.problem.mapping[row, column]
            observation, reward, ended, _, info = env.step(action)
            assert reward == right * ((column == side - 1) - 0.01 / side)
            column, always_right = np.clip(column + (1 if right else -1), 0, side - 1), always_right and right
        assert ended
        assert not observation.any()
        assert info["is_success"] == always_right


@pytest.mark.parametrize("side", [1, 4, 30])
def test_deep_seas_optimal_return_is_bsuites(side):
    calm, windy = DeepSea(side), DeepSea(side, stochastic=True)
    assert calm.optimal_value(calm.states(0)[0]) == pytest.approx(0.99)
    # bsuite states the return of always moving right. The best policy stops paying once a move has failed.
    survival = (1 - 1 / side) ** np.arange(side)
    assert windy.optimal_value(windy.states(0)[0]) == pytest.approx(survival[-1] - 0.01 * survival.mean())


def test_stochastic_deep_sea_slips_and_is_noisy_in_the_bottom_corners():
    side, draws, rng = 4, 20_000, np.random.default_rng(0)
    sea = DeepSea(side, stochastic=True, mapping=np.ones((side, side)))
    for row, action in itertools.product(range(side), range(2)):
        for column, state in enumerate(sea.states(row)):
            after, rewards, _, _ = simulate(sea, state[None].repeat(draws, axis=0), [action] * draws, rng)
            is_corner = row == side - 1 and column in (0, side - 1)
            assert rewards.std() == pytest.approx(float(is_corner), abs=0.03)
            if row < side - 1:
                moved = after[:, row + 1, column + 1 if action else max(column - 1, 0)].mean()
                assert moved == pytest.approx(1 - action / side, abs=0.015)


def test_the_picture_of_deep_sea_hides_the_mapping():
    assert {DeepSea(3, instance).render(np.array([1, 1])) for instance in range(5)} == {"...\n.@.\n...\n"}


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Needle(3, secret=[0, 1]), "list of 3"),
        (lambda: Needle(2, secret=[0, 2]), "0 or 1"),
        (lambda: Needle(2, secret="01"), "secret"),
        (lambda: Needle(2, secret=[[0], [1, 1]]), "secret"),
        (lambda: Needle(noise=-1), "noise"),
        (lambda: Needle(actions=1), "actions"),
        (lambda: Needle(3).optimal_q([0, 1, 0]), "gap"),
        (lambda: Needle(3).states(4), "level"),
        (lambda: DeepSea(stochastic="yes"), "stochastic"),
        (lambda: DeepSea(2, mapping=[[0, 1], [1]]), "mapping"),
        (lambda: DeepSea(2, mapping=[[0, 1], [1, 2]]), "mapping"),
        (lambda: DeepSea(2).optimal_q(np.eye(2)), "one cell"),
    ],
)
def test_bad_input_is_refused(build, cause):
    with pytest.raises(InputError, match=cause):
        build()
