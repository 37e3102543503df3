"""Keeping JAX's tracing and compilation off a run's clock, as Numba's is."""

from contextlib import ExitStack
from types import ModuleType

from hardrl.runners.state import WorkerState

_COMPILING = "/jax/core/compile/"


def pause_for_jax(state: WorkerState, name: str, module: ModuleType) -> None:
    """A listener for imports. JAX reports the start of each stage as a scalar, and its end as a duration."""
    if name != "jax.monitoring":
        return
    pauses: list[ExitStack] = []

    def on_start(event: str, *_: object, **__: object) -> None:
        if event.startswith(_COMPILING):
            pauses.append(pause := ExitStack())
            pause.enter_context(state.paused())

    def on_end(event: str, *_: object, **__: object) -> None:
        if event.startswith(_COMPILING) and pauses:
            pauses.pop().close()

    if hasattr(module, "register_scalar_listener"):  # Older releases report no starts.
        module.register_scalar_listener(on_start)
        module.register_event_duration_secs_listener(on_end)
