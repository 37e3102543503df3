import hashlib

import gymnasium
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hardrl import InputError
from hardrl.envs.linear.linear_tree import LinearTree
from hardrl.envs.linear.sha256 import hash_pair

NUMBERS = st.integers(0, 63).flatmap(lambda bits: st.integers(0, 2**bits - 1))


def reference_hash(seed, node):
    return int.from_bytes(hashlib.sha256(f"{seed}:{node}".encode("ascii")).digest()[:8], "big")


def path_to(node, horizon):
    return np.array(
        [int(bit) + 1 for bit in f"{node:b}"[1:]] + [0] * (horizon + 1 - node.bit_length()), np.int8
    )


@given(NUMBERS, NUMBERS)
@example(0, 0)
@example(2**63 - 1, 2**63 - 1)
def test_the_compiled_hash_is_sha256(first, second):
    assert hash_pair(first, second) == reference_hash(first, second)


def test_worked_example():
    tree = LinearTree(6, secret=[1, -1, 1], hash_seed=0)
    paths = np.array([path_to(node, 6) for node in range(1, 8)])
    assert tree.asked(paths)[np.arange(7), np.count_nonzero(paths, axis=1)].tolist() == [1, 1, 2, 1, 1, 0, 1]
    assert tree.optimal_value(paths) == pytest.approx([1, 1, 5 / 6, 1, 5 / 6, 2 / 3, 5 / 6])
    assert tree.state_features(path_to(6, 6)) == pytest.approx([5 / 6, 0, 1 / 12, -1 / 12])
    assert tree.action_features(path_to(3, 6))[0] == pytest.approx([5 / 6, 0, 1 / 12, -1 / 12])
    assert [weights.tolist() for weights in tree.optimal_weights()] == [[1, 1, -1, 1]] * 2


@pytest.mark.parametrize("horizon", [1, 13, 62])
def test_deep_paths_follow_the_definition(horizon):
    secret, rng = [1, -1, -1, 1, 1, -1, 1], np.random.default_rng(0)
    env = gymnasium.make("hardrl/LinearTree-v0", size=horizon, secret=secret, hash_seed=12345, noisy=False)
    for mistakes in (0, 0.1, 0.5):
        observation, node, wrong, sums = env.reset()[0], 1, 0, np.zeros(7)
        for depth in range(1, horizon + 1):
            asked, errs = reference_hash(12345, node) % 7, rng.random() < mistakes
            action = int((secret[asked] > 0) != errs)
            node, wrong = 2 * node + action, wrong + errs
            sums[asked] += 2 * action - 1
            expected = np.append(2 * horizon - depth, sums) / (2 * horizon)
            assert env.action_features(observation)[action] == pytest.approx(expected)
            observation, reward, _, _, info = env.step(action)
            assert (observation == path_to(node, horizon)).all()
        assert (reward, info["is_success"]) == (pytest.approx(1 - wrong / horizon), wrong == 0)


def test_features_do_not_depend_on_the_secret():
    one, other = (LinearTree(6, secret=secret) for secret in ([1, 1, -1], [-1, 1, 1]))
    states = one.states(4)
    assert (one.action_features(states) == other.action_features(states)).all()
    assert (one.state_features(states) == other.state_features(states)).all()
    assert (one.optimal_q(states) != other.optimal_q(states)).any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"secret": [1, 0]}, "-1 or 1"),
        ({"secret": []}, "secret"),
        ({"secret": [1, 1], "dimension": 5}, "has dimension 3, not 5"),
        ({"dimension": 1}, "dimension"),
        ({"hash_seed": -1}, "hash_seed"),
        ({"noisy": "no"}, "noisy"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        LinearTree(**options)
