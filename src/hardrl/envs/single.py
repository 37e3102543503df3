"""Any problem as a Gymnasium environment."""

from functools import cached_property
from operator import index
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from hardrl.compiling import entry_point, kernel
from hardrl.envs.dynamics import SUCCESS, Array, observe, step
from hardrl.envs.noise import new_noise
from hardrl.envs.problem import Problem
from hardrl.envs.shell import Shell
from hardrl.errors import InputError
from hardrl.types import Env, Options

_LOOK = -1


@kernel
def _advance(
    model: NamedTuple, state: Array, action: int, noise: Array, observation: Array
) -> tuple[float, int, float]:
    """Step and observe. With the action `_LOOK`, only observe, which spares a second compilation."""
    result = (0.0, 0, 0.0) if action == _LOOK else step(model, state, action, noise)
    observe(model, state, observation)
    return result


class ProblemEnv(Shell, Env):
    """Any family's problem as a Gymnasium environment, which is what `gymnasium.make` unwraps to.

    A family's arguments are the same in `gymnasium.make`, `gymnasium.make_vec` and `make_task`, and after
    commas in a sweep, as in `needle,actions=3`. `size` and `instance` fix the problem, and a sweep sets both.
    The seed of `reset` fixes only the noise. An observation is the whole state, and the horizon is
    `terminated`, never `truncated`. `render_mode` may be `"ansi"`, `"rgb_array"`, or either with `_list`.

    An action out of range, or a step after the end, is an error. A deep copy or a pickle carries on from the
    same state, with generators of its own.

    A vector environment holds copies of one instance, and agrees with `SyncVectorEnv` step for step.
    `make_vec` also takes `autoreset_mode` (next-step by default) and `copy`. With `copy=False`, each step
    overwrites the last observations. `max_episode_steps` truncates in `make` and `make_vec` alike.

    `"ansi"` renders the state as text. `"rgb_array"` gives a uint8 picture [384, 384, 3] with a cell for each
    entry of the observation, blue at its lower bound and orange at its upper; `gridworld` shows its map, with
    the agent in orange, pits in dark blue, and a bar of the steps taken below. The
    `_list` modes give the frames since the last call or reset, and make a vector environment step its copies
    one by one. A vector environment renders each copy. A task's environments take the same modes. Your own
    family draws itself if it has a `render_mode` parameter, and otherwise its observation is drawn.

    Where moves or rewards are random, one good episode proves nothing, so success is *low regret*: 200
    consecutive episodes whose sums of V* − Q* have a mean under 0.06. A policy that loses 0.05 thus passes.
    On generated instances of the sizes and options tested, uniform play passes within the family's budget
    with a probability of at most 10⁻⁴. A family that is only ever judged by low regret never sets
    `is_success`.

    Every family's task offers `simulate` and `game`. The environment has its family's features and `states`,
    and the attributes below, whose ground truth no task gives.

    Attributes:
        horizon: The most steps in an episode.
        optimal_value(obs): The exact V*, of one observation or a batch. Terminal states are worth 0.
        optimal_q(obs): The exact Q*, [A] or [B, A].
        optimal_weights(): Where there are features, the pair (w, θ).
        regret: V* − Q* of the last step, where the problem tracks it. A vector environment has `regrets`.
        problem: The `Problem`, which holds the hidden parts.
    """

    _compiled = ("_advance", "_model")

    def __init__(self, problem: Problem, render_mode: str | None = None) -> None:
        self.observation_space = problem.observation_space
        self.action_space = gymnasium.spaces.Discrete(problem.num_actions)
        self.regret = 0.0
        self._state = problem.start.copy()
        self._noise = np.zeros(1, np.uint64)
        self._seeded = False
        self._ended = True
        # A step is short enough for attribute chains to show.
        self._present, self._num_actions = problem.present, problem.num_actions
        self._shape, self._dtype = problem.raw_space.shape, problem.raw_space.dtype
        self._hold(problem, render_mode)

    def _bind(self) -> None:
        self._first = first = np.empty(self._shape, self._dtype)
        self._advance = entry_point(_advance, self.problem.bare_model, self._state, 0, self._noise, first)
        self._advance(self.problem.bare_model, self.problem.start.copy(), _LOOK, self._noise, first)

    @cached_property
    def _model(self) -> NamedTuple:
        return self.problem.model

    def _copy_arrays(self) -> None:
        self._state, self._noise = self._state.copy(), self._noise.copy()

    def reset(self, *, seed: int | None = None, options: Options | None = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None or not self._seeded:
            super().reset(seed=None if seed is None else index(seed))
            self._noise = new_noise(int(self.np_random.integers(2**63)) if seed is None else seed)
            self._seeded = True
        self._state[:] = self.problem.start
        self._ended = False
        observation = self._first.copy()
        return self._present(observation) if self._present else observation, {"is_success": False}

    def step(self, action: object) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if type(action) is not int or not 0 <= action < self._num_actions:
            action = checked_action(action, self._num_actions)
        if self._ended:
            raise ResetNeeded("no episode is under way: call reset() before step()")
        observation = np.empty(self._shape, self._dtype)
        reward, outcome, self.regret = self._advance(
            self._model, self._state, action, self._noise, observation
        )
        self._ended = ended = outcome > 0
        seen = self._present(observation) if self._present else observation
        return seen, reward, ended, False, {"is_success": outcome == SUCCESS}

    def render(self) -> Any:
        if self.render_mode != "rgb_array":
            return self.problem.render(self._state) if self.render_mode else None
        observation = np.empty(self._shape, self._dtype)
        self._advance(self._model, self._state, _LOOK, self._noise, observation)
        return self._picture(observation)


def checked_action(action: Any, num_actions: int) -> int:
    try:
        number = index(action)
    except TypeError:
        number = int(action) if isinstance(action, np.bool_) else -1
    if not 0 <= number < num_actions:
        raise InputError(f"an action must be an integer from 0 to {num_actions - 1}, not {action!r}")
    return number
