"""`ProblemStepper`: admits, steps and counts a batch of a problem's states in one compiled call."""

import os
from typing import NamedTuple

import numpy as np

from hardrl.compiling import entry_point, inline, kernel
from hardrl.envs.batch import BAD_ACTION, bad_action
from hardrl.envs.dynamics import ONGOING, SUCCESS, Array, observe, step
from hardrl.envs.noise import scramble
from hardrl.envs.problem import Problem
from hardrl.errors import InputError
from hardrl.tasks.counting.counter import Counter
from hardrl.tasks.counting.layout import EPISODE, CounterArrays
from hardrl.tasks.counting.rules import admit, clear, count_step
from hardrl.tasks.jitted.layout import ACTION, IS_LAST, KEY, OBSERVATIONS, REWARD, TERMINATED, TRUNCATED, WON
from hardrl.tasks.jitted.sealing import SLOT, TICKET, WORDS, is_intact, seal, unseal

# An episode that waits while this many others begin loses its slot, and then counts as one more.
SLOTS = 2**22
_BAD_STATE = BAD_ACTION - 1
_STATE = ACTION + 1
_SECRET, _SALT, _LAST_TICKET, _NOISE = range(4)


class _Workspace(NamedTuple):
    num_actions: int
    start: Array  # int64 [S]
    first: Array  # float32 [D], the observation of `start`
    numbers: Array  # uint64, by the four names above
    latest: Array  # uint64 [SLOTS], each episode's ticket until it is used
    words: Array  # uint64, the copy that is being stepped: its state, then its episode
    episode: Array  # EPISODE [1], a view of `words`
    observation: Array
    winning: Array  # [D], of the observation's type


class ProblemStepper:
    def __init__(self, problem: Problem, first: Array, counter: Counter, noise_seed: int) -> None:
        """`first` is the observation of the start state."""
        self._counter, self._model, size = counter, problem.model, len(problem.start)
        words = np.zeros(size + EPISODE.itemsize // 8, np.uint64)
        self.start: Array | None = first.astype(np.float32).ravel()
        self.state_width = 2 * (WORDS + len(words))
        numbers = np.array([int.from_bytes(os.urandom(8)), noise_seed, 0, 0], np.uint64)
        self._space = _Workspace(
            problem.num_actions, problem.start, self.start, numbers, np.zeros(SLOTS, np.uint64), words,
            words[size:].view(EPISODE), first.copy(), first.flatten(),
        )  # fmt: skip
        rows, results = np.zeros((2, 2), np.uint32), np.zeros((2, 2), np.float32)
        self._step = entry_point(_step_batch, self._model, self._space, counter.arrays, rows, rows, results)

    def reset(self, keys: Array, states: Array, observations: Array) -> None:
        states[:], observations[:] = 0, self.start

    def step(self, requests: Array, states: Array, results: Array) -> None:
        counter, space = self._counter, self._space
        if wins := self._step(self._model, space, counter.arrays, requests, states, results):
            if wins == BAD_ACTION:
                raise bad_action(requests[:, ACTION].astype(np.int32), space.num_actions)
            if wins == _BAD_STATE:
                raise InputError("this state was edited, or is of another make_gymnax() environment")
            counter.winning_observation = space.winning.reshape(space.observation.shape).copy()
        if counter.totals["halt"]:
            counter.stop()


@kernel
def _step_batch(
    model: NamedTuple,
    space: _Workspace,
    arrays: CounterArrays,
    requests: Array,
    states: Array,
    results: Array,
) -> int:
    """Return how many copies won, or BAD_ACTION or _BAD_STATE before any change."""
    for request in requests:
        if request[ACTION] >= space.num_actions:  # Negative actions have wrapped around.
            return BAD_ACTION
        if not is_intact(request[_STATE:].view(np.uint64), space.numbers[_SECRET]):
            return _BAD_STATE
    # A state that was stepped before is a copy, and an episode that a copy continues is one more.
    # Until its step, each row of `states` says whether its episode has been counted.
    new_episodes = 0
    for row in range(len(requests)):
        states[row, 0] = _use_ticket(space.latest, requests[row, _STATE:].view(np.uint64))
        new_episodes += states[row, 0] == 0
    wins = 0
    if admit(arrays, new_episodes):
        for row in range(len(requests)):
            _load(space, requests[row, _STATE:].view(np.uint64))
            space.episode[0].begun = states[row, 0]
            wins += _step_copy(model, space, arrays, requests[row], states[row].view(np.uint64), results[row])
    return wins


@inline
def _use_ticket(latest: Array, sealed: Array) -> bool:
    if sealed[TICKET] == 0 or latest[sealed[SLOT]] != sealed[TICKET]:
        return False
    latest[sealed[SLOT]] = 0
    return True


@inline
def _load(space: _Workspace, sealed: Array) -> None:
    if sealed[TICKET]:
        unseal(sealed, space.numbers[_SECRET], space.words)
    else:
        for word in range(len(space.start)):
            space.words[word] = space.start[word]
        clear(space.episode[0])


@inline
def _step_copy(
    model: NamedTuple, space: _Workspace, arrays: CounterArrays, request: Array, sealed: Array, result: Array
) -> bool:
    """Step the copy that is loaded, and say whether it won."""
    numbers, episode, action = space.numbers, space.episode[0], np.int64(request[ACTION])
    state = space.words[: len(space.start)].view(np.int64)
    # The salt keeps the noise apart from whatever else the agent draws with the same key.
    numbers[_NOISE] = scramble(numbers[_SALT] ^ request[KEY : KEY + 2].view(np.uint64)[0])
    reward, outcome, regret = step(model, state, int(action), numbers[_NOISE:])
    ended, won = outcome != ONGOING, outcome == SUCCESS
    count_step(arrays, episode, int(action), reward, regret, ended, won)

    restarts = ended or request[IS_LAST] != 0
    result[REWARD], result[TERMINATED], result[WON] = reward, ended, won
    result[TRUNCATED] = restarts and not ended
    observe(model, state, space.observation)
    for i, entry in enumerate(space.observation.flat):
        result[OBSERVATIONS + i] = entry
        result[OBSERVATIONS + len(space.first) + i] = space.first[i] if restarts else entry
        if won:
            space.winning[i] = entry
    if restarts:
        sealed[:] = 0
    else:
        numbers[_LAST_TICKET] += np.uint64(1)
        slot = episode.number % len(space.latest)
        space.latest[slot] = numbers[_LAST_TICKET]
        seal(space.words, numbers[_LAST_TICKET], slot, numbers[_SECRET], sealed)
    return won
