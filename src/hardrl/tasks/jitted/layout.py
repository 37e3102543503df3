"""What passes between JAX and the host: one row of each array for each copy of the environment.

A buffer costs more to hand over than a step does to take, so many fields share one.

- A *request*, uint32, holds the columns below, then the rest of a longer action, then the state.
- A *state*, uint32, means something only to the stepper that wrote it.
- A *result*, float32, holds the columns below, then the observation that the step led to, then the one to act
  on next. The two differ where an episode has ended.
"""

from typing import Protocol

from hardrl.envs.dynamics import Array

KEY, IS_LAST, ACTION = 0, 2, 3  # The key takes two words. After the last step the episode is truncated.
REWARD, TERMINATED, TRUNCATED, WON, OBSERVATIONS = range(5)


class Stepper(Protocol):
    """The host's side of an environment. Each method fills `states` and its last argument."""

    state_width: int
    start: Array | None  # The first observation of all episodes, if a state of zeros stands for it.

    def reset(self, keys: Array, states: Array, observations: Array) -> None: ...

    def step(self, requests: Array, states: Array, results: Array) -> None: ...
