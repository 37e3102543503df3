"""What a problem states about itself. The shells, the simulator and the tasks are built from this alone.

Shape letters, here and in every problem: B batch, A actions, S state words, d features, H horizon.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
from gymnasium import spaces

from hardrl.envs.dynamics import Array
from hardrl.errors import InputError
from hardrl.limits import whole_number
from hardrl.options import one_of
from hardrl.types import Observation, Space


@dataclass(frozen=True)
class LowRegret:
    """Success on a stochastic problem: `window` consecutive episodes with mean regret under `tolerance`."""

    tolerance: float
    window: int


class Problem:
    """One instance of a family, which never changes once built. Subclass it for your own compiled family.

    The constructor is `(size, instance, **options)`. It sets the attributes that have no default, from
    `model` to `raw_space`, and the subclass defines `decode`, `is_terminal`, `q_values` and `render`. The
    subclass may also state the `ladder`, `planned_top`, `budget` and `priors` of its family.

    Attributes:
        model: The problem's constants, as a named tuple whose class was given to `register_dynamics`.
        start: The start state, int64 [S].
        horizon: The most steps that an episode can take.
        num_actions: How many actions there are.
        raw_space: The space of what `observe` writes, a `Box` or a `MultiDiscrete`.
        size_name: What the size counts, for reports and messages.
        size_limits: The least and the greatest size.
        return_range: The least and the greatest return, by default (0, 1).
        low_regret: Where luck decides the return, the `LowRegret(tolerance, window)` that makes a success.
            With None, success is an episode that ends in `SUCCESS`.
        has_verdict: False where every policy is optimal, so that only value error is measured.
        win_needs_path: Whether a simulated win counts only at the end of a path from the start state.
        tracks_regret: Whether `step` returns true regrets.
        fixed_length: Whether every episode takes `horizon` steps.
        stationary_dynamics: Where the level only ends the episode, a function from an observation to (level,
            a slice of the rest), or True if observations hold no level.
        keys: The first actions, where only one choice of each can succeed.
        exposed: The attributes that the Gymnasium environment offers as its own.
        offered: The attributes that are no ground truth, which a task offers to agents.
        present: A function that turns raw observations into those of `observation_space`, or None.
    """

    size_name: ClassVar[str] = "size"
    size_limits: ClassVar[tuple[int, int]] = (1, 10**12)

    model: NamedTuple
    start: Array
    horizon: int
    num_actions: int
    raw_space: spaces.Box | spaces.MultiDiscrete

    return_range: tuple[float, float] = (0.0, 1.0)
    low_regret: LowRegret | None = None
    has_verdict: bool = True
    win_needs_path: bool = True
    tracks_regret: bool = True
    fixed_length: bool = True
    stationary_dynamics: bool | Callable[[Array], tuple[int, Array]] = False
    keys: Array = np.zeros(0, np.int64)
    exposed: tuple[str, ...] = ("horizon", "optimal_value", "optimal_q")
    offered: tuple[str, ...] = ()
    present: Callable[[Array], Observation] | None = None

    def decode(self, observations: Array) -> Array:
        """Recover states from observations.

        Args:
            observations: A batch that lies within the space's bounds.

        Returns:
            The states, int64 [B, S].
        """
        raise NotImplementedError

    def is_terminal(self, states: Array) -> Array:
        """Say which states end an episode.

        Args:
            states: A batch, int64 [B, S].

        Returns:
            A flag for each, bool [B].
        """
        raise NotImplementedError

    def q_values(self, observations: Array) -> Array:
        """Compute the exact Q* of a batch.

        Args:
            observations: A checked batch.

        Returns:
            Q* [B, A], which is 0 at terminal states.
        """
        raise NotImplementedError

    def render(self, state: Array) -> str:
        """Describe a state, for the render mode "ansi".

        Args:
            state: One state, int64 [S].

        Returns:
            A picture in text that shows nothing hidden.
        """
        raise NotImplementedError

    def shades(self, observation: Array) -> Array | None:
        """Choose what the render mode "rgb_array" draws.

        Args:
            observation: One raw observation.

        Returns:
            A map [rows, columns] in [0, 1], or None to draw the observation's entries.
        """
        return None

    def values(self, observations: Array) -> Array:
        """Compute the exact V* of a batch, by default from `q_values`.

        Args:
            observations: A checked batch.

        Returns:
            V* [B].
        """
        return self.q_values(observations).max(axis=1)

    def chance(self) -> float | None:
        """Count how often uniform random play succeeds, so that a sweep need not measure it.

        Returns:
            The probability that one random episode succeeds, or None where it cannot be counted.
        """
        return None

    @property
    def bare_model(self) -> NamedTuple:
        """A model that `observe` can use. It may lack tables that are costly, and that only `step` reads."""
        return self.model

    def view(self, **options: object) -> Self:
        """Change what is seen or paid, and never the instance.

        Args:
            **options: Those given to `Task.make_env`. A problem takes none unless it overrides this.

        Returns:
            The same instance under those options.
        """
        for option in options:
            one_of("environment option", option, ())
        return self

    @classmethod
    def checked_size(cls, size: object) -> int:
        """Refuse a size outside `size_limits` with an `InputError`.

        Args:
            size: The size as the user gave it.

        Returns:
            The size as an int.
        """
        return whole_number(f"size ({cls.size_name})", size, *cls.size_limits)

    @cached_property
    def observation_space(self) -> Space:
        """The space of what agents see, by default `raw_space`."""
        return self.raw_space

    def optimal_value(self, observation: Observation) -> float | Array:
        """Give the exact V*. Terminal states are worth 0.

        Args:
            observation: One observation or a batch.

        Returns:
            A number, or [B] of a batch.
        """
        return self.for_each(self.values, observation)

    def optimal_q(self, observation: Observation) -> Array:
        """Give the exact Q*. Terminal states are worth 0.

        Args:
            observation: One observation or a batch.

        Returns:
            Q* [A], or [B, A] of a batch.
        """
        return self.for_each(self.q_values, observation)

    def for_each(self, batched: Callable[[Array], Array], observation: Observation) -> Array:
        """Apply a function of a batch to one observation or a batch.

        Args:
            batched: The function.
            observation: One observation or a batch.

        Returns:
            Its result, without the batch's axis if one observation was given.
        """
        observations, single = self.as_batch(observation)
        return batched(observations)[0] if single else batched(observations)

    def as_batch(self, observation: Observation) -> tuple[Array, bool]:
        """Check observations, and refuse any outside the space with an `InputError`.

        Args:
            observation: One observation or a batch.

        Returns:
            The observations as a batch, and whether only one was given.
        """
        space, low, high = self._bounds
        try:
            array = np.asarray(observation["observation"] if isinstance(observation, dict) else observation)
        except KeyError, ValueError:  # Another dict, or rows of different lengths.
            array = np.array(None)
        single = array.shape == space.shape
        if array.dtype.kind not in "biuf" or not (single or array.shape[1:] == space.shape):
            raise InputError(
                f"expected an observation of shape {space.shape} or a batch of them, "
                f"not {array.dtype} of shape {array.shape}"
            )
        if np.count_nonzero((array >= low) & (array <= high)) < array.size:  # Quicker than `all`.
            raise InputError("the observation has entries outside the observation space")
        cast = np.ascontiguousarray(array, space.dtype)
        if array.dtype.kind == "f" and cast.dtype.kind != "f" and (cast != array).any():
            raise InputError("the observation has fractions where whole numbers belong")
        return (cast[None] if single else cast), single

    @cached_property
    def _bounds(self) -> tuple[Space, Array, Array]:
        """The space of the array that holds the state, and its least and greatest entries."""
        space = self.observation_space
        if isinstance(space, spaces.Dict):
            space = space["observation"]
        if isinstance(space, spaces.Box):
            return space, space.low, space.high
        assert isinstance(space, spaces.MultiDiscrete)
        return space, space.start, space.start + space.nvec - 1

    def __copy__(self) -> Self:
        """The start of a view, which may go on to change the observation space."""
        twin = object.__new__(type(self))
        vars(twin).update((name, value) for name, value in vars(self).items() if name != "_bounds")
        return twin

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __setstate__(self, state: dict[str, object]) -> None:
        # Arrays may arrive in read-only or unaligned buffers, which compiled code cannot take.
        vars(self).update(copy.deepcopy(state))


class FeatureShapes:
    """Refuses features that agents could not stack: those without a row an action, or of changing length."""

    def __init__(self, num_actions: int | None) -> None:
        self._num_actions = num_actions  # None where the actions cannot be counted
        self._first: dict[str, tuple[int, ...]] = {}

    def check(self, name: str, shape: tuple[int, ...]) -> None:
        """`shape` is that of the "state_features" or "action_features" of one observation."""
        if shape == self._first.get(name):
            return
        axes = ["d"] if name == "state_features" else ["actions", "d"]
        if len(shape) != len(axes) or 0 in shape:
            raise InputError(f"{name} must return an array [{', '.join(axes)}], not one of shape {shape}")
        if len(shape) == 2 and self._num_actions not in (None, shape[0]):
            raise InputError(f"{name} must have {self._num_actions} rows, one an action, not {shape[0]}")
        if (first := self._first.setdefault(name, shape)) != shape:
            raise InputError(f"{name} must keep one shape, but it returned {first} and then {shape}")


class LinearProblem(Problem):
    """A `Problem` with V*(s) = θ·ψ(s) and Q*(s, a) = w·φ(s, a), whose tasks offer both kinds of features.

    A subclass defines `psi`, `phi` and `optimal_weights`.
    """

    exposed: tuple[str, ...] = (*Problem.exposed, "state_features", "action_features", "optimal_weights")
    offered: tuple[str, ...] = ("state_features", "action_features")

    def psi(self, observations: Array) -> Array:
        """Compute the state features of a batch.

        Args:
            observations: A checked batch.

        Returns:
            ψ [B, d], which is 0 at terminal states.
        """
        raise NotImplementedError

    def phi(self, observations: Array) -> Array:
        """Compute the action features of a batch.

        Args:
            observations: A checked batch.

        Returns:
            φ [B, A, d], which is 0 at terminal states.
        """
        raise NotImplementedError

    def optimal_weights(self) -> tuple[Array, Array]:
        """Give the hidden weights, which serve all levels.

        Returns:
            The pair (w, θ).
        """
        raise NotImplementedError

    def state_features(self, observation: Observation) -> Array:
        """Give the state features, which do not depend on the hidden weights.

        Args:
            observation: One observation or a batch.

        Returns:
            ψ [d], or [B, d] of a batch.
        """
        return self._checked_features("state_features", self.psi, observation)

    def action_features(self, observation: Observation) -> Array:
        """Give the action features, which do not depend on the hidden weights.

        Args:
            observation: One observation or a batch.

        Returns:
            φ [A, d], or [B, A, d] of a batch.
        """
        return self._checked_features("action_features", self.phi, observation)

    def _checked_features(
        self, name: str, batched: Callable[[Array], Array], observation: Observation
    ) -> Array:
        observations, single = self.as_batch(observation)
        features = batched(observations)
        if len(features) != len(observations):
            raise InputError(f"{name} gave {len(features):,} results for {len(observations):,} observations")
        self._feature_shapes.check(name, features.shape[1:])
        return features[0] if single else features

    @cached_property
    def _feature_shapes(self) -> FeatureShapes:
        return FeatureShapes(self.num_actions)
