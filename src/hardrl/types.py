"""Types that every layer shares. Gymnasium's are generic in spaces that hardrl learns only at run time."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium

# Base classes, which a `type` statement cannot name.
Env = gymnasium.Env[Any, Any]
VectorEnv = gymnasium.vector.VectorEnv[Any, Any, Any]
type Space = gymnasium.Space[Any]
type Observation = object  # A member of any space, so code must check before it looks inside.
type Policy = Callable[[Any], object]
type Function = Callable[..., Any]  # A user's function, or one whose arguments are options.
type Options = Mapping[str, Any]  # Keywords as a user typed them, or JSON as it was stored.
