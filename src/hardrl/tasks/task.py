"""`Task`: everything that an agent is given."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, SupportsFloat

import numpy as np
from gymnasium.wrappers import RenderCollection

from hardrl import limits
from hardrl.envs.dynamics import Array
from hardrl.envs.noise import derive_seed, new_noise
from hardrl.envs.problem import Problem
from hardrl.envs.registry import SHELL_OPTIONS
from hardrl.envs.rendering import collected_mode
from hardrl.envs.vector import stepped_in_turn
from hardrl.errors import InputError
from hardrl.options import one_of, parse_spec, real_number
from hardrl.records.criteria import Until, parse_until
from hardrl.records.runs import (
    CARRIED_FILE,
    CUT_EPISODES,
    DIAGNOSTICS,
    EVALUATED_EPISODES,
    RUN_COLUMNS,
    Curve,
)
from hardrl.tasks.counted_envs import CountedEnv, CountedVectorEnv, seeded_copy
from hardrl.tasks.counted_simulator import CountedSimulator
from hardrl.tasks.counting.counter import Counter
from hardrl.tasks.evaluation import share_of_successes
from hardrl.tasks.families import built_in_family, family_of, problem_source
from hardrl.tasks.flat import FLAT
from hardrl.tasks.game import CompiledEnv, new_compiled_env
from hardrl.tasks.jitted.views import GymnaxViews
from hardrl.tasks.logs import CurveLog
from hardrl.tasks.recording import Recorder, as_json
from hardrl.tasks.sources import FEATURE_ERROR, EnvSource, UserEnvSource
from hardrl.tasks.stationarity import Declaration
from hardrl.tasks.text_view import TextView
from hardrl.types import Env, Function, Observation, Options, Space, VectorEnv

if TYPE_CHECKING:
    from hardrl.tasks.jitted.env import EnvParams, GymnaxEnv

_OWN_COLUMNS = {
    *RUN_COLUMNS,
    *DIAGNOSTICS,
    CARRIED_FILE,
    CUT_EPISODES,
    EVALUATED_EPISODES,
    "env_options",
    "crash",
}


class NotOffered(InputError, AttributeError):
    """The task lacks what was asked for, so `hasattr(task, name)` is False."""


class Task:
    """One problem, a budget of episodes, and the count of what is spent.

    Beyond the methods here, a task has those of these attributes that `offers` names:

    - `game()`, a new counted environment for compiled code; see `hardrl.tasks.game`;
    - `simulate(obs, action)`, which returns (next observation, reward, ended) and also takes batches;
    - `formula`, a `Cnf`, and `scopes`, the variables of each clause;
    - `state_features(obs)` [d] and `action_features(obs)` [A, d], which also take a batch;
    - `states(level)`, a batch of every nonterminal observation after `level` steps;
    - `split_clock(obs)`, where the dynamics are stationary: the level or None, and the rest of `obs`.

    `hardrl.tasks.capabilities` gives their types.
    """

    def __init__(
        self,
        source: EnvSource,
        *,
        budget: int,
        seed: int = 0,
        size: int = 0,
        stops_on_success: bool = False,
        counter: Counter | None = None,
        cap: int | None = None,
        until: Until | None = None,
        report: Callable[[str, Options], None] | None = None,
        off_the_clock: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        """`report` is told each addition to "records", "options" or "points" at once, as JSON data."""
        self._source, self._problem = source, source.problem
        self.size, budget = size, limits.whole_number("budget", budget, most=limits.BUDGET)
        self.seed = limits.whole_number("seed", seed, least=0, most=2**31 - 1)
        self.horizon, self.return_range = source.horizon, source.return_range
        self.observation_space = source.observation_space
        self.feature_error = real_number("feature_error", source.feature_error, 0, 1)
        self.offers = frozenset(source.offers)
        self._recorder = Recorder()
        self.records = self._recorder.values
        self.env_options: dict[str, object] = {}
        rules = source.problem or Problem
        stops = stops_on_success and rules.has_verdict
        # The report holds the share of right keys against a coin's, which needs two actions.
        keys = rules.keys if source.problem and source.problem.num_actions == 2 else Problem.keys
        self._counter, self._report, self._streams = counter or Counter(), report, 0
        if until:
            until.check_fits(budget)
        self.until, self._off_the_clock, self._log = until, off_the_clock, CurveLog(self._tell)
        self._counter.start(budget, cap or budget, keys, rules.low_regret, stops, until)
        self.largest_batch = 0  # The most episodes that an environment made so far plays at once.
        self._gymnax = GymnaxViews()
        if isinstance(source, UserEnvSource):
            source.on_cut = self._note_cut

    @classmethod
    def from_env(
        cls,
        make_env: Callable[..., Env],
        *,
        horizon: int,
        budget: int,
        state_features: Function | None = None,
        action_features: Function | None = None,
        seed: int = 0,
        simulate: Function | None = None,
        states: Callable[[int], Iterable[Observation]] | Sequence[Iterable[Observation]] | None = None,
        return_range: tuple[float, float] = (0.0, 1.0),
        feature_error: float = FEATURE_ERROR,
        stationary_dynamics: Declaration | None = None,
    ) -> Self:
        """A task on your own environment, whose observation must be its whole state, level included.

        The features are functions of one observation. `simulate(obs, action)` returns the next observation,
        the reward and whether the episode ended. `states` gives the observations at each level, as a
        function of the level or as a list of lists. `feature_error` is how far the best linear values may
        miss a Bellman equation at any one state, as a share of the range of returns. Certificates assume it.

        `stationary_dynamics` says that a step's outcome does not depend on its level. It is True if
        observations hold no clock, and otherwise a function from an observation to (level, the rest).
        By default it is the environment's attribute of that name, or False.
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
        source = UserEnvSource(
            make_env,
            horizon,
            (low, high),
            extras,
            feature_error=feature_error,
            stationary_dynamics=stationary_dynamics,
        )
        return cls(source, budget=budget, seed=seed, size=horizon)

    @classmethod
    def from_problem(cls, problem: Problem, **settings: Any) -> Self:
        return cls(problem_source(problem), **settings)

    @cached_property
    def action_space(self) -> Space:
        return seeded_copy(self._source.action_space, "task actions", self.seed)

    @property
    def budget(self) -> int:
        """The episodes allowed."""
        self._counter.totals["read_budget"] = 1  # A larger budget could change this run.
        return self._counter["budget"]

    @property
    def episodes(self) -> int:
        return self._counter["episodes"]

    @property
    def steps(self) -> int:
        return self._counter["steps"]

    @property
    def remaining(self) -> int:
        """How many more episodes may begin."""
        return 0 if self.stopped else self.budget - self.episodes

    @property
    def solved(self) -> bool:
        return bool(self._counter.totals["solved"])

    @property
    def stopped(self) -> bool:
        """Whether the next step would be refused, whatever it is."""
        return self._counter.status is not None

    @property
    def winning_observation(self) -> Any:
        """The last observation of an episode that the agent won, or None."""
        won = self._counter.winning_observation
        return self._game_win if won is None and self.solved and "_game_win" in vars(self) else won

    def make_env(self, **options: Any) -> Env:
        """A new counted environment. The options change what is seen or paid, never the instance."""
        if mode := collected_mode(options.get("render_mode")):
            return RenderCollection(self.make_env(**options | {"render_mode": mode}))
        self._note(options, 1)
        return CountedEnv(self._source.make_env(**options), self._counter, self._new_stream())

    def make_vec(self, n: int, **options: Any) -> VectorEnv:
        """`n` counted environments that step together. It also takes `autoreset_mode` and `copy`."""
        n = limits.whole_number("num_envs", n, most=limits.BATCH)
        self._note(options, n)
        if collected_mode(options.get("render_mode")):
            return stepped_in_turn(self.make_env, n, **options)
        return CountedVectorEnv(self._source.make_vec(n, **options), self._counter, self._new_stream())

    def make_gymnax(self, *, five_values: bool = False, **options: object) -> tuple[GymnaxEnv, EnvParams]:
        """A counted gymnax environment and its parameters. rejax needs `step` to return `five_values`."""
        self._note(options, 1)
        on_batch = partial(self._note, {})
        env = self._gymnax.make(
            self._source, options, five_values, self._counter, self._new_stream(), on_batch
        )
        return env, env.default_params

    def awaited(self) -> AbstractContextManager[None]:
        """A block that ends once JAX has taken its steps, and in which a stop arrives as `Stop`."""
        return self._gymnax.awaited()

    def make_text(self, feedback: str = "pass", *, show_formula: bool = False) -> TextView:
        """A prompt and a counted checker. `feedback` is "pass", "count" or "which"."""
        rules = self._problem or Problem
        if rules.low_regret or not (
            rules.fixed_length and rules.has_verdict and "known horizon" in self.offers
        ):
            raise InputError(
                "a text view needs a known horizon, and a fixed sequence of choices that succeeds"
            )
        formula = getattr(self, "formula", None)
        view = TextView(
            self.make_env(), self._counter, self.horizon, formula, feedback, show_formula, self._note
        )
        if self._report:
            self._tell("options", {"feedback": feedback, **({"show_formula": True} if show_formula else {})})
        return view

    def _game(self) -> CompiledEnv:
        self._note({}, 1)
        if self._problem is None:
            raise self._lacks("game")
        if self._counter.lineage:
            raise InputError("compiled code takes no lock, so game() works only in the task's own process")
        self._counter.is_pinned = True
        return new_compiled_env(
            self._problem, new_noise(self._new_stream()), self._counter.arrays, self._game_win
        )

    def prior(self, name: str) -> Any:
        """One of the family's priors, the declared exception to giving no ground truth."""
        self._counter.totals["is_used"] = 1
        return self._source.priors[one_of("prior", name, self._source.priors)](self._problem)

    def record(self, **values: object) -> None:
        """Store numbers, text or booleans with the run, as columns of runs.csv."""
        for name in _OWN_COLUMNS.intersection(values):
            raise InputError(f"{name} is a column that hardrl fills itself; record under another name")
        self._record(values)

    def log(self, **values: SupportsFloat) -> None:
        """Add numbers to curves over the episodes, which the report draws."""
        self._log.add(self.episodes, values)

    def flush_log(self) -> None:
        """Make points of the latest values. A run does so when it ends."""
        self._log.flush()

    def curves(self) -> dict[str, Curve]:
        """By name, (episodes, value) of the success, the return and all that was logged."""
        self.flush_log()
        return {**self._counter.learning_curves(), **self._log.curves}

    def evaluate(self, policy: object, episodes: int = 20, **options: object) -> float:
        """The share of episodes in which `policy` succeeds. They are off the count and off the clock.

        `policy` is a function of an observation, or a model with `predict`. It sees the view that the agent
        has chosen so far, unless you give other options.
        """
        episodes = limits.whole_number("episodes", episodes, most=limits.BUDGET)
        self._counter.totals[EVALUATED_EPISODES] += episodes
        self._record({EVALUATED_EPISODES: (number := self._counter[EVALUATED_EPISODES])})
        seed = derive_seed("evaluation", self.size, self.seed, number)
        with self._off_the_clock():
            view = self.env_options | options
            return share_of_successes(self._source, policy, episodes, seed, view, self._gymnax)

    def _record(self, values: Options) -> None:
        self._counter.totals["is_used"] = 1
        self._tell("records", self._recorder.add(values))

    def _note_cut(self) -> None:
        self._counter.totals[CUT_EPISODES] += 1
        self._record({CUT_EPISODES: self._counter[CUT_EPISODES]})

    def _tell(self, topic: str, values: Options) -> None:
        if self._report:
            (self._counter.leave_note if self._counter.needs_lock else self._report)(topic, values)

    @cached_property
    def _game_win(self) -> Array:
        assert self._problem is not None
        return np.zeros(self._problem.raw_space.shape, self._problem.raw_space.dtype)

    def _new_stream(self) -> int:
        self._streams += 1
        return derive_seed("environment", self.size, self.seed, self._streams, *self._counter.lineage)

    def _note(self, options: Options, batch: int) -> None:
        self.largest_batch, self._counter.totals["is_used"] = max(self.largest_batch, batch), 1
        chosen = {name: value for name, value in options.items() if name not in SHELL_OPTIONS}
        self.env_options.update(chosen)
        chosen.pop(FLAT, None)  # It is the same information, so it is no choice worth reporting.
        if chosen and self._report:
            self._tell("options", as_json(chosen))

    def _lacks(self, name: str) -> NotOffered:
        return NotOffered(
            f"this task has no {name}; it offers: {', '.join(sorted(self.offers)) or 'episodes only'}"
        )

    def _offered(self, name: str) -> object:
        if name.startswith("_") or name == "offers":
            raise AttributeError(name)
        if name not in self.offers:
            raise self._lacks(name)
        self._counter.totals["is_used"] = 1
        if name == "simulate":
            seed = derive_seed("simulator", self.size, self.seed, *self._counter.lineage)
            return vars(self).setdefault(name, CountedSimulator(self._source, self._counter, seed))
        return vars(self).setdefault(name, self._source.offered(name))

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __getstate__(self) -> dict[str, object]:
        """The copy shares the count, and builds what the task offers anew."""
        state = {name: value for name, value in vars(self).items() if name not in self.offers}
        return state | {"_report": self._report and self._counter.leave_note, "_off_the_clock": nullcontext}

    if not TYPE_CHECKING:  # For mypy, a task has only the capabilities that an agent declares.
        game, __getattr__ = _game, _offered


def agent_seed(size: int, seed: int) -> int:
    """The agent's seed in the run (size, seed). The instance is drawn from another stream."""
    return derive_seed("agent", size, seed) % 2**31


def make_task(
    family: str | Function,
    size: int,
    seed: int = 0,
    budget: int | None = None,
    *,
    stops_on_success: bool = False,
    until: str | None = None,
    **options: object,
) -> Task:
    """The task of one run of a sweep, for calling an agent directly."""
    if isinstance(family, str):
        name, typed = parse_spec(family)
        chosen = built_in_family(name, typed | options)
    else:
        chosen = family_of(family).with_options(options)
    return Task(
        chosen.source(size, seed),
        budget=chosen.budget if budget is None else budget,
        seed=agent_seed(size, seed),
        size=size,
        stops_on_success=stops_on_success,
        until=parse_until(until),
    )
