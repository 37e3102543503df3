"""Types that every layer shares. Gymnasium's are generic in spaces that hardrl learns only at run time."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import gymnasium

Env: TypeAlias = gymnasium.Env[Any, Any]
VectorEnv: TypeAlias = gymnasium.vector.VectorEnv[Any, Any, Any]
Space: TypeAlias = gymnasium.Space[Any]
Observation: TypeAlias = object  # A member of any space, so code must check before it looks inside.
Policy: TypeAlias = Callable[[Any], object]
Function: TypeAlias = Callable[..., Any]  # A user's function, or one whose arguments are options.
Options: TypeAlias = Mapping[str, Any]  # Keywords as a user typed them, or JSON as it was stored.
