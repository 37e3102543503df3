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

    An agent is a function of a task. A sweep makes one for each run; to call an agent yourself, use
    `make_task` or `Task.from_env`. All environments of a task share its count, and none gives ground truth.
    An episode counts from its first step, and a step raises `Stop` once the run is over.

    Ground truth is hidden behind `unwrapped` too. This guards only against accidents: code that sets out to
    read the process's memory can still find it.

    A task has those of the names under *Offers* that its attribute `offers` holds. Asking for another raises
    an `InputError` that lists them. Some families offer more, and `hardrl.tasks.capabilities` gives the
    types.

    Attributes:
        seed: The agent's seed, below 2³¹.
        size: The problem's size. After `Task.from_env`, it is the horizon.
        horizon: The most steps in an episode. It is a guess unless `offers` holds `"known horizon"`.
        observation_space: The space of the observations, in the default view.
        return_range: The least and the greatest return.
        feature_error: How far linear values may miss a Bellman equation; see `Task.from_env`. It is 0 on the
            built-in families.
        offers: The set of names that this task offers, with `"prior:NAME"` for each prior.
        records: A dict of what `record` has stored.
        env_options: The view options that the agent has chosen so far. Its policy expects observations made
            with them.
        until: The criterion of reliable success, with the fields `wins`, `span` and `text`, or None if one
            success is enough.
        largest_batch: The most episodes that an environment made so far plays at once.

    Offers:
        simulate(obs, action): One step from any nonterminal state, of one pair or a batch. It returns (next
            observation, reward, ended). Each transition counts as a step, and each ending as an episode.
        formula: The problem's `Cnf`.
        scopes: The variables of each clause, without their signs.
        state_features(obs): ψ [d], or [B, d] of a batch.
        action_features(obs): φ [A, d], or [B, A, d] of a batch.
        states(level): A batch of nonterminal observations that holds all that can follow `level` steps. The
            built-in families refuse more than 1,048,576.
        split_clock(obs): Where the dynamics are stationary, the level or None, and the rest of `obs`.
        game(): A new counted environment for agents written in Numba; see `hardrl.tasks.game`.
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
        self.largest_batch = 0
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
        """Make a task on your own environment, to call an agent on directly. It does not stop at a success.

        The observation must be the whole state, level included unless the dynamics are stationary.

        Args:
            make_env: A function that returns a new Gymnasium environment on every call.
            horizon: The most steps in an episode.
            budget: The episodes allowed.
            state_features: A function from one observation to ψ [d].
            action_features: A function from one observation to φ [A, d].
            seed: The agent's seed, below 2³¹.
            simulate: A function from an observation and an action to (next observation, reward, ended). It
                must report every ending itself, that of a time limit included.
            states: The observations at each level, as a function of the level or as a list of lists.
            return_range: The least and the greatest return. Agents rescale by it and take their optimism from
                it, so it must hold every return.
            feature_error: How far the best linear values may miss a Bellman equation at any one state, as a
                share of the range of returns, from 0 to 1. Certificates assume it.
            stationary_dynamics: Says that a step's outcome does not depend on its level, so that agents may
                pool their data. Give True if observations hold no clock, and otherwise a function from an
                observation to (level, the rest). The default is the environment's attribute of that name, or
                False.

        Returns:
            A task that offers the functions that you gave.

        Raises:
            InputError: An argument is bad, or the dynamics are declared stationary under a time limit that
                comes before the horizon.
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
        """Make a task on one instance of a `Problem`.

        Args:
            problem: The instance.
            **settings: The `budget` in episodes, and optionally `seed`, `size` and `stops_on_success`.

        Returns:
            A task that offers a simulator, `game` and what the problem lists as `offered`.
        """
        return cls(problem_source(problem), **settings)

    @cached_property
    def action_space(self) -> Space:
        """The space of the actions. Its samples follow the task's seed."""
        return seeded_copy(self._source.action_space, "task actions", self.seed)

    @property
    def budget(self) -> int:
        """The episodes allowed."""
        self._counter.totals["read_budget"] = 1  # A larger budget could change this run.
        return self._counter["budget"]

    @property
    def episodes(self) -> int:
        """The episodes begun so far, in all of the task's environments and its simulator."""
        return self._counter["episodes"]

    @property
    def steps(self) -> int:
        """The transitions so far, simulated ones included."""
        return self._counter["steps"]

    @property
    def remaining(self) -> int:
        """How many more episodes may begin."""
        return 0 if self.stopped else self.budget - self.episodes

    @property
    def solved(self) -> bool:
        """Whether the run has met its criterion of success."""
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
        """Make a new counted environment.

        Args:
            **options: View options, which change what is seen or paid and never the instance, such as
                `reward="clauses"`. They are stored with the run, and on your own family they go to your
                function. Every task also takes `render_mode`, and `flat_observations=True` for float32
                vectors.

        Returns:
            A Gymnasium environment whose `step` raises `Stop` once the run is over.

        Raises:
            InputError: The family has no such option.
        """
        if mode := collected_mode(options.get("render_mode")):
            return RenderCollection(self.make_env(**options | {"render_mode": mode}))
        self._note(options, 1)
        return CountedEnv(self._source.make_env(**options), self._counter, self._new_stream())

    def make_vec(self, n: int, **options: Any) -> VectorEnv:
        """Make counted environments that step together. A batch of `n` episodes costs `n`.

        Args:
            n: How many copies, at most 1,048,576.
            **options: Those of `make_env`, and also `autoreset_mode` (next-step by default) and `copy`. With
                `copy=False`, each step overwrites the last observations.

        Returns:
            A Gymnasium vector environment.
        """
        n = limits.whole_number("num_envs", n, most=limits.BATCH)
        self._note(options, n)
        if collected_mode(options.get("render_mode")):
            return stepped_in_turn(self.make_env, n, **options)
        return CountedVectorEnv(self._source.make_vec(n, **options), self._counter, self._new_stream())

    def make_gymnax(self, *, five_values: bool = False, **options: object) -> tuple[GymnaxEnv, EnvParams]:
        """Make a gymnax environment that is counted under `jit`, `scan` and `vmap`. It needs the extra `jax`.

        Args:
            five_values: Makes `step` return five values, as rejax and PureJaxRL expect, and not the six of
                gymnax 1.1.
            **options: View options, as in `make_env`.

        Returns:
            The environment, whose observations are float32, and its parameters.
        """
        self._note(options, 1)
        on_batch = partial(self._note, {})
        env = self._gymnax.make(
            self._source, options, five_values, self._counter, self._new_stream(), on_batch
        )
        return env, env.default_params

    def awaited(self) -> AbstractContextManager[None]:
        """Wait for JAX, when you call a jitted agent outside a sweep: `with task.awaited(): train(task)`.

        Returns:
            A context manager that ends once JAX has taken its steps, and in which a stop arrives as `Stop`.
        """
        return self._gymnax.awaited()

    def make_text(self, feedback: str = "pass", *, show_formula: bool = False) -> TextView:
        """Turn the task into a prompt and a counted checker, for a language model.

        Args:
            feedback: What a wrong answer is told. `"pass"` says only that it failed, and pays 0. `"count"`
                says how many constraints hold, and `"which"` says which ones fail; both pay the share that
                hold, and need a family with a formula.
            show_formula: Whether the prompt spells out the constraints.

        Returns:
            A `TextView`.

        Raises:
            InputError: The task lacks a known horizon, 2 to 10 actions, or a fixed sequence of choices that
                succeeds. `aggregate`, and `needle` and `deep-sea` without noise, have all three.
        """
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
        """Get one of the family's priors, the declared exception to giving no ground truth.

        Args:
            name: The prior's name, which `offers` holds as `"prior:NAME"`.

        Returns:
            A class of hypotheses that contains the truth. Each family says what form it has.

        Raises:
            InputError: The family has no such prior.
        """
        self._counter.totals["is_used"] = 1
        return self._source.priors[one_of("prior", name, self._source.priors)](self._problem)

    def record(self, **values: object) -> None:
        """Store values with the run, as columns of runs.csv. They stay if the run is killed.

        Args:
            **values: Numbers, text or booleans by name. A later value replaces an earlier one. All of a run's
                records may take 2²⁶ characters as JSON.

        Raises:
            InputError: A name is that of a column that hardrl fills itself.
        """
        for name in _OWN_COLUMNS.intersection(values):
            raise InputError(f"{name} is a column that hardrl fills itself; record under another name")
        self._record(values)

    def log(self, **values: SupportsFloat) -> None:
        """Add numbers to curves over the episodes, which the report draws.

        A curve keeps the mean of each stretch of 5% of the episodes, so you may log at every step. The
        success and the return of finished episodes are logged for you.

        Args:
            **values: Numbers by name, with at most 100 names in a run.
        """
        self._log.add(self.episodes, values)

    def flush_log(self) -> None:
        """Make points of the latest values. A run does so when it ends."""
        self._log.flush()

    def curves(self) -> dict[str, Curve]:
        """Get the learning curves so far.

        Returns:
            By name, the points (episodes, value) of the success, the return and all that was logged.
        """
        self.flush_log()
        return {**self._counter.learning_curves(), **self._log.curves}

    def evaluate(self, policy: object, episodes: int = 20, **options: object) -> float:
        """Measure a policy, off the count and off the clock, without ending the run.

        The column `evaluated_episodes` counts these episodes. An agent with over 10,000 of them in a run, and
        over 100 for each counted episode, is never called polynomial.

        If the policy needs other wrappers than `VecNormalize`, pass a function. To evaluate at the end of a
        run, catch `Stop`, and record the share within 5 seconds.

        Args:
            policy: A function of an observation, or a model with `predict`, which plays greedily behind its
                `VecNormalize`.
            episodes: How many episodes to play.
            **options: View options. The default is the view that the agent has chosen so far.

        Returns:
            The share of the episodes that succeeded. On a stochastic family, their exact regret decides that.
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
    """Make the task of one run of a sweep, to call an agent on directly.

    Args:
        family: A built-in name, which may have options after commas, a function `(size, instance)` that
            returns a Gymnasium environment, or a subclass of `Problem`.
        size: The problem's size.
        seed: The run's seed. It picks the instance, and `task.seed` is derived from it.
        budget: The episodes allowed. The default is the family's.
        stops_on_success: Whether a success raises `Stop`, as it does in a sweep.
        until: The criterion of reliable success, such as `"90%/50"`, as in `sweep`.
        **options: The family's options, or `success_return` on your own family.

    Returns:
        A new `Task`.

    Raises:
        InputError: The family or an option is unknown, or a value is past its limits.
    """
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
