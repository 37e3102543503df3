"""The same workers, each supervised by a thread of a Dask worker.

The driver leaves a pulse in the scheduler's metadata. Dask cannot interrupt a running task, so each Dask
worker reads the pulse to learn that the sweep is stopping or that its driver has died.
"""

import pickle
import threading
import time
import uuid
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from hardrl.errors import InputError
from hardrl.records.runs import Run, RunSpec, Status
from hardrl.sweeps.config import SweepConfig
from hardrl.sweeps.supervisor import Crew

try:
    import distributed
except ImportError:
    raise InputError('clusters need Dask. In a clone of hardrl, run: pip install ".[cluster]"') from None

_CONNECT_SECONDS, _PULSE_SECONDS, _READ_SECONDS, _SILENCE_SECONDS = 10, 1.0, 0.2, 15.0
_STOPPING, _CLOSED = "stopping", "closed"
_crews: dict[str, Crew] = {}
_crews_lock = threading.Lock()


class DaskPool:
    def __init__(self, config: SweepConfig, scheduler: Any, jobs: int | None) -> None:
        self._owns_client = not isinstance(scheduler, distributed.Client)
        try:
            self._client = (
                distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
                if self._owns_client
                else scheduler
            )
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
        self._sweep, self._jobs, self._threads = f"hardrl-{uuid.uuid4().hex}", jobs, 0
        self._state: str | None = None
        self._futures: set[Any] = set()
        self._pulse()
        # A task, not scattered data, so that the scheduler can remake it when its holder is lost.
        self._config = self._client.submit(bytes, pickle.dumps(config), key=self._sweep)

    def capacity(self) -> int:
        if time.monotonic() > self._pulsed + _PULSE_SECONDS:
            self._pulse()
        # One job more than there are threads tells an adaptive cluster to grow.
        return self._jobs or self._threads + 1

    def submit(self, spec: RunSpec) -> Future[Run | None]:
        outcome: Future[Run | None] = Future()

        def settle(future: Any) -> None:
            self._futures.discard(future)
            try:
                outcome.set_result(future.result())
            except distributed.KilledWorker as error:
                outcome.set_result(
                    Run(spec, Status.CRASHED, error=f"Every Dask worker that tried this run died: {error}")
                )
            except BaseException as error:
                outcome.set_exception(InputError(f"the cluster failed: {error!r}. The stored runs are kept"))

        future = self._client.submit(_run, self._sweep, self._config, spec, pure=False)
        self._futures.add(future)
        future.add_done_callback(settle)
        return outcome

    def stop(self) -> None:
        self._state = _STOPPING
        self._pulse()

    def close(self) -> None:
        self._state = _CLOSED
        with suppress(InputError):
            self._pulse()
            self._client.cancel([self._config, *self._futures.copy()])
        if self._owns_client:
            self._client.close(timeout=2)

    def _pulse(self) -> None:
        self._pulsed = time.monotonic()
        try:
            self._client.set_metadata(self._sweep, self._state or self._pulsed)
            self._threads = sum(self._client.nthreads().values())
        except Exception as error:
            raise InputError(f"lost the Dask scheduler: {error!r}. The stored runs are kept") from None


def _run(sweep: str, config: bytes, spec: RunSpec) -> Run | None:
    with _crews_lock:
        if sweep not in _crews:
            _crews[sweep] = Crew(pickle.loads(config))
            threading.Thread(
                target=_follow_pulse, args=(distributed.get_client(), sweep), daemon=True
            ).start()
        crew = _crews[sweep]
    return crew.run(spec)


def _follow_pulse(client: Any, sweep: str) -> None:
    last, heard = None, time.monotonic()
    with suppress(Exception):  # Without its scheduler, the sweep is over too.
        while (
            time.monotonic() < heard + _SILENCE_SECONDS and (pulse := client.get_metadata(sweep)) != _CLOSED
        ):
            if pulse != last:
                last, heard = pulse, time.monotonic()
            if pulse == _STOPPING:
                _crews[sweep].stopping.set()
            time.sleep(_READ_SECONDS)
    with _crews_lock:
        _crews.pop(sweep).close()
