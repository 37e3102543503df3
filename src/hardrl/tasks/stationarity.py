"""How a problem or an environment declares that a step's outcome does not depend on its level.

The declaration, `stationary_dynamics`, is True if observations hold no clock. Otherwise it is a function that
splits an observation into its level and the rest. A task offers either as `split_clock`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import wrappers

from hardrl.errors import InputError
from hardrl.limits import whole_number
from hardrl.types import Env, Observation

SPLIT_CLOCK = "split_clock"
type Declaration = bool | Callable[[Any], tuple[int, Observation]]
type ClockSplitter = Callable[[Observation], tuple[int | None, Observation]]
# Any other wrapper might change observations or rewards, or do so by the time.
_NEUTRAL_WRAPPERS = (
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.TimeLimit,
)


def checked_declaration(declaration: object) -> Declaration:
    if not (isinstance(declaration, bool) or callable(declaration)):
        raise InputError(
            "stationary_dynamics must be True, False, or a function from an observation to "
            f"(level, the rest of it), not {declaration!r}"
        )
    return declaration


def declared_by(env: Env) -> Declaration:
    """What `env` declares, or an environment inside wrappers that change no step."""
    if type(env) in _NEUTRAL_WRAPPERS and not hasattr(env, "stationary_dynamics"):
        return declared_by(vars(env)["env"])
    return checked_declaration(getattr(env, "stationary_dynamics", False))


def clock_splitter(declaration: Declaration) -> ClockSplitter:
    def split_clock(observation: Observation) -> tuple[int | None, Observation]:
        if isinstance(declaration, bool):
            return None, observation
        parts = declaration(observation)
        if not (isinstance(parts, tuple) and len(parts) == 2):
            raise InputError(f"stationary_dynamics must return a tuple (level, the rest), not {parts!r}")
        level = np.asarray(parts[0]).tolist()  # A NumPy float that is whole passes too.
        return whole_number("the level that stationary_dynamics returns", level, least=0), parts[1]

    return split_clock
