"""Where jobs run. The driver sees a local pool and a cluster through the same four methods."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

from hardrl.records.runs import RunSpec
from hardrl.sweeps.config import SweepConfig
from hardrl.sweeps.supervisor import Crew


class Pool(Protocol):
    def capacity(self) -> int:
        """How many jobs to keep in flight."""

    def submit(self, spec: RunSpec) -> Any:
        """A future of the job's Run, or of None if it never began."""

    def stop(self) -> None:
        """Make the jobs in flight come back soon, with their count so far."""

    def close(self) -> None:
        """End every worker."""


class LocalPool:
    def __init__(self, config: SweepConfig, jobs: int) -> None:
        self._jobs, self._crew, self._threads = jobs, Crew(config, ready=jobs), ThreadPoolExecutor(jobs)

    def capacity(self) -> int:
        return self._jobs

    def submit(self, spec: RunSpec) -> Any:
        return self._threads.submit(self._crew.run, spec)

    def stop(self) -> None:
        self._crew.stopping.set()

    def close(self) -> None:
        self._crew.close()
        self._threads.shutdown()
