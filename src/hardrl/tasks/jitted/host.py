"""`Host`: the calls from JAX to a stepper, as functions of one copy that JAX can transform."""

import atexit
from collections.abc import Callable
from typing import NoReturn, Self

import jax
import numpy as np
from jax.experimental.buffer_callback import Buffer, buffer_callback

from hardrl.envs.dynamics import Array
from hardrl.errors import InputError, Stop
from hardrl.tasks.counting.counter import Counter
from hardrl.tasks.jitted.layout import OBSERVATIONS, Stepper


class Host:
    """`failure` is what the latest failed call raised, of which JAX passes on only the text."""

    def __init__(
        self, stepper: Stepper, observation_size: int, counter: Counter, on_batch: Callable[[int], None]
    ) -> None:
        self.stepper, self._size, self._counter, self._on_batch = stepper, observation_size, counter, on_batch
        self.failure: BaseException | None = None
        self._largest_batch = 0

    def reset(self, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The state and the observation."""
        return self._call(self.stepper.reset, key, self._size)

    def step(self, request: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The state and the result."""
        return self._call(self._step, request, OBSERVATIONS + 2 * self._size)

    def _step(self, requests: Array, states: Array, results: Array) -> None:
        if len(requests) > self._largest_batch:
            self._largest_batch = len(requests)
            self._on_batch(len(requests))
        self.stepper.step(requests, states, results)

    def _call(
        self, fill: Callable[[Array, Array, Array], None], row: jax.Array, floats: int
    ) -> tuple[jax.Array, jax.Array]:
        width, state_width = len(row), self.stepper.state_width

        def callback(_: object, outputs: tuple[Buffer, Buffer], rows: Buffer) -> None:
            try:
                with self._counter.locked():  # XLA may call from several threads at once.
                    fill(
                        np.asarray(rows).reshape(-1, width),  # Each vmap adds an axis.
                        np.asarray(outputs[0]).reshape(-1, state_width),
                        np.asarray(outputs[1]).reshape(-1, floats),
                    )
            except BaseException as failure:
                self.failure = failure
                raise

        shapes = jax.ShapeDtypeStruct((state_width,), np.uint32), jax.ShapeDtypeStruct((floats,), np.float32)
        # Without the side effect, XLA would drop a step whose result is unused, and merge equal ones.
        return buffer_callback(callback, shapes, has_side_effect=True, vmap_method="broadcast_all")(row)

    def __deepcopy__(self, memo: object) -> Self:
        """rejax copies its environment. The environment itself must be copied, or its wrappers would go."""
        return self

    def __reduce__(self) -> NoReturn:
        raise InputError("a gymnax environment cannot be pickled: send the task, and call make_gymnax there")


def wait() -> None:
    """Until the steps that JAX has dispatched are taken. An error among them is raised only this once."""
    try:
        jax.effects_barrier()
    except Exception:
        _forget_error()
        raise


def _forget_error() -> None:
    """The barrier raises the same error again, also at exit, until another call with effects succeeds."""
    buffer_callback(lambda *_: None, jax.ShapeDtypeStruct((), np.uint32), has_side_effect=True)()


@atexit.register
def _forget_stop() -> None:
    """It runs before JAX's own handler, which would print the stop as an error."""
    try:
        jax.effects_barrier()
    except Exception as error:
        if f"\n{Stop.__name__}: " in str(error):
            _forget_error()
