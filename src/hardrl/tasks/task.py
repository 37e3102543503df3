"""`Task`: everything that an agent is given."""

import json
from collections.abc import Callable
from functools import cached_property
from typing import Any, NoReturn, Self

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv

from hardrl import limits
from hardrl.envs.dynamics import Array
from hardrl.envs.noise import derive_seed, new_noise
from hardrl.envs.problem import Problem
from hardrl.envs.registry import SHELL_OPTIONS
from hardrl.errors import InputError
from hardrl.options import one_of, real_number
from hardrl.records.runs import DIAGNOSTICS, RUN_COLUMNS
from hardrl.tasks.counted import CountedEnv, CountedVectorEnv, seeded_copy
from hardrl.tasks.game import Game, new_game
from hardrl.tasks.priors import priors_of
from hardrl.tasks.sheet import RUNNING, Sheet
from hardrl.tasks.simulation import CountedSimulator
from hardrl.tasks.tally import Tally, left_process
from hardrl.tasks.worlds import EnvWorld, ProblemWorld, World

Policy = Callable[[Any], Any]
_OWN_COLUMNS = {*RUN_COLUMNS, *DIAGNOSTICS, "env_options", "crash"}


class NotOffered(InputError, AttributeError):
    """The task lacks what was asked for, so `hasattr(task, name)` is False."""


def _plain(value: Any) -> Any:
    """A snapshot of `value` in which NumPy's and PyTorch's numbers are Python's, keys included."""
    if isinstance(value, dict):
        return {
            key.item() if isinstance(key, np.generic) else key: _plain(part) for key, part in value.items()
        }
    if isinstance(value, list):
        return [_plain(part) for part in value]
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return value.tolist() if hasattr(value, "tolist") else value


