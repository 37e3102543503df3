"""The same workers, each supervised by a thread of a Dask worker.

The driver leaves a heartbeat in the scheduler's metadata. Dask cannot interrupt a running task, so each Dask
worker reads the heartbeat to learn that the sweep is stopping or that its driver has died.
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
from hardrl.runners.config import SweepConfig
from hardrl.runners.pool import WorkerPool

try:
    import distributed
except ImportError:
    raise InputError('clusters need Dask. In a clone of hardrl, run: pip install ".[cluster]"') from None

_CONNECT_SECONDS, _HEARTBEAT_SECONDS, _READ_SECONDS, _SILENCE_SECONDS = 10, 1.0, 0.2, 15.0
_STOPPING, _CLOSED = "stopping", "closed"
_pools: dict[str, WorkerPool] = {}
_pools_lock = threading.Lock()


class DaskRunner:
    def __init__(self, config: SweepConfig, scheduler: Any, jobs: int | None) -> None:
        self._owns_client = not isinstance(scheduler, distributed.Client)
        try:
            self._client: distributed.Client = (
                distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
                if self._owns_client
                else scheduler
            )
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
        self._sweep, self._jobs, self._threads = f"hardrl-{uuid.uuid4().hex}", jobs, 0
        self._state: str | None = None
        self._futures: set[distributed.Future] = set()
        self._heartbeat()
        # A task, not scattered data, so that the scheduler can remake it when its holder is lost.
        self._config = self._client.submit(bytes, pickle.dumps(config), key=self._sweep)

    def capacity(self) -> int:
        if time.monotonic() > self._last_heartbeat + _HEARTBEAT_SECONDS:
            self._heartbeat()
        # One job more than there are threads tells an adaptive cluster to grow.
        return self._jobs or self._threads + 1

    def submit(self, spec: RunSpec) -> Future[Run | None]:
        outcome: Future[Run | None] = Future()

        def settle(future: distributed.Future) -> None:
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
        self._heartbeat()

    def close(self) -> None:
        self._state = _CLOSED
        with suppress(InputError):
            self._heartbeat()
            self._client.cancel([self._config, *self._futures.copy()])
        if self._owns_client:
            self._client.close(timeout=2)

    def _heartbeat(self) -> None:
        self._last_heartbeat = time.monotonic()
        try:
            self._client.set_metadata(self._sweep, self._state or self._last_heartbeat)
            self._threads = sum(self._client.nthreads().values())
        except Exception as error:
            raise InputError(f"lost the Dask scheduler: {error!r}. The stored runs are kept") from None


def _run(sweep: str, config: bytes, spec: RunSpec) -> Run | None:
    with _pools_lock:
        if sweep not in _pools:
            _pools[sweep] = WorkerPool(pickle.loads(config))
            threading.Thread(
                target=_follow_heartbeat, args=(distributed.get_client(), sweep), daemon=True
            ).start()
        pool = _pools[sweep]
    return pool.run(spec)


def _follow_heartbeat(client: distributed.Client, sweep: str) -> None:
    last, heard = None, time.monotonic()
    with suppress(Exception):  # Without its scheduler, the sweep is over too.
        while (
            time.monotonic() < heard + _SILENCE_SECONDS
            and (heartbeat := client.get_metadata(sweep, default=_CLOSED)) != _CLOSED
        ):
            if heartbeat != last:
                last, heard = heartbeat, time.monotonic()
            if heartbeat == _STOPPING:
                _pools[sweep].stop()
            time.sleep(_READ_SECONDS)
    with _pools_lock:
        _pools.pop(sweep).close()
