"""Every environment through each interface: single, vector, ground truth and features."""

import hashlib
from collections.abc import Iterator
from functools import partial

import gymnasium
import numba
import numpy as np

from benchmarks.harness import Row, best_seconds
from hardrl.envs.linear.sha256 import hash_pair
from hardrl.envs.registry import FAMILIES, gymnasium_id
from hardrl.tasks.families import built_in_family

STEPS, QUERIES, HASHES = 400, 64, 10_000


def single_steps(env: gymnasium.Env):
    actions = np.random.default_rng(0).integers(env.action_space.n, size=STEPS).tolist()
    env.reset(seed=0)

    def play() -> None:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return play


def vector_rate(name: str, size: int, num_envs: int) -> float:
    envs = gymnasium.make_vec(gymnasium_id(name), num_envs, size=size)
    actions = list(np.random.default_rng(0).integers(envs.single_action_space.n, size=(16, num_envs)))
    envs.reset(seed=0)

    def play() -> None:
        for action in actions:
            envs.step(action)

    return len(actions) * num_envs / best_seconds(play, rounds=3, least=0.02)[0] / 1e6


def visited(env: gymnasium.Env) -> np.ndarray:
    env.action_space.seed(0)
    observations = [env.reset(seed=0)[0]]
    while len(observations) < QUERIES:
        observation, _, terminated, _, _ = env.step(env.action_space.sample())
        observations.append(env.reset()[0] if terminated else observation)
    return np.array(observations)


def hashlib_pair(first: int, second: int) -> int:
    return int.from_bytes(hashlib.sha256(b"%d:%d" % (first, second)).digest()[:8])


@numba.njit
def compiled_hashlib_pair(first: int, second: int) -> np.uint64:
    with numba.objmode(word="uint64"):
        word = hashlib_pair(first, second)
    return word  # noqa: RET504 (Numba allows no return inside the block)


@numba.njit
def hash_nodes(function) -> np.uint64:
    """Hash nodes as deep as those of the largest linear-tree on the ladder."""
    mixed = np.uint64(0)
    for node in range(2**47, 2**47 + HASHES):
        mixed ^= function(2**30, node)
    return mixed


def hash_row() -> Row:
    """Why linear-tree has its own SHA-256: one hash is most of a step in a deep tree."""
    calls = [partial(hash_nodes, function) for function in (hash_pair, compiled_hashlib_pair)]
    assert calls[0]() == calls[1]()
    ours, theirs = (1e6 * each / HASHES for each in best_seconds(*calls))
    return Row("linear-tree's SHA-256 in compiled code", ours, "µs a hash", "hashlib", theirs, at_most=0.5)


def measure() -> Iterator[Row]:
    yield hash_row()
    lake = single_steps(gymnasium.make("FrozenLake-v1"))
    for name in FAMILIES:
        ladder = built_in_family(name, {}).ladder
        for size in (ladder[1], ladder[-1]):
            env, work = gymnasium.make(gymnasium_id(name), size=size), f"{name} at size {size}"
            ours, theirs = (
                1e6 * each / STEPS for each in best_seconds(single_steps(env), lake, rounds=3, least=0.02)
            )
            yield Row(f"{work}, single", ours, "µs a step", "FrozenLake", theirs, at_most=1)
            for num_envs in (64, 4096):
                yield Row(f"{work}, {num_envs} environments", vector_rate(name, size, num_envs), "M steps/s")
            batch = visited(env)
            for method in filter(env.has_wrapper_attr, ("optimal_q", "action_features")):
                query = env.get_wrapper_attr(method)
                (seconds,) = best_seconds(lambda query=query, batch=batch: query(batch), rounds=3, least=0.02)
                yield Row(f"{work}, {method} of a batch", 1e6 * seconds / QUERIES, "µs each")