class Task:
    """One problem, a budget of episodes, and the count of what is spent.

    Beyond the methods here, a task has those of these attributes that `offers` names:

    - `simulate(obs, action)`, which returns (next observation, reward, ended) and also takes batches;
    - `formula`, a `Cnf`, and `scopes`, the variables of each clause;
    - `state_features(obs)` [d] and `action_features(obs)` [A, d], which also take a batch;
    - `states(level)`, a batch of every nonterminal observation after `level` steps.
    """

    def __init__(
        self,
        world: World,
        *,
        budget: int,
        seed: int = 0,
        size: int = 0,
        stops_on_success: bool = False,
        sheet: Sheet | None = None,
        cap: int | None = None,
    ) -> None:
        self._world, self._problem = world, world.problem
        self.size, budget = size, limits.whole_number("budget", budget, most=limits.BUDGET)
        self.seed = limits.whole_number("seed", seed, least=0, most=2**31 - 1)
        self.horizon, self.return_range = world.horizon, world.return_range
        self.observation_space = world.observation_space
        self._priors = priors_of(world.problem)
        self.offers = frozenset(world.offers | {f"prior:{name}" for name in self._priors})
        self.records: dict[str, Any] = {}
        self.env_options: dict[str, Any] = {}
        rules = world.problem or Problem
        stops = stops_on_success and rules.has_verdict
        # The report holds the share of right keys against a coin's, which needs two actions.
        keys = rules.keys if world.problem and world.problem.num_actions == 2 else Problem.keys
        self._tally = Tally(sheet or Sheet(), budget, cap or budget, keys, rules.low_regret, stops)
        self._streams = 0

    @classmethod
    def from_env(
        cls,
        make_env: Callable[..., gymnasium.Env[Any, Any]],
        *,
        horizon: int,
        budget: int,
        state_features: Callable[[Any], Any] | None = None,
        action_features: Callable[[Any], Any] | None = None,
        seed: int = 0,
        simulate: Callable[[Any, Any], tuple[Any, ...]] | None = None,
        states: Any = None,
        return_range: tuple[float, float] = (0.0, 1.0),
    ) -> Self:
        """A task on your own environment, whose observation must be its whole state, level included.

        The features are functions of one observation. `simulate(obs, action)` returns the next observation,
        the reward and whether the episode ended. `states` gives the observations at each level, as a
        function of the level or as a list of lists.
        """
        if not callable(make_env):
            raise InputError(
                "make_env must be a function that returns a new environment, not the environment"
            )
        low, high = (real_number("return_range", bound) for bound in return_range)
        if low >= high:
            raise InputError(f"return_range must be (lowest, highest), not {return_range!r}")
        horizon = limits.whole_number("horizon", horizon)
        extras = {
            "state_features": state_features,
            "action_features": action_features,
            "simulate": simulate,
            "states": states,
        }
        return cls(EnvWorld(make_env, horizon, (low, high), extras), budget=budget, seed=seed, size=horizon)

    @classmethod
    def from_problem(cls, problem: Problem, **settings: Any) -> Self:
        return cls(ProblemWorld(problem), **settings)

    @cached_property
    def action_space(self) -> gymnasium.Space[Any]:
        return seeded_copy(self._world.action_space, "task actions", self.seed)

    @property
    def budget(self) -> int:
        """The episodes allowed."""
        self._tally.head["read_budget"] = 1  # A larger budget could change this run.
        return int(self._tally.head["budget"])

    @property
    def episodes(self) -> int:
        return int(self._tally.head["episodes"])

    @property
    def steps(self) -> int:
        return int(self._tally.head["steps"])

    @property
    def remaining(self) -> int:
        """How many more episodes may begin."""
        return 0 if self.stopped else self.budget - self.episodes

    @property
    def solved(self) -> bool:
        return bool(self._tally.head["solved"])

    @property
    def stopped(self) -> bool:
        """Whether the next step would be refused, whatever it is."""
        return bool(self._tally.head["halt"] != RUNNING or self._tally.head["expired"])

    @property
    def winning_observation(self) -> Any:
        """The last observation of an episode that the agent won, or None."""
        won = self._tally.winning_observation
        return self._game_win if won is None and self.solved and "_game_win" in vars(self) else won

    def make_env(self, **options: Any) -> gymnasium.Env[Any, Any]:
        """A new counted environment. The options change what is seen or paid, never the instance."""
        self._note(options)
        return CountedEnv(self._world.make_env(**options), self._tally, self._new_stream())

    def make_vec(self, n: int, **options: Any) -> VectorEnv[Any, Any, Any]:
        """`n` counted environments that step together. It also takes `autoreset_mode` and `copy`."""
        self._note(options)
        return CountedVectorEnv(self._world.make_vec(n, **options), self._tally, self._new_stream())

    def game(self) -> Game:
        """A new counted environment for compiled code; see `hardrl.tasks.game`."""
        self._tally.check_process()
        if self._problem is None:
            raise self._lacks("game")
        return new_game(self._problem, new_noise(self._new_stream()), self._tally.books, self._game_win)

    def prior(self, name: str) -> Any:
        """One of the family's priors, the declared exception to giving no ground truth."""
        return self._priors[one_of("prior", name, self._priors)](self._problem)

    def record(self, **values: Any) -> None:
        """Store numbers, text or booleans with the run, as columns of runs.csv."""
        for name, value in values.items():
            if name in _OWN_COLUMNS:
                raise InputError(f"{name} is a column that hardrl fills itself; record under another name")
            self.records[name] = _plain(value)

    def close(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """End the task, and return its records and the agent's environment options as plain JSON data."""
        self._tally.close()
        records, options = json.loads(
            json.dumps(_plain([self.records, self.env_options]), default=repr, skipkeys=True)
        )
        return records, options

    @cached_property
    def _game_win(self) -> Array:
        assert self._problem is not None
        return np.zeros(self._problem.raw_space.shape, self._problem.raw_space.dtype)

    def _new_stream(self) -> int:
        self._streams += 1
        return derive_seed("environment", self.size, self.seed, self._streams)

    def _note(self, options: dict[str, Any]) -> None:
        self._tally.check_process()
        self.env_options.update({name: value for name, value in options.items() if name not in SHELL_OPTIONS})

    def _lacks(self, name: str) -> NotOffered:
        return NotOffered(
            f"this task has no {name}; it offers: {', '.join(sorted(self.offers)) or 'episodes only'}"
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "offers":
            raise AttributeError(name)
        if name not in self.offers:
            raise self._lacks(name)
        if name == "simulate":
            seed = derive_seed("simulator", self.size, self.seed)
            return vars(self).setdefault(name, CountedSimulator(self._world, self._tally, seed))
        return vars(self).setdefault(name, self._world.offered(name))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise left_process()
